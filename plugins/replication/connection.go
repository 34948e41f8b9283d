package replication

import (
	"bytes"
	"context"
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

	user, token string // as it arrives
	admitted    chan admission
	allowance   *allowance

	inputs  chan []byte
	updates chan []byte // its two buffers go from spare to the loop, to updates, and back
	spare   chan []byte
	synced  bool // the loop has sent it a full update

	speaking sync.Mutex // held while the welcome or updates are written
	welcomed bool       // under speaking

	unacknowledged atomic.Int32 // updates
	unanswered     atomic.Int32 // heartbeats
}

// An admission is the loop's answer to a connection.
type admission struct {
	client    ID
	token     string
	allowance *allowance
}

func (s *Server) newConnection() *connection {
	c := &connection{
		meter:    meter{closed: make(chan struct{})},
		admitted: make(chan admission, 1), allowance: newAllowance(s.inputRate, s.inputBurst),
		inputs: make(chan []byte, s.inputBurst), updates: make(chan []byte, 2), spare: make(chan []byte, 2),
	}
	c.spare <- nil
	c.spare <- nil
	c.ctx, c.end = context.WithCancelCause(s.ctx)
	return c
}

// ready reports whether the loop may take a spare buffer and post it.
func (c *connection) ready() bool { return len(c.spare) != 0 && c.unacknowledged.Load() < window }

func (c *connection) post(update []byte) {
	c.synced = true
	c.unacknowledged.Add(1)
	c.updates <- update
}

// speak writes updates and heartbeats. If that fails, it leaves it to listen to
// find out why: the client may have said goodbye.
func (c *connection) speak() {
	c.speaking.Lock()
	defer c.speaking.Unlock()
	heart := time.NewTicker(c.timeout / 3)
	defer heart.Stop()
	for err := error(nil); err == nil; {
		select {
		case <-c.ctx.Done():
			return
		case <-heart.C:
			c.unanswered.Add(1)
			err = c.write(websocket.MessageBinary, nil)
		case update := <-c.updates:
			if err = c.write(websocket.MessageBinary, update); oversized(len(update), cap(update)) {
				update = nil
			}
			c.spare <- update[:0]
		}
	}
}

// flush writes the last updates of a room that has stopped, if the client takes them
// in time. The connection must be over.
func (c *connection) flush() {
	if !errors.Is(context.Cause(c.ctx), ErrStopped) {
		return
	}
	defer time.AfterFunc(goodbye, c.sever).Stop()
	c.speaking.Lock()
	defer c.speaking.Unlock()
	for c.welcomed && len(c.updates) != 0 {
		_ = c.write(websocket.MessageBinary, <-c.updates) // it is about to be closed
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
			if c.unanswered.Add(-1) < 0 {
				return fmt.Errorf("%w: it answers no heartbeat", ErrMalformed)
			}
		case message[0] == ackMessage:
			if len(message) > 1 || c.unacknowledged.Add(-ackEvery) < 0 {
				return fmt.Errorf("%w: it acknowledges what was not sent", ErrMalformed)
			}
		case !c.spend():
			return nil
		default:
			full := len(c.inputs) == cap(c.inputs) // the room is paused, or late
			select {
			case c.inputs <- bytes.Clone(message):
				if full {
					c.allowance.excuse(time.Now())
				}
				wake()
			case <-c.ctx.Done():
				return nil
			}
		}
	}
}

// spend counts a message that nobody asked for, and ends the connection if it is
// one too many.
func (c *connection) spend() bool {
	err := c.allowance.spend(time.Now())
	if err != nil {
		c.end(err)
	}
	return err == nil
}
