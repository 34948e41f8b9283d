package database

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// A Journal records what a world's changes replace, so that they can be undone
// exactly: keys, free slots and the order of rows come back too. Its memory
// follows the changes since the oldest checkpoint that is kept, not the size of
// the world.
//
// Every structural change is recorded. Writes to a value in place are recorded
// only for the components given to [Journal.Include].
type Journal struct {
	db         *DB
	blocks     []*block // oldest first; the last is being filled
	spare      []*block
	oldest     uint64 // no rewind goes further back than this serial
	sealed     uint64 // nor than this, though values can be read there
	serial     uint64 // of the last entry; never reused, even after a rewind
	valueChain map[valueID]uint64
	abandoned  []span // serials that rewinds have undone, ascending
	rewinding  bool
}

// A Checkpoint is a moment in a [Journal]. Taking one costs nothing.
type Checkpoint struct {
	journal *Journal
	serial  uint64
}

// A span is the serials after from, up to and including to.
type span struct{ from, to uint64 }

// NewJournal starts to record changes. A world has at most one journal, and
// pays nothing without one.
func (db *DB) NewJournal() (*Journal, error) {
	db.mustBeAtRest("NewJournal")
	if db.journal != nil {
		return nil, errors.New("database: the world has a journal already")
	}
	db.journal = &Journal{db: db, valueChain: map[valueID]uint64{}}
	db.hub.Revise()
	return db.journal, nil
}

// Journal returns the world's journal, or nil.
func (db *DB) Journal() *Journal { return db.journal }

// Include records every later write to the components, so that rewinding brings
// their values back. It fails if a copy of one would alias; see [core.Cloner].
func (j *Journal) Include(components ...AnyComponent) error {
	for _, handle := range components {
		if c := handle.untyped(); c.db != j.db {
			return errors.New(c.foreign())
		} else if c.aliases != nil {
			return fmt.Errorf("database: cannot rewind %s: %w", c.name, c.aliases)
		}
	}
	for _, handle := range components {
		handle.untyped().setJournaled(true)
	}
	return nil
}

// Close stops recording, and frees what was recorded.
func (j *Journal) Close() {
	db := j.db
	db.mustBeAtRest("Journal.Close")
	if db.journal != j {
		return
	}
	for _, c := range db.components {
		c.setJournaled(false)
	}
	db.journal = nil
	db.hub.Revise()
	j.reset()
}

// reset makes every checkpoint so far unreachable.
func (j *Journal) reset() {
	j.serial++
	j.blocks, j.spare, j.abandoned, j.oldest = nil, nil, nil, j.serial
	j.valueChain = map[valueID]uint64{}
}

// Checkpoint returns the present moment. It panics inside a loop or a callback.
func (j *Journal) Checkpoint() Checkpoint {
	j.db.mustBeAtRest("Journal.Checkpoint")
	return Checkpoint{j, j.serial}
}

// Reaches reports whether the journal can go back to a checkpoint: one that has
// been neither forgotten nor undone by a rewind or a restore.
func (j *Journal) Reaches(to Checkpoint) bool {
	if to.journal != j || to.serial < j.oldest {
		return false
	}
	_, undone := slices.BinarySearchFunc(j.abandoned, to.serial, func(s span, serial uint64) int {
		switch {
		case s.to < serial:
			return -1
		case s.from >= serial:
			return +1
		}
		return 0
	})
	return !undone
}

// Forget lets go of what only rewinding to before a checkpoint would need.
func (j *Journal) Forget(before Checkpoint) {
	if !j.Reaches(before) {
		return
	}
	j.oldest = before.serial
	for len(j.abandoned) > 0 && j.abandoned[0].to < j.oldest {
		j.abandoned = j.abandoned[1:]
	}
	for len(j.blocks) > 0 && j.blocks[0].last() <= j.oldest {
		b := j.blocks[0]
		for i := range b.entries {
			e := &b.entries[i]
			if id := (valueID{e.component, e.key}); e.component != nil && j.valueChain[id] == b.first+uint64(i) {
				delete(j.valueChain, id)
			}
		}
		j.blocks[0], j.blocks = nil, j.blocks[1:]
		j.retire(b)
	}
}

// OnRewind has undo called if a rewind passes this point, in reverse order among
// all that is recorded. It is for state that a plugin keeps outside components.
// undo runs in the middle of the rewind and must not touch the world, but may call
// a [Deferred], which runs before Rewind returns.
func (j *Journal) OnRewind(undo func()) { j.add(entry{what: entryCustom, undo: undo}) }

// Seal makes all that has happened final, because something outside the world rests
// on it. No rewind goes back to a checkpoint taken so far; [Component.Past] still does.
func (j *Journal) Seal() {
	j.OnRewind(func() {}) // so that the next checkpoint differs from the last
	j.sealed = j.serial
}

// Sealed reports whether a checkpoint is from before a [Journal.Seal].
func (j *Journal) Sealed(at Checkpoint) bool { return at.serial < j.sealed }

// Past returns the value that an entity had at a checkpoint, without rewinding.
// It reports false if it had none, if the journal does not reach that far, or if
// the component is not included. Its cost follows the writes to that value since.
func (c *Component[T]) Past(key core.Key, at Checkpoint) (value T, ok bool) {
	if p := c.untyped().past(key, at); p != nil {
		return *(*T)(p), true
	}
	return value, false
}

func (c *component) past(key core.Key, at Checkpoint) address {
	j := c.db.journal
	if j == nil || !c.journaled() || !j.Reaches(at) {
		return nil
	}
	if key.IsForged() {
		key = c.db.names[key]
	}
	var first *entry
	for serial := j.valueChain[valueID{c, key}]; serial > at.serial; serial = first.previous {
		first = j.entry(serial)
	}
	if first == nil {
		return c.find(key, false)
	}
	return first.value // nil if it was absent
}
