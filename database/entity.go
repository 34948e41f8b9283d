package database

import (
	"fmt"
	"iter"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
)

// Spawn creates an entity with the given values, all in place before anyone is
// told, and returns its key. A queued spawn returns its final key too, which
// can be written to at once but reads as absent until the spawn is applied.
//
// It returns the zero key only if it was given a name that it cannot have; see
// [Named].
func (db *DB) Spawn(values ...Value) core.Key {
	// This is a fast path for spawn: the same values as last time, which need no checking or
	// cloning, outside any loop, along an edge whose plan is up to date and simple.
	s := db.shapes.lastSpawned
	if s == nil || db.held != 0 || !s.fits(values) {
		return db.spawn(core.Entity().Number(), values)
	}
	e := s.known(nowhere)
	if e == nil || e.revision != db.hub.Revision() || e.plan != nil && !e.plan.simple {
		return db.spawn(core.Entity().Number(), values)
	}
	if db.store.Free == 0 {
		db.store.AddSlot()
	}
	key, r := db.store.Take(core.Entity().Number())
	table := e.route.To
	if !table.Ready() {
		table.Prepare()
	}
	db.store.Place(table, key, r)
	if e.isDirect {
		writeDirect(e.direct, r.Row, values)
	} else {
		db.write(e, key, r, values, 0)
	}
	if e.plan != nil {
		db.held++
		db.notifySimple(e.plan.hooks[logicAfter], key)
		db.release()
	}
	return key
}

// spawn covers every case. It uses kind unless the values ask for another.
func (db *DB) spawn(kind uint8, values []Value) core.Key {
	if db.mode != 0 {
		defer db.enter().leave()
	}
	s := db.shape(values)
	if s.special {
		s.check(values, 1, true)
	}
	kind, name := db.identify(s, kind, values)
	switch {
	case s.name != nil && !db.store.Available(name):
		return core.Key{}
	case s.copiesForOne:
		copies := db.takeCopies()
		defer db.returnCopies(copies)
		s, values = copies.resolve(db, s, values, alone)
	case !s.special:
		db.shapes.lastSpawned = s
	}
	key := db.reserveKey(kind, name)
	if db.held != 0 {
		db.enqueue(spawn, s, key, values)
	} else {
		db.bindClaimed(name, key)
		db.change(db.edge(s, nowhere), key, values)
	}
	return key
}

// reserveKey allocates the key of an entity that is yet to be spawned. name may be zero.
func (db *DB) reserveKey(kind uint8, name core.Key) core.Key {
	added := db.store.Free == 0
	if added {
		db.store.AddSlot()
	}
	key, r := db.store.Take(kind)
	r.Flags = slots.Reserved
	if db.undo != nil {
		db.undo.RecordAllocated(key, added)
	}
	if !name.IsZero() {
		db.store.Claim(name, key)
	}
	return key
}

// unreserveKey ends a key from reserveKey whose entity will not be spawned after all.
func (db *DB) unreserveKey(key, name core.Key) {
	if r := db.store.Match(key); r != nil && r.Flags&slots.Reserved != 0 {
		if db.undo != nil {
			db.undo.RecordRecycled(key)
		}
		db.touchSlot(key)
		db.store.Recycle(key.Slot(), r)
	}
	db.store.Unclaim(name, key)
}

// Edit sets and removes several components of an entity as one change: it moves
// once, and all values are in place before anyone is told.
//
//	db.Edit(key, pos.Of(home), stunned.Without())
//
// It reports false if there is no such entity, or if the edit would be queued
// behind the entity's destruction.
func (db *DB) Edit(key core.Key, values ...Value) bool { return db.editValues(key, values, false) }

// editValues is Edit or, if inTurn is set, EditInTurn.
func (db *DB) editValues(key core.Key, values []Value, inTurn bool) bool {
	if db.mode != 0 {
		defer db.enter().leave()
	}
	s := db.shape(values)
	if s.special {
		s.check(values, 1, false)
	}
	if s.copiesForOne {
		copies := db.takeCopies()
		defer db.returnCopies(copies)
		s, values = copies.resolve(db, s, values, alone)
	}
	if !inTurn {
		return db.edit(s, key, values)
	}
	key, r := db.store.Living(key)
	if r != nil {
		db.change(db.edge(s, r.Table), key, values)
	}
	return r != nil
}

func (db *DB) edit(s *shape, key core.Key, values []Value) bool {
	key, r := db.store.Writable(key)
	switch {
	case r == nil:
		return false
	case db.held == 0:
		db.change(db.edge(s, r.Table), key, values)
		return true
	}
	outcome := db.admit(s, key, r, values, 0)
	if outcome == mustWait {
		db.enqueue(edit, s, key, values)
	}
	return outcome != refused
}

// An admission is what becomes of an edit of one entity while the world is held.
type admission int

const (
	mustWait admission = iota // the caller queues it
	written                   // it only set values that were present, and has been made
	refused                   // it would wait behind the entity's destruction
)

// admit decides on an edit while the world is held. index is the entity's place in a bulk change.
func (db *DB) admit(s *shape, key core.Key, r *slots.Record, values []Value, index int) admission {
	switch {
	case s.onlyOverwrites(key, r):
		db.write(db.edge(s, r.Table), key, r, values, index)
		return written
	case r.Flags&slots.Doomed != 0:
		return refused
	default:
		return mustWait
	}
}

// onlyOverwrites reports whether s sets only components that an entity has, and
// that have no change queued.
func (s *shape) onlyOverwrites(key core.Key, r *slots.Record) bool {
	if len(s.removes) != 0 || r.Table == nowhere {
		return false
	}
	for i := range s.writes {
		if c := s.writes[i].component; !c.store.Has(key.Slot(), r) || c.isQueued(key) {
			return false
		}
	}
	return true
}

// Destroy ends an entity. It reports false if there is no such entity, or it is
// [DB.Doomed] already.
func (db *DB) Destroy(key core.Key) bool {
	// This is a fast path for destroy: an allocated key, outside any loop, along a quiet edge.
	if r := db.store.Match(key); r != nil && r.Table != nowhere && db.held == 0 {
		if a := db.archetypes.all[r.Table]; db.knownQuiet(a.exit) {
			db.store.Erase(&a.table, key, r)
			return true
		}
	}
	return db.destroy(key)
}

func (db *DB) destroy(key core.Key) bool {
	if db.mode != 0 {
		defer db.enter().leave()
	}
	key, r := db.store.Writable(key)
	if r == nil || r.Flags&slots.Doomed != 0 {
		return false
	}
	if r.Flags |= slots.Doomed; db.held != 0 {
		db.enqueue(destroy, nil, key, nil)
	} else {
		db.change(db.archetypes.all[r.Table].exit, key, nil)
	}
	return true
}

// Clone spawns an entity of the same kind as another, with clones of the values
// that the other has now, and then overrides. It returns the zero key if there
// is no such entity, and panics if a value would alias; see [core.Cloner].
func (db *DB) Clone(key core.Key, overrides ...Value) core.Key {
	key, r := db.store.Living(key)
	if r == nil {
		return core.Key{}
	}
	db.mustOwn()
	replaced := db.shape(overrides)
	var values []Value
	for _, handle := range db.ComponentsOf(key) {
		if c := handle.untyped(); !replaced.mentions(c) {
			data, err := c.duplicate(c.find(key))
			if err != nil {
				panic(fmt.Sprintf("database: cannot clone entity %v: %v", key, err))
			}
			values = append(values, Value{c.set, data})
		}
	}
	return db.spawn(key.KindNumber(), append(values, overrides...))
}

// Alive reports whether key stands for an entity. One whose spawn is queued is
// not yet alive, and one whose destruction is queued still is.
func (db *DB) Alive(key core.Key) bool {
	_, r := db.store.Living(key)
	return r != nil
}

// Doomed reports whether an entity's destruction is queued or under way, by a call of the
// program's, a restore or a rewind.
func (db *DB) Doomed(key core.Key) bool {
	return (db.queue.active || db.announcing) && db.isMarkedDoomed(key)
}

// isMarkedDoomed is apart from Doomed so that the first test of that is inlined.
//
//go:noinline
func (db *DB) isMarkedDoomed(key core.Key) bool {
	if key.IsForged() {
		key = db.store.Claimant(key)
	}
	r := db.store.Match(key)
	return r != nil && r.Flags&slots.Doomed != 0
}

// Writable returns the allocated key of the entity that a change made now would
// reach: one that is alive or whose spawn is queued, and that is not [DB.Doomed].
func (db *DB) Writable(key core.Key) (core.Key, bool) {
	if key, r := db.store.Writable(key); r != nil && r.Flags&slots.Doomed == 0 {
		return key, true
	}
	return core.Key{}, false
}

// Count returns the number of living entities.
func (db *DB) Count() int { return db.store.Count }

// All yields the key of every entity. It is a loop, so structural changes are
// queued until it ends.
func (db *DB) All() iter.Seq[core.Key] {
	return func(yield func(core.Key) bool) {
		db.Hold()
	loop:
		for id := range db.store.Occupied.All() {
			for _, key := range db.store.Tables[id].Keys {
				if !yield(key) {
					break loop
				}
			}
		}
		db.Release()
	}
}
