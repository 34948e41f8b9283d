package replication

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A column is a replicated component in one world. Values pass through its one
// variable, which spares boxing them.
type column struct {
	*codec
	name     string
	private  bool
	handle   database.AnyComponent
	relation *database.RelationTraits // nil unless the component holds links
	value    reflect.Value
	fields   []field
	steps    []float64 // the precision of each float in the layout, or nil if all are exact
	stepped  bool      // a field has a step

	predicted bool
	blender   *blender // nil unless it is interpolated

	// On a server:
	allStale uint64 // it is stale in each record that was last fetched before this round
	ruleBit  uint64 // its bit in access.shared, or zero if it has no rule

	load    func(core.Key) bool                      // an entity's value, if it has one
	replace func(core.Key) bool                      // likewise
	past    func(core.Key, database.Checkpoint) bool // is load, as of a checkpoint; nil for a relation
	of      func() database.Value
}

// A field is a part of a component that an update can change without the others.
type field struct {
	*codec
	value reflect.Value // within the column's
	step  float64       // if it is a float with a precision, which is then sent as a difference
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
		past:   func(key core.Key, at database.Checkpoint) (ok bool) { *value, ok = c.Past(key, at); return ok },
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
	columns := make([]column, len(c.components))
	for i, e := range c.components {
		column, err := e.column(db, &e.Entry)
		if err != nil {
			return nil, fmt.Errorf("replication: %w", err)
		}
		column.codec, column.name, column.private = e.codec, e.name, e.role == ownerOnly
		column.predicted, column.blender = e.predicted, e.blender
		column.eachField(column.value, func(c *codec, v reflect.Value) { column.fields = append(column.fields, field{codec: c, value: v}) })
		column.setSteps(e.steps)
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

func (c *column) setSteps(steps []float64) {
	c.steps, c.stepped = steps, false
	for i := range c.fields {
		f := &c.fields[i]
		if f.step = 0; steps != nil && f.float != 0 {
			f.step = steps[f.float-1]
		}
		c.stepped = c.stepped || f.step != 0
	}
}

// encoded returns the value's bytes, which last until scratch is next used.
func (c *column) encoded(scratch *writer) []byte {
	scratch.data = scratch.data[:0]
	c.encode(scratch, c.value)
	return scratch.data
}
