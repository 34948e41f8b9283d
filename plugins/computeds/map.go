package computeds

import (
	"reflect"
	"strings"
	"unsafe"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Map returns the collection of fn's result for each member that has the
// component. Elements come and go with their members at once, and follow writes
// when the world settles.
//
// If fn reads other computeds, every element is worked out again when one of
// those changes. It must not depend on anything else, change anything, or return
// memory that is later modified.
func Map[A, V any](members database.Members, a *database.Component[A], fn func(A) V, options ...Option) *Collection[V] {
	copies := new([]A)
	return typed[V](follow(members, options, formulaOf(typeOf[V](members.DB()), a, copies, fn), columnOf(a, copies)))
}

func formulaOf[A, V any](t *valueType, a *database.Component[A], copies *[]A, fn func(A) V) formula {
	return formula{t, func(key core.Key, _ int32, element address) {
		x, _ := a.Get(key)
		*(*V)(element) = fn(x)
	}, func(b *batch) {
		updates, cells, first, inputs := b.updates, b.cells[:len(b.updates)], b.first, *copies
		for i := b.begun; uint(i) < uint(len(updates)) && updates[i].input > 0; i++ {
			b.begun = i + 1
			value := fn(inputs[updates[i].input-1])
			*(*V)(unsafe.Add(first, uintptr(cells[i])*unsafe.Sizeof(value))) = value
		}
	}}
}

// MapWithKey is [Map] with a function that is also given the member's key.
func MapWithKey[A, V any](members database.Members, a *database.Component[A], fn func(core.Key, A) V, options ...Option) *Collection[V] {
	copies := new([]A)
	return typed[V](follow(members, options, formulaWithKey(typeOf[V](members.DB()), a, copies, fn), columnOf(a, copies)))
}

func formulaWithKey[A, V any](t *valueType, a *database.Component[A], copies *[]A, fn func(core.Key, A) V) formula {
	return formula{typ: t, compute: func(key core.Key, input int32, element address) {
		if input != fromWorld {
			*(*V)(element) = fn(key, (*copies)[input-1])
		} else {
			x, _ := a.Get(key)
			*(*V)(element) = fn(key, x)
		}
	}}
}

// Map2 is [Map] for members that have two components.
func Map2[A, B, V any](
	members database.Members, a *database.Component[A], b *database.Component[B], fn func(A, B) V, options ...Option,
) *Collection[V] {
	return typed[V](follow(members, options, formula{typ: typeOf[V](members.DB()), compute: func(key core.Key, _ int32, element address) {
		x, _ := a.Get(key)
		y, _ := b.Get(key)
		*(*V)(element) = fn(x, y)
	}}, columnOf(a, nil), columnOf(b, nil)))
}

// Convert is [Map] for the elements of another collection.
func Convert[A, V any](c *Collection[A], fn func(A) V, options ...Option) *Collection[V] {
	source := c.untyped
	return typed[V](convert(source, options, typeOf[V](source.db()), func(key core.Key, _ int32, element address) {
		*(*V)(element) = fn(*(*A)(source.find(key)))
	}))
}

func convert(source anyCollection, options []Option, t *valueType, compute computeFunc) anyCollection {
	c := source.(*collection)
	m := newMapping(c.graph, named(options, "converted "+c.name), []string{c.name}, formula{typ: t, compute: compute}, c.signal)
	var written []core.Key
	c.graph.db.Hold()
	m.stops = append(m.stops, c.attach(sink{warn: m.warn, apply: func(changes []change) {
		for _, ch := range changes {
			switch {
			case ch.old == 0:
				m.admit(ch.key)
			case ch.new == 0:
				m.drop(ch.key)
			default:
				written = append(written, ch.key)
			}
		}
		m.written(written, fromWorld)
		written = written[:0]
	}}))
	c.graph.db.Release()
	return m.collection
}

// A column is a component that a mapping reads.
type column struct {
	database.AnyComponent
	copies    any // a *[]T, which is nil if the mapping's function always reads the world
	subscribe func(anyMapping) (stop func())
}

func columnOf[T any](c *database.Component[T], copies *[]T) column {
	return column{c, copies, func(m anyMapping) func() {
		return database.SubscribeRuns(c, func(run database.Run[T]) {
			input := int32(fromWorld)
			if copies != nil && m.wantsCopies(len(run.Keys)) {
				input, *copies = int32(len(*copies)+1), append(*copies, run.Values...)
			}
			m.written(run.Keys, input)
		}, asDerived...)
	}}
}

// asDerived spares generic code a copy of the option's closure.
var asDerived = []core.SubscribeOption{core.Derived()}

// A follower keeps a mapping in step with the world.
type follower struct {
	*mapping
	members database.Members
}

func follow(members database.Members, options []Option, how formula, columns ...column) anyCollection {
	g := graphOf(members.DB())
	var names []string
	for _, c := range columns {
		if c.DB() != g.db {
			panic("computeds: " + c.Name() + " and " + members.Name() + " belong to different worlds: take both from one")
		}
		names = append(names, c.Name())
	}
	name := named(options, strings.Join(names, " and ")+" of "+members.Name())
	f := &follower{newMapping(g, name, append(names, members.Name()), how, signalOf(members)...), members}
	f.copies, f.copiesArePlain = reflect.ValueOf(columns[0].copies).Elem(), core.PointerFree(columns[0].Type())
	f.stops = append(f.stops, members.Events().Subscribe(f.handle, core.Derived()))
	for _, c := range columns {
		f.job.components = append(f.job.components, c.AnyComponent)
		f.stops = append(f.stops, c.KeyEvents().Subscribe(f.handle, core.Derived()), c.subscribe(f.mapping))
	}
	g.initialize(name, f.sync)
	return f.collection
}

// sync works out every element, and drops those that should have gone.
func (f *follower) sync() {
	for key := range f.failed.All() {
		if !f.qualifies(key) {
			f.drop(key)
		}
	}
	for key := range f.elements.All() {
		if !f.qualifies(key) {
			f.drop(key)
		}
	}
	for key := range f.members.All() {
		if f.hasComponents(key) {
			f.admit(key)
		}
	}
}

// handle takes the events of the members and of the components alike. One change
// may bring several, of which only the first has an effect.
func (f *follower) handle(e database.Event) {
	switch e.Type {
	case database.Added:
		if f.elements.Get(e.Key) == nil && f.qualifies(e.Key) {
			// Until sync has had its turn, the slot may hold an entity whose destruction was missed.
			if dead, element := f.elements.InSlot(e.Key.Slot()); element != nil {
				f.drop(dead)
			}
			f.admit(e.Key)
		}
	case database.Removing:
		f.warn(e.Key)
	default:
		f.drop(e.Key)
	}
}

func (f *follower) qualifies(key core.Key) bool {
	return f.members.Contains(key) && f.hasComponents(key)
}

func (f *follower) hasComponents(key core.Key) bool {
	for _, c := range f.job.components {
		if !c.Has(key) {
			return false
		}
	}
	return true
}
