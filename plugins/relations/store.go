package relations

import (
	"reflect"
	"slices"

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

// A store is the component of a relation. Its writes are in place, and are for a
// source that has the component.
type store[R any] interface {
	// read lends a source's links until the store's next call.
	read(source core.Key) (links []link[R], present bool)
	// set appends if place is one past the last.
	set(source core.Key, place int, l link[R])
	// remove fills the place with the last link.
	remove(source core.Key, place int)
	replace(source core.Key, links []link[R])
	// add gives a source the component, in the turn of a request.
	add(source core.Key, l link[R])
	of(l link[R]) database.Value
}

// one is the component of a relation to one target. A zero Target is no link.
type one[R any] link[R]

type oneStore[R any] struct {
	component *database.Component[one[R]]
	lent      [1]link[R]
}

func (s *oneStore[R]) read(source core.Key) ([]link[R], bool) {
	value, present := s.component.Get(source)
	if value.Target.IsZero() {
		return nil, present
	}
	s.lent[0] = link[R](value)
	return s.lent[:], true
}

func (s *oneStore[R]) set(source core.Key, _ int, l link[R]) {
	value, _ := s.component.Ref(source)
	*value = one[R](l)
}

func (s *oneStore[R]) remove(source core.Key, _ int) { s.set(source, 0, link[R]{}) }

func (s *oneStore[R]) replace(source core.Key, links []link[R]) {
	if len(links) == 0 {
		s.remove(source, 0)
	} else {
		s.set(source, 0, links[0])
	}
}

func (s *oneStore[R]) add(source core.Key, l link[R]) {
	s.component.DB().EditInTurn(source, s.component.Of(one[R](l)))
}

func (s *oneStore[R]) of(l link[R]) database.Value { return s.component.Of(one[R](l)) }

// many is the component of a relation to many targets. Links are in no order, so
// that removing one is O(1).
type many[R any] struct {
	Links []link[R] `snapshots:"payload"`
}

// Clone returns a copy that shares nothing mutable with m.
func (m many[R]) Clone() many[R] {
	links := slices.Clone(m.Links)
	if reflect.TypeFor[R]().Size() == 0 {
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
	links := slices.Clone(m.Links)
	for _, l := range later.Links {
		if i := slices.IndexFunc(links, func(old link[R]) bool { return old.Target == l.Target }); i >= 0 {
			links[i] = l
		} else {
			links = append(links, l)
		}
	}
	return many[R]{links}
}

type manyStore[R any] struct{ component *database.Component[many[R]] }

func (s manyStore[R]) read(source core.Key) ([]link[R], bool) {
	value, present := s.component.Get(source)
	return value.Links, present
}

func (s manyStore[R]) set(source core.Key, place int, l link[R]) {
	if value, _ := s.component.Ref(source); place == len(value.Links) {
		value.Links = append(value.Links, l)
	} else {
		value.Links[place] = l
	}
}

func (s manyStore[R]) remove(source core.Key, place int) {
	value, _ := s.component.Ref(source)
	last := len(value.Links) - 1
	value.Links[place] = value.Links[last]
	value.Links = slices.Delete(value.Links, last, last+1)
}

// replace makes a new slice, because a value that was given to a spawn may be
// given to another.
func (s manyStore[R]) replace(source core.Key, links []link[R]) {
	value, _ := s.component.Ref(source)
	value.Links = slices.Clone(links)
}

func (s manyStore[R]) add(source core.Key, l link[R]) {
	s.component.DB().EditInTurn(source, s.component.Of(many[R]{[]link[R]{l}}))
}

func (s manyStore[R]) of(l link[R]) database.Value { return s.component.Of(many[R]{[]link[R]{l}}) }
