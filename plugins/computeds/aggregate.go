package computeds

import (
	"cmp"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Fold returns an aggregate of the elements, which starts as zero. An element
// that arrives is given to add, one that goes to remove, and one that changes to
// both. Remove must undo add, in any order, and neither may modify what the
// aggregate points to.
//
// If either panics, the aggregate is made again from zero when it is next needed.
func Fold[V, T any](c *Collection[V], zero T, add, remove func(T, V) T, options ...Option) *Value[T] {
	total, spoiled := zero, false
	result := func() T {
		if !spoiled {
			return total
		}
		rebuilt := zero
		for _, value := range c.present() {
			rebuilt = add(rebuilt, value)
		}
		// Keep it unless it is only for observers, or has a change that is yet to be applied below.
		if !c.graph.peeking && !c.publishing {
			total, spoiled = rebuilt, false
		}
		return rebuilt
	}
	return aggregate("fold", c, options, result, func(d Diff[core.Key, V]) {
		spoiled = spoiled || !c.graph.try(firstTry, func() {
			if d.Type != database.Added {
				total = remove(total, d.Old)
			}
			if d.Type != database.Removed {
				total = add(total, d.New)
			}
		})
	})
}

// Sum returns the sum of the elements. Integers wrap around as Go's do. Floats
// are added exactly and rounded when read, so the result depends only on the
// present elements: it never drifts, and recovers when an Inf or a NaN goes.
func Sum[N Number](c *Collection[N], options ...Option) *Value[N] {
	total := newAccumulator[N]()
	return aggregate("sum", c, options, total.result, func(d Diff[core.Key, N]) {
		total.add(d.Old, -1)
		total.add(d.New, +1)
	})
}

// An Entry is an entity with its element.
type Entry[V any] struct {
	Key   core.Key
	Value V
}

func (e Entry[V]) equalBy(equal func(a, b V) bool, other Entry[V]) bool {
	return e.Key == other.Key && equal(e.Value, other.Value)
}

// Min returns the least element and its entity, whose key is zero if there is
// none. Of equal elements the lowest key wins, and a NaN only if all are. A
// change costs O(log n).
func Min[V cmp.Ordered](c *Collection[V], options ...Option) *Value[Entry[V]] {
	return first("min", c, Ascending, options)
}

// Max is [Min] for the greatest element.
func Max[V cmp.Ordered](c *Collection[V], options ...Option) *Value[Entry[V]] {
	return first("max", c, Descending, options)
}

func first[V any](kind string, c *Collection[V], compare func(a, b V) int, options []Option) *Value[Entry[V]] {
	order := sequence[V]{forest: forest[V]{compare: compare}}
	v := aggregate(kind, c, options, func() Entry[V] {
		entry, _ := order.at(0)
		return entry
	}, func(d Diff[core.Key, V]) {
		if d.Type != database.Added {
			order.remove(d.Key)
		}
		if d.Type != database.Removed {
			order.insert(Entry[V]{d.Key, d.New})
		}
	})
	v.equal = func(a, b Entry[V]) bool { return a.equalBy(c.equal, b) }
	return v
}

func aggregate[V, T any](kind string, c *Collection[V], options []Option, result func() T, apply func(Diff[core.Key, V])) *Value[T] {
	v := newValue(c.graph, named(options, kind+" of "+c.name), result, c.name)
	v.node.upstream = []*node{c.signal}
	v.stops = append(v.stops, c.attach(sink[V]{apply: func(d Diff[core.Key, V]) {
		apply(d)
		v.node.invalidate()
	}}))
	return v
}
