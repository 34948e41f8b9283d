package database

import (
	"fmt"
	"math"
	"reflect"
	"strings"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// registry is what has been declared in a world.
type registry struct {
	components []*component                  // by id
	byType     map[reflect.Type]AnyComponent // without the defined ones
	byName     map[string]AnyComponent
	terms      []*term // by code
	prefabs    int     // how many have been made
	kinds      []core.Kind
}

// Every world starts with these. They are full, so appending to one copies it.
var (
	firstTerms = []*term{kindTerm, nameTerm}
	firstKinds = []core.Kind{core.Entity()}
)

// A ComponentOption configures [Register] or [Define].
type ComponentOption func(*componentConfig)

type componentConfig struct {
	name    string
	sparse  bool
	defined bool // only Define sets it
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
// if their options contradict the first's. For several components of one type, use [Define].
//
//go:noinline
func Register[T any](db *DB, options ...ComponentOption) *Component[T] {
	if known := db.registered((*T)(nil), options); known != nil {
		return known.(*Component[T])
	}
	c := new(Component[T])
	db.register(c, (*T)(nil), options, &typedCode{
		copy: func(to, from storage.Address, n int) {
			if n == 1 {
				*(*T)(to) = *(*T)(from)
			} else {
				copy(storage.SliceAt[T](to, n), storage.SliceAt[T](from, n))
			}
		},
		callClone: func(method any, p storage.Address) { *(*T)(p) = method.(func(T) T)(*(*T)(p)) },
		deliverOne: func(handler any, event Event, value storage.Address) {
			handler.(func(ValueEvent[T]))(ValueEvent[T]{event, *(*T)(value)})
		},
		deliverRun: func(handler any, r *round) { // as deliverKeys does
			fn, sub, keys, origin, rewritten := handler.(func(ValueEvent[T])), r.listener.sub, r.run.keys[:r.end], r.run.origin, r.rewritten
			for i := r.next; uint(i) < uint(len(keys)); i++ {
				if r.next = i + 1; sub.Wants() {
					fn(ValueEvent[T]{Event{keys[i], Changed, origin}, *storage.ElementAt[T](r.run.first, uint32(i))})
				}
				if *rewritten {
					return
				}
			}
		},
	})
	return c
}

// typedCode is all the code that a component needs for its type. The rest is compiled only once.
type typedCode struct {
	copy       func(to, from storage.Address, n int)
	callClone  func(method any, value storage.Address)
	deliverOne func(handler any, event Event, value storage.Address)
	deliverRun func(handler any, r *round)
}

// findCloner works out how the component's values are cloned; see core.Cloner.
func (c *component) findCloner() {
	t := c.goType
	detach, err := core.AnyCloner(t)
	if c.aliases = err; detach == nil {
		return
	}
	c.store.Clone = func(p storage.Address) { detach(reflect.NewAt(t, p).Interface()) }
	if m, ok := t.MethodByName("Clone"); ok && t.Kind() != reflect.Pointer && m.Type == reflect.FuncOf([]reflect.Type{t}, []reflect.Type{t}, false) {
		method := m.Func.Interface() // calling it is much faster than reflection
		c.store.Clone = func(p storage.Address) { c.callClone(method, p) }
	}
}

// registered returns the handle for the type that pointer points at, or nil.
//
//go:noinline
func (db *DB) registered(pointer any, options []ComponentOption) AnyComponent {
	known := db.registry.byType[reflect.TypeOf(pointer).Elem()]
	if known == nil || len(options) == 0 {
		return known
	}
	config := configure(options)
	if config.defined {
		return nil
	}
	known.untyped().confirm(config)
	return known
}

func configure(options []ComponentOption) (config componentConfig) {
	for _, option := range options {
		option(&config)
	}
	return config
}

func (c *component) confirm(config componentConfig) {
	if (!config.sparse || c.store.Sparse != nil) && (config.name == "" || config.name == c.name) {
		return
	}
	remedy := "give them where it is first registered"
	if config.name != "" && c.named {
		remedy += fmt.Sprintf(" or, for a second component of one type, use database.Define[%v]", c.goType)
	}
	if c.injected {
		remedy = fmt.Sprintf("a constructor asks for its handle, so it was registered with none before any constructor ran: "+
			"list app.Component[%v](%v) in the plugin or the program", c.goType, config)
	}
	panic(fmt.Sprintf("database: %s is already registered with other options: %s", c.name, remedy))
}

// String returns the options as they are written in Go.
func (c componentConfig) String() string {
	var options []string
	if c.name != "" {
		options = append(options, fmt.Sprintf("database.Name(%q)", c.name))
	}
	if c.sparse {
		options = append(options, "database.Sparse()")
	}
	return strings.Join(options, ", ")
}

func (db *DB) register(handle AnyComponent, pointer any, options []ComponentOption, code *typedCode) {
	db.mustOwn()
	r, c := &db.registry, handle.untyped()
	c.store.Copy, c.callClone, c.streams.deliverOne, c.streams.deliverRun = code.copy, code.callClone, code.deliverOne, code.deliverRun
	c.handle, c.goType = handle, reflect.TypeOf(pointer).Elem()
	if len(r.components) == math.MaxUint16 {
		panic(fmt.Sprintf("database: cannot register %v: a world holds at most %d component types", c.goType, math.MaxUint16))
	}
	config := configure(options)
	c.db, c.name, c.named = db, r.uniqueName(config.name, c.goType), config.name != ""
	db.store.AddType(&c.store, c.goType, config.sparse)
	c.findCloner()
	c.openStreams()
	if len(db.tracker.traced) != 0 {
		c.setTracked(trackedByTrace, true)
	}
	c.set, c.setEach, c.unset = r.newTerm(c, sets), r.newTerm(c, setsEach), r.newTerm(c, unsets)
	c.adder, c.remover = db.findShape([]Value{{term: c.set}}), db.findShape([]Value{{term: c.unset}})
	r.components = append(r.components, c)
	if c.defined = config.defined; !c.defined {
		put(&r.byType, c.goType, c.handle)
	}
	put(&r.byName, c.name, c.handle)
	if config.sparse {
		db.hub.Revise() // any entity that is destroyed may now have one more component
	}
	db.history.registered(c)
	db.notifyRegistered(Registration{Component: handle})
}

func (r *registry) uniqueName(asked string, t reflect.Type) string {
	if other := r.byName[asked]; other != nil {
		panic(fmt.Sprintf("database: cannot name %v %q: %v has that name", t, asked, other.Type()))
	}
	if asked != "" {
		return asked
	}
	name := t.String()
	for n := 2; r.byName[name] != nil; n++ {
		name = fmt.Sprintf("%v#%d", t, n)
	}
	return name
}

// adopt returns the world's component for one of another world. If the world lacks it, it is
// registered with the options that it has there, except for a name that is taken here.
func (db *DB) adopt(foreign *component) *component {
	if c := db.registry.counterpart(foreign); c != nil {
		return c.untyped()
	}
	var options []ComponentOption
	if foreign.store.Sparse != nil {
		options = append(options, Sparse())
	}
	if foreign.defined {
		options = append(options, definedAs(foreign.name))
	} else if foreign.named && db.registry.byName[foreign.name] == nil {
		options = append(options, Name(foreign.name))
	}
	return foreign.handle.registerIn(db, options...).untyped()
}

// RegisterHandle is [Register] for code that works by reflection, such as
// dependency injection. It panics unless handle is the type of a *[Component].
func RegisterHandle(db *DB, handle reflect.Type) AnyComponent {
	if handle.Kind() != reflect.Pointer || !handle.Implements(reflect.TypeFor[AnyComponent]()) ||
		handle.Elem().PkgPath() != reflect.TypeFor[DB]().PkgPath() {
		panic(fmt.Sprintf("database: RegisterHandle of %v: want the type of a *database.Component[T]", handle))
	}
	c, _ := reflect.TypeAssert[AnyComponent](reflect.Zero(handle))
	known := len(db.registry.components)
	if c = c.registerIn(db); len(db.registry.components) > known {
		c.untyped().injected = true
	}
	return c
}

//go:noinline
func (*Component[T]) registerIn(db *DB, options ...ComponentOption) AnyComponent {
	return Register[T](db, options...)
}
