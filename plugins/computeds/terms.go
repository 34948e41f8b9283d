package computeds

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Terms say what value each link gives to an aggregate such as [SumFor]. They hold no state, so
// one Terms may be given to several aggregates.
type Terms[V any] struct {
	_       [0]func(V) // so that they cannot be converted to terms of another type
	untyped terms
}

// terms are Terms of any type.
type terms struct {
	links  database.LinkGraph
	source anyCollection // of the far ends, or nil
	typ    *valueType
	// compute works out a link's term from the element at its far end, if there is a source.
	// It is nil if the term is that element.
	compute func(id database.LinkID, element, term address)
}

// Over gives each link the element of the entity that it leads to. A link to an entity
// with no element has no term.
func Over[R, V any](links database.Links[R], c *Collection[V]) Terms[V] {
	return Terms[V]{untyped: overElements(links.Graph, c.untyped)}
}

func overElements(links database.LinkGraph, c anyCollection) terms {
	return terms{links: links, source: c, typ: c.(*collection).values.typ}
}

// OverData gives each link the result of fn for its data. The rules for fn are those of [Map].
func OverData[R, V any](links database.Links[R], fn func(R) V) Terms[V] {
	return Terms[V]{untyped: terms{links.Graph, nil, typeOf[V](links.Graph.DB()), func(id database.LinkID, _, term address) {
		*(*V)(term) = fn(links.Data(id))
	}}}
}

// OverBoth is [Over] with a function of the link's data and the element. The rules for fn
// are those of [Map].
func OverBoth[R, A, V any](links database.Links[R], c *Collection[A], fn func(R, A) V) Terms[V] {
	return Terms[V]{untyped: terms{links.Graph, c.untyped, typeOf[V](links.Graph.DB()), func(id database.LinkID, element, term address) {
		*(*V)(term) = fn(links.Data(id), *(*A)(element))
	}}}
}

func (t terms) name() string {
	if t.source == nil {
		return t.links.Name()
	}
	return t.source.title() + " over " + t.links.Name()
}

// tallies has the term of each link, and what the terms of each near end come to.
type tallies struct {
	values   pool
	terms    byLink[term]
	byEntity core.KeyMap[tally] // only those that have terms

	sums      bool        // each tally has a sum
	zero      accumulator // what a sum starts as, apart from its float
	spareSums []*exactSum // all are zero
	order     forest      // if it has a comparison, each tally has a tree in it
}

type term struct {
	value cell // zero if the link has no term
	ref   ref  // its place in the tree
}

type tally struct {
	terms int
	sum   accumulator
	tree  ref // of the terms, with the keys of their far ends
}

// A tallyKind says what tallies keep, apart from the terms: sums, an order, or nothing.
type tallyKind struct {
	sums  bool
	order comparison
}

func newTallies(t *valueType, kind tallyKind) tallies {
	s := tallies{values: newPool(t), sums: kind.sums, order: forest{compare: kind.order, values: newPool(t)}}
	if s.sums {
		s.zero = *newAccumulator(t)
	}
	return s
}

// deposit takes a newly allocated cell, and makes its value the term of a link that has none.
func (s *tallies) deposit(l database.DirectedLink, value cell) {
	t, first := s.byEntity.Put(l.From)
	if first && s.sums {
		t.sum = s.newSum()
	}
	t.terms++
	term := s.terms.at(l.ID)
	if term.value = value; s.sums {
		t.sum.add(s.values.at(value), +1)
	} else if s.order.compare != nil {
		term.ref = s.order.insert(&t.tree, l.To, s.values.at(value))
	}
}

// depositCopy is deposit for a value that is not in the pool.
func (s *tallies) depositCopy(l database.DirectedLink, from address) {
	value := s.values.allocate()
	s.values.typ.assign(s.values.at(value), from)
	s.deposit(l, value)
}

func (s *tallies) newSum() accumulator {
	sum := s.zero
	if last := len(s.spareSums) - 1; last >= 0 {
		sum.float, s.spareSums = s.spareSums[last], s.spareSums[:last]
	} else if sum.float != nil {
		sum.float = new(exactSum)
	}
	return sum
}

// withdraw removes a link's term, if it has one.
func (s *tallies) withdraw(l database.DirectedLink) {
	old := s.terms.at(l.ID)
	if old.value == 0 {
		return
	}
	t := s.byEntity.Get(l.From)
	if s.sums {
		t.sum.add(s.values.at(old.value), -1)
	} else if s.order.compare != nil {
		s.order.delete(&t.tree, old.ref)
	}
	s.values.release(old.value)
	*old = term{}
	if t.terms--; t.terms == 0 {
		if t.sum.float != nil {
			s.spareSums = append(s.spareSums, t.sum.float)
		}
		s.byEntity.Delete(l.From)
	}
}

// sum stores the sum of an entity's terms.
func (s *tallies) sum(key core.Key, result address) {
	if t := s.byEntity.Get(key); t != nil {
		t.sum.read(result)
	} else {
		s.values.typ.assign(result, s.values.at(0))
	}
}

// best returns the first of an entity's terms in the order and its far end, or the zero key and the zero value.
func (s *tallies) best(key core.Key) (core.Key, address) {
	if t := s.byEntity.Get(key); t != nil {
		return s.order.nth(t.tree, 0)
	}
	return core.Key{}, s.values.at(0)
}

// each yields the terms of an entity's links, in the order of those, with their far ends.
func (s *tallies) each(links database.LinkGraph, key core.Key, yield func(core.Key, address) bool) {
	for l := range linksFrom(links, key) {
		if value := s.terms.at(l.ID).value; value != 0 && !yield(l.To, s.values.at(value)) {
			return
		}
	}
}
