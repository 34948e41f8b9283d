package computeds

import (
	"iter"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Hop is one step of a loop over rows: some links to follow, and a component to read where they lead.
type Hop[T any] struct {
	hop
	component *database.Component[T]
}

type hop struct {
	links database.LinkGraph
	among []database.Members
}

// Via returns the hop along links to the entities that have a component, and are in each of the given sets.
func Via[R, T any](links database.Links[R], component *database.Component[T], among ...database.Members) Hop[T] {
	return Hop[T]{hop{links.Graph, among}, component}
}

// A Row2 is two linked entities, each with a copy of one component.
type Row2[A, B any] struct {
	A Entry[A]
	B Entry[B]
}

// A Row3 is a [Row2] and an entity that its last is linked to.
type Row3[A, B, C any] struct {
	A Entry[A]
	B Entry[B]
	C Entry[C]
}

// A Row4 is a [Row3] and an entity that its last is linked to.
type Row4[A, B, C, D any] struct {
	A Entry[A]
	B Entry[B]
	C Entry[C]
	D Entry[D]
}

// Rows2 yields a row for each member that has the component a, and each entity that the hop leads
// to from it. Rows come in the order of the members, and then of the links. It reads the world as it
// is, and there is nothing to close. It is a loop, so structural changes are queued until it ends.
//
//	for row := range computeds.Rows2(bags, bag, computeds.Via(in.ToSources(), item)) {
//		fmt.Println(row.A.Value, "holds", row.B.Value)
//	}
//
// A component is read once for each time that its entity is reached. So it is fastest to start where
// the entities are fewest, such as from the bags rather than from the items.
func Rows2[A, B any](members database.Members, a *database.Component[A], b Hop[B]) iter.Seq[Row2[A, B]] {
	checkHops(members, a, b.links, b.component)
	return func(yield func(Row2[A, B]) bool) {
		var row Row2[A, B]
		eachStart(members, a, &row.A, func() bool {
			return eachHop(&b, row.A.Key, &row.B, func() bool { return yield(row) })
		})
	}
}

// Rows3 is [Rows2] with a second hop.
func Rows3[A, B, C any](members database.Members, a *database.Component[A], b Hop[B], c Hop[C]) iter.Seq[Row3[A, B, C]] {
	checkHops(members, a, b.links, b.component, c.links, c.component)
	return func(yield func(Row3[A, B, C]) bool) {
		var row Row3[A, B, C]
		eachStart(members, a, &row.A, func() bool {
			return eachHop(&b, row.A.Key, &row.B, func() bool {
				return eachHop(&c, row.B.Key, &row.C, func() bool { return yield(row) })
			})
		})
	}
}

// Rows4 is [Rows2] with three hops.
func Rows4[A, B, C, D any](members database.Members, a *database.Component[A], b Hop[B], c Hop[C], d Hop[D]) iter.Seq[Row4[A, B, C, D]] {
	checkHops(members, a, b.links, b.component, c.links, c.component, d.links, d.component)
	return func(yield func(Row4[A, B, C, D]) bool) {
		var row Row4[A, B, C, D]
		eachStart(members, a, &row.A, func() bool {
			return eachHop(&b, row.A.Key, &row.B, func() bool {
				return eachHop(&c, row.B.Key, &row.C, func() bool {
					return eachHop(&d, row.C.Key, &row.D, func() bool { return yield(row) })
				})
			})
		})
	}
}

func checkHops(members database.Members, parts ...interface{ DB() *database.DB }) {
	for _, part := range parts {
		if part == nil {
			panic("computeds: the rows of " + members.Name() + " were given a zero Hop: make it with Via")
		} else if part.DB() != members.DB() {
			panic("computeds: the rows of " + members.Name() + " have parts from different worlds: take all from one")
		}
	}
}

// eachStart fills entry for each member that has the component, and calls next while that returns true.
func eachStart[T any](members database.Members, component *database.Component[T], entry *Entry[T], next func() bool) {
	members.All()(func(key core.Key) bool {
		value, ok := component.Get(key)
		*entry = Entry[T]{key, value}
		return !ok || next()
	})
}

// eachHop is eachStart for the entities that a hop leads to. It reports whether it reached their end.
func eachHop[T any](h *Hop[T], from core.Key, entry *Entry[T], next func() bool) bool {
	const ahead = 16
	component, keys := h.component, h.links.Neighbors(from)
	for i, key := range keys {
		// Linked entities may lie anywhere in memory. Reading several in a row has the processor fetch them all at once.
		if i%ahead == 0 {
			for _, later := range keys[i+1 : min(i+ahead, len(keys))] {
				entry.Value, _ = component.Get(later)
			}
		}
		if value, ok := component.Get(key); ok && (len(h.among) == 0 || isAmong(h.among, key)) {
			if *entry = (Entry[T]{key, value}); !next() {
				return false
			}
		}
	}
	return true
}

func isAmong(sets []database.Members, key core.Key) bool {
	for _, set := range sets {
		if !set.Contains(key) {
			return false
		}
	}
	return true
}
