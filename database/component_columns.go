package database

import (
	"fmt"
	"iter"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// Columns yields all the component's values as writable slices, each with the
// keys of its entities. It is a loop, so structural changes are queued until it
// ends, and every value that it yields counts as written.
func (c *Component[T]) Columns() iter.Seq2[[]core.Key, []T] {
	return func(yield func([]core.Key, []T) bool) {
		c.untyped().visitColumns(func(keys []core.Key, first storage.Address) bool {
			return yield(keys, storage.SliceAt[T](first, len(keys)))
		})
	}
}

func (c *component) visitColumns(yield func([]core.Key, storage.Address) bool) {
	c.db.Hold()
	if s := c.store.Sparse; s == nil {
		for a := range c.db.occupied {
			if base := c.store.Base(a.table.ID); base != nil {
				if c.public().MarkRows(a.Rows()); !yield(a.Rows().Keys(), base) {
					break
				}
			}
		}
	} else if keys := slices.Clip(s.Keys); len(keys) > 0 {
		c.markKeys(keys)
		yield(keys, s.Values.At(0))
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
	a, bases := rows.Archetype, c.store.Bases
	if id := uint(a.table.ID); a.db == c.db && id < uint(len(bases)) && bases[id] != nil {
		return storage.SliceAt[T](bases[id], len(a.table.Keys))[rows.From:rows.To:rows.To]
	}
	if p := c.untyped().peekSparse(rows); p != nil {
		return storage.SliceAt[T](p, 1)
	}
	return nil
}

func (c *component) peekSparse(rows Rows) storage.Address {
	switch {
	case rows.Archetype.db != c.db:
		panic(c.foreign())
	case c.store.Sparse == nil:
		return nil
	case rows.Count() != 1:
		panic(fmt.Sprintf("database: %s is sparse and has no column: fetch its values by key", c.name))
	}
	return c.find(rows.Keys()[0])
}

// Mark counts an entity's value as written, if it has one. If a [Journal]
// includes the component, mark before writing, or use [Component.Preserve].
func (c *face) Mark(key core.Key) {
	if !c.untyped().untracked() {
		c.untyped().ref(key)
	}
}

// MarkRows is [Component.Mark] for a run of rows.
func (c *face) MarkRows(rows Rows) {
	if !c.untyped().untracked() {
		c.untyped().markRows(c.tracked.Load(), rows)
	}
}

// Preserve has a [Journal] that includes the component record the values of a run
// of rows, some of which are about to be written and only then marked.
func (c *face) Preserve(rows Rows) {
	if c.untyped().journaled() || c.db.mode == debugging {
		c.untyped().markRows(c.tracked.Load()&trackedByJournal, rows)
	}
}

func (c *component) markRows(tracked uint32, rows Rows) {
	db := c.db
	if rows.Archetype.db != db {
		panic(c.foreign())
	}
	if c.store.Sparse == nil && !rows.Archetype.has(c) {
		return
	}
	if db.mode != 0 {
		defer db.enter().leave()
		db.debugger.lend(c, db.held)
	}
	c.noteRows(tracked, rows)
}

func (c *component) markKeys(keys []core.Key) {
	if db := c.db; db.mode != 0 {
		defer db.enter().leave()
		db.debugger.lend(c, db.held)
	}
	c.noteKeys(c.tracked.Load(), keys)
}
