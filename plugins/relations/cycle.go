package relations

// This file keeps cycles out of a relation that is declared [Acyclic].
//
// Say a→b and b→c are linked, and c→a is asked for. That closes a cycle if a path leads from
// its target to its source. The search finds a, b, c, so the link is refused, and the error
// reads "c -> a -> b -> c".

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// path returns the entities on a path of links from one entity to another, both included,
// or nil if there is none. It allocates only if there is one.
func (r *relation) path(from, to core.Key) (path []core.Key) {
	x := &r.index
	switch {
	case from == to:
		return []core.Key{from}
	case x.list(to, asTarget).count == 0:
		return nil
	case r.config.many:
		return r.search.path(x, from, to)
	case !x.within(from, to):
		return nil
	}
	for ; from != to; from = x.parent(from) {
		path = append(path, from)
	}
	return append(path, to)
}

// A search looks for a path from both of its ends in turn, one edge at a time. It ends when the
// two sides meet or either has run out, so it costs twice the smaller side at most.
type search struct {
	sides [2]searchSide // by the role that a side's entities have in the edges that it follows
}

type searchSide struct {
	reached []core.Key            // in breadth-first order
	via     core.KeyMap[core.Key] // the entity that each was reached from
	visited int                   // how many of reached have had their edges started on
	next    edgeID
}

func (s *search) path(x *index, from, to core.Key) (path []core.Key) {
	forward, backward := &s.sides[asSource], &s.sides[asTarget]
	forward.reach(from, core.Key{})
	backward.reach(to, core.Key{})
	for r := asSource; path == nil; r = 1 - r {
		key, ok := s.sides[r].step(x, r)
		if !ok {
			break
		}
		if s.sides[1-r].via.Get(key) != nil {
			path = forward.appendWayBack(nil, key)
			slices.Reverse(path)
			path = backward.appendWayBack(path[:len(path)-1], key)
		}
	}
	forward.reset()
	backward.reset()
	return path
}

func (s *searchSide) reach(key, via core.Key) {
	if earlier, added := s.via.Put(key); added {
		*earlier, s.reached = via, append(s.reached, key)
	}
}

// step follows one more edge, and returns its far end. It reports false if none is left.
func (s *searchSide) step(x *index, r role) (core.Key, bool) {
	for ; s.next == 0; s.visited++ {
		if s.visited == len(s.reached) {
			return core.Key{}, false
		}
		s.next = x.list(s.reached[s.visited], r).first
	}
	e := &x.edges[s.next]
	s.next = e.next[r]
	s.reach(e.ends[1-r], e.ends[r])
	return e.ends[1-r], true
}

// appendWayBack appends the entities from key to the one that the side started from.
func (s *searchSide) appendWayBack(path []core.Key, key core.Key) []core.Key {
	for ; !key.IsZero(); key = *s.via.Get(key) {
		path = append(path, key)
	}
	return path
}

func (s *searchSide) reset() {
	for _, key := range s.reached {
		s.via.Delete(key)
	}
	s.reached, s.visited, s.next = s.reached[:0], 0, 0
}

// cycle returns the path from target to source that a link from source to target would close,
// or nil. It may have the store lend the links of others.
func (r *relation) cycle(source, target core.Key) []core.Key {
	for {
		if path := r.path(target, source); path == nil || !r.breakStalePath(path) {
			return path
		}
	}
}

// breakStalePath disconnects the first edge of a path that its source's component no longer
// has, and reports whether there was one. When several sources change at once, the index hears
// of them one by one, and an old link that it has yet to hear about must not count as part of a cycle.
func (r *relation) breakStalePath(path []core.Key) bool {
	for i, source := range path[:len(path)-1] {
		if target := path[i+1]; !r.hasStored(source, target) {
			r.recordUndo(source)
			r.disconnect(r.index.find(source, target))
			return true
		}
	}
	return false
}

// hasStored reports whether a source's component has a link to target.
func (r *relation) hasStored(source, target core.Key) bool {
	count, _ := r.store.read(source)
	for place := range count {
		if stored, _ := r.store.at(place); r.index.allocated(stored) == target {
			return true
		}
	}
	return false
}

// refuseCycles takes the links that would close a cycle out of the draft. A source that has only
// one target keeps its old link, if it had one.
func (r *relation) refuseCycles(source core.Key) {
	x, kept := &r.index, r.draft[:0]
	for _, l := range r.draft {
		var path []core.Key
		if target, alive := r.db.Resolve(l.target); alive && x.find(source, target) == 0 {
			path = r.cycle(source, target)
		}
		if path == nil {
			kept = append(kept, l)
			continue
		}
		r.refuse(source, path, r.db.Origin() == database.Restored)
		if e := x.list(source, asSource).first; e != 0 && !r.config.many {
			kept = append(kept, draftLink{target: x.edges[e].ends[asTarget], order: x.edges[e].order, place: notLent})
		}
	}
	r.draft = kept
	r.store.read(source)
}

// refuse tells of a link from source that would have closed a path into a cycle. The hierarchy has
// [Hierarchy.Refused] for that, and uses the error handler only if nobody subscribes to that stream
// and streamOnly is false.
func (r *relation) refuse(source core.Key, path []core.Key, streamOnly bool) {
	r.addEvent(refused, source, path[0], 0)
	if !r.isHierarchy || !streamOnly && !r.hasSubscribers(refused) {
		r.addError(r.cycleError(source, path))
	}
}

// mostInError is how many entities an error lists from each end of a long cycle.
const mostInError = 16

func (r *relation) cycleError(source core.Key, path []core.Key) error {
	names := []string{r.describe(source)}
	for i, key := range path {
		if i < mostInError || i >= len(path)-mostInError {
			names = append(names, r.describe(key))
		} else if i == mostInError {
			names = append(names, fmt.Sprintf("(%d more)", len(path)-2*mostInError))
		}
	}
	return fmt.Errorf("%w: a link of %s would close the cycle %s", ErrCycle, r.component.Name(), strings.Join(names, " -> "))
}

// describe returns an entity's key, with its name if it has one.
func (r *relation) describe(key core.Key) string {
	if name, ok := r.db.NameOf(key); ok {
		return fmt.Sprintf("%v (named %v)", key, name)
	}
	return key.String()
}

// reconcileTargetsFirst reconciles the entities that source leads to and whose links have yet to be
// indexed, the farthest first. In that order nothing leads to the source of a new link, so the search for a
// cycle ends at once, and a restore, an import or a scene of a whole graph costs O(links).
func (r *relation) reconcileTargetsFirst(source core.Key) {
	type visit struct {
		key      core.Key
		expanded bool
	}
	var seen map[core.Key]bool
	for stack := []visit{{key: source}}; len(stack) != 0; {
		v := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		switch {
		case v.expanded:
			r.reconcile(v.key, r.live())
			continue
		case v.key != source && seen[v.key]:
			continue
		case v.key != source:
			if seen == nil {
				seen = map[core.Key]bool{}
			}
			seen[v.key], stack = true, append(stack, visit{v.key, true})
		}
		count, _ := r.store.read(v.key)
		for place := range count {
			target, _ := r.store.at(place)
			if target = r.index.allocated(target); target != source && r.index.count(target, asSource) == 0 && r.component.Has(target) {
				stack = append(stack, visit{key: target})
			}
		}
	}
}
