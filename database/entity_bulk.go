package database

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
)

// SpawnMany spawns n entities as one change. Each gets its own clone of a value
// from [Component.Of], or its own element of one from [Component.OfEach].
//
// Like every bulk change, it gives each entity the events that a single call
// would, but sends every "removing", then changes all, then sends the rest.
func (db *DB) SpawnMany(n int, values ...Value) { db.spawnMany(n, nil, values) }

// SpawnInto is [DB.SpawnMany] for len(keys) entities, whose keys it stores.
func (db *DB) SpawnInto(keys []core.Key, values ...Value) { db.spawnMany(len(keys), keys, values) }

func (db *DB) spawnMany(n int, out []core.Key, values []Value) {
	if db.mode != 0 {
		defer db.enter().leave()
	}
	s := db.shape(values)
	if n < 0 {
		panic("database: SpawnMany with a negative count")
	}
	slots.MustFit(n, db.store.Count)
	s.check(values, n, true)
	if s.name != nil {
		db.unmarked(func() { copy(out, []core.Key{db.Spawn(values...)}) })
		return
	}
	if n == 0 {
		return
	}
	kind, _ := db.identify(s, core.Entity().Number(), values)
	if s.copiesForMany {
		copies := db.takeCopies()
		defer db.returnCopies(copies)
		s, values = copies.resolve(db, s, values, n)
	}
	if db.held == 0 {
		if e := db.edge(s, nowhere); db.movesWholeTables(e) {
			copy(out, db.spawnRows(e, kind, n, values))
			return
		}
	}
	list := db.queue.incoming
	first := len(list.keys)
	for range n {
		list.keys = append(list.keys, db.reserveKey(kind, core.Key{}))
	}
	copy(out, list.keys[first:])
	db.submit(spawnMany, s, list.keys[first:], values)
}

// EditMany is [DB.Edit] for many entities, as one change; see [DB.SpawnMany].
// It skips keys that name no entity or repeat an earlier one.
func (db *DB) EditMany(keys []core.Key, values ...Value) { db.editMany(keys, nil, values) }

// EditRows is [DB.EditMany] for runs of rows that do not overlap. Archetypes
// that nobody listens to move a column at a time.
func (db *DB) EditRows(runs []Rows, values ...Value) { db.editMany(nil, runs, values) }

// editMany takes the entities as keys or as runs.
func (db *DB) editMany(given []core.Key, runs []Rows, values []Value) {
	if db.mode != 0 {
		defer db.enter().leave()
	}
	s, n := db.shape(values), len(given)
	for _, rows := range runs {
		n += rows.Count()
	}
	s.check(values, n, false)
	if s.copiesForMany {
		copies := db.takeCopies()
		defer db.returnCopies(copies)
		s, values = copies.resolve(db, s, values, n)
	}
	if len(runs) != 0 && db.editWholeTables(s, runs, values) {
		return
	}
	keys := db.listKeys(given, runs)
	for i := 0; db.held != 0 && i < len(keys); i++ {
		if !keys[i].IsZero() && db.admit(s, keys[i], db.store.Match(keys[i]), values, i) != mustWait {
			keys[i] = core.Key{}
		}
	}
	db.submit(editMany, s, keys, values)
}

// DestroyMany is [DB.Destroy] for many entities, as one change; see
// [DB.SpawnMany].
func (db *DB) DestroyMany(keys []core.Key) { db.destroyMany(keys, nil) }

// DestroyRows is [DB.DestroyMany] for runs of rows that do not overlap.
func (db *DB) DestroyRows(runs []Rows) { db.destroyMany(nil, runs) }

// Clear destroys every entity, as one change. Memory is kept for reuse, and old
// keys stay dead. When queued, it also covers the spawns queued before it.
func (db *DB) Clear() {
	db.mustOwn()
	runs := db.notifier.runs[:0]
	for a := range db.occupied {
		runs = append(runs, a.Rows())
	}
	db.notifier.runs = runs
	db.destroyMany(db.queue.appendSpawns(db.spawnsUnderWay()), runs)
}

// destroyMany destroys the entities of runs, and then those of given.
func (db *DB) destroyMany(given []core.Key, runs []Rows) {
	if db.mode != 0 {
		defer db.enter().leave()
	}
	if len(runs) != 0 && db.destroyWholeTables(runs) {
		return
	}
	keys := db.listKeys(given, runs)
	for i, key := range keys {
		if r := db.store.Match(key); !key.IsZero() && r.Flags&slots.Doomed == 0 {
			r.Flags |= slots.Doomed
		} else {
			keys[i] = core.Key{}
		}
	}
	db.submit(destroyMany, nil, keys, nil)
}

// listKeys lists the keys of runs, and then the allocated key for each of given. A given key
// that names no entity, or is a repeat, becomes zero and keeps its place, because OfEach goes
// by places. The list is in the queue's memory, and must go to submit.
func (db *DB) listKeys(given []core.Key, runs []Rows) []core.Key {
	list := db.queue.incoming
	first := len(list.keys)
	for _, rows := range runs {
		list.keys = append(list.keys, rows.Keys()...)
	}
	firstGiven := len(list.keys)
	for _, key := range given {
		key, r := db.store.Writable(key)
		if r != nil && r.Flags&slots.Listed == 0 {
			r.Flags |= slots.Listed
		} else {
			key = core.Key{}
		}
		list.keys = append(list.keys, key)
	}
	for _, key := range list.keys[firstGiven:] {
		if !key.IsZero() {
			db.store.Records[key.Slot()].Flags &^= slots.Listed
		}
	}
	return list.keys[first:]
}

// submit applies or queues a bulk change to the keys that were listed last.
func (db *DB) submit(action action, s *shape, keys []core.Key, values []Value) {
	switch list := db.queue.incoming; {
	case !slices.ContainsFunc(keys, func(key core.Key) bool { return !key.IsZero() }):
		list.keys = list.keys[:len(list.keys)-len(keys)]
	case db.held != 0:
		db.enqueueMany(action, s, keys, values)
	default:
		db.held++
		db.changeMany(action, s, keys, values)
		db.held--
		db.applyQueue() // also if it is empty, to free the list
	}
}
