package computeds

import (
	"slices"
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
	m := newMapping(c.graph, named(options, "converted "+c.name), c.lineage, []string{c.name}, func(key core.Key) V {
		return fn(c.elements.find(key).value)
	})
	c.graph.inTurn(m.name, func() {
		m.stops = append(m.stops, c.attach(sink[A]{warn: m.warn, apply: func(d Diff[core.Key, A]) {
			switch d.Type {
			case database.Added:
				m.refresh(d.Key)
			case database.Changed:
				m.markStale(d.Key)
			default:
				m.remove(d.Key)
			}
		}}))
	})
	return m.Collection
}

// A column is a component that a mapping reads.
type column struct {
	database.AnyComponent
	subscribe func(func(database.Event)) (stop func())
}

func columnOf[T any](c *database.Component[T]) column {
	return column{c, func(fn func(database.Event)) func() {
		return c.Events().Subscribe(func(e database.ValueEvent[T]) { fn(e.Event) })
	}}
}

// A follower keeps a mapping in step with the world.
type follower[V any] struct {
	*mapping[V]
	members database.Members
	columns []column
}

func follow[V any](members database.Members, options []Option, compute func(core.Key) V, columns ...column) *Collection[V] {
	g := graphOf(members.DB())
	var from lineage
	if computed, ok := members.(interface{ descent() lineage }); ok {
		from = computed.descent()
	}
	var names []string
	for _, c := range columns {
		if c.DB() != g.db {
			panic("computeds: " + c.Name() + " and " + members.Name() + " belong to different worlds: take both from one")
		}
		from.level = max(from.level, g.derived[c.AnyComponent].level)
		from.reads, names = append(slices.Clip(from.reads), c.AnyComponent), append(names, c.Name())
	}
	name := named(options, strings.Join(names, " and ")+" of "+members.Name())
	f := &follower[V]{newMapping(g, name, from, append(names, members.Name()), compute), members, columns}
	g.inTurn(name, f.start)
	return f.Collection
}

func (f *follower[V]) start() {
	f.stops = append(f.stops, f.members.Events().Subscribe(f.handle))
	for _, c := range f.columns {
		f.stops = append(f.stops, c.subscribe(f.handle))
	}
	for key := range f.members.All() {
		f.admit(key)
	}
}

// handle takes the events of the members and of the columns alike. One change
// may bring several, of which only the first has an effect.
func (f *follower[V]) handle(e database.Event) {
	switch e.Type {
	case database.Added:
		if f.elements.find(e.Key) == nil && f.members.Contains(e.Key) {
			f.admit(e.Key)
		}
	case database.Removing:
		f.warn(e.Key)
	case database.Removed:
		f.remove(e.Key)
	case database.Changed:
		f.markStale(e.Key)
	}
}

func (f *follower[V]) admit(key core.Key) {
	for _, c := range f.columns {
		if !c.Has(key) {
			return
		}
	}
	f.refresh(key)
}
