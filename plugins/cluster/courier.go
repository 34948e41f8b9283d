package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/fxamacker/cbor/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A courier carries one room's hand-offs to and from NATS, off the loop.
//
// It uses no consumer, and does not count on the duplicate window. Anything may be
// published any number of times, at any time, and is read again by each new owner
// until it has been purged.
type courier struct {
	node   *Node
	room   string
	id     string
	ledger *ledger

	cleared bell // the ledger may have more that can leave
	purged  uint64
}

// An envelope is one message: hand-offs from one room to another, in order.
type envelope struct {
	Version  int       `cbor:"version"`
	From     string    `cbor:"from"`
	ID       string    `cbor:"id"`
	HandOffs []handOff `cbor:"handoffs"`
}

const envelopeVersion = 1

// errLater stops a room at a message, which must not be lost to the release that can read it.
var errLater = errors.New("cluster: hand-offs wait behind one that needs a later release")

// A delivery is a message for the loop: an envelope, or the report of one that was
// set aside.
type delivery struct {
	envelope
	sequence uint64
	err      error
}

// dispatch publishes and purges what the ledger clears, until ctx ends. It reports
// the first failure of a series that outlasts a lease.
func (c *courier) dispatch(ctx context.Context, report func(error)) {
	const triesInALease = 20
	for failures := 0; ; {
		pause := c.node.lease
		if err := c.flush(ctx); err == nil {
			failures = 0
		} else if pause, failures = pause/triesInALease, failures+1; failures == triesInALease && ctx.Err() == nil {
			report(fmt.Errorf("cluster: hand-offs are held up: %w", err))
		}
		if !c.cleared.wait(ctx, pause) {
			return
		}
	}
}

// flush makes one try for each destination, so that one that is full holds up no other.
func (c *courier) flush(ctx context.Context) (err error) {
	leaving, read := c.ledger.cleared()
	byRoom := map[string][]handOff{}
	for _, h := range leaving {
		byRoom[h.Room] = append(byRoom[h.Room], h)
	}
	for to, handOffs := range byRoom {
		if failure := c.publish(ctx, to, handOffs); failure != nil {
			err = fmt.Errorf("to room %q: %w", to, failure)
		}
	}
	return errors.Join(err, c.purge(ctx, read)) // even so, or two full rooms would wait for each other
}

func (c *courier) purge(ctx context.Context, through uint64) error {
	if through <= c.purged {
		return nil
	}
	err := c.node.purge(ctx, c.node.handOffs, c.node.subject(handOffSubject, c.room), through+1)
	if err == nil {
		c.purged = through
	}
	return err
}

func (c *courier) publish(ctx context.Context, to string, handOffs []handOff) error {
	const perParcel = 64 + nameLimit // bytes around it
	n := c.node
	for len(handOffs) > 0 {
		e, size := envelope{Version: envelopeVersion, From: c.room, ID: c.id}, 0
		for _, h := range handOffs {
			if size += len(h.Parcel) + perParcel; size > payloadLimit && len(e.HandOffs) > 0 {
				break
			}
			e.HandOffs = append(e.HandOffs, h)
		}
		data, err := encode(e)
		if err != nil {
			return err
		}
		if err := n.inWindow(ctx, len(data), func() error {
			return n.attempt(ctx, 2*n.patience()+timeToSend(len(data)), func(ctx context.Context) error {
				return errOf(n.js.Publish(ctx, n.subject(handOffSubject, to), data))
			})
		}); err != nil {
			return err
		}
		c.ledger.drop(to, e.HandOffs[len(e.HandOffs)-1].Number)
		handOffs = handOffs[len(e.HandOffs):]
		_ = n.conn.Publish(n.subject(nudgeSubject, to), nil) // the room also looks by itself
	}
	if !n.directory.has(to) {
		n.log.Warn("cluster: hand-offs wait for a room that has never been opened", "from", c.room, "to", to)
	}
	return nil
}

// collect passes on the messages of the room's subject, in order, until ctx ends.
func (c *courier) collect(ctx context.Context, deliver func(delivery), report func(error)) {
	n, nudged := c.node, newBell()
	if nudges, err := n.conn.Subscribe(n.subject(nudgeSubject, c.room), func(*nats.Msg) { nudged.ring() }); err == nil {
		defer func() { _ = nudges.Unsubscribe() }() // it fails only if the connection is closed
	}
	subject := n.subject(handOffSubject, c.room)
	expected := 0 // bytes: the size of a message is not known beforehand, but in a backlog it is like the last
	for next := uint64(1); ctx.Err() == nil; {
		var message *jetstream.RawStreamMsg
		err := n.transfer(ctx, expected, func(ctx context.Context) (err error) {
			if message, err = n.handOffs.GetMsg(ctx, next, jetstream.WithGetMsgSubject(subject)); errors.Is(err, jetstream.ErrMsgNotFound) {
				return final{err}
			}
			return err
		})
		if err != nil {
			expected = 0
			nudged.wait(ctx, n.patience())
			continue
		}
		expected = len(message.Data)
		d := delivery{sequence: message.Sequence}
		if d.envelope, err = open(message.Data); errors.Is(err, errLater) {
			report(err)
			return
		} else if err != nil {
			if d.err, err = n.setAside(ctx, subject, message.Data, err); err != nil {
				sleep(ctx, n.patience())
				continue
			}
		}
		deliver(d)
		next = message.Sequence + 1
	}
}

func open(data []byte) (e envelope, err error) {
	switch err := cbor.Unmarshal(data, &e); {
	case e.Version > envelopeVersion:
		return envelope{}, fmt.Errorf("%w: it has version %d", errLater, e.Version)
	case err != nil:
		return envelope{}, fmt.Errorf("it is not a hand-off: %w", err)
	case e.Version != envelopeVersion || checkRoom(e.From) != nil || checkRoom(e.ID) != nil || len(e.HandOffs) == 0:
		return envelope{}, errors.New("it is not a hand-off: it lacks a version, a sender or an entity")
	}
	return e, nil
}
