package computeds

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Union returns the group of the entities that are in a or in b. One that moves from a
// to b stays a member, so a member leaves only when the world settles, or when it is destroyed.
func Union(a, b database.Members, options ...Option) *Group {
	g := combine(a, " or ", b, options, func(key core.Key) bool { return a.Contains(key) || b.Contains(key) })
	g.stops = append(g.stops, followDeaths(a.DB(), g.warn, g.leave)...)
	g.reconsiderChanges(a)
	g.reconsiderChanges(b)
	return g.startWith(a, b)
}

// Intersection returns the group of the entities that are in both a and b.
func Intersection(a, b database.Members, options ...Option) *Group {
	g := combine(a, " and ", b, options, func(key core.Key) bool { return a.Contains(key) && b.Contains(key) })
	g.stops = append(g.stops, followMembers(a, g.reconsider, g.warn, g.leave), followMembers(b, g.reconsider, g.warn, g.leave))
	return g.startWith(a)
}

// Difference returns the group of the entities that are in a and not in b.
func Difference(a, b database.Members, options ...Option) *Group {
	g := combine(a, " but not ", b, options, func(key core.Key) bool { return a.Contains(key) && !b.Contains(key) })
	g.stops = append(g.stops, followMembers(a, g.reconsider, g.warn, g.leave))
	g.reconsiderChanges(b)
	return g.startWith(a)
}

func combine(a database.Members, word string, b database.Members, options []Option, test func(core.Key) bool) *testedGroup {
	name := named(options, "("+a.Name()+word+b.Name()+")")
	g := sharedGraph(name, a.DB(), b.DB())
	group := newTestedGroup(name, g.newNode(name, append(signalOf(a), signalOf(b)...)...), test)
	g.catalog.add(group.job, a.Name(), b.Name())
	return group
}

// sharedGraph returns the graph of the one world that all the inputs of a computed belong to.
func sharedGraph(name string, db *database.DB, others ...*database.DB) *graph {
	for _, other := range others {
		if other != db {
			panic("computeds: " + name + ": its inputs belong to different worlds: take all from one")
		}
	}
	return graphOf(db)
}

// A testedGroup is what keeps a Group whose members are those that pass a test. Its
// owner has it reconsider each entity for which the test may have changed.
type testedGroup struct {
	membership
	test   func(core.Key) bool
	stops  []func()
	closed bool
}

func newTestedGroup(name string, source *node, test func(core.Key) bool) *testedGroup {
	g := &testedGroup{test: test}
	g.open(name, source, g, g.loop)
	return g
}

func (g *testedGroup) public() *Group { return &Group{Streams: g.streams(), untyped: g} }

func (g *testedGroup) reconsiderChanges(set database.Members) {
	g.stops = append(g.stops, followChanges(set, g.reconsider)...)
}

// startWith takes the sets that hold all who may be members.
func (g *testedGroup) startWith(sets ...database.Members) *Group {
	g.graph.initialize(g.job.name, func() {
		for _, set := range sets {
			for key := range set.All() {
				g.reconsider(key)
			}
		}
		g.syncAll()
	})
	return g.public()
}

// syncAll is sync, and also tests the present members.
func (g *testedGroup) syncAll() {
	for key := range g.members.All() {
		g.reconsider(key)
	}
	g.sync()
}

func (g *testedGroup) belongs(key core.Key) (rank int, ok bool) {
	return 0, !g.closed && g.graph.db.Alive(key) && g.test(key)
}

func (g *testedGroup) move() { g.moveMembers() }

func (g *testedGroup) closeInTurn() {
	g.graph.inTurn("close of "+g.job.name, func() {
		for _, stop := range g.stops {
			stop()
		}
		g.stops, g.closed = nil, true
		g.syncAll()
		g.job.retire()
		g.feed.Close()
	})
}

// followMembers follows the set that a computed takes its entities from. One that leaves the
// set must leave the computed at once, so that it is told of while its values can be read.
func followMembers(set database.Members, joined, leaving, left func(core.Key)) (stop func()) {
	return set.Events().Subscribe(func(e database.Event) {
		switch e.Type {
		case database.Added:
			joined(e.Key)
		case database.Removing:
			leaving(e.Key)
		default:
			left(e.Key)
		}
	}, core.Derived())
}

// followDeaths is followMembers for a computed that may hold any entity.
func followDeaths(db *database.DB, dying, dead func(core.Key)) (stops []func()) {
	return []func(){subscribeKeys(db.Removing(), dying), subscribeKeys(db.Removed(), dead)}
}

// followChanges calls changed for each entity that has joined or left a set.
func followChanges(set database.Members, changed func(core.Key)) (stops []func()) {
	return []func(){subscribeKeys(set.Added(), changed), subscribeKeys(set.Removed(), changed)}
}

func subscribeKeys(stream *core.Stream[database.Event], fn func(core.Key)) (stop func()) {
	return stream.Subscribe(func(e database.Event) { fn(e.Key) }, core.Derived())
}
