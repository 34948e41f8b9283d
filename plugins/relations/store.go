package relations

// This file is all that a relation does with the type of its data. It is compiled again for
// each type, so it is small, and made of closures, which are compiled fewer times than methods.

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A link is what a source keeps for one target. Its fields, and those of the
// components below, are exported so that they can be saved. The tags let a user
// migrate R, or leave it out.
type link[R any] struct {
	Data   R `snapshots:"payload"`
	Target core.Key
	// Order ranks the link at both its ends. It is zero until the index has seen it.
	Order uint64
}

// A store is the component of a relation and the data of its edges, without their type.
// Its writes are in place, and are for a source that has the component.
type store struct {
	// read lends a source's links until the next read or write, for at and load.
	read func(source core.Key) (count int, present bool)
	at   func(place int) (target core.Key, order uint64)
	load func(e edgeID, place int) // gives an edge the data of a lent link

	set    func(source core.Key, e edgeID)  // writes an edge to its place, which may be one past the last
	remove func(source core.Key, place int) // fills the place with the last link
	reset  func(source core.Key, room int)  // leaves no links
	// add gives a source the component, in the turn of a request.
	add func(source, target core.Key, order uint64, data edgeID)

	grow     func() // adds the data of one more edge
	copy     func(to, from edgeID)
	boxed    func(e edgeID) any // returns its data
	addEvent func(kind eventKind, source, target core.Key, data edgeID)
	publish  func()
}

// newRelation returns the handle of r, and sets the part of r.store that [One] and [Many]
// have in common. Their read keeps its links in lent.
//
//go:noinline
func newRelation[R any](r *relation, lent *[]link[R]) *Relation[R] {
	h := &Relation[R]{untyped: r, data: make([]R, 1)}
	h.dataOf = func(id database.LinkID) R { return h.data[id] }
	var emitters [eventKinds]*database.Emitter[Event[R]]
	for kind := range eventKinds {
		emitters[kind] = database.NewEmitter[Event[R]](r.db, r.component.Name()+eventNames[kind])
		h.streams[kind], r.sources[kind] = emitters[kind].Stream(), emitters[kind].Source()
	}
	var pending []pendingEvent[R]
	r.store.at = func(place int) (core.Key, uint64) { return (*lent)[place].Target, (*lent)[place].Order }
	r.store.load = func(e edgeID, place int) { h.data[e] = (*lent)[place].Data }
	r.store.grow = func() { h.data = append(h.data, h.data[0]) }
	r.store.copy = func(to, from edgeID) { h.data[to] = h.data[from] }
	r.store.boxed = func(e edgeID) any { return h.data[e] }
	r.store.addEvent = func(kind eventKind, source, target core.Key, data edgeID) {
		pending = append(pending, pendingEvent[R]{Event[R]{source, target, h.data[data], r.db.Origin()}, kind})
	}
	r.store.publish = func() {
		events := pending
		pending = pending[:0]
		for i := range events {
			emitters[events[i].kind].Publish(events[i].event)
			events[i] = pendingEvent[R]{}
		}
	}
	return h
}

// one is the component of a relation to one target. A zero Target is no link.
type one[R any] link[R]

//go:noinline
func newOne[R any](r *relation, component *database.Component[one[R]]) *Relation[R] {
	lent := make([]link[R], 1)
	h := newRelation(r, &lent)
	h.of = func(l link[R]) database.Value { return component.Of(one[R](l)) }
	r.store.read = func(source core.Key) (int, bool) {
		value, present := component.Get(source)
		if lent[0] = link[R](value); value.Target.IsZero() {
			return 0, present
		}
		return 1, true
	}
	r.store.set = func(source core.Key, e edgeID) {
		value, _ := component.Ref(source)
		value.Data, value.Target, value.Order = h.data[e], r.index.edges[e].ends[asTarget], r.index.edges[e].order
	}
	r.store.reset = func(source core.Key, _ int) {
		value, _ := component.Ref(source)
		*value = one[R]{}
	}
	r.store.remove = r.store.reset
	r.store.add = func(source, target core.Key, order uint64, data edgeID) {
		r.db.EditInTurn(source, component.Of(one[R]{h.data[data], target, order}))
	}
	return h
}

// many is the component of a relation to many targets. Links are in no order, so
// that removing one is O(1).
type many[R any] struct {
	Links []link[R] `snapshots:"payload"`
}

// Clone returns a copy that shares nothing mutable with m.
func (m many[R]) Clone() many[R] {
	links := append(m.Links[:0:0], m.Links...) //nolint:gocritic // slices.Clone would be compiled for each type
	if pointee((*R)(nil)).Size() == 0 {
		return many[R]{links}
	}
	if clone, _ := core.Cloner[R](); clone != nil { // an R that would alias was refused
		for i := range links {
			links[i].Data = clone(links[i].Data)
		}
	}
	return many[R]{links}
}

// MergeValue makes several [Relation.To] in one list add up. As with [Relation.Link],
// a target that is repeated keeps its place and gets the later data.
func (m many[R]) MergeValue(later many[R]) many[R] {
	links := append(m.Links[:0:0], m.Links...) //nolint:gocritic // slices.Clone would be compiled for each type
	for _, l := range later.Links {
		i := 0
		for i < len(links) && links[i].Target != l.Target {
			i++
		}
		if i < len(links) {
			links[i] = l
		} else {
			links = append(links, l)
		}
	}
	return many[R]{links}
}

//go:noinline
func newMany[R any](r *relation, component *database.Component[many[R]]) *Relation[R] {
	var lent []link[R]
	h := newRelation(r, &lent)
	h.of = func(l link[R]) database.Value { return component.Of(many[R]{[]link[R]{l}}) }
	r.store.read = func(source core.Key) (int, bool) {
		value, present := component.Get(source)
		lent = value.Links
		return len(lent), present
	}
	r.store.set = func(source core.Key, e edgeID) {
		edge := &r.index.edges[e]
		l := link[R]{h.data[e], edge.ends[asTarget], edge.order}
		if value, _ := component.Ref(source); edge.place == len(value.Links) {
			value.Links = append(value.Links, l)
		} else {
			value.Links[edge.place] = l
		}
	}
	r.store.remove = func(source core.Key, place int) {
		value, _ := component.Ref(source)
		last := len(value.Links) - 1
		value.Links[place] = value.Links[last]
		value.Links[last] = link[R]{}
		value.Links = value.Links[:last]
	}
	r.store.reset = func(source core.Key, room int) {
		value, _ := component.Ref(source)
		value.Links = make([]link[R], 0, room) // a new slice, as a value that was given to a spawn may be given to another
	}
	r.store.add = func(source, target core.Key, order uint64, data edgeID) {
		r.db.EditInTurn(source, component.Of(many[R]{[]link[R]{{h.data[data], target, order}}}))
	}
	return h
}
