package database

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// Watch keeps sets of entities in step with the database by archetype rather than
// by entity, until stop is called. plan is asked about each kind of move, and calls
// [Move.Enter] and [Move.Leave] for its sets; it must not change the world.
//
// The answers are cached, so a move costs nothing for the sets that it does not
// affect. When they change for any reason but a new or ended subscription, call
// [core.Hub.Revise].
func (db *DB) Watch(plan func(*Move)) (stop func()) {
	n := &db.notifier
	n.watchers = append(slices.Clip(n.watchers), &plan)
	db.hub.Revise()
	return func() {
		n.watchers = slices.DeleteFunc(slices.Clone(n.watchers), func(other *func(*Move)) bool { return other == &plan })
		db.hub.Revise()
	}
}

// A Move is one kind of structural change to the entities of one archetype.
type Move struct{ planner planner }

// From returns the archetype that entities leave, or nil if they are spawned.
func (m *Move) From() *Archetype { return m.planner.edge.from.somewhere() }

// To returns the archetype that entities reach, or nil if they are destroyed. It
// is the same as From if only sparse components change.
func (m *Move) To() *Archetype { return m.planner.edge.to.somewhere() }

func (a *Archetype) somewhere() *Archetype {
	if a.table.ID == nowhere {
		return nil
	}
	return a
}

// MayChange reports whether the move can add or remove c.
func (m *Move) MayChange(c AnyComponent) bool {
	if !c.IsSparse() {
		return m.planner.edge.from.Has(c) != m.planner.edge.to.Has(c)
	}
	return m.planner.edge.shape == nil || m.planner.edge.shape.mentions(c.untyped())
}

// Outcome returns a test of whether an entity that is about to move will then
// have c, for use in [Route.When].
func (m *Move) Outcome(c AnyComponent) func(core.Key) bool {
	if c.IsSparse() && !m.MayChange(c) {
		return c.Has
	}
	has := m.planner.edge.to.Has(c) || m.planner.edge.shape != nil && m.planner.edge.shape.sets(c.untyped())
	return func(core.Key) bool { return has }
}

// A Route is a set that a move enters or leaves.
type Route struct {
	// Feed publishes the set's events.
	Feed *Feed
	// When, if set, limits the route to some entities. It is asked about each
	// before anything has changed.
	When func(core.Key) bool
	// Count, if set, goes up or down by one as each entity moves, before anyone
	// is told.
	Count *int
}

// Enter says that the move adds entities to a set.
func (m *Move) Enter(route Route) { m.route(route, +1, Added) }

// Leave says that the move takes entities out of a set.
func (m *Move) Leave(route Route) { m.route(route, -1, Removing, Removed) }

func (m *Move) route(route Route, delta int, types ...EventType) {
	p := m.planner
	p.edge.dependencies.add(&route.Feed.topic)
	p.section(p.edge.from.db.protectTest(route.When), func(when condition) {
		for _, what := range types {
			p.add(route.Feed.hooksFor(what), what, when)
		}
		if route.Count != nil {
			p.counters = append(p.counters, counter{route.Count, delta, when})
		}
	})
}

// protectTest returns a test that fails where the given one, which may be nil, panics under a guard.
func (db *DB) protectTest(test func(core.Key) bool) func(core.Key) bool {
	if test == nil {
		return nil
	}
	return func(key core.Key) (holds bool) {
		db.protect(func() { holds = test(key) })
		return holds
	}
}
