package database

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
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
	db.mustOwn()
	s := db.shape(values)
	if n < 0 {
		panic("database: SpawnMany with a negative count")
	}
	mustFit(n, db.count)
	s.check(values, n, true)
	if s.name != nil {
		copy(out, []core.Key{db.Spawn(values...)})
		return
	}
	if n == 0 {
		return
	}
	kind, _ := db.identify(s, core.Entity().Number(), values)
	if db.held == 0 {
		if e := db.edge(s, nowhere); db.wholesale(e) {
			copy(out, db.spawnRows(e, kind, n, values))
			return
		}
	}
	keys := db.listKeys(func(keys []core.Key) []core.Key {
		for range n {
			keys = append(keys, db.reserveKey(kind, core.Key{}))
		}
		return keys
	})
	copy(out, keys)
	db.bulk(change{action: spawnMany, shape: s, keys: keys}, values)
}

// EditMany is [DB.Edit] for many entities, as one change; see [DB.SpawnMany].
// It skips keys that name no entity or repeat an earlier one.
func (db *DB) EditMany(keys []core.Key, values ...Value) {
	db.mustOwn()
	s := db.shape(values)
	s.check(values, len(keys), false)
	db.editMany(s, db.listWritable(keys), values)
}

// EditRows is [DB.EditMany] for runs of rows that do not overlap. Archetypes
// that nobody listens to move a column at a time.
func (db *DB) EditRows(runs []Rows, values ...Value) {
	db.mustOwn()
	s := db.shape(values)
	n, wholesale := 0, db.held == 0
	for _, rows := range runs {
		n += rows.Count()
	}
	s.check(values, n, false)
	for _, rows := range runs {
		wholesale = wholesale && rows.Count() > 0 && rows.whole() && db.wholesale(db.edge(s, rows.Archetype.id))
	}
	if !wholesale {
		db.editMany(s, db.listRows(runs), values)
		return
	}
	index := 0
	for _, rows := range runs {
		db.editRows(db.edge(s, rows.Archetype.id), rows.Count(), values, index)
		index += rows.Count()
	}
}

func (db *DB) editMany(s *shape, keys []core.Key, values []Value) {
	for i, key := range keys {
		// As in Edit, setting what is present does not wait for the queue, and
		// nothing waits behind a destruction.
		switch r := db.match(key); {
		case db.held == 0 || key.IsZero():
		case s.onlyOverwrites(key, r):
			db.write(db.edge(s, r.archetype), key, r, values, i)
			keys[i] = core.Key{}
		case r.flags&doomed != 0:
			keys[i] = core.Key{}
		}
	}
	db.bulk(change{action: editMany, shape: s, keys: keys}, values)
}

// DestroyMany is [DB.Destroy] for many entities, as one change; see
// [DB.SpawnMany].
func (db *DB) DestroyMany(keys []core.Key) {
	db.mustOwn()
	db.destroyMany(db.listWritable(keys))
}

// DestroyRows is [DB.DestroyMany] for runs of rows that do not overlap.
func (db *DB) DestroyRows(runs []Rows) {
	db.mustOwn()
	if db.held != 0 || slices.ContainsFunc(runs, func(rows Rows) bool { return !rows.whole() || !db.quiet(rows.Archetype.exit) }) {
		db.destroyMany(db.listRows(runs))
		return
	}
	for _, rows := range runs {
		db.eraseRows(rows.Archetype)
	}
}

// Clear destroys every entity, as one change. Memory is kept for reuse, and old
// keys stay dead. When queued, it also covers the spawns queued before it.
func (db *DB) Clear() {
	db.mustOwn()
	runs := db.runs[:0]
	for id := range db.occupied.all() {
		runs = append(runs, db.archetypes[id].Rows())
	}
	db.runs = runs
	if db.held == 0 {
		db.DestroyRows(runs)
		return
	}
	db.destroyMany(db.listKeys(func(keys []core.Key) []core.Key {
		return db.queue.appendSpawns(appendKeys(keys, runs))
	}))
}

func (db *DB) destroyMany(keys []core.Key) {
	for i, key := range keys {
		if r := db.match(key); !key.IsZero() && r.flags&doomed == 0 {
			r.flags |= doomed
		} else {
			keys[i] = core.Key{}
		}
	}
	db.bulk(change{action: destroyMany, keys: keys}, nil)
}

// listKeys returns the keys that add appends, in memory that is the queue's
// until it is next empty.
func (db *DB) listKeys(add func([]core.Key) []core.Key) []core.Key {
	first := len(db.queue.keys)
	db.queue.keys = add(db.queue.keys)
	return db.queue.keys[first:]
}

// listWritable lists the allocated key for each of given, or zero if it names no
// entity or is a repeat. Places are kept, because OfEach goes by them.
func (db *DB) listWritable(given []core.Key) []core.Key {
	keys := db.listKeys(func(keys []core.Key) []core.Key { return append(keys, given...) })
	for i := range keys {
		if key, r := db.writable(keys[i]); r != nil && r.flags&enlisted == 0 {
			r.flags |= enlisted
			keys[i] = key
		} else {
			keys[i] = core.Key{}
		}
	}
	for _, key := range keys {
		if !key.IsZero() {
			db.records[key.Slot()].flags &^= enlisted
		}
	}
	return keys
}

func (db *DB) listRows(runs []Rows) []core.Key {
	return db.listKeys(func(keys []core.Key) []core.Key { return appendKeys(keys, runs) })
}

func appendKeys(keys []core.Key, runs []Rows) []core.Key {
	for _, rows := range runs {
		keys = append(keys, rows.Keys()...)
	}
	return keys
}

// bulk applies or queues a change to the keys that were listed last.
func (db *DB) bulk(c change, values []Value) {
	if db.held != 0 {
		if slices.ContainsFunc(c.keys, func(key core.Key) bool { return !key.IsZero() }) {
			db.enqueue(c, values)
		} else { // with nothing queued, no drain need follow to take the list back
			db.queue.keys = db.queue.keys[:len(db.queue.keys)-len(c.keys)]
		}
		return
	}
	db.held++
	db.changeMany(&c, values)
	db.held--
	db.drain(0)
}
