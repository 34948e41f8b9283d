package database

import (
	"fmt"
	"math"
	"reflect"

	"github.com/shoal-ecs/shoal/core"
)

// A ComponentOption configures [Register].
type ComponentOption func(*componentConfig)

type componentConfig struct {
	name   string
	sparse bool
}

// Sparse stores a component apart from the archetypes. Adding and removing it
// then never moves an entity's other components, but loops over it pay per
// entity. It suits what comes and goes often.
func Sparse() ComponentOption { return func(c *componentConfig) { c.sparse = true } }

// Name gives a component a name that outlives refactoring. The default is its
// type's, such as "game.Position", numbered ("game.Position#2") if another
// component has that already. A world with a numbered name cannot be saved.
func Name(name string) ComponentOption { return func(c *componentConfig) { c.name = name } }

// Register returns the world's handle for components of type T, which may be
// any type. One of size zero is a tag, and takes no memory.
//
// The first call registers T, and later ones return the same handle. It panics
// if their options contradict the first's.
func Register[T any](db *DB, options ...ComponentOption) *Component[T] {
	t := reflect.TypeFor[T]()
	if c, ok := db.byType[t].(*Component[T]); ok {
		c.untyped().confirm(options)
		return c
	}
	c := new(Component[T])
	clone, aliases := core.Cloner[T]()
	c.handle, c.goType, c.size, c.aliases = c, t, t.Size(), aliases
	c.store = newStore(clone)
	c.remapper = remapperOf[T]
	db.register(c.untyped(), options)
	openStreams(c)
	return c
}

func configure(options []ComponentOption) (config componentConfig) {
	for _, option := range options {
		option(&config)
	}
	return config
}

func (c *component) confirm(options []ComponentOption) {
	if len(options) == 0 {
		return
	}
	if config := configure(options); config.sparse && c.sparse == nil || config.name != "" && config.name != c.name {
		panic(fmt.Sprintf("database: %s is already registered with other options: give them where it is first registered", c.name))
	}
}

func (db *DB) register(c *component, options []ComponentOption) {
	db.mustOwn()
	if len(db.components) == math.MaxUint16 {
		panic(fmt.Sprintf("database: cannot register %v: a world holds at most %d component types", c.goType, math.MaxUint16))
	}
	config := configure(options)
	c.db, c.id, c.name = db, len(db.components), db.uniqueName(config.name, c.goType)
	c.records, c.pointerFree = db.records[:cap(db.records)], pointerFree(c.goType)
	c.set, c.setEach, c.unset = db.newTerm(c, sets), db.newTerm(c, setsEach), db.newTerm(c, unsets)
	c.adder, c.remover = db.findShape([]Value{{term: c.set}}), db.findShape([]Value{{term: c.unset}})
	c.changedKeys = core.NewSource[Event](db.hub, c.name+" changed")
	if config.sparse {
		c.sparse = &sparseSet{values: newColumn(c)}
		db.sparse = append(db.sparse, c)
	}
	db.components = append(db.components, c)
	put(&db.byType, c.goType, c.handle)
	put(&db.byName, c.name, c.handle)
	db.hub.Revise() // an entity that is destroyed may now have one more sparse component
}

func (db *DB) uniqueName(asked string, t reflect.Type) string {
	if other := db.byName[asked]; other != nil {
		panic(fmt.Sprintf("database: cannot name %v %q: %v has that name", t, asked, other.Type()))
	}
	if asked != "" {
		return asked
	}
	name := t.String()
	for n := 2; db.byName[name] != nil; n++ {
		name = fmt.Sprintf("%v#%d", t, n)
	}
	return name
}

// RegisterHandle is [Register] for code that works by reflection, such as
// dependency injection. It panics unless handle is the type of a *[Component].
func RegisterHandle(db *DB, handle reflect.Type) AnyComponent {
	if handle.Kind() != reflect.Pointer || !handle.Implements(reflect.TypeFor[AnyComponent]()) ||
		handle.Elem().PkgPath() != reflect.TypeFor[DB]().PkgPath() {
		panic(fmt.Sprintf("database: RegisterHandle of %v: want the type of a *database.Component[T]", handle))
	}
	c, _ := reflect.TypeAssert[AnyComponent](reflect.Zero(handle))
	return c.registerIn(db)
}

func (*Component[T]) registerIn(db *DB, options ...ComponentOption) AnyComponent {
	return Register[T](db, options...)
}
