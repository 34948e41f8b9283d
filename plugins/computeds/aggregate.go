package computeds

import (
	"cmp"
	"reflect"

	"github.com/shoal-ecs/shoal/core"
)

// Fold returns an aggregate of the elements, which starts as zero. An element
// that arrives is given to add, one that goes to remove, and one that changes to
// both. Remove must undo add, in any order, and neither may modify what the
// aggregate points to.
//
// If either panics, the aggregate is made again from zero when it is next needed.
func Fold[V, T any](c *Collection[V], zero T, add, remove func(T, V) T, options ...Option) *Value[T] {
	t := typeOf[T](c.untyped.db())
	return &Value[T]{untyped: fold(c.untyped, options, t, address(&zero), func(total, element address, arrives bool) {
		step := remove
		if arrives {
			step = add
		}
		*(*T)(total) = step(*(*T)(total), *(*V)(element))
	})}
}

func fold(source anyCollection, options []Option, t *valueType, zero address, step func(total, element address, arrives bool)) anyValue {
	c := source.(*collection)
	total, spoiled := t.newBox().address, false
	t.assign(total, zero)
	compute := func(result address) {
		if !spoiled {
			t.assign(result, total)
			return
		}
		t.assign(result, zero)
		for _, element := range c.present {
			step(result, element, true)
		}
		// Keep it unless it is only for observers, or has a change that is yet to be applied below.
		if !c.graph.peeking && !c.publishing {
			t.assign(total, result)
			spoiled = false
		}
	}
	return aggregate("fold", c, options, t, compute, func(changes []change) {
		spoiled = spoiled || !c.graph.try(firstTry, func() {
			for _, ch := range changes {
				if ch.old != 0 {
					step(total, c.values.at(ch.old), false)
				}
				if ch.new != 0 {
					step(total, c.values.at(ch.new), true)
				}
			}
		})
	})
}

// Sum returns the sum of the elements. Integers wrap around as Go's do. Floats
// are added exactly and rounded when read, so the result depends only on the
// present elements: it never drifts, and recovers when an Inf or a NaN goes.
func Sum[N Number](c *Collection[N], options ...Option) *Value[N] {
	return &Value[N]{untyped: sum(c.untyped, options)}
}

func sum(source anyCollection, options []Option) anyValue {
	c := source.(*collection)
	total := newAccumulator(c.values.typ)
	return aggregate("sum", c, options, c.values.typ, total.read, func(changes []change) { total.apply(&c.values, changes) })
}

// An Entry is an entity with its element.
type Entry[V any] struct {
	Key   core.Key
	Value V
}

// Min returns the least element and its entity, whose key is zero if there is
// none. Of equal elements the lowest key wins, and a NaN only if all are. A
// change costs O(log n).
func Min[V cmp.Ordered](c *Collection[V], options ...Option) *Value[Entry[V]] {
	return &Value[Entry[V]]{untyped: first("min", c.untyped, (*Entry[V])(nil), byAddress(Ascending[V]), options)}
}

// Max is [Min] for the greatest element.
func Max[V cmp.Ordered](c *Collection[V], options ...Option) *Value[Entry[V]] {
	return &Value[Entry[V]]{untyped: first("max", c.untyped, (*Entry[V])(nil), byAddress(Descending[V]), options)}
}

// first takes a nil pointer to the type of its result.
func first(kind string, source anyCollection, entry any, compare comparison, options []Option) anyValue {
	c := source.(*collection)
	order, t := newSequence(c.values.typ, compare), newEntryType(reflect.TypeOf(entry).Elem(), c.values.typ)
	return aggregate(kind, c, options, &t.valueType, func(result address) {
		key, element := order.at(0)
		t.set(result, key, element)
	}, func(changes []change) {
		for _, ch := range changes {
			if order.remove(ch.key); ch.new != 0 {
				order.insert(ch.key, c.values.at(ch.new))
			}
		}
	})
}

func aggregate(kind string, c *collection, options []Option, t *valueType, compute func(address), apply func([]change)) *value {
	v := newValue(c.graph, named(options, kind+" of "+c.name), t, compute, c.name)
	v.node.upstream = []*node{c.signal}
	v.stops = append(v.stops, c.attach(sink{apply: func(changes []change) {
		apply(changes)
		v.node.invalidate()
	}}))
	return v
}
