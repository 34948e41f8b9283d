package database

import (
	"slices"
	"sync"

	"github.com/shoal-ecs/shoal/core"
)

// TraceWrites adds a [core.SpanWrite] to the world's traces for each write to one entity's values,
// until stop is called. Its cause is whoever writes, and it does not need a subscriber. The
// entity is given by its allocated key. Adding a component is a [core.SpanChange] instead.
//
// Meanwhile every component is [Component.Tracked], and each write costs a look at the traced keys.
func (db *DB) TraceWrites(key core.Key) (stop func()) {
	db.setTraced(append(db.tracker.traced, key))
	return sync.OnceFunc(func() {
		place := slices.Index(db.tracker.traced, key)
		db.setTraced(slices.Delete(db.tracker.traced, place, place+1))
	})
}

func (db *DB) setTraced(keys []core.Key) {
	db.mustOwn()
	db.tracker.traced = keys
	for _, c := range db.registry.components {
		c.setTracked(trackedByTrace, len(keys) != 0)
	}
}

func (c *component) traceWrite(key core.Key) {
	if slices.Contains(c.db.tracker.traced, key) {
		c.db.hub.Note(core.SpanWrite, c.name, key)
	}
}

func (c *component) traceRows(rows Rows) {
	traced := c.db.tracker.traced
	for i, key := range traced {
		_, r := c.db.store.Living(key)
		if r != nil && r.Table == rows.Archetype.table.ID && rows.From <= int(r.Row) && int(r.Row) < rows.To && slices.Index(traced, key) == i {
			c.db.hub.Note(core.SpanWrite, c.name, key)
		}
	}
}
