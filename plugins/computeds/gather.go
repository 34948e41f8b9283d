package computeds

// This file has the aggregates over the links of each member. terms.go keeps their terms.

import (
	"cmp"
	"iter"
	"reflect"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// SumFor returns the collection of each member's sum of the terms of its links, which is zero if
// it has none. Sums are exact, as in [Sum]. A term that comes, changes or goes costs O(1).
//
//	power := computeds.SumFor(heroes, computeds.Over(wears.ToTargets(), itemPower))
func SumFor[N Number](members database.Members, terms Terms[N], options ...Option) *Collection[N] {
	return typed[N](sumFor(members, terms.untyped, options))
}

func sumFor(members database.Members, t terms, options []Option) anyCollection {
	g := newGatherer("sum", members, t, tallyKind{sums: true}, options)
	return g.startWith(members, t.typ, g.sumOf)
}

// CountFor returns the collection of how many links each member has to entities in set.
func CountFor[R any](members database.Members, links database.Links[R], set database.Members, options ...Option) *Collection[int] {
	return countFor(members, links.Graph, set, options)
}

//go:noinline
func countFor(members database.Members, links database.LinkGraph, set database.Members, options []Option) *Collection[int] {
	ones := terms{links: links, typ: typeOf[int](links.DB()), compute: func(_ database.LinkID, _, term address) { *(*int)(term) = 1 }}
	g := newGatherer("count in "+set.Name(), members, ones, tallyKind{sums: true}, options, set)
	g.among = set
	g.stops = append(g.stops, followChanges(set, g.noteFarEnd)...)
	return typed[int](g.startWith(members, ones.typ, g.sumOf))
}

// MinFor returns the collection of each member's least term, with the entity that its link leads
// to. A member with no terms has no element. Of equal terms the lowest key wins, and a NaN only if
// all are. A term that comes, changes or goes costs O(log n).
func MinFor[V cmp.Ordered](members database.Members, terms Terms[V], options ...Option) *Collection[Entry[V]] {
	return typed[Entry[V]](bestFor("min", members, terms.untyped, (*Entry[V])(nil), byAddress(Ascending[V]), options))
}

// MaxFor is [MinFor] for the greatest term.
//
//	heaviest := computeds.MaxFor(bags, computeds.Over(in.ToSources(), weights))
func MaxFor[V cmp.Ordered](members database.Members, terms Terms[V], options ...Option) *Collection[Entry[V]] {
	return typed[Entry[V]](bestFor("max", members, terms.untyped, (*Entry[V])(nil), byAddress(Descending[V]), options))
}

// bestFor takes a nil pointer to the type of its elements.
func bestFor(kind string, members database.Members, t terms, entry any, order comparison, options []Option) anyCollection {
	g := newGatherer(kind, members, t, tallyKind{order: order}, options)
	entries := newEntryType(reflect.TypeOf(entry).Elem(), t.typ)
	return g.startWith(members, &entries.valueType, func(key core.Key, element address) bool {
		far, best := g.tallies.best(key)
		entries.set(element, far, best)
		return !far.IsZero()
	})
}

// FirstFor returns the collection of the term of each member's first link that has one. A
// member with no terms has no element. It is how an entity gets a value from its target:
//
//	turretTeams := computeds.FirstFor(turrets, computeds.Over(mountedOn.ToTargets(), shipTeams))
func FirstFor[V any](members database.Members, terms Terms[V], options ...Option) *Collection[V] {
	return typed[V](firstFor(members, terms.untyped, options))
}

func firstFor(members database.Members, t terms, options []Option) anyCollection {
	g := newGatherer("first", members, t, tallyKind{}, options)
	return g.startWith(members, t.typ, func(key core.Key, element address) (found bool) {
		g.tallies.each(t.links, key, func(_ core.Key, term address) bool {
			t.typ.assign(element, term)
			found = true
			return false
		})
		return found
	})
}

// ReduceFor returns the collection of fn's result for each member's terms. It gets them in the
// order of the links, each with the entity that its link leads to, and runs again when any of them
// changes. So it costs more than [SumFor] or [MaxFor] for a member with many links. The rules for
// fn are those of [Map].
func ReduceFor[V, T any](members database.Members, terms Terms[V], fn func(iter.Seq2[core.Key, V]) T, options ...Option) *Collection[T] {
	var each termLoop
	all := sequenceOf[V](&each)
	return typed[T](reduceFor(members, terms.untyped, typeOf[T](members.DB()), &each, func(element address) { *(*T)(element) = fn(all) }, options))
}

// A termLoop yields the terms of the entity whose element is being worked out.
type termLoop func(yield func(core.Key, address) bool)

func sequenceOf[V any](each *termLoop) iter.Seq2[core.Key, V] {
	var yield func(core.Key, V) bool // kept here, so that a loop allocates no adapter
	adapter := func(key core.Key, term address) bool { return yield(key, *(*V)(term)) }
	return func(body func(core.Key, V) bool) {
		outer := yield // the body may loop over the terms again
		yield = body
		(*each)(adapter)
		yield = outer
	}
}

// reduceFor sets each to the loop that reduce may use.
func reduceFor(members database.Members, t terms, result *valueType, each *termLoop, reduce func(element address), options []Option) anyCollection {
	g := newGatherer("reduction", members, t, tallyKind{}, options)
	var current core.Key
	*each = func(yield func(core.Key, address) bool) { g.tallies.each(t.links, current, yield) }
	return g.startWith(members, result, func(key core.Key, element address) bool {
		current = key
		reduce(element)
		return true
	})
}

// A gatherer keeps an aggregate over the links of each member.
type gatherer struct {
	linkedCollection
	terms       terms
	among       database.Members // if not nil, only the links that lead to these have terms
	tallies     tallies
	failedTerms failures // the near ends of links that have no term because its function panicked
}

// newGatherer takes any sets that it reads, apart from its members.
func newGatherer(kind string, members database.Members, t terms, keep tallyKind, options []Option, sets ...database.Members) *gatherer {
	if t.links == nil {
		panic("computeds: the " + kind + " for " + members.Name() + " was given zero Terms: make them with Over, OverData or OverBoth")
	}
	g := &gatherer{terms: t, tallies: newTallies(t.typ, keep)}
	name, sets := named(options, kind+" of "+t.name()+" for "+members.Name()), append(sets, members)
	if source, ok := t.source.(*collection); ok {
		g.open(name, t.links, g, sets, source)
		g.followElements(source, g.noteFarEnd)
	} else {
		g.open(name, t.links, g, sets)
	}
	return g
}

func (g *gatherer) startWith(members database.Members, t *valueType, compute func(core.Key, address) bool) anyCollection {
	g.openResult(members, t, compute)
	return g.start()
}

func (g *gatherer) sumOf(key core.Key, element address) bool {
	g.tallies.sum(key, element)
	return true
}

func (g *gatherer) withdraw(l database.DirectedLink) {
	g.tallies.withdraw(l)
	g.put(&g.dirty, l.From)
}

func (g *gatherer) evaluate(l database.DirectedLink) {
	if !g.replaceTerm(l, firstTry) {
		g.failedTerms.note(g.graph, l.From, firstTry, false)
	}
}

// replaceTerm reports false if the user's function panicked.
func (g *gatherer) replaceTerm(l database.DirectedLink, a attempt) (ok bool) {
	g.withdraw(l)
	var element address
	if g.terms.source != nil {
		if element = g.terms.source.find(l.To); element == nil {
			return true
		}
	} else if g.among != nil && !g.among.Contains(l.To) {
		return true
	}
	if g.terms.compute == nil {
		g.tallies.depositCopy(l, element)
		return true
	}
	values := &g.tallies.values
	value := values.allocate()
	if ok = g.try(a, func() { g.terms.compute(l.ID, element, values.at(value)) }); ok {
		g.tallies.deposit(l, value)
	} else {
		values.release(value)
	}
	return ok
}

func (g *gatherer) finish() {
	g.failedTerms.retryAll(g.job, func(key core.Key, a attempt) {
		ok := true
		for l := range linksFrom(g.links, key) {
			ok = g.replaceTerm(l, a) && ok
		}
		g.failedTerms.note(g.graph, key, a, ok)
	})
	g.linkedCollection.finish()
}
