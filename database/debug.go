package database

// This file finds the mistakes that Debug describes.
//
// Concurrent use. A world may pass from one goroutine to another, so the only sure sign of
// a mistake is two calls at once. Each exported method that changes something therefore
// begins with
//
//	if db.mode != 0 {
//		defer db.enter().leave()
//	}
//
// which marks the world as in use, and panics if it is already. The mark is lifted while the
// user's code runs, since that may call back in. So such a method must not call another.
//
// Read-only values. ExpectUnchanged takes a checksum, and the Release that ends the loop
// compares it.

import (
	"hash/maphash"
	"slices"
	"sync/atomic"
)

// A mode is the reasons that every call must take the general path.
type mode uint32

const (
	sharing   mode = 1 << iota // within Share
	debugging                  // see Debug
)

type debugger struct {
	inUse     atomic.Bool
	seed      maphash.Seed
	checksums []checksum   // of the loops under way, outermost first
	lenders   []*component // those whose lent is set
}

// A checksum stands for the values of some rows when a loop began.
type checksum struct {
	component *component
	rows      Rows
	depth     int32 // of the loop's hold
	sum       uint64
	writes    uint64 // the component's count
}

// audit is what a component notes while debugging, so that a legal write is not taken for a mistake.
type audit struct {
	writes uint64 // counts the writes that were announced
	// lent is nonzero while the user may have a writable pointer to a value. That lasts until
	// the depth of holds falls below lent-1 or, at the latest, until the world settles.
	lent int32
}

// Debugging reports whether the checks of [Debug] are on.
func (db *DB) Debugging() bool { return db.debug }

// enter is for a world whose mode is not zero.
func (db *DB) enter() *debugger {
	db.mustOwn()
	db.debugger.claim()
	return &db.debugger
}

func (d *debugger) claim() {
	var free bool
	if hideFromRaceDetector(func() { free = d.inUse.CompareAndSwap(false, true) }); !free {
		panic("database: two goroutines are using one world at once: only its owner may; from another, use Room.Post or Room.Do, or observe a stream")
	}
}

func (d *debugger) leave() { hideFromRaceDetector(func() { d.inUse.Store(false) }) }

// pause lifts the mark before the user's code runs. If it reports true, call claim afterwards.
func (db *DB) pause() (paused bool) {
	if db.mode == debugging {
		hideFromRaceDetector(func() { paused = db.debugger.inUse.Swap(false) })
	}
	return paused
}

// unmarked calls the user's code where a panic should go to the caller.
func (db *DB) unmarked(fn func()) {
	if db.pause() {
		defer db.debugger.claim()
	}
	fn()
}

// ExpectUnchanged says that the innermost loop under way only reads a component's values
// in some rows. If [Debug] is on, and one of them changes without being marked as written,
// the [DB.Release] that ends the loop panics. Otherwise it does nothing.
func (db *DB) ExpectUnchanged(component AnyComponent, rows Rows) {
	if c := component.untyped(); db.debug && c.db == db && c.audit.lent == 0 {
		d := &db.debugger
		if d.seed == (maphash.Seed{}) {
			d.seed = maphash.MakeSeed()
		}
		d.checksums = append(d.checksums, checksum{c, rows, db.held, d.sum(c, rows), c.audit.writes})
	}
}

func (d *debugger) sum(c *component, rows Rows) (sum uint64) {
	if base := c.store.Base(rows.Archetype.table.ID); base != nil {
		return maphash.Bytes(d.seed, c.store.Raw(c.store.Offset(base, rows.From), rows.Count()))
	}
	for _, key := range rows.Keys() {
		if value := c.find(key); value != nil {
			sum += maphash.Bytes(d.seed, c.store.Raw(value, 1))
		}
	}
	return sum
}

// lend notes that the user gets writable pointers, for as long as the world is held to depth.
func (d *debugger) lend(c *component, depth int32) {
	if c.audit.lent == 0 {
		d.lenders = append(d.lenders, c)
	}
	if c.audit.writes++; c.audit.lent == 0 || depth+1 < c.audit.lent {
		c.audit.lent = depth + 1
	}
}

// endLoops forgets the loops that were deeper than depth. If verify is set, it returns a
// component whose values one of them changed without saying so, or nil.
func (d *debugger) endLoops(depth int32, verify bool) (culprit *component) {
	for last := len(d.checksums) - 1; last >= 0 && d.checksums[last].depth > depth; last-- {
		if s := d.checksums[last]; verify && s.writes == s.component.audit.writes && s.sum != d.sum(s.component, s.rows) {
			culprit = s.component
		}
		d.checksums = d.checksums[:last]
	}
	d.lenders = slices.DeleteFunc(d.lenders, func(c *component) bool {
		if c.audit.lent-1 > depth {
			c.audit.lent = 0
		}
		return c.audit.lent == 0
	})
	return culprit
}
