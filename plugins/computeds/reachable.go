package computeds

// Counting the links that lead to an entity cannot tell whether it is reachable, because the
// entities of a cycle would hold each other in. So each entity is numbered as it is reached, and
// a link supports it only if it comes from a start or from an entity with a lower number:
//
//	start -> a(1) -> b(2) -> a      start -> a and a -> b are supports, and b -> a is not
//
// An entity that loses its last support is taken out, which may leave others without support.
// Then each of those is looked at again, and is given a new number if some link still reaches it.
// Only the net change is published.

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Reachable returns the group of the entities that one or more links lead to from an entity in
// start. An entity in start is a member only if links lead to it too. Cycles are allowed.
//
//	blocked := computeds.Reachable(failed, imports.ToSources())
//
// A change costs O(1) for each link of the entities that join or leave. Removing the link by which an
// entity was first reached can also cost that for all that were reached through it, even if they stay.
func Reachable[R any](start database.Members, links database.Links[R], options ...Option) *Group {
	return reachable(start, links.Graph, options)
}

// A reach keeps a group from Reachable. It follows the links backwards: the near end of a
// link is the entity that may be reached.
type reach struct {
	linkedGroup
	starts     database.Members
	reached    core.KeyMap[reachedEntity]
	supports   byLink[bool]
	numbered   uint64     // the last number that was given
	doubtful   []core.Key // reached, but perhaps without support
	candidates []core.Key // not reached, but perhaps they should be
}

type reachedEntity struct {
	number   uint64
	supports int
}

func reachable(start database.Members, links database.LinkGraph, options []Option) *Group {
	r := &reach{starts: start}
	r.open(named(options, "reachable from "+start.Name()+" through "+links.Name()), links.Reverse(), r, []database.Members{start})
	r.openGroup(func(key core.Key) bool { return r.reached.Get(key) != nil })
	r.stops = append(r.stops, followDeaths(start.DB(), r.group.warn, r.group.leave)...)
	r.stops = append(r.stops, followChanges(start, r.noteFarEnd)...)
	return r.start(nil)
}

func (r *reach) evaluate(l database.DirectedLink) {
	near, far, fromStart := r.reached.Get(l.From), r.reached.Get(l.To), r.starts.Contains(l.To)
	if near == nil {
		if fromStart || far != nil {
			r.candidates = append(r.candidates, l.From)
		}
		return
	}
	if !r.group.has(l.From) { // it may have died, and been brought back before the job ran
		r.dirty.Put(l.From)
	}
	if !fromStart && (far == nil || far.number >= near.number) {
		r.withdraw(l)
	} else if supports := r.supports.at(l.ID); !*supports {
		*supports = true
		near.supports++
	}
}

func (r *reach) withdraw(l database.DirectedLink) {
	if supports := r.supports.at(l.ID); *supports {
		*supports = false
		near := r.reached.Get(l.From)
		if near.supports--; near.supports == 0 {
			r.doubtful = append(r.doubtful, l.From)
		}
	}
}

func (r *reach) finish() {
	for len(r.doubtful) != 0 {
		key := pop(&r.doubtful)
		if e := r.reached.Get(key); e != nil && e.supports == 0 {
			r.reached.Delete(key)
			r.put(&r.dirty, key)
			r.candidates = append(r.candidates, key)
			r.evaluateLinksTo(key)
		}
	}
	for i := 0; i < len(r.candidates); i++ { //nolint:intrange // the list grows meanwhile
		if key := r.candidates[i]; r.reached.Get(key) == nil && r.isLedTo(key) {
			r.numbered++
			e, _ := r.reached.Put(key)
			e.number = r.numbered
			r.dirty.Put(key)
			r.evaluateLinksFrom(key)
			r.evaluateLinksTo(key)
		}
	}
	r.candidates = r.candidates[:0]
	r.linkedGroup.finish()
}

// isLedTo reports whether a link leads to key from a start, or from an entity that has been reached.
func (r *reach) isLedTo(key core.Key) bool {
	for l := range linksFrom(r.links, key) {
		if r.reached.Get(l.To) != nil || r.starts.Contains(l.To) {
			return true
		}
	}
	return false
}
