package replication

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
)

// A connection is the server's end of a socket. All that passes between it and the
// loop goes through bounded channels of its own, which the loop never waits on.
type connection struct {
	*link
	meter meter
	ctx   context.Context // done when it is over; if the cause is a Cause, so is the session
	end   context.CancelCauseFunc

	standing standing
	features atomic.Uint32 // those of the hello that the server has too

	user      string
	hello     hello
	address   string // for its welcome; see Match
	stamps    bool   // it may stamp an input, and its updates have feedback
	local     *local // nil unless its client is from Server.Connect
	dialect   *dialect
	admitted  chan admission
	allowance *allowance

	inputs   chan []byte
	updates  chan outgoing // its two buffers go from spare to the loop, to updates, and back
	spare    chan []byte   // each channel has room for two more, which are the last updates'
	synced   bool          // the loop has sent it a full update
	expected int64         // counts the updates that the loop has begun

	speaking sync.Mutex // held while the welcome or updates are written
	welcomed bool       // under speaking
	next     *outgoing  // under speaking: the update that waits for its commit, or nil
	piece    []byte     // under speaking

	unacknowledged atomic.Int32 // updates
	pacer          pacer
	held           chan struct{} // the pacer has held an update back, and may need a probe
}

// An outgoing update may have to wait until its tick is durable.
type outgoing struct {
	data  []byte
	after *commit // nil if it need not
}

// An admission is the loop's answer to a connection.
type admission struct {
	client    ID
	token     string
	holder    uint64
	allowance *allowance
}

func (s *Server) newConnection() *connection {
	c := &connection{
		meter:    meter{closed: make(chan struct{})},
		admitted: make(chan admission, 1), allowance: s.newAllowance(),
		inputs: make(chan []byte, s.inputBurst), updates: make(chan outgoing, 4), spare: make(chan []byte, 4),
		pacer: pacer{roundTrip: firstRoundTrip, limit: firstLimit}, held: make(chan struct{}, 1),
	}
	c.spare <- nil
	c.spare <- nil
	c.ctx, c.end = context.WithCancelCause(s.ctx)
	return c
}

func (c *connection) has(feature features) bool { return features(c.features.Load()).has(feature) }

// hasRoom reports whether the client has room for an update.
func (c *connection) hasRoom() bool { return c.unacknowledged.Load() < window }

// ready reports whether the loop may post an update, other than the last.
func (c *connection) ready(now time.Time) bool {
	if len(c.spare) == 0 || !c.hasRoom() {
		return false
	}
	if c.pacer.ready(now) {
		return true
	}
	signal(c.held)
	return false
}

// buffer returns the memory for an update.
func (c *connection) buffer() []byte {
	select {
	case buffer := <-c.spare:
		return buffer
	default:
		return nil
	}
}

// expect says that an update is being composed. Its composer will post it.
func (c *connection) expect() {
	c.synced = true
	c.expected++
	c.unacknowledged.Add(1)
}

func (c *connection) post(update outgoing) { c.updates <- update }

// speak writes updates and heartbeats. If that fails, it leaves it to listen to
// find out why: the client may have said goodbye.
func (c *connection) speak() {
	c.speaking.Lock()
	defer c.speaking.Unlock()
	heart := time.NewTicker(c.timeout / 3)
	defer heart.Stop()
	for err := error(nil); err == nil; {
		updates, committed := c.updates, (chan struct{})(nil)
		if c.next != nil {
			updates, committed = nil, c.next.after.done
		}
		select {
		case <-c.ctx.Done():
			return
		case <-heart.C:
			c.pacer.ask(time.Now())
			err = c.write(websocket.MessageBinary, nil)
		case <-c.held:
			if c.pacer.probe(time.Now()) {
				err = c.write(websocket.MessageBinary, nil)
			}
		case update := <-updates:
			if update.after != nil {
				c.next = new(update)
				break
			}
			err = c.writeUpdate(update.data)
			c.recycle(update.data)
		case <-committed:
			if !c.next.after.ok { // the server has stopped
				return
			}
			err = c.writeUpdate(c.next.data)
			c.recycle(c.next.data)
			c.next = nil
		}
	}
}

// recycle gives the loop back the memory of an update that has been written.
func (c *connection) recycle(update []byte) {
	if oversized(len(update), cap(update)) {
		update = nil
	}
	c.spare <- update[:0]
}

// writeUpdate cuts a large update into pieces, if the client takes them. A browser shows nothing
// of a message until all of it has come, and the answers to pieces show that the client is there.
func (c *connection) writeUpdate(update []byte) error {
	began, size := time.Now(), len(update)
	if size > 2*pieceSize && c.has(featurePieces) {
		for ; len(update) > pieceSize; update = update[pieceSize:] {
			c.pacer.ask(began)
			c.piece = append(append(c.piece[:0], pieceMessage), update[:pieceSize]...)
			if err := c.write(websocket.MessageBinary, c.piece); err != nil {
				return err
			}
		}
		c.piece = append(append(c.piece[:0], lastPieceMessage), update...)
		update = c.piece
	}
	probe := c.pacer.update(size, began)
	err := c.write(websocket.MessageBinary, update)
	if probe && err == nil {
		err = c.write(websocket.MessageBinary, nil)
	}
	return err
}

// flush writes what must come before the close frame, if the client takes it in time: the last
// updates after a stop or a kick, and a long reason. The connection must be over.
func (c *connection) flush() {
	err := context.Cause(c.ctx)
	if !isFinal(err) {
		return
	}
	defer time.AfterFunc(goodbye, c.sever).Stop()
	if errors.Is(err, ErrStopped) || errors.Is(err, ErrKicked) || errors.Is(err, ErrMoved) {
		c.speaking.Lock()
		defer c.speaking.Unlock()
		if c.welcomed {
			c.writeLast()
		}
	}
	if m, moved := errors.AsType[*move](err); moved && c.has(featureTravel) {
		if text, err := json.Marshal(m); err == nil {
			_ = c.write(websocket.MessageBinary, append([]byte{moveMessage}, text...))
		}
	}
	if reason := shorten(err.Error(), maxReason); len(reason) > maxCloseReason && c.has(featureReasons) {
		_ = c.write(websocket.MessageBinary, append([]byte{reasonMessage}, reason...))
	}
}

// writeLast writes the updates that are left, as far as they become durable soon.
func (c *connection) writeLast() {
	late := time.After(goodbye / 2)
	for ; c.next != nil || len(c.updates) != 0; c.next = nil {
		if c.next == nil {
			c.next = new(<-c.updates)
		}
		if after := c.next.after; after != nil && !after.await(late) {
			return
		}
		_ = c.writeUpdate(c.next.data) // it is about to be closed
	}
}

// listen reads until the client is gone or breaks a rule.
func (c *connection) listen(limit int, wake func()) error {
	var buffer bytes.Buffer
	for {
		c.meter.grant(limit)
		err := c.read(&buffer, websocket.MessageBinary, limit)
		switch message := buffer.Bytes(); {
		case websocket.CloseStatus(err) == websocket.StatusNormalClosure:
			return ErrQuit
		case err != nil:
			return err
		case len(message) == 0:
			asked, due := c.pacer.answer(time.Now())
			if !due {
				return fmt.Errorf("%w: it answers no heartbeat", ErrMalformed)
			}
			c.allowance.caughtUp(asked)
		case message[0] == ackMessage && !c.isCall(message) && !c.isStamped(message):
			if len(message) > 1 || c.unacknowledged.Add(-ackEvery) < 0 {
				return fmt.Errorf("%w: it acknowledges what was not sent", ErrMalformed)
			}
			c.allowance.caughtUp(c.pacer.acknowledge(time.Now()))
		case !c.spendFor(message):
			return nil
		default:
			select {
			case c.inputs <- bytes.Clone(message):
				wake()
			case <-c.ctx.Done():
				return nil
			}
		}
	}
}

func (c *connection) isCall(message []byte) bool {
	return len(message) > 1 && message[0] == extendedMessage && message[1] == callMessage && c.has(featureMessages)
}

func (c *connection) isStamped(message []byte) bool {
	return len(message) > 1 && message[0] == extendedMessage && message[1] == stampedMessage && c.stamps
}

func (c *connection) spendFor(message []byte) bool {
	if c.isCall(message) {
		return c.spendFrom(c.allowance.calls)
	}
	if c.isStamped(message) {
		return c.spendFrom(c.allowance.stamped)
	}
	return c.spend()
}

// spend counts a message that nobody asked for, and ends the connection if it is
// one too many.
func (c *connection) spend() bool { return c.spendFrom(c.allowance) }

func (c *connection) spendFrom(bucket *allowance) bool {
	err := bucket.spend(time.Now())
	if err != nil {
		c.end(err)
	}
	return err == nil
}
