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
func Map[A, V any](members database.Members, a *database.Component[A], fn func(A) V) *Collection[V] {
	return newMapping(members, func(key core.Key) V {
		x, _ := a.Get(key)
		return fn(x)
	}, columnOf(a))
}

// Map2 is [Map] for members that have two components.
func Map2[A, B, V any](
	members database.Members, a *database.Component[A], b *database.Component[B], fn func(A, B) V,
) *Collection[V] {
	return newMapping(members, func(key core.Key) V {
		x, _ := a.Get(key)
		y, _ := b.Get(key)
		return fn(x, y)
	}, columnOf(a), columnOf(b))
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

// A mapping keeps a collection in step with the world.
type mapping[V any] struct {
	*Collection[V]
	members database.Members
	columns []column
	compute func(core.Key) V
	job     *node // its inputs are the computeds that compute has read
	written backlog[core.Key]
}

func newMapping[V any](members database.Members, compute func(core.Key) V, columns ...column) *Collection[V] {
	g := graphOf(members.DB())
	level := 0
	if computed, ok := members.(interface{ stage() int }); ok {
		level = computed.stage()
	}
	var names []string
	for _, c := range columns {
		if c.DB() != g.db {
			panic("computeds: " + c.Name() + " and " + members.Name() + " belong to different worlds: take both from one")
		}
		level, names = max(level, g.levels[c.ID()]), append(names, c.Name())
	}
	name := strings.Join(names, " and ") + " of " + members.Name()
	m := &mapping[V]{Collection: newCollection[V](g, name, level), members: members, columns: columns, compute: compute}
	m.job = g.newJob(name, level, m.catchUp)
	g.inTurn(name, m.start)
	return m.Collection
}

func (m *mapping[V]) start() {
	m.stops = append(m.stops, m.job.forgetInputs, m.members.Events().Subscribe(m.handle))
	for _, c := range m.columns {
		m.stops = append(m.stops, c.subscribe(m.handle))
	}
	for key := range m.members.All() {
		m.admit(key)
	}
}

// handle takes the events of the members and of the columns alike. One change
// may bring several, of which only the first has an effect.
func (m *mapping[V]) handle(e database.Event) {
	switch e.Phase {
	case database.Added:
		if m.elements.find(e.Key) == nil && m.members.Contains(e.Key) {
			m.admit(e.Key)
		}
	case database.Removing:
		m.warn(e.Key)
	case database.Removed:
		m.remove(e.Key)
	case database.Changed:
		m.markStale(e.Key)
	}
}

func (m *mapping[V]) admit(key core.Key) {
	for _, c := range m.columns {
		if !c.Has(key) {
			return
		}
	}
	m.put(key, m.evaluate(key))
}

func (m *mapping[V]) markStale(key core.Key) {
	if e := m.elements.find(key); e != nil && !e.stale {
		e.stale = true
		m.written.add(m.job, key)
	}
}

func (m *mapping[V]) evaluate(key core.Key) V {
	g := m.graph
	outer := g.reader
	g.reader = m.job
	defer func() { g.reader = outer }()
	return m.compute(key)
}

func (m *mapping[V]) catchUp() {
	g, job := m.graph, m.job
	suspect := job.suspect
	job.suspect, job.alerted = false, false
	if suspect && job.inputsDiffer() {
		job.forgetInputs()
		g.db.Relay(g.origin, func() {
			for key := range m.elements.all() {
				m.markStale(key)
			}
		})
	}
	m.written.drain(g.db, func(key core.Key) {
		if e := m.elements.find(key); e != nil && e.stale {
			e.stale = false
			m.put(key, m.evaluate(key))
		}
	})
}
