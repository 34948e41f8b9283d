package relations

import (
	"cmp"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// The component is the truth, and anything may bring it: a spawn, a clone, a
// restore, an import or a rewind. This file has the index follow it.

func (r *Relation[R]) live() bool { return r.db.Origin() == database.Live }

// load indexes the sources that were there before the relation was declared.
func (r *Relation[R]) load() {
	if r.component.Count() == 0 {
		return
	}
	r.db.Hold()
	for key := range r.db.All() {
		r.reconcile(key, false)
	}
	r.publish()
	r.db.Release()
}

func (r *Relation[R]) added(e database.Event) {
	if e.Origin == database.Arrived {
		// A parcel's entities are spawned one by one, so a target may be yet to come.
		links, _ := r.store.read(e.Key)
		if slices.ContainsFunc(links, func(l link[R]) bool { return !r.db.Alive(l.Target) }) {
			r.requests.Call(request[R]{verb: toReview, source: e.Key})
			return
		}
	}
	r.review(e.Key)
}

func (r *Relation[R]) removed(source core.Key) {
	r.remember(source)
	r.dropStale(source, nil)
	r.publish()
}

func (r *Relation[R]) review(source core.Key) {
	r.catchUp()
	r.reconcile(source, r.live())
	r.publish()
}

// remember must precede any change to a source's links. A rewind tells of values
// written in place only when the world next settles, which is too late.
func (r *Relation[R]) remember(source core.Key) {
	journal := r.db.Journal()
	if journal == nil {
		return
	}
	if journal != r.journal {
		r.journal = journal
		if err := journal.Include(r.component); err != nil {
			r.db.Report(err)
		}
	}
	journal.OnRewind(func() {
		if r.undone = append(r.undone, source); len(r.undone) == 1 {
			r.requests.Call(request[R]{verb: toCatchUp})
		}
	})
}

// catchUp follows a rewind. All the stale links go first, or one of them might
// seem to close a cycle with one that comes back.
func (r *Relation[R]) catchUp() {
	if len(r.undone) == 0 {
		return
	}
	slices.SortFunc(r.undone, core.Key.Compare)
	r.undone = slices.Compact(r.undone)
	for _, source := range r.undone {
		if links, _ := r.store.read(source); !r.refresh(source, links) {
			r.dropStale(source, links)
		}
	}
	for _, source := range r.undone {
		r.reconcile(source, false)
	}
	r.undone = r.undone[:0]
}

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
		r.remember(source)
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
		r.tidy(source)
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
	if target := x.allocated(r.draft[0].Target); x.within(target, source) {
		r.post(r.refused, source, target, r.draft[0].Data)
		r.draft = r.draft[:0]
		if e := x.list(source, asSource).first; e != 0 {
			r.draft = append(r.draft, link[R]{r.data[e], x.edges[e].ends[asTarget], x.edges[e].order})
		}
	}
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
				r.db.Destroy(source)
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
		r.requests.Call(request[R]{verb: toCatchUp})
	}
}
