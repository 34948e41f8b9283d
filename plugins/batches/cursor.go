package batches

import (
	"unsafe"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A cursor is the state of a loop over entities. It lives in memory,
// so that the inner loop, which the compiler inlines along with the
// caller's body, has the registers to itself.
type cursor struct {
	loop    *loop
	hub     *core.Hub
	runs    []database.Rows
	visited int           // how many of the runs
	span    database.Rows // the rows whose columns have been fetched
	keys    []core.Key    // of span
	columns [maxTerms]unsafe.Pointer
	// While the hub has this revision, span serves every run of its archetype.
	revision uint64
}

// open holds the world.
func (c *cursor) open(l *loop) {
	c.loop, c.hub = l, l.hub
	c.runs = l.begin()
}

// next moves to the next run, which starts skip rows into the span. It returns a
// count of zero at the end. It fetches an archetype's columns whole, and again
// only when it leaves the archetype, which keeps short runs cheap.
func (c *cursor) next() (skip, count int) {
	return inlineRun(func() (skip, count int) {
		if uint(c.visited) >= uint(len(c.runs)) {
			return 0, 0
		}
		rows := &c.runs[c.visited]
		c.visited++
		if rows.Archetype != c.span.Archetype || c.revision != c.hub.Revision() {
			return c.fetch(*rows)
		}
		return rows.From, rows.Count()
	})
}

// inlineRun is inline for next.
func inlineRun(fn func() (int, int)) (int, int) { return fn() }

func (c *cursor) fetch(rows database.Rows) (skip, count int) {
	l := c.loop
	l.mark(rows)
	span := rows.Archetype.Rows()
	if c.revision = l.untrackedAt; l.byKey {
		span, c.revision = rows, 0
	}
	if span != c.span {
		c.span, c.keys = span, span.Keys()
		for i, column := range l.columns {
			c.columns[i] = column(span)
		}
	}
	return rows.From - span.From, rows.Count()
}

// close releases the world.
//
//go:noinline
func (c *cursor) close() { c.loop.db.Release() }

// columnOf returns a function that finds the first of c's values in a run, or nil
// if c is optional and absent.
func columnOf[T any](c *database.Component[T]) func(database.Rows) unsafe.Pointer {
	return func(rows database.Rows) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(c.Peek(rows))) }
}

// first returns a term's value skip rows into the span. T must be its type.
func first[T any](c *cursor, term, skip int) *T { return advance((*T)(c.columns[term]), skip) }

// advance returns the value n rows on, which must exist: there is no bounds
// check. Arithmetic on nil is not valid, hence the test, which the compiler drops
// wherever the loop's body has used the pointer.
func advance[T any](value *T, n int) *T {
	if value == nil {
		return nil
	}
	return (*T)(unsafe.Add(unsafe.Pointer(value), uintptr(n)*unsafe.Sizeof(*value)))
}
