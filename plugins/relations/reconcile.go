package relations

import (
	"cmp"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// This file makes one source's edges in the index agree with its component, and
// corrects the component where it holds what no link may.
//
// Say the index has a→x and a→y, and an edit gives a the links [y, z, w], of which
// w is dead. dropStale disconnects a→x. adopt keeps a→y, connects a→z and leaves w
// out, and the component is rewritten as [y, z].

// matches reports whether links, those of an edge's source, are as it says.
func (r *Relation[R]) matches(e edgeID, links []link[R]) bool {
	edge := &r.index.edges[e]
	return uint(edge.place) < uint(len(links)) &&
		links[edge.place].Target == edge.ends[asTarget] && links[edge.place].Order == edge.order
}

// reconcile makes a source's edges agree with its component. Live links that are
// new go last, and are subject to [DieWithTarget]; others keep their order.
func (r *Relation[R]) reconcile(source core.Key, live bool) {
	links, present := r.store.read(source)
	if !r.refresh(source, links) {
		r.recordUndo(source)
		r.draft = append(r.draft[:0], links...)
		if r.config.acyclic {
			r.refuseCycle(source)
		}
		r.dropStale(source, r.draft)
		r.adopt(source, live)
		if !slices.EqualFunc(links, r.draft, func(a, b link[R]) bool { return a.Target == b.Target && a.Order == b.Order }) {
			r.store.replace(source, r.draft)
		}
		clear(r.draft)
	}
	if present && r.TargetCount(source) == 0 {
		r.removeIfEmpty(source)
	}
}

// refresh copies the data of a source's links, and reports whether that was all
// there was to do.
func (r *Relation[R]) refresh(source core.Key, links []link[R]) bool {
	known := r.index.list(source, asSource)
	for e := known.first; e != 0; e = r.index.edges[e].next[asSource] {
		if !r.matches(e, links) {
			return false
		}
		r.data[e] = links[r.index.edges[e].place].Data
	}
	return len(links) == int(known.count)
}

// refuseCycle puts the source's old link, if any, in place of a draft that would
// close a cycle.
func (r *Relation[R]) refuseCycle(source core.Key) {
	x := &r.index
	if len(r.draft) == 0 {
		return
	}
	if target := x.allocated(r.draft[0].Target); x.within(target, source) && !r.breakStalePath(target, source) {
		r.addEvent(r.refused, source, target, r.draft[0].Data)
		r.draft = r.draft[:0]
		if e := x.list(source, asSource).first; e != 0 {
			r.draft = append(r.draft, link[R]{r.data[e], x.edges[e].ends[asTarget], x.edges[e].order})
		}
	}
}

// breakStalePath disconnects the first edge between key and its ancestor that the
// component no longer has, and reports whether there was one. When several parents
// change at once, the index hears of them one by one, and an old link that it has
// yet to hear about must not count as part of a cycle.
func (r *Relation[R]) breakStalePath(key, ancestor core.Key) bool {
	for x := &r.index; key != ancestor; key = x.parent(key) {
		links, _ := r.store.read(key)
		if len(links) == 0 || x.allocated(links[0].Target) != x.parent(key) {
			r.recordUndo(key)
			r.dropStale(key, nil)
			return true
		}
	}
	return false
}

// unplaced is the place of an edge while its source is being reconciled.
const unplaced = -1

// dropStale disconnects the edges of a source that are not among links, and leaves
// the rest unplaced.
func (r *Relation[R]) dropStale(source core.Key, links []link[R]) {
	const wanted = unplaced - 1
	x := &r.index
	for i := range links {
		if target, ok := r.db.Resolve(links[i].Target); ok {
			if e := x.find(source, target); e != 0 {
				x.edges[e].place = wanted
			}
		}
	}
	for e := x.list(source, asSource).first; e != 0; {
		next := x.edges[e].next[asSource]
		if x.edges[e].place == wanted {
			x.edges[e].place = unplaced
		} else {
			r.disconnect(e)
		}
		e = next
	}
}

// adopt indexes the draft, and edits it into what the component should hold: no
// target that is absent, forged or repeated, and no link without an order.
func (r *Relation[R]) adopt(source core.Key, live bool) {
	x := &r.index
	if live { // a clone's links are given new orders, in the sequence of the old
		slices.SortStableFunc(r.draft, func(a, b link[R]) int { return cmp.Compare(a.Order, b.Order) })
	}
	kept, sorted := r.draft[:0], len(x.shuffled) == 0
	for _, l := range r.draft {
		target, alive := r.db.Resolve(l.Target)
		switch e := x.find(source, target); {
		case !alive:
			if live && r.config.dies && !l.Target.IsZero() {
				r.reaper.condemn(source)
			}
			continue
		case e == 0:
			if l.Target = target; live || l.Order == 0 {
				l.Order = max(l.Order, x.nextOrder(source, target))
			}
			r.connect(source, len(kept), l)
		case x.edges[e].place == unplaced:
			if l.Target = target; live || l.Order == 0 {
				l.Order = x.edges[e].order
			} else if l.Order != x.edges[e].order {
				x.reorder(e, l.Order)
			}
			x.edges[e].place, r.data[e] = len(kept), l.Data
		default:
			continue
		}
		kept = append(kept, l)
	}
	clear(r.draft[len(kept):])
	r.draft = kept
	if sorted && len(x.shuffled) != 0 { // left to a reader, it might fall in a parallel pass
		r.upkeep.Call(task{kind: sortLists})
	}
}
