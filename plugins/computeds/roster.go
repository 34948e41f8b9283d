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

func (r *roster) count() int {
	r.signal.track()
	return r.members.len
}

func (r *roster) contains(key core.Key) bool {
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
