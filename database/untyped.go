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

	Has(key core.Key) bool
	GetAny(key core.Key) (any, bool)
	OfAny(value any) (Value, error)
	Without() Value
	Remove(key core.Key) bool

	Tracked() bool
	Mark(key core.Key)
	MarkRows(rows Rows)
	Preserve(rows Rows)
	ChangedKeys() *core.Stream[Event]

	untyped() *component
	registerIn(db *DB) AnyComponent
	planAdded(p *plan, when condition)
	planRemoved(p *plan, when condition)
	changeHooks() []hook
	pack(key core.Key, replace func(core.Key) core.Key) (unpacker, error)
}

// Component returns the component with the given [Name].
func (db *DB) Component(name string) (AnyComponent, bool) {
	c, ok := db.byName[name]
	return c, ok
}

// Components yields the registered components, in the order of registration.
func (db *DB) Components() iter.Seq[AnyComponent] {
	return func(yield func(AnyComponent) bool) {
		for _, c := range db.components {
			if !yield(c.handle) {
				return
			}
		}
	}
}

// ComponentsOf returns an entity's components: those of its archetype, then the
// sparse ones, each in the order of registration.
func (db *DB) ComponentsOf(key core.Key) []AnyComponent {
	key, r := db.living(key)
	if r == nil {
		return nil
	}
	stored := db.archetypes[r.archetype].components
	all := make([]AnyComponent, 0, len(stored)+int(r.sparse))
	for _, c := range stored {
		all = append(all, c.handle)
	}
	for _, c := range db.sparse {
		if c.sparse.has(key.Slot()) {
			all = append(all, c.handle)
		}
	}
	return all
}

// DB returns the component's world.
func (c *component) DB() *DB { return c.db }

// ID returns the component's place in its world's order of registration.
func (c *component) ID() int { return c.id }

// Name returns the component's [Name], which is unique in its world.
func (c *component) Name() string { return c.name }

// Type returns the Go type of the component's values.
func (c *component) Type() reflect.Type { return c.goType }

// IsSparse reports whether the component was registered as [Sparse].
func (c *component) IsSparse() bool { return c.sparse != nil }

// Count returns how many entities have the component. Unless it is sparse, that
// takes a look at each archetype in use.
func (c *component) Count() int {
	if c.sparse != nil {
		return len(c.sparse.keys)
	}
	count := 0
	for id := range c.db.occupied.all() {
		if a := c.db.archetypes[id]; a.mask.has(c.id) {
			count += len(a.keys)
		}
	}
	return count
}

func (c *component) untyped() *component { return c }

func (c *component) foreign() string {
	return "database: component " + c.name + " belongs to another world: register it in this one"
}

// GetAny is [Component.Get] without the type.
func (c *Component[T]) GetAny(key core.Key) (any, bool) {
	if value, ok := c.Get(key); ok {
		return value, true
	}
	return nil, false
}

// OfAny is [Component.Of] without the type. It fails unless value is a T.
func (c *Component[T]) OfAny(value any) (Value, error) {
	typed, ok := value.(T)
	if !ok && (value != nil || c.goType.Kind() != reflect.Interface) {
		return Value{}, fmt.Errorf("database: component %s holds a %v, not a %T", c.name, c.goType, value)
	}
	return c.Of(typed), nil
}
