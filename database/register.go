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
// component has that already.
func Name(name string) ComponentOption { return func(c *componentConfig) { c.name = name } }

// Register returns the world's handle for components of type T, which may be
// any type. One of size zero is a tag, and takes no memory.
//
// The first call registers T, and later ones return the same handle. It panics
// if their options contradict the first's.
func Register[T any](db *DB, options ...ComponentOption) *Component[T] {
	var config componentConfig
	for _, option := range options {
		option(&config)
	}
	t := reflect.TypeFor[T]()
	if c, ok := db.byType[t].(*Component[T]); ok {
		if config.sparse && c.sparse == nil || config.name != "" && config.name != c.name {
			panic(fmt.Sprintf("database: %s is already registered with other options: give them where it is first registered", c.name))
		}
		return c
	}
	db.mustOwn()
	if len(db.components) == math.MaxUint16 {
		panic(fmt.Sprintf("database: cannot register %v: a world holds at most %d component types", t, math.MaxUint16))
	}

	c := &Component[T]{component: component{
		db: db, id: len(db.components), name: db.uniqueName(config.name, t),
		goType: t, size: t.Size(), pointerFree: pointerFree(t),
	}}
	c.handle, c.store = c, typedStore[T]{c}
	c.cloneValue, c.aliases = core.Cloner[T]()
	c.clones = c.cloneValue != nil
	c.set, c.setEach, c.unset = db.newTerm(&c.component, sets), db.newTerm(&c.component, setsEach), db.newTerm(&c.component, unsets)
	c.adder, c.remover = db.findShape([]Value{{term: c.set}}), db.findShape([]Value{c.Without()})
	if config.sparse {
		c.sparse = &sparseSet{values: newColumn(&c.component)}
		db.sparse = append(db.sparse, &c.component)
	}
	c.openStreams()

	db.components = append(db.components, &c.component)
	put(&db.byType, t, AnyComponent(c))
	put(&db.byName, c.name, AnyComponent(c))
	db.hub.Revise() // an entity that is destroyed may now have one more sparse component
	return c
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

// IsHandle reports whether t is the type of a *[Component].
func IsHandle(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer && t.Implements(reflect.TypeFor[AnyComponent]()) &&
		t.Elem().PkgPath() == reflect.TypeFor[DB]().PkgPath()
}

// RegisterHandle is [Register] for code that works by reflection, such as
// dependency injection. It panics unless [IsHandle] accepts the type.
func RegisterHandle(db *DB, handle reflect.Type) AnyComponent {
	if !IsHandle(handle) {
		panic(fmt.Sprintf("database: RegisterHandle of %v: want the type of a *database.Component[T]", handle))
	}
	c, _ := reflect.TypeAssert[AnyComponent](reflect.Zero(handle))
	return c.registerIn(db)
}

func (*Component[T]) registerIn(db *DB) AnyComponent { return Register[T](db) }
