package database

import "maps"

// Reserve makes room for n more entities with exactly the given components, so
// that spawning them allocates nothing. Without it, storage doubles as needed.
func (db *DB) Reserve(n int, components ...AnyComponent) {
	db.mustBeAtRest("Reserve")
	mustFit(n, db.count)
	var mask bitset
	for _, handle := range components {
		switch c := handle.untyped(); {
		case c.db != db:
			panic(c.foreign())
		case c.sparse == nil:
			mask.add(c.id)
		default:
			c.sparse.reserve(n, max(len(db.records), db.count+n))
		}
	}
	a := db.archetype(mask)
	a.reserve(len(a.keys) + n)
	if extra := db.count + n - len(db.records); extra > 0 {
		db.growRecords(extra)
	}
}

// Shrink gives back the memory that living entities do not use, except for 16
// bytes per slot ever used, which keep old keys dead.
func (db *DB) Shrink() {
	db.mustBeAtRest("Shrink")
	for a := range db.Archetypes() {
		a.shrink()
	}
	for _, c := range db.components {
		c.queued = nil
		c.shrinkTracking()
		if s := c.sparse; s != nil {
			s.resize(len(s.keys))
			s.index.shrink()
		}
	}
	db.moveRecords(append(make([]record, 0, len(db.records)), db.records...))
	db.queue, db.scratch = queue{}, scratch{}
	db.names, db.nameOf, db.claims = compacted(db.names), compacted(db.nameOf), nil
}

// compacted copies a map into fresh buckets, which maps.Clone would not.
func compacted[K comparable, V any](m map[K]V) map[K]V {
	fresh := make(map[K]V, len(m))
	maps.Copy(fresh, m)
	return fresh
}
