package database

// A write in place causes no event at once. It is noted for each party that wants to know:
//
//	hp.Set(key, 5)              one key in each party's writeSet
//	a loop over 16,000 rows     one run in each party's writeSet
//
// Settling delivers the sets of derived state, of logic and of observers (settle_deliver.go). A
// Reader keeps a rowSet until it asks (track_rows.go). A journal copies the old values instead.
// A component that no party tracks pays one load for each write or run.

import (
	"slices"
	"sync"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// An audience is the subscribers that hear of writes at one stage of settling. Observers come
// and go with goroutine timing, so they must not share a set with those who run the simulation.
type audience int

const (
	derivedAudience audience = iota
	logicAudience
	observerAudience
	audiences
)

func audienceOf(sub *core.AnySubscriber) audience {
	switch {
	case sub.IsObserver():
		return observerAudience
	case sub.IsDerived():
		return derivedAudience
	default:
		return logicAudience
	}
}

// These are the bits of component.tracked that follow those of the audiences.
const (
	trackedByReader uint32 = 1 << (int(audiences) + iota)
	trackedByJournal
	trackedByTrace
)

// tracker is a world's writes that have yet to be delivered.
type tracker struct {
	dirty  [audiences][]*component // those whose writeSet is dirty
	rounds [audiences]*round       // made on first use

	withRuns []*writeSet      // the sets that may refer to entities by row
	withRows []*rowSet        // likewise, of readers
	pinned   []*storage.Table // the tables that they may refer to

	traced []core.Key // see TraceWrites; once for each call
}

// tracking is a component's part of that.
type tracking struct {
	written   [audiences]writeSet
	readers   []*rowSet
	listeners listeners
	writer    *core.Actor // the last, for ErrCascade
	mu        sync.Mutex  // orders updates of component.tracked
}

// Tracked reports whether anybody wants the component's changes. If not, there
// is no need to mark writes.
func (c *face) Tracked() bool { return c.tracked.Load() != 0 }

// untracked reports whether a write needs neither noting nor checking.
func (c *component) untracked() bool { return c.tracked.Load()|uint32(c.db.mode) == 0 }

func (c *component) journaled() bool { return c.tracked.Load()&trackedByJournal != 0 }

// updateAudiences keeps c.tracked in step with the subscribers. Any goroutine may call it.
func (c *component) updateAudiences() {
	c.mu.Lock()
	defer c.mu.Unlock()
	tracked := c.tracked.Load() & (trackedByReader | trackedByJournal | trackedByTrace)
	for _, source := range c.streams.changeSources() {
		derived, logic := source.SubscriberCounts()
		for a, listens := range [audiences]bool{derived > 0, logic > 0, source.Observed()} {
			if listens {
				tracked |= 1 << a
			}
		}
	}
	c.tracked.Store(tracked)
}

// setTracked sets or clears one of the bits that are no audience's.
func (c *component) setTracked(bit uint32, on bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if on {
		c.tracked.Or(bit)
	} else {
		c.tracked.And(^bit)
	}
	c.db.hub.ReviseSubscriptions()
}

// noteWrite must precede a write to the value of a living entity. It tells the parties whose
// bits are set in tracked.
func (c *component) noteWrite(tracked uint32, key core.Key, r *slots.Record) {
	db := c.db
	c.audit.writes++
	if tracked&trackedByJournal != 0 {
		db.undo.RecordValue(&c.store, key, r)
	}
	stamp := db.stamp()
	for set := range c.setsFor(tracked) {
		set.add(&db.store, key, r, stamp)
	}
	for i := 0; tracked&trackedByReader != 0 && i < len(c.readers); i++ {
		asMap(&c.readers[i].keys).Put(key)
	}
	if tracked&trackedByTrace != 0 {
		c.traceWrite(key)
	}
}

// noteKeys is noteWrite for those of some entities that have the component.
func (c *component) noteKeys(tracked uint32, keys []core.Key) {
	for i := 0; tracked != 0 && i < len(keys); i++ {
		if key, r := c.db.store.Living(keys[i]); r != nil && c.store.Has(key.Slot(), r) {
			c.noteWrite(tracked, key, r)
		}
	}
}

// noteRows is noteKeys for a run of rows. Unless the component is sparse, they must all have it.
func (c *component) noteRows(tracked uint32, rows Rows) {
	db := c.db
	if c.store.Sparse != nil || db.debug { // runs are a fast path
		c.noteKeys(tracked, rows.Keys())
		return
	}
	if rows.Count() == 0 {
		return
	}
	if tracked&trackedByJournal != 0 {
		db.undo.RecordRows(&c.store, &rows.Archetype.table, rows.From, rows.To)
	}
	if tracked&trackedByTrace != 0 {
		c.traceRows(rows)
	}
	t, table, stamp := &db.tracker, &rows.Archetype.table, db.stamp()
	for set := range c.setsFor(tracked) {
		if set.addRows(&db.store, rows, stamp) {
			if t.pin(table); !set.listed {
				set.listed, t.withRuns = true, append(t.withRuns, set)
			}
		}
	}
	for i := 0; tracked&trackedByReader != 0 && i < len(c.readers); i++ {
		set := c.readers[i]
		set.addRows(table.ID, rows.From, rows.To)
		if t.pin(table); !set.listed {
			set.listed, t.withRows = true, append(t.withRows, set)
		}
	}
}

// setsFor yields the sets of the audiences in tracked, which are about to get a write.
func (c *component) setsFor(tracked uint32) func(yield func(*writeSet) bool) {
	return func(yield func(*writeSet) bool) {
		for a := range audiences {
			if tracked&(1<<a) == 0 {
				continue
			}
			set := &c.written[a]
			if !set.dirty {
				set.dirty, c.db.tracker.dirty[a] = true, append(c.db.tracker.dirty[a], c)
			}
			c.writer = c.db.hub.Running()
			yield(set)
		}
	}
}

// pin notes that a set refers to entities by their rows in a table.
func (t *tracker) pin(table *storage.Table) {
	if !table.Pinned {
		table.Pinned, t.pinned = true, append(t.pinned, table)
	}
}

// unpin has every set refer to its entities by key, because some are about to change rows.
func (t *tracker) unpin(store *storage.Store) {
	t.expandRuns()
	for _, set := range t.withRows {
		set.expandRows(store)
		set.listed = false
	}
	for _, table := range t.pinned {
		table.Pinned = false
	}
	t.withRows, t.pinned = emptied(t.withRows), emptied(t.pinned)
}

// vacate is unpin for when one entity leaves a table. Readers follow that, and keep their rows.
func (t *tracker) vacate(store *storage.Store, table *storage.Table, row uint32) {
	if len(t.withRows) == 0 {
		t.unpin(store)
		return
	}
	t.expandRuns()
	for _, set := range t.withRows {
		set.vacate(table, int(row))
	}
}

func (t *tracker) expandRuns() {
	for _, set := range t.withRuns {
		set.expandRuns()
		set.listed = false
	}
	t.withRuns = emptied(t.withRuns)
}

// unlist is for a reader's set that no longer refers to any rows.
func (t *tracker) unlist(set *rowSet) {
	if set.listed {
		set.listed, t.withRows = false, slices.DeleteFunc(t.withRows, func(other *rowSet) bool { return other == set })
	}
}

// forget drops the writes that an audience has yet to hear of.
func (t *tracker) forget(a audience) {
	for _, c := range t.dirty[a] {
		c.written[a].reset()
	}
	t.dirty[a] = t.dirty[a][:0]
}

// rewound follows a rewind to a checkpoint. The writes since then have been undone, so they
// are no longer live. And a key that has gone may be handed out again, with nothing written to it.
func (t *tracker) rewound(store *storage.Store, checkpoint uint64) {
	for a := range audiences {
		for _, c := range t.dirty[a] {
			set := &c.written[a]
			set.dropDead(store)
			if c.journaled() {
				set.rewound(checkpoint)
			}
		}
	}
}

func (c *component) shrinkTracking() {
	t := &c.tracking
	for a := range audiences {
		if set := &t.written[a]; !set.dirty {
			*set = writeSet{listed: set.listed}
		}
	}
	t.listeners.runs = [audiences][]valueRun{}
}
