package computeds

import (
	"strings"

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
	return follow(members, options, func(key core.Key) V {
		x, _ := a.Get(key)
		return fn(x)
	}, columnOf(a))
}

// Map2 is [Map] for members that have two components.
func Map2[A, B, V any](
	members database.Members, a *database.Component[A], b *database.Component[B], fn func(A, B) V, options ...Option,
) *Collection[V] {
	return follow(members, options, func(key core.Key) V {
		x, _ := a.Get(key)
		y, _ := b.Get(key)
		return fn(x, y)
	}, columnOf(a), columnOf(b))
}

// Convert is [Map] for the elements of another collection.
func Convert[A, V any](c *Collection[A], fn func(A) V, options ...Option) *Collection[V] {
	m := newMapping(c.graph, named(options, "converted "+c.name), []string{c.name}, func(key core.Key) V {
		return fn(c.elements.Get(key).value)
	}, c.signal)
	c.graph.db.Hold()
	m.stops = append(m.stops, c.attach(sink[A]{warn: m.warn, apply: func(d Diff[core.Key, A]) {
		switch d.Type {
		case database.Added:
			m.admit(d.Key)
		case database.Changed:
			m.written(d.Key)
		default:
			m.drop(d.Key)
		}
	}}))
	c.graph.db.Release()
	return m.Collection
}

// A column is a component that a mapping reads.
type column struct {
	database.AnyComponent
	subscribe func(written func(keys ...core.Key)) (stop func())
}

func columnOf[T any](c *database.Component[T]) column {
	return column{c, func(written func(...core.Key)) func() {
		return database.SubscribeRuns(c, func(run database.Run[T]) { written(run.Keys...) }, core.Derived())
	}}
}

// A follower keeps a mapping in step with the world.
type follower[V any] struct {
	*mapping[V]
	members database.Members
}

func follow[V any](members database.Members, options []Option, compute func(core.Key) V, columns ...column) *Collection[V] {
	g := graphOf(members.DB())
	var names []string
	for _, c := range columns {
		if c.DB() != g.db {
			panic("computeds: " + c.Name() + " and " + members.Name() + " belong to different worlds: take both from one")
		}
		names = append(names, c.Name())
	}
	name := named(options, strings.Join(names, " and ")+" of "+members.Name())
	f := &follower[V]{newMapping(g, name, append(names, members.Name()), compute, signalOf(members)...), members}
	f.stops = append(f.stops, members.Events().Subscribe(f.handle, core.Derived()))
	for _, c := range columns {
		f.job.components = append(f.job.components, c.AnyComponent)
		f.stops = append(f.stops, c.KeyEvents().Subscribe(f.handle, core.Derived()), c.subscribe(f.written))
	}
	g.initialize(name, f.sync)
	return f.Collection
}

// sync works out every element, and drops those that should have gone.
func (f *follower[V]) sync() {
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
func (f *follower[V]) handle(e database.Event) {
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

func (f *follower[V]) qualifies(key core.Key) bool {
	return f.members.Contains(key) && f.hasComponents(key)
}

func (f *follower[V]) hasComponents(key core.Key) bool {
	for _, c := range f.job.components {
		if !c.Has(key) {
			return false
		}
	}
	return true
}
