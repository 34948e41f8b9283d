package database

import (
	"fmt"
	"iter"
	"reflect"

	"github.com/shoal-ecs/shoal/core"
)

// An AnyComponent is a *[Component] of any type: a term of a group, or the face
// that tools and snapshots use. Only this package implements it.
type AnyComponent interface {
	DB() *DB
	ID() int
	Name() string
	Type() reflect.Type
	IsSparse() bool
	Count() int
	Bytes() int

	Has(key core.Key) bool
	Queued(key core.Key) bool
	GetAny(key core.Key) (any, bool)
	OfAny(value any) (Value, error)
	Without() Value
	Remove(key core.Key) bool
	RemoveOnce(key core.Key) bool

	Tracked() bool
	Mark(key core.Key)
	MarkRows(rows Rows)
	Preserve(rows Rows)
	KeyEvents() *core.Stream[Event]
	ChangedKeys() *core.Stream[Event]

	untyped() *component
	registerIn(db *DB, options ...ComponentOption) AnyComponent
}

// Component returns the component with the given [Name].
func (db *DB) Component(name string) (AnyComponent, bool) {
	c, ok := db.registry.byName[name]
	return c, ok
}

// Components yields the registered components, in the order of registration.
func (db *DB) Components() iter.Seq[AnyComponent] {
	return func(yield func(AnyComponent) bool) {
		for _, c := range db.registry.components {
			if !yield(c.handle) {
				return
			}
		}
	}
}

// ComponentsOf returns an entity's components: those of its archetype, then the
// sparse ones, each in the order of registration.
func (db *DB) ComponentsOf(key core.Key) []AnyComponent {
	key, r := db.store.Living(key)
	if r == nil {
		return nil
	}
	stored := db.archetypes.all[r.Table].components
	all := make([]AnyComponent, 0, len(stored)+int(r.Sparse))
	for _, c := range stored {
		all = append(all, c.handle)
	}
	for _, t := range db.store.Sparse {
		if t.Sparse.Has(key.Slot()) {
			all = append(all, db.registry.components[t.ID].handle)
		}
	}
	return all
}

// DB returns the component's world.
func (c *face) DB() *DB { return c.db }

// ID returns the component's place in its world's order of registration.
func (c *face) ID() int { return c.store.ID }

// Name returns the component's [Name], which is unique in its world.
func (c *face) Name() string { return c.name }

// String is [Component.Name].
func (c *face) String() string { return c.name }

// Type returns the Go type of the component's values.
func (c *face) Type() reflect.Type { return c.goType }

// IsSparse reports whether the component was registered as [Sparse].
func (c *face) IsSparse() bool { return c.store.Sparse != nil }

// Count returns how many entities have the component. Unless it is sparse, that
// takes a look at each archetype in use.
func (c *face) Count() int {
	if c.store.Sparse != nil {
		return len(c.store.Sparse.Keys)
	}
	count := 0
	for a := range c.db.occupied {
		if a.has(c.untyped()) {
			count += len(a.table.Keys)
		}
	}
	return count
}

func (c *component) foreign() string {
	return "database: component " + c.name + " belongs to another world: register it in this one"
}

// GetAny is [Component.Get] without the type.
func (c *face) GetAny(key core.Key) (any, bool) {
	if p := c.untyped().find(key); p != nil {
		return reflect.NewAt(c.goType, p).Elem().Interface(), true
	}
	return nil, false
}

// OfAny is [Component.Of] without the type. It fails unless value is a T.
func (c *face) OfAny(value any) (Value, error) {
	t, boxed := reflect.TypeOf(value), c.goType.Kind() == reflect.Interface
	if t != c.goType && (!boxed || t != nil && !t.Implements(c.goType)) {
		return Value{}, fmt.Errorf("database: component %s holds a %v, not a %T", c.name, c.goType, value)
	}
	data := reflect.New(c.goType)
	if value != nil {
		data.Elem().Set(reflect.ValueOf(value))
	}
	return Value{c.set, data.UnsafePointer()}, nil
}
