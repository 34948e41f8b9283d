package database

import (
	"fmt"
	"iter"

	"github.com/shoal-ecs/shoal/core"
)

// Spawn creates an entity with the given values, all in place before anyone is
// told, and returns its key. A queued spawn returns its final key too, which
// can be written to at once but reads as absent until the spawn is applied.
//
// It returns the zero key only if it was given a name that it cannot have; see
// [Named].
func (db *DB) Spawn(values ...Value) core.Key {
	s := db.lastSpawned
	if s == nil || !s.fits(values) {
		db.mustOwn()
		s = db.shape(values)
		db.lastSpawned = s
	}
	e := s.known(nowhere)
	if e == nil || s.special || db.held != 0 || db.journal != nil {
		return db.spawn(s, core.Entity().Number(), values)
	}
	if db.free == 0 {
		db.addSlot()
	}
	key, r := db.takeSlot(core.Entity().Number())
	if e.revision != db.hub.Revision() || e.plan != nil && !e.plan.simple {
		db.change(e, key, values)
		return key
	}
	if !e.to.ready() {
		e.to.prepare()
	}
	db.place(e.to, key, r)
	if e.direct != nil {
		writeDirect(e.direct, r.row, values)
	} else {
		db.write(e, key, r, values, alone)
	}
	if e.plan != nil {
		db.held++
		db.notifyAll(e.plan.after, key)
		db.Release()
	}
	return key
}

// spawn covers every case. It uses kind unless the values ask for another.
func (db *DB) spawn(s *shape, kind uint8, values []Value) core.Key {
	db.mustOwn()
	if s.special {
		s.check(values, 1, true)
	}
	kind, name := db.identify(s, kind, values)
	if s.name != nil && !db.available(name) {
		return core.Key{}
	}
	key := db.reserveKey(kind, name)
	if db.held != 0 {
		db.enqueue(change{action: spawn, key: key, name: name, shape: s}, values)
	} else {
		db.spawnReserved(s, key, name, values)
	}
	return key
}

// reserveKey allocates the key of an entity that is yet to be spawned.
func (db *DB) reserveKey(kind uint8, name core.Key) core.Key {
	key, r := db.allocate(kind)
	r.flags = reserved
	if !name.IsZero() {
		put(&db.claims, name, key)
	}
	return key
}

func (db *DB) spawnReserved(s *shape, key, name core.Key, values []Value) {
	if !name.IsZero() {
		db.bind(name, key, &db.records[key.Slot()])
	}
	db.change(db.edge(s, nowhere), key, values)
}

// Edit sets and removes several components of an entity as one change: it moves
// once, and all values are in place before anyone is told.
//
//	db.Edit(key, pos.Of(home), stunned.Without())
//
// It reports false if there is no such entity, or if the edit would be queued
// behind the entity's destruction.
func (db *DB) Edit(key core.Key, values ...Value) bool {
	db.mustOwn()
	s := db.shape(values)
	if s.special {
		s.check(values, 1, false)
	}
	return db.edit(s, key, values)
}

func (db *DB) edit(s *shape, key core.Key, values []Value) bool {
	db.mustOwn()
	key, r := db.writable(key)
	switch {
	case r == nil:
		return false
	case db.held == 0:
		db.change(db.edge(s, r.archetype), key, values)
	case s.onlyOverwrites(key, r):
		db.write(db.edge(s, r.archetype), key, r, values, alone)
	case r.flags&doomed != 0:
		return false
	default:
		db.enqueue(change{action: edit, key: key, shape: s}, values)
	}
	return true
}

// onlyOverwrites reports whether s sets only components that an entity has, and
// that have no change queued.
func (s *shape) onlyOverwrites(key core.Key, r *record) bool {
	if len(s.removes) != 0 || r.archetype == nowhere {
		return false
	}
	for i := range s.writes {
		if c := s.writes[i].component; !c.presentAt(key, r) || c.isQueued(key) {
			return false
		}
	}
	return true
}

// Destroy ends an entity. It reports false if there is no such entity, or it is
// [DB.Doomed] already.
func (db *DB) Destroy(key core.Key) bool {
	r := db.match(key)
	if r == nil || r.archetype == nowhere || db.held != 0 {
		db.mustOwn()
		if key, r = db.writable(key); r == nil || r.flags&doomed != 0 {
			return false
		}
	}
	switch a := db.archetypes[r.archetype]; {
	case db.held != 0:
		r.flags |= doomed
		db.enqueue(change{action: destroy, key: key}, nil)
	case db.knownQuiet(a.exit):
		db.erase(a, key, r)
	default:
		r.flags |= doomed
		db.change(a.exit, key, nil)
	}
	return true
}

// Clone spawns an entity of the same kind as another, with clones of the values
// that the other has now, and then overrides. It returns the zero key if there
// is no such entity, and panics if a value would alias; see [core.Cloner].
func (db *DB) Clone(key core.Key, overrides ...Value) core.Key {
	key, r := db.living(key)
	if r == nil {
		return core.Key{}
	}
	db.mustOwn()
	replaced := db.shape(overrides)
	var values []Value
	for _, handle := range db.ComponentsOf(key) {
		if c := handle.untyped(); !replaced.mentions(c) {
			data, err := c.duplicate(c.addressAt(key, r))
			if err != nil {
				panic(fmt.Sprintf("database: cannot clone entity %v: %v", key, err))
			}
			values = append(values, Value{c.set, data})
		}
	}
	values = append(values, overrides...)
	return db.spawn(db.shape(values), key.KindNumber(), values)
}

// Alive reports whether key stands for an entity. One whose spawn is queued is
// not yet alive, and one whose destruction is queued still is.
func (db *DB) Alive(key core.Key) bool {
	_, r := db.living(key)
	return r != nil
}

// Doomed reports whether an entity's destruction is queued or under way.
func (db *DB) Doomed(key core.Key) bool {
	if len(db.queue.changes) == 0 && !db.announcing {
		return false
	}
	if key.IsForged() {
		key = db.claimant(key)
	}
	r := db.match(key)
	return r != nil && r.flags&doomed != 0
}

// Count returns the number of living entities.
func (db *DB) Count() int { return db.count }

// All yields the key of every entity. It is a loop, so structural changes are
// queued until it ends.
func (db *DB) All() iter.Seq[core.Key] {
	return func(yield func(core.Key) bool) {
		db.Hold()
	loop:
		for id := range db.occupied.all() {
			for _, key := range db.archetypes[id].keys {
				if !yield(key) {
					break loop
				}
			}
		}
		db.Release()
	}
}
