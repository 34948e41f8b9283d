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
		cursor := columnCursor{component: c.untyped()}
		for cursor.next() && yield(cursor.keys, storage.SliceAt[T](cursor.first, len(cursor.keys))) {
		}
		cursor.close()
	}
}

// A columnCursor is the state of a loop over a component's columns.
type columnCursor struct {
	component *component
	table     int // the id of the last that was visited; for a sparse component, 1 after its values
	keys      []core.Key
	first     storage.Address
}

// next moves to the next column, and marks it. The first call holds the world.
func (cursor *columnCursor) next() bool {
	c, store := cursor.component, &cursor.component.db.store
	if cursor.table == nowhere {
		c.db.Hold()
	}
	if s := c.store.Sparse; s != nil {
		if cursor.table++; cursor.table > 1 || len(s.Keys) == 0 {
			return false
		}
		cursor.keys, cursor.first = slices.Clip(s.Keys), s.Values.At(0)
		c.markKeys(cursor.keys)
		return true
	}
	for cursor.table = store.Occupied.Next(cursor.table + 1); cursor.table < len(store.Tables); cursor.table = store.Occupied.Next(cursor.table + 1) {
		if cursor.first = c.store.Base(uint32(cursor.table)); cursor.first != nil {
			rows := c.db.archetypes.all[cursor.table].Rows()
			c.public().MarkRows(rows)
			cursor.keys = rows.Keys()
			return true
		}
	}
	return false
}

//go:noinline
func (cursor *columnCursor) close() { cursor.component.db.Release() }

// Column returns the values of a run of rows, which all count as written, or nil
// if those rows lack the component. The values of a sparse component do not lie
// by row, so for one of those the run must be a single row.
func (c *Component[T]) Column(rows Rows) []T {
	return storage.SliceAt[T](c.untyped().column(rows, true))
}

// Peek is like [Component.Column] for a caller that undertakes not to write, or
// to [Component.Mark] what it writes.
func (c *Component[T]) Peek(rows Rows) []T {
	return storage.SliceAt[T](c.untyped().column(rows, false))
}

func (c *component) column(rows Rows, writing bool) (first storage.Address, n int) {
	a := rows.Archetype
	if a.db != c.db {
		panic(c.foreign())
	}
	if writing {
		c.public().MarkRows(rows)
	}
	n = len(rows.Keys()) // which checks the bounds
	switch base := c.store.Base(a.table.ID); {
	case base != nil && n != 0:
		return c.store.Offset(base, rows.From), n
	case base != nil || c.store.Sparse == nil:
		return base, 0
	case n != 1:
		panic(fmt.Sprintf("database: %s is sparse and has no column: fetch its values by key", c.name))
	}
	if first = c.find(rows.Keys()[0]); first == nil {
		return nil, 0
	}
	return first, 1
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
