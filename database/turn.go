package database

import "github.com/shoal-ecs/shoal/core"

// Writable returns the allocated key of the entity that a change made now would
// reach: one that is alive or whose spawn is queued, and that is not [DB.Doomed].
func (db *DB) Writable(key core.Key) (core.Key, bool) {
	if key, r := db.writable(key); r != nil && r.flags&doomed == 0 {
		return key, true
	}
	return core.Key{}, false
}

// EditInTurn is [DB.Edit] for the function of a [Deferred], whose turn it is: the
// edit is applied, and its subscribers have run, before the call returns, ahead
// of all that is queued. So a plugin can decide on a change from the world as the
// earlier changes left it, and still keep call order.
//
// It reports false if the entity is not alive. It panics anywhere else, and
// inside a loop or a callback within that function.
func (db *DB) EditInTurn(key core.Key, values ...Value) bool {
	if q := &db.queue; db.held != 1 || q.next == 0 || q.changes[q.next-1].action != call {
		panic("database: EditInTurn outside the function of a Deferred, or inside a loop or a callback: use Edit")
	}
	s := db.shape(values)
	if s.special {
		s.check(values, 1, false)
	}
	key, r := db.living(key)
	if r != nil {
		db.change(db.edge(s, r.archetype), key, values)
	}
	return r != nil
}
