package database

import (
	"errors"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// A stamp says where a write, or a request for a job, came from.
type stamp struct {
	checkpoint uint64 // the last one taken before it, so that a rewind can tell whether it is undone
	cause      core.SpanID
	origin     Origin
}

func (db *DB) stamp() stamp {
	s := stamp{cause: db.hub.Cause(), origin: db.origin}
	if db.undo != nil {
		s.checkpoint = db.undo.LastCheckpoint()
	}
	return s
}

// overrules reports whether s replaces the stamp of an earlier cause of the same event. An event
// is live if any of its causes is, because logic that skips other origins must not miss it.
func (s stamp) overrules(earlier stamp) bool { return s.origin == Live && earlier.origin != Live }

// rewound follows a rewind to a checkpoint.
func (s *stamp) rewound(checkpoint uint64) {
	if s.checkpoint >= checkpoint {
		s.origin = Rewound
	}
}

// A writeSet is the entities whose value of one component was written, each once, in the order
// of their first writes. It is some runs of rows, followed by single keys.
//
// Rows identify entities only until one leaves its table. So a table that has a run is pinned,
// and before a row changes hands, the runs are expanded into keys.
type writeSet struct {
	singles []core.Key // the keys of the runs of one row that take last returned

	dirty   bool // it is in tracker.dirty
	listed  bool // it is in tracker.withRuns
	runs    []writtenRows
	byTable []int32 // by table id: the index in runs, plus one. A table has at most one run.
	keys    []writtenKey
	// index has a slot's place in keys. An entity is in keys only if that place holds its key,
	// so the index is never cleared.
	index slots.Map
}

type writtenRows struct {
	Rows
	stamp
}

type writtenKey struct {
	key core.Key
	stamp
}

func (s *writeSet) len() int { return len(s.runs) + len(s.keys) }

func (s *writeSet) runIn(table uint32) *writtenRows {
	if uint(table) < uint(len(s.byTable)) && s.byTable[table] != 0 {
		return &s.runs[s.byTable[table]-1]
	}
	return nil
}

// runOf returns the run that holds an entity, or nil.
func (s *writeSet) runOf(r *slots.Record) *writtenRows {
	if run := s.runIn(r.Table); run != nil && int(r.Row) >= run.From && int(r.Row) < run.To {
		return run
	}
	return nil
}

func (s *writeSet) has(key core.Key, r *slots.Record) bool {
	place := int(s.index.Get(key.Slot()))
	return place < len(s.keys) && s.keys[place].key == key || s.runOf(r) != nil
}

func (s *writeSet) add(store *storage.Store, key core.Key, r *slots.Record, stamp stamp) {
	if run := s.runOf(r); run != nil {
		if !stamp.overrules(run.stamp) {
			return
		}
		s.expandRuns()
	}
	place := s.index.At(key.Slot())
	if int(*place) < len(s.keys) && s.keys[*place].key == key {
		if earlier := &s.keys[*place].stamp; stamp.overrules(*earlier) {
			*earlier = stamp
		}
		return
	}
	*place, s.keys = uint32(len(s.keys)), append(s.keys, writtenKey{key, stamp})
	if len(s.keys) > 2*store.Count+slots.PageSize { // however rarely the set is emptied, it stays in proportion to the world
		s.dropDead(store)
	}
}

// addRows is add for each of some rows. It reports whether it has made a new run.
func (s *writeSet) addRows(store *storage.Store, rows Rows, stamp stamp) (isNew bool) {
	table := rows.Archetype.table.ID
	switch run := s.runIn(table); {
	case run == nil && len(s.keys) == 0:
		for len(s.byTable) <= int(table) {
			s.byTable = append(s.byTable, 0)
		}
		s.runs = append(s.runs, writtenRows{rows, stamp})
		s.byTable[table] = int32(len(s.runs))
		return true
	case run != nil && run.From <= rows.From && rows.To <= run.To && !stamp.overrules(run.stamp):
	case run != nil && run.To == rows.From && run.stamp == stamp && run == &s.runs[len(s.runs)-1] && len(s.keys) == 0:
		run.To = rows.To
	default:
		for _, key := range rows.Keys() {
			s.add(store, key, &store.Records[key.Slot()], stamp)
		}
	}
	return false
}

// expandRuns replaces the runs with their keys.
func (s *writeSet) expandRuns() {
	n := 0
	for _, run := range s.runs {
		n += run.Count()
	}
	if n == 0 {
		return
	}
	s.keys = slices.Grow(s.keys, n)[:len(s.keys)+n]
	copy(s.keys[n:], s.keys)
	next := s.keys
	for _, run := range s.runs {
		for i, key := range run.Keys() {
			next[i] = writtenKey{key, run.stamp}
		}
		next = next[run.Count():]
	}
	s.dropRuns()
	s.reindex()
}

func (s *writeSet) dropRuns() {
	for _, run := range s.runs {
		s.byTable[run.Archetype.table.ID] = 0
	}
	s.runs = emptied(s.runs)
}

func (s *writeSet) dropDead(store *storage.Store) {
	s.keys = slices.DeleteFunc(s.keys, func(w writtenKey) bool {
		_, r := store.Living(w.key)
		return r == nil
	})
	s.reindex()
}

// reindex relies on the order of writes: of two entities that have had one slot, the later is
// listed last.
func (s *writeSet) reindex() {
	for place, w := range s.keys {
		*s.index.At(w.key.Slot()) = uint32(place)
	}
}

func (s *writeSet) rewound(checkpoint uint64) {
	for i := range s.runs {
		s.runs[i].rewound(checkpoint)
	}
	for i := range s.keys {
		s.keys[i].rewound(checkpoint)
	}
}

func (s *writeSet) reset() {
	s.dropRuns()
	s.keys, s.dirty = s.keys[:0], false
}

// A valueRun is the written values of entities in adjacent rows, as they are delivered.
type valueRun struct {
	keys   []core.Key
	first  storage.Address
	table  uint32
	row    uint32
	cause  core.SpanID
	origin Origin
}

// take empties the set, and appends to runs its entities that still have the component. Keys that
// were written in the order of their rows become one run again.
func (s *writeSet) take(c *component, runs []valueRun) []valueRun {
	store := &c.db.store
	for _, run := range s.runs {
		table := run.Archetype.table.ID
		runs = append(runs, valueRun{run.Keys(), c.store.Offset(c.store.Base(table), run.From), table, uint32(run.From), run.cause, run.origin})
	}
	s.singles = s.singles[:0]
	for i := 0; i < len(s.keys); {
		w := &s.keys[i]
		i++
		r := store.Match(w.key)
		if r == nil || r.Table == nowhere {
			continue
		}
		first := c.store.Find(w.key.Slot(), r)
		if first == nil {
			continue
		}
		if c.store.Sparse != nil || i == len(s.keys) || !isNextRow(r, store.Match(s.keys[i].key)) {
			// A copy of the key, since the table's is seldom in the cache after a scattered write.
			s.singles = append(s.singles, w.key)
			runs = append(runs, valueRun{slices.Clip(s.singles[len(s.singles)-1:]), first, r.Table, r.Row, w.cause, w.origin})
			continue
		}
		keys, n := store.Tables[r.Table].Keys[r.Row:], 1
		for n < len(keys) && i < len(s.keys) && s.keys[i] == (writtenKey{keys[n], w.stamp}) {
			i, n = i+1, n+1
		}
		runs = append(runs, valueRun{keys[:n:n], first, r.Table, r.Row, w.cause, w.origin})
	}
	s.reset()
	return runs
}

func (s *writeSet) check(store *storage.Store) error {
	for i, run := range s.runs {
		table := &run.Archetype.table
		if !s.listed || !table.Pinned || store.Tables[table.ID] != table || run.To > len(table.Keys) || int(s.byTable[table.ID]) != i+1 {
			return errors.New("a run refers to rows that may have changed hands")
		}
	}
	for place, w := range s.keys {
		if _, r := store.Living(w.key); r != nil && (int(s.index.Get(w.key.Slot())) != place || s.runOf(r) != nil) {
			return errors.New("an entity is listed twice, or is not indexed")
		}
	}
	return nil
}

func isNextRow(r, next *slots.Record) bool {
	return next != nil && next.Table == r.Table && next.Row == r.Row+1
}
