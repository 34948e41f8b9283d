package database

import (
	"fmt"
	"iter"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// Columns yields all the component's values as writable slices, each with the
// keys of its entities. It is a loop, so structural changes are queued until it
// ends, and every value that it yields counts as written.
func (c *Component[T]) Columns() iter.Seq2[[]core.Key, []T] {
	return func(yield func([]core.Key, []T) bool) {
		c.untyped().visitColumns(func(keys []core.Key, first address) bool { return yield(keys, sliceAt[T](first, len(keys))) })
	}
}

func (c *component) visitColumns(yield func([]core.Key, address) bool) {
	c.db.Hold()
	if c.sparse == nil {
		for id := range c.db.occupied.all() {
			if a := c.db.archetypes[id]; a.mask.has(c.id) {
				keys := a.Rows().Keys()
				if c.touchAll(keys); !yield(keys, c.find(keys[0], false)) {
					break
				}
			}
		}
	} else if keys := slices.Clip(c.sparse.keys); len(keys) > 0 {
		c.touchAll(keys)
		yield(keys, c.sparse.valueAt(0))
	}
	c.db.Release()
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
	if a := rows.Archetype; a.db == c.db && uint(a.id) < uint(len(c.bases)) && c.bases[a.id] != nil {
		return sliceAt[T](c.bases[a.id], len(a.keys))[rows.From:rows.To:rows.To]
	}
	if p := c.untyped().peekSparse(rows); p != nil {
		return sliceAt[T](p, 1)
	}
	return nil
}

func (c *component) peekSparse(rows Rows) address {
	switch {
	case rows.Archetype.db != c.db:
		panic(c.foreign())
	case c.sparse == nil:
		return nil
	case rows.Count() != 1:
		panic(fmt.Sprintf("database: %s is sparse and has no column: fetch its values by key", c.name))
	}
	return c.find(rows.Keys()[0], false)
}

// Mark counts an entity's value as written, if it has one. If a [Journal]
// includes the component, mark before writing, or use [Component.Preserve].
func (c *face) Mark(key core.Key) {
	if !c.untyped().unwatched() {
		c.untyped().find(key, true)
	}
}

// MarkRows is [Component.Mark] for a run of rows.
func (c *face) MarkRows(rows Rows) {
	switch {
	case c.untyped().unwatched():
	case c.sparse != nil:
		for _, key := range rows.Keys() {
			c.Mark(key)
		}
	case rows.Archetype.mask.has(c.id):
		c.untyped().touchAll(rows.Keys())
	}
}

// Preserve has a [Journal] that includes the component record the values of a run
// of rows, some of which are about to be written and only then marked.
func (c *face) Preserve(rows Rows) {
	if !c.untyped().journaled() {
		return
	}
	keys := rows.Keys()
	for i, key := range keys {
		if c.Has(key) {
			c.db.journal.recordWrites(c.untyped(), keys[i:i+1])
		}
	}
}
