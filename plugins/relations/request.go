package relations

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

type verb uint8

const (
	toLink verb = iota
	toUnlink
	toUnlinkAll
)

// A request is a change that takes its turn among the world's, so that it is
// judged by the world as the earlier ones left it. Its keys are allocated.
type request struct {
	verb           verb
	direct         bool   // it is not queued, so its caller can be told of a cycle
	checked        bool   // it is not queued, and is known to close no cycle
	data           edgeID // a reserved edge that has the data of a new link, or zero
	source, target core.Key
}

// beginLink returns the request for a link, whose data the caller must then store.
func (r *relation) beginLink(source, target core.Key) (q request, ok bool) {
	source, ok = r.db.Writable(source)
	target, found := r.db.Writable(target)
	if !ok || !found {
		return q, false
	}
	mustOwn(r.db)
	return request{verb: toLink, direct: !r.db.Held(), data: r.reserve(), source: source, target: target}, true
}

// askLink reports false if the link was refused at once.
func (r *relation) askLink(q request) bool {
	r.ask(q)
	return !q.direct || !r.directRefused
}

func (r *relation) askUnlink(source, target core.Key) bool {
	source, ok := r.db.Writable(source)
	target, found := r.db.Writable(target)
	if ok = ok && found && (r.db.Held() || r.index.find(source, target) != 0); ok {
		r.ask(request{verb: toUnlink, source: source, target: target})
	}
	return ok
}

func (r *relation) askUnlinkAll(source core.Key) bool {
	source, ok := r.db.Writable(source)
	if ok = ok && (r.db.Held() || r.component.Has(source)); ok {
		r.ask(request{verb: toUnlinkAll, source: source})
	}
	return ok
}

func (r *relation) ask(q request) {
	r.queuedRequests++
	r.requests.CallOn(q.source, r.component, q)
}

func (r *relation) serve(q request) {
	r.queuedRequests--
	switch q.verb {
	case toLink:
		if refused := r.link(q); q.direct {
			r.directRefused = refused
		}
		r.release(q.data)
	case toUnlink:
		if e, _ := r.locate(q.source, q.target); e != 0 && r.index.count(q.source, asSource) == 1 {
			r.removeComponent(q.source)
		} else if e != 0 {
			r.cut(e)
		}
	case toUnlinkAll:
		r.removeComponent(q.source)
	}
	r.publish()
}

func (r *relation) drop(q request) {
	r.queuedRequests--
	r.release(q.data)
}

// locate is index.find, for one who is about to write. It first looks, in O(1), for
// signs of an edit that has replaced the component since the world last settled. It also
// reports whether the source has the component.
func (r *relation) locate(source, target core.Key) (e edgeID, present bool) {
	count, present := r.store.read(source)
	known, e := r.index.list(source, asSource), r.index.find(source, target)
	if count == int(known.count) && (count == 0 || r.matches(known.first, count)) && (e == 0 || r.matches(e, count)) {
		return e, present
	}
	r.reconcile(source, r.live())
	return r.index.find(source, target), present
}

// link reports whether it has refused the link because of a cycle.
func (r *relation) link(q request) (refused bool) {
	x, source, target, data := &r.index, q.source, q.target, q.data
	if !r.db.Alive(source) || !r.db.Alive(target) {
		return false
	}
	e, present := r.locate(source, target)
	if e == 0 && r.config.acyclic && !q.checked {
		if path := r.cycle(source, target); path != nil {
			r.refuse(source, path, true)
			return true
		}
	}
	switch {
	case e != 0:
		r.recordUndo(source)
		r.copyData(e, data)
		r.store.set(source, e)
		r.dataChanged(e)
	case !present:
		r.store.add(source, target, x.nextOrder(source, target), data)
	default:
		r.recordUndo(source)
		if old := x.list(source, asSource).first; old != 0 && !r.config.many {
			r.disconnect(old)
		}
		e = r.connect(source, target, x.nextOrder(source, target), int(x.list(source, asSource).count))
		r.copyData(e, data)
		r.store.set(source, e)
		r.addEvent(linked, source, target, e)
	}
	return false
}

// removeComponent must be called in the turn of a request or a task.
func (r *relation) removeComponent(source core.Key) {
	r.db.EditInTurn(source, r.component.Without())
}

// cut takes an edge out of the index and, in place, out of its component.
func (r *relation) cut(e edgeID) {
	x := &r.index
	source, place := x.edges[e].ends[asSource], x.edges[e].place
	r.recordUndo(source)
	r.store.remove(source, place)
	r.disconnect(e)
	if count, _ := r.store.read(source); count == 0 {
		r.removeIfEmpty(source)
	} else if place < count {
		target, _ := r.store.at(place)
		if moved := x.find(source, target); moved != 0 {
			x.edges[moved].place = place
		}
	}
}

// connect adds an edge. The caller gives it its data, and adds the event.
func (r *relation) connect(source, target core.Key, order uint64, place int) edgeID {
	e := r.index.insert(source, target, order)
	r.index.edges[e].place = place
	r.fitData()
	r.tellFollowers(e, database.Added)
	return e
}

func (r *relation) disconnect(e edgeID) {
	ends := r.index.edges[e].ends
	r.addEvent(unlinked, ends[asSource], ends[asTarget], e)
	r.tellFollowers(e, database.Removed)
	r.index.remove(e)
	r.copyData(e, 0)
}

// reserve returns an edge that only holds data.
func (r *relation) reserve() edgeID {
	e := r.index.reserve()
	r.fitData()
	return e
}

func (r *relation) release(e edgeID) {
	if e != 0 {
		r.copyData(e, 0)
		r.index.release(e)
	}
}

// fitData gives a new edge room for its data.
func (r *relation) fitData() {
	if r.dataCount != len(r.index.edges) {
		r.dataCount++
		r.store.grow()
	}
}

// copyData clears an edge's data if from is zero.
func (r *relation) copyData(to, from edgeID) {
	if r.hasData {
		r.store.copy(to, from)
	}
}
