package relations

import "github.com/shoal-ecs/shoal/core"

type verb uint8

const (
	toLink verb = iota
	toUnlink
	toUnlinkAll
)

// A request is a change that takes its turn among the world's, so that it is
// judged by the world as the earlier ones left it. Its keys are allocated.
type request[R any] struct {
	data           R
	verb           verb
	source, target core.Key
}

func (r *Relation[R]) ask(q request[R]) {
	r.queuedRequests++
	r.requests.CallOn(q.source, r.component, q)
}

func (r *Relation[R]) serve(q request[R]) {
	r.queuedRequests--
	switch q.verb {
	case toLink:
		r.link(q.source, q.target, q.data)
	case toUnlink:
		if e := r.locate(q.source, q.target); e != 0 && r.TargetCount(q.source) == 1 {
			r.removeComponent(q.source)
		} else if e != 0 {
			r.cut(e)
		}
	case toUnlinkAll:
		r.removeComponent(q.source)
	}
	r.publish()
}

// locate is index.find, for one who is about to write. It first looks, in O(1), for
// signs of an edit that has replaced the component since the world last settled.
func (r *Relation[R]) locate(source, target core.Key) edgeID {
	links, _ := r.store.read(source)
	known, e := r.index.list(source, asSource), r.index.find(source, target)
	if len(links) == int(known.count) && (known.count == 0 || r.matches(known.first, links)) && (e == 0 || r.matches(e, links)) {
		return e
	}
	r.reconcile(source, r.live())
	return r.index.find(source, target)
}

func (r *Relation[R]) link(source, target core.Key, data R) {
	x := &r.index
	if !r.db.Alive(source) || !r.db.Alive(target) {
		return
	}
	switch e := r.locate(source, target); {
	case e != 0:
		r.recordUndo(source)
		r.store.set(source, x.edges[e].place, link[R]{data, target, x.edges[e].order})
		r.data[e] = data
	case r.config.acyclic && x.within(target, source):
		r.addEvent(r.refused, source, target, data)
	case !r.component.Has(source):
		r.store.add(source, link[R]{data, target, x.nextOrder(source, target)})
	default:
		r.recordUndo(source)
		if old := x.list(source, asSource).first; old != 0 && !r.config.many {
			r.disconnect(old)
		}
		l, place := link[R]{data, target, x.nextOrder(source, target)}, r.TargetCount(source)
		r.store.set(source, place, l)
		r.connect(source, place, l)
	}
}

// removeComponent must be called in the turn of a request or a task.
func (r *Relation[R]) removeComponent(source core.Key) {
	r.db.EditInTurn(source, r.component.Without())
}

// cut takes an edge out of the index and, in place, out of its component.
func (r *Relation[R]) cut(e edgeID) {
	x := &r.index
	source, place := x.edges[e].ends[asSource], x.edges[e].place
	r.recordUndo(source)
	r.store.remove(source, place)
	r.disconnect(e)
	if links, _ := r.store.read(source); len(links) == 0 {
		r.removeIfEmpty(source)
	} else if place < len(links) {
		if moved := x.find(source, links[place].Target); moved != 0 {
			x.edges[moved].place = place
		}
	}
}

func (r *Relation[R]) connect(source core.Key, place int, l link[R]) {
	e := r.index.insert(source, l.Target, l.Order)
	r.index.edges[e].place = place
	r.data = grownTo(r.data, e)
	r.data[e] = l.Data
	r.addEvent(r.linked, source, l.Target, l.Data)
}

func (r *Relation[R]) disconnect(e edgeID) {
	ends := r.index.edges[e].ends
	r.addEvent(r.unlinked, ends[asSource], ends[asTarget], r.data[e])
	r.index.remove(e)
	clear(r.data[e : e+1])
}
