package replication

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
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
func newColumn[T any](db *database.DB, e *Entry) (_ column, err error) {
	var c *database.Component[T]
	if e.defined == nil {
		c = database.Register[T](db, e.options...)
	} else if c, err = database.Define[T](db, *e.defined, e.options...); err != nil {
		return column{}, err
	}
	value := new(T)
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
	}, nil
}

func (c *catalog) columns(db *database.DB) ([]column, error) {
	littleEndian := binary.NativeEndian.Uint16([]byte{1, 0}) == 1
	columns := make([]column, len(c.components))
	for i, e := range c.components {
		column, err := e.column(db, &e.Entry)
		if err != nil {
			return nil, fmt.Errorf("replication: %w", err)
		}
		column.codec, column.private = e.codec, e.role == ownerOnly
		// Positions and their like are most of the traffic. If the floats fill the
		// type, it has no pointer, padding or omitted field.
		if littleEndian && e.floats && e.least == int(e.goType.Size()) {
			column.memory = unsafe.Slice((*byte)(column.value.Addr().UnsafePointer()), e.least)
		}
		columns[i] = column
	}
	return columns, c.checkNamesakes(db, handles(columns))
}

// checkNamesakes refuses Public[int]().As("color") in a world that defines "color" as an int and
// does not replicate it. That entry is for the component from Register, and would send nothing.
func (c *catalog) checkNamesakes(db *database.DB, replicated []database.AnyComponent) error {
	for _, e := range c.components {
		if other, ok := db.Component(e.name); ok && e.defined == nil && other.Type() == e.goType && !slices.Contains(replicated, other) {
			return fmt.Errorf("replication: the entry %q is not the world's defined component of that name: give it Defined(%[1]q)", e.name)
		}
	}
	return nil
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
