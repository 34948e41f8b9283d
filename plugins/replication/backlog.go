// This file puts off the updates that a client takes inside a loop or a callback.
//
// Applied there at once, the second update's writes would overtake the first one's queued
// spawns. So each waits for a turn in the world's queue, and queues its change and the next turn:
//
//	Poll, in a loop     takes updates 1 and 2, and queues a turn
//	generation 1        the turn reads update 1
//	generation 2        its change is applied; the turn reads update 2
//	generation 3        its change is applied; the turn finds nothing left

package replication

import (
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/database"
)

// A backlog is the updates that wait for their turn. It belongs to the mirror's goroutine.
type backlog struct {
	updates []arrival
	turn    *database.Deferred[*Client]
	queued  bool // a turn is in the world's queue
}

// newTurn returns one that is derived, so that a runaway cascade of the program's drops no
// update. If the turns themselves pass the limit, part of an update may be lost for good.
func newTurn(db *database.DB) *database.Deferred[*Client] {
	return database.NewDeferred(db, "an update from the server", (*Client).takeTurn).Derived().OnDrop(func(c *Client) {
		c.backlog.queued = false
		c.abort(fmt.Errorf("%w: it dropped an update: poll outside loops and callbacks", database.ErrCascade))
	})
}

// putOff adds an update to the backlog, and returns what its start says.
func (c *Client) putOff(a arrival) (Update, error) {
	b, r := &c.backlog, reader{data: a.message.Bytes()}
	update, _ := c.mirror.readHeader(&r)
	if b.updates = append(b.updates, a); !b.queued {
		b.queued = true
		b.turn.Call(c)
	}
	return update, r.err
}

func (c *Client) takeTurn() {
	b := &c.backlog
	if b.queued = len(b.updates) != 0; b.queued {
		first := b.updates[0]
		b.updates = slices.Delete(b.updates, 0, 1)
		if first.relocation != nil {
			c.leaveRoom(first.relocation)
		} else {
			_, _ = c.apply(first) // an error ends the session, and the next poll returns it
		}
		b.turn.Call(c)
	}
}
