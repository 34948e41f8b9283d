package relations

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// This file makes one source's edges in the index agree with its component, and
// corrects the component where it holds what no link may.
//
// Say the index has a→x and a→y, and an edit gives a the links [y, z, w], of which
// w is dead. dropStale disconnects a→x. adopt keeps a→y, connects a→z and leaves w
// out, and the component is rewritten as [y, z].

// A draftLink is a link that is being reconciled.
type draftLink struct {
	target core.Key
	order  uint64
	place  int    // where its data is among the links that the store has lent, or notLent
	edge   edgeID // once it has been adopted
}

// notLent is the place of an old link that is kept, with the data that its edge has.
const notLent = -1

// matches reports whether the lent links, those of an edge's source, are as it says.
func (r *relation) matches(e edgeID, count int) bool {
	edge := &r.index.edges[e]
	if uint(edge.place) >= uint(count) {
		return false
	}
	target, order := r.store.at(edge.place)
	return target == edge.ends[asTarget] && order == edge.order
}

// reconcile makes a source's edges agree with its component. Live links that are
// new go last, and are subject to [DieWithTarget]; others keep their order.
func (r *relation) reconcile(source core.Key, live bool) {
	count, present := r.store.read(source)
	if count == 1 && live && !r.db.Debugging() && r.adoptFirst(source) {
		return
	}
	if !r.refresh(source, count) {
		r.recordUndo(source)
		r.loadDraft(count)
		if r.config.acyclic {
			r.refuseCycles(source)
		}
		r.dropStale(source, r.draft)
		r.adopt(source, live)
		r.storeDraft(source, count)
	}
	if present && r.index.count(source, asSource) == 0 {
		r.removeIfEmpty(source)
	}
}

// adoptFirst is the fast path for reconcile, for the one live link of a source that is new to the
// relation, and so can close no cycle. It reports false, and does nothing, in any other case.
func (r *relation) adoptFirst(source core.Key) bool {
	x := &r.index
	target, order := r.store.at(0)
	if n := x.node(source); n != nil && n.lists[asSource].count+n.lists[asTarget].count != 0 ||
		order != 0 || r.config.many || target == source || target.IsForged() || !r.db.Alive(target) {
		return false
	}
	r.recordUndo(source)
	e := r.connect(source, target, 1+x.highestOrder(target, asTarget), 0)
	r.store.load(e, 0)
	r.addEvent(linked, source, target, e)
	r.store.set(source, e)
	return true
}

// refresh copies the data of a source's links, which the store has lent, and reports
// whether that was all there was to do.
func (r *relation) refresh(source core.Key, count int) bool {
	known := r.index.list(source, asSource)
	for e := known.first; e != 0; e = r.index.edges[e].next[asSource] {
		if !r.matches(e, count) {
			return false
		}
		r.store.load(e, r.index.edges[e].place)
		r.dataChanged(e)
	}
	return count == int(known.count)
}

// loadDraft copies the lent links.
func (r *relation) loadDraft(count int) {
	r.draft = r.draft[:0]
	for place := range count {
		target, order := r.store.at(place)
		r.draft = append(r.draft, draftLink{target: target, order: order, place: place})
	}
}

// storeDraft rewrites a source's component, if the adopted draft differs from the lent links.
func (r *relation) storeDraft(source core.Key, count int) {
	same := count == len(r.draft)
	for place := 0; same && place < count; place++ {
		target, order := r.store.at(place)
		same = target == r.draft[place].target && order == r.draft[place].order
	}
	if same {
		return
	}
	if r.config.many || len(r.draft) == 0 {
		r.store.reset(source, len(r.draft))
	}
	for _, l := range r.draft {
		r.store.set(source, l.edge)
	}
}

// unplaced is the place of an edge while its source is being reconciled.
const unplaced = -1

// dropStale disconnects the edges of a source that are not among links, and leaves
// the rest unplaced.
func (r *relation) dropStale(source core.Key, links []draftLink) {
	const wanted = unplaced - 1
	x := &r.index
	if x.list(source, asSource).count == 0 {
		return
	}
	for i := range links {
		if target, ok := r.db.Resolve(links[i].target); ok {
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
func (r *relation) adopt(source core.Key, live bool) {
	x := &r.index
	if live && len(r.draft) > 1 { // a clone's links are given new orders, in the sequence of the old
		slices.SortStableFunc(r.draft, func(a, b draftLink) int { return cmp.Compare(a.order, b.order) })
	}
	kept := r.draft[:0]
	for _, l := range r.draft {
		target, alive := r.db.Resolve(l.target)
		goesLast := live && l.order&keepOrder == 0
		l.order &^= keepOrder
		switch e := x.find(source, target); {
		case !alive:
			if l.target.IsForged() && r.db.Origin() != database.Rewound { // that one has been reported before
				r.reportUnknownName(source, l.target, live && r.config.dies)
			}
			if live && r.config.dies && !l.target.IsZero() {
				r.reaper.condemn(source)
			}
			continue
		case e == 0:
			if l.target = target; goesLast || l.order == 0 {
				l.order = max(l.order, x.nextOrder(source, target))
			}
			l.edge = r.connect(source, target, l.order, len(kept))
			r.store.load(l.edge, l.place)
			r.addEvent(linked, source, target, l.edge)
		case x.edges[e].place == unplaced:
			if l.target = target; goesLast || l.order == 0 {
				l.order = x.edges[e].order
			} else if l.order != x.edges[e].order {
				x.reorder(e, l.order)
				r.tellFollowers(e, database.Changed)
			}
			if l.edge, x.edges[e].place = e, len(kept); l.place != notLent {
				r.store.load(e, l.place)
				r.dataChanged(e)
			}
		default:
			continue
		}
		kept = append(kept, l)
	}
	r.draft = kept
	x.first(source, asSource) // sorts the list now, as a parallel pass may ask for the first target
}

func (r *relation) reportUnknownName(source, name core.Key, dies bool) {
	fate := ""
	if dies {
		fate = ", and is destroyed as if its target had died"
	}
	r.addError(fmt.Errorf("%w: %v gets no link of %s to %v, as no entity has that name%s: spawn the target first, or both in one DB.Together",
		ErrAbsent, r.describe(source), r.component.Name(), name, fate))
}
