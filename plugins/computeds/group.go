package computeds

import (
	"iter"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Group is the members of another whose value passes a test. It implements
// [database.Members], so it can drive a system, a view or another computed.
type Group struct {
	*database.Streams
	membership
	results *Collection[bool] // of the test
}

var _ database.Members = (*Group)(nil)

// Filter returns the group of the members that have the component, with a value
// that keep accepts. The rules for keep are those of [Map].
func Filter[A any](members database.Members, a *database.Component[A], keep func(A) bool, options ...Option) *Group {
	name := named(options, "filter of "+a.Name()+" of "+members.Name())
	c := Map(members, a, keep)
	g := &Group{results: c}
	g.Streams = g.open(name, c.signal, g, g.All())
	c.graph.catalog.add(g.job, c.name)
	c.attach(sink[bool]{warn: g.warn, apply: func(d Diff[core.Key, bool]) {
		if d.Type == database.Removed {
			g.leave(d.Key)
		} else if d.New != d.Old {
			g.reconsider(d.Key)
		}
	}})
	c.graph.initialize(name, g.sync)
	return g
}

// Count returns the number of members.
func (g *Group) Count() int { return g.count() }

// Contains reports whether key stands for a member.
func (g *Group) Contains(key core.Key) bool { return g.contains(key) }

// All yields the members, in the order of their slots. It is a loop, so
// structural changes are queued until it ends.
func (g *Group) All() iter.Seq[core.Key] {
	return func(yield func(core.Key) bool) {
		g.signal.track()
		g.DB().Hold()
		for key := range g.members.All() {
			if !yield(key) {
				break
			}
		}
		g.DB().Release()
	}
}

// Close has every member leave, and ends the group's streams. Inside a loop or a
// callback it is queued.
func (g *Group) Close() {
	g.graph.inTurn("close of "+g.Name(), func() {
		g.results.close()
		g.job.retire()
		g.feed.Close()
	})
}

func (g *Group) belongs(key core.Key) (rank int, ok bool) {
	e := g.results.elements.Get(key)
	return 0, e != nil && e.value
}

func (g *Group) move() { g.moveMembers() }
