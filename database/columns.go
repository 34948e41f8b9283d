package database

import (
	"fmt"
	"iter"

	"github.com/shoal-ecs/shoal/core"
)

// Columns yields all the component's values as writable slices, each with the
// keys of its entities. It is a loop, so structural changes are queued until it
// ends, and every value that it yields counts as written.
func (c *Component[T]) Columns() iter.Seq2[[]core.Key, []T] {
	return func(yield func([]core.Key, []T) bool) {
		c.db.Hold()
		if c.sparse == nil {
			for id := range c.db.occupied.all() {
				if rows := c.db.archetypes[id].Rows(); c.column(uint32(id)) != nil && !yield(rows.Keys(), c.Column(rows)) {
					break
				}
			}
		} else if n := len(c.sparse.keys); n > 0 {
			c.touchAll(c.sparse.keys)
			yield(c.sparse.keys[:n:n], c.sparseValues())
		}
		c.db.Release()
	}
}

// Column returns the values of a run of rows, which all count as written, or nil
// if those rows lack the component. The values of a sparse component do not lie
// by row, so for one of those the run must be a single row.
func (c *Component[T]) Column(rows Rows) []T {
	c.MarkRows(rows)
	return c.Peek(rows)
}

// Peek is like [Component.Column] for a caller that undertakes not to write, or
// to [Component.Mark] what it writes.
func (c *Component[T]) Peek(rows Rows) []T {
	if rows.Archetype.db != c.db {
		panic(c.foreign())
	}
	if values := c.column(rows.Archetype.id); values != nil {
		return values[rows.From:rows.To:rows.To]
	}
	if c.sparse == nil {
		return nil
	}
	if rows.Len() != 1 {
		panic(fmt.Sprintf("database: %s is sparse and has no column: fetch its values by key", c.name))
	}
	if place := c.sparse.index.get(rows.Keys()[0].Slot()); place != 0 {
		return c.sparseValues()[place-1 : place : place]
	}
	return nil
}

// Mark counts an entity's value as written, if it has one. If a [Journal]
// includes the component, mark before writing, or use [Component.Preserve].
func (c *component) Mark(key core.Key) {
	if c.unwatched() {
		return
	}
	if key, r := c.db.living(key); r != nil && c.presentAt(key, r) {
		c.touch(key)
	}
}

// MarkRows is [Component.Mark] for a run of rows.
func (c *component) MarkRows(rows Rows) {
	switch {
	case c.unwatched():
	case c.sparse != nil:
		for _, key := range rows.Keys() {
			c.Mark(key)
		}
	case rows.Archetype.mask.has(c.id):
		c.touchAll(rows.Keys())
	}
}

// Preserve has a [Journal] that includes the component record the values of a run
// of rows, some of which are about to be written and only then marked.
func (c *component) Preserve(rows Rows) {
	if !c.journaled() {
		return
	}
	keys := rows.Keys()
	for i, key := range keys {
		if c.Has(key) {
			c.db.journal.recordWrites(c, keys[i:i+1])
		}
	}
}
