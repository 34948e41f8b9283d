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
	db.mustBeInTurn("EditInTurn", "Edit")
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

// DestroyInTurn is to [DB.DestroyMany] as [DB.EditInTurn] is to an edit. It passes over
// keys that are not alive.
func (db *DB) DestroyInTurn(keys []core.Key) {
	db.mustBeInTurn("DestroyInTurn", "DestroyMany")
	keys = db.listWritable(keys)
	for i, key := range keys {
		if _, r := db.living(key); r != nil {
			r.flags |= doomed
		} else {
			keys[i] = core.Key{}
		}
	}
	db.changeMany(&change{action: destroyMany, keys: keys}, nil)
}

func (db *DB) mustBeInTurn(method, instead string) {
	if q := &db.queue; db.held != 1 || q.next == 0 || q.changes[q.next-1].action != call {
		panic("database: " + method + " outside the function of a Deferred, or inside a loop or a callback: use " + instead)
	}
}
