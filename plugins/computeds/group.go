package computeds

import (
	"iter"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A roster is the membership of a computed group. Its members change in a job,
// except that one which leaves the source leaves at once, so that it gets its
// "removing" while its values can be read.
type roster struct {
	graph   *graph
	from    lineage
	job     *node
	signal  *node
	feed    *database.Feed
	members table[struct{}]
}

func (r *roster) open(g *graph, name string, from lineage, job func(), all iter.Seq[core.Key]) *database.Streams {
	r.graph, r.from = g, from
	r.job, r.signal, r.feed = g.newJob(name, from.level, job), g.newNode(name), g.db.NewFeed(name, all)
	return r.feed.Streams()
}

// Count returns the number of members.
func (r *roster) Count() int {
	r.signal.track()
	return r.members.len
}

// Contains reports whether key stands for a member.
func (r *roster) Contains(key core.Key) bool {
	r.signal.track()
	return r.has(r.graph.allocated(key))
}

func (r *roster) descent() lineage { return r.from }

func (r *roster) has(key core.Key) bool { return r.members.find(key) != nil }

func (r *roster) join(key core.Key) {
	if !r.has(key) {
		r.members.add(key, struct{}{})
		r.signal.invalidate()
		r.feed.Publish(key, database.Added)
	}
}

func (r *roster) warn(key core.Key) {
	if r.has(key) {
		r.feed.Publish(key, database.Removing)
	}
}

// leave must follow warn.
func (r *roster) leave(key core.Key) {
	if r.has(key) {
		r.members.remove(key)
		r.signal.invalidate()
		r.feed.Publish(key, database.Removed)
	}
}

// A Group is the members of another whose value passes a test. It implements
// [database.Members], so it can drive a system, a view or another computed.
type Group struct {
	*database.Streams
	roster
	verdicts *Collection[bool]
	pending  backlog[core.Key]
}

var _ database.Members = (*Group)(nil)

// Filter returns the group of the members that have the component, with a value
// that keep accepts. The rules for keep are those of [Map].
func Filter[A any](members database.Members, a *database.Component[A], keep func(A) bool) *Group {
	c := Map(members, a, keep)
	g := &Group{verdicts: c}
	g.Streams = g.open(c.graph, "filter of "+c.name, c.lineage, g.catchUp, g.All())
	c.graph.catalog.add(g.job, c.name)
	c.attach(sink[bool]{warn: g.warn, apply: func(d Diff[core.Key, bool]) {
		if d.Type == database.Removed {
			g.leave(d.Key)
		} else if d.New != d.Old {
			g.pending.add(g.job, d.Key)
		}
	}})
	c.graph.inTurn(g.Name(), g.catchUp)
	return g
}

// All yields the members, in the order of their slots. It is a loop, so
// structural changes are queued until it ends.
func (g *Group) All() iter.Seq[core.Key] {
	return func(yield func(core.Key) bool) {
		g.signal.track()
		g.DB().Hold()
		for key := range g.members.all() {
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
		g.verdicts.close()
		g.job.retire()
		g.feed.Close()
	})
}

func (g *Group) catchUp() {
	g.pending.drain(g.DB(), func(key core.Key) {
		if e := g.verdicts.elements.find(key); e != nil && e.value {
			g.join(key)
		} else {
			g.warn(key)
			g.leave(key)
		}
	})
}
