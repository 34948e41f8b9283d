package transforms

import "github.com/shoal-ecs/shoal/core"

// overtaken keeps what kines overwrite at once while earlier calls of the space wait
// in the world's queue, so that each of those finds its ancestors where they were
// when it was made.
//
// Say a loop gives a crate a new parent, a ship at 100, moves the crate to 5, and then
// moves the ship to 200. The crate's move waits behind the change of parent, and the
// ship's does not. In its turn the crate's move is told that the ship is at 100.
type overtaken[T any] struct {
	asked   uint64 // the last turn given out; they count from 1
	queued  int    // the turns that have been neither served nor dropped
	serving uint64 // the turn that is being worked out, or zero
	writes  []overwrite[T]
	chains  map[core.Key]chain
}

type overwrite[T any] struct {
	old   T
	after uint64 // the last turn that had been asked for
	next  int    // the key's next in writes, or zero
}

// A chain is one key's places in writes.
type chain struct{ first, last int }

func (o *overtaken[T]) nextTurn() uint64 {
	o.asked++
	o.queued++
	return o.asked
}

// endTurn is called for each turn, when it has been served or a runaway cascade
// drops it.
func (o *overtaken[T]) endTurn() {
	o.serving = 0
	if o.queued--; o.queued == 0 && len(o.writes) != 0 {
		o.writes = o.writes[:0]
		clear(o.chains)
	}
}

func (o *overtaken[T]) note(key core.Key, old T) {
	c, known := o.chains[key]
	switch {
	case !known:
		c.first = len(o.writes)
	case o.writes[c.last].after == o.asked:
		return
	default:
		o.writes[c.last].next = len(o.writes)
	}
	if o.chains == nil {
		o.chains = map[core.Key]chain{}
	}
	c.last, o.writes = len(o.writes), append(o.writes, overwrite[T]{old: old, after: o.asked})
	o.chains[key] = c
}

// asCalled returns an entity's transform as it was when the turn was asked for.
func (o *overtaken[T]) asCalled(key core.Key, present T) T {
	c, known := o.chains[key]
	if !known || o.writes[c.last].after < o.serving {
		return present
	}
	for o.writes[c.first].after < o.serving {
		c.first = o.writes[c.first].next
	}
	o.chains[key] = c // turns only go up
	return o.writes[c.first].old
}
