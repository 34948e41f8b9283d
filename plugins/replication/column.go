package replication

import (
	"encoding/binary"
	"reflect"
	"unsafe"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A column is a replicated component in one world. Values pass through its one
// variable, which spares boxing them.
type column struct {
	*codec
	private bool
	handle  database.AnyComponent
	value   reflect.Value
	memory  []byte // of value, if that is also its encoding

	allStale uint64 // on a server: it is stale in each record that was last fetched before this round

	load    func(core.Key) bool // an entity's value, if it has one
	replace func(core.Key) bool // likewise
	of      func() database.Value
}

//go:noinline
func newColumn[T any](db *database.DB, options []database.ComponentOption) column {
	c, value := database.Register[T](db, options...), new(T)
	return column{
		handle: c,
		value:  variable(value),
		load:   func(key core.Key) (ok bool) { *value, ok = c.Get(key); return ok },
		replace: func(key core.Key) bool {
			old, ok := c.Ref(key)
			if ok {
				*old = *value
			}
			return ok
		},
		of: func() database.Value { return c.Of(*value) },
	}
}

func (c *catalog) columns(db *database.DB) []column {
	littleEndian := binary.NativeEndian.Uint16([]byte{1, 0}) == 1
	columns := make([]column, len(c.components))
	for i, e := range c.components {
		column := e.column(db, e.options)
		column.codec, column.private = e.codec, e.role == ownerOnly
		// Positions and their like are most of the traffic. If the floats fill the
		// type, it has no pointer, padding or omitted field.
		if littleEndian && e.floats && e.least == int(e.goType.Size()) {
			column.memory = unsafe.Slice((*byte)(column.value.Addr().UnsafePointer()), e.least)
		}
		columns[i] = column
	}
	return columns
}

func handles(columns []column) []database.AnyComponent {
	components := make([]database.AnyComponent, len(columns))
	for i := range columns {
		components[i] = columns[i].handle
	}
	return components
}

// encoded returns the value's bytes, which last until the column or scratch is next used.
func (c *column) encoded(scratch *writer) []byte {
	if c.memory != nil {
		return c.memory
	}
	scratch.data = scratch.data[:0]
	c.encode(scratch, c.value)
	return scratch.data
}

func (c *column) read(r *reader) {
	if c.memory != nil {
		copy(c.memory, r.take(len(c.memory)))
		return
	}
	c.value.SetZero()
	c.decode(r, c.value)
}
