package batches

import (
	"unsafe"

	"github.com/shoal-ecs/shoal/database"
)

// A cursor is the state of a loop over entities. It lives in memory and moves by
// calls, so that the inner loop, which the compiler inlines along with the
// caller's body, has the registers to itself.
type cursor struct {
	loop    *loop
	runs    []database.Rows // those yet to visit
	rows    database.Rows   // the present run, never empty
	span    database.Rows   // the run whose columns have been fetched
	columns [maxTerms]lane[struct{}]
}

// open holds the world.
func (c *cursor) open(l *loop) {
	c.loop = l
	c.runs = l.begin()
}

// next moves to the next run. It fetches an archetype's columns whole, and again
// only when it leaves the archetype, which keeps short runs cheap.
//
//go:noinline
func (c *cursor) next() bool {
	if len(c.runs) == 0 {
		return false
	}
	c.rows, c.runs = c.runs[0], c.runs[1:]
	if !c.loop.untracked() || c.rows.Archetype != c.span.Archetype || c.loop.byKey {
		c.fetch()
	}
	return true
}

func (c *cursor) fetch() {
	l := c.loop
	l.mark(c.rows)
	if c.span = c.rows; !l.byKey {
		c.span = c.rows.Archetype.Rows()
	}
	for i, column := range l.columns {
		c.columns[i] = column(c.span)
	}
}

// close releases the world.
//
//go:noinline
func (c *cursor) close() { c.loop.db.Release() }

// A lane steps through a column, or stays nil if the column is optional and
// absent. It needs neither a branch nor a bounds check, which would cost a loop
// over entities a third of its speed. The held world keeps its rows valid.
type lane[T any] struct {
	value  *T
	stride uintptr
}

// columnOf returns a function that fetches c's values for a cursor.
func columnOf[T any](c *database.Component[T]) func(database.Rows) lane[struct{}] {
	return func(rows database.Rows) lane[struct{}] {
		column := c.Peek(rows)
		if column == nil {
			return lane[struct{}]{}
		}
		return lane[struct{}]{(*struct{})(unsafe.Pointer(&column[0])), unsafe.Sizeof(column[0])}
	}
}

// laneOf returns a term's lane at the start of the present run. T must be the
// term's type.
func laneOf[T any](c *cursor, term int) lane[T] {
	column := c.columns[term]
	if column.value == nil {
		// The compiler takes the result of pointer arithmetic never to be nil. If a
		// lane were only ever that, it would drop the caller's test for nil.
		return lane[T]{}
	}
	skip := uintptr(c.rows.From-c.span.From) * column.stride
	return lane[T]{(*T)(unsafe.Add(unsafe.Pointer(column.value), skip)), column.stride}
}

// next must not be called on a run's last value.
func (l lane[T]) next() lane[T] {
	return lane[T]{(*T)(unsafe.Add(unsafe.Pointer(l.value), l.stride)), l.stride}
}
