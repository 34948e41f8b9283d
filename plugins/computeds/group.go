package computeds

import (
	"iter"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Group is a set of entities that is worked out from others, as by [Filter], [Union] or
// [HavingSome]. It implements [database.Members], so it can drive a system, a view or another computed.
type Group struct {
	_ [0]func() // groups are not comparable
	*database.Streams
	untyped anyGroup
}

var _ database.Members = (*Group)(nil)

// Filter returns the group of the members that have the component, with a value
// that keep accepts. The rules for keep are those of [Map].
func Filter[A any](members database.Members, a *database.Component[A], keep func(A) bool, options ...Option) *Group {
	copies := new([]A)
	return newFilter(members, options, columnOf(a, copies), formulaOf(nil, a, copies, keep))
}

// FilterWithKey is [Filter] with a test that is also given the member's key.
func FilterWithKey[A any](members database.Members, a *database.Component[A], keep func(core.Key, A) bool, options ...Option) *Group {
	copies := new([]A)
	return newFilter(members, options, columnOf(a, copies), formulaWithKey(nil, a, copies, keep))
}

// A filter is what keeps a Group.
type filter struct {
	membership
	results *collection // of the test
}

// newFilter takes a formula that lacks its type.
func newFilter(members database.Members, options []Option, a column, keep formula) *Group {
	name := named(options, "filter of "+a.Name()+" of "+members.Name())
	keep.typ = typeOf[bool](members.DB())
	c := follow(members, nil, keep, a).(*collection)
	g := &filter{results: c}
	g.open(name, c.signal, g, g.loop)
	c.graph.catalog.add(g.job, c.name)
	c.attach(sink{warn: g.warn, apply: func(changes []change) {
		for _, ch := range changes {
			if ch.new == 0 {
				g.leave(ch.key)
			} else if ch.old != 0 || *(*bool)(c.values.at(ch.new)) {
				g.reconsider(ch.key)
			}
		}
	}})
	c.graph.initialize(name, g.sync)
	return &Group{Streams: g.streams(), untyped: g}
}

// Count returns the number of members.
func (g *Group) Count() int { return g.untyped.count() }

// Contains reports whether key stands for a member. A computed that calls it depends on
// that entity alone, unless the key is forged.
func (g *Group) Contains(key core.Key) bool { return g.untyped.contains(key) }

// All yields the members, in the order of their slots. It is a loop, so
// structural changes are queued until it ends.
func (g *Group) All() iter.Seq[core.Key] {
	return func(yield func(core.Key) bool) { loopGroup(g.untyped, yield) }
}

// Close has every member leave, and ends the group's streams. Inside a loop or a
// callback it is queued.
func (g *Group) Close() { g.untyped.closeInTurn() }

func (g *Group) computedGroup() anyGroup { return g.untyped }

func (g *filter) closeInTurn() {
	g.graph.inTurn("close of "+g.job.name, func() {
		g.results.close()
		g.job.retire()
		g.feed.Close()
	})
}

func (g *filter) belongs(key core.Key) (rank int, ok bool) {
	kept := g.results.find(key)
	return 0, kept != nil && *(*bool)(kept)
}

func (g *filter) move() { g.moveMembers() }
