package transforms

import (
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// An Index finds things by their position in the world. It has entities where
// they were when the world last settled, and what an [Owner] has where that last
// reported it. What is destroyed leaves at once, and what is not at a finite
// position is left out.
//
// A query appends to a slice, and allocates nothing if that has room. Its answer
// depends only on where things are, never on how they came there. Queries only
// read, so a parallel pass may make them.
type Index[V Vec] struct {
	grid  grid
	scope scope
	ends  []func()

	db     *database.DB
	locate func(core.Key) (V, bool)
}

// A Hit is something that an [Index] found, and how far away it is.
type Hit struct {
	Key      core.Key
	Distance float64
}

// An IndexOption narrows what an [Index] has. With several it has what any of
// them names, and with none, everything in its space.
type IndexOption func(*scope)

// Among names the members of a set, such as a group.
func Among(members database.Members) IndexOption {
	return func(s *scope) { s.sets = append(s.sets, members) }
}

// AmongKind names the things of a kind, such as a swarm's.
func AmongKind(kind core.Kind) IndexOption {
	return func(s *scope) { s.kinds = append(s.kinds, kind.Number()) }
}

// A scope says what an index has. It keeps its own copy of the members of each set,
// so that propagation need not call a set, which may panic or be out of date.
type scope struct {
	sets    []database.Members
	members []core.KeyMap[struct{}] // by set
	kinds   []uint8
}

func (s *scope) has(key core.Key) bool {
	for i := range s.members {
		member := key
		if key.IsForged() {
			member, _ = s.sets[i].DB().Resolve(key)
		}
		if s.members[i].Get(member) != nil {
			return true
		}
	}
	return len(s.sets)+len(s.kinds) == 0 || slices.Contains(s.kinds, key.KindNumber())
}

// copyMembers reads the sets anew. If one panics, nothing has changed.
func (s *scope) copyMembers() {
	members := make([]core.KeyMap[struct{}], len(s.sets))
	for i, set := range s.sets {
		for key := range set.All() {
			members[i].Put(key)
		}
	}
	s.members = members
}

// NewIndex returns an index of the space, which follows it until it is closed.
// The size of a cell decides only the speed: about the usual radius of a query is
// best. It panics unless that is positive and finite.
func (s *Space[T, W, V, R]) NewIndex(cell float64, options ...IndexOption) *Index[V] {
	return s.inner.newIndex(cell, options...)
}

func (s *space[T, W, V, R]) newIndex(cell float64, options ...IndexOption) *Index[V] {
	if cell <= 0 || !finite(cell) {
		panic(fmt.Sprintf("transforms: NewIndex with cells of size %v: give about the usual radius of a query", cell))
	}
	var v V
	x := &Index[V]{grid: grid{axes: len(v), size: cell, places: map[core.Key]int32{}}, db: s.db, locate: s.settledPosition}
	for _, option := range options {
		option(&x.scope)
	}
	for _, set := range x.scope.sets {
		if set.DB() != s.db {
			panic(fmt.Sprintf("transforms: NewIndex among %s, which belongs to another world: make it in this one", set.Name()))
		}
	}
	// All that may panic comes before the index is subscribed, or it could never be closed.
	s.nowAndAfterChange(func() {
		if x.grid.places != nil { // or else it has been closed
			x.scope.copyMembers()
			s.reviewEntities(x)
		}
	})
	for _, owner := range s.owners {
		if owner != nil {
			for key := range owner.Keys() {
				s.review(x, key)
			}
		}
	}
	for i, set := range x.scope.sets {
		x.ends = append(x.ends, set.Added().Subscribe(func(e database.Event) {
			x.scope.members[i].Put(e.Key)
			s.review(x, e.Key)
		}, core.Derived()), set.Removed().Subscribe(func(e database.Event) {
			x.scope.members[i].Delete(e.Key)
			s.review(x, e.Key)
		}, core.Derived()))
	}
	s.indexes = append(s.indexes, x)
	x.ends = append(x.ends, func() {
		s.indexes = slices.DeleteFunc(s.indexes, func(other *Index[V]) bool { return other == x })
	})
	return x
}

// Close empties the index, and stops it from following the space.
func (x *Index[V]) Close() {
	for _, end := range x.ends {
		end()
	}
	for _, p := range x.grid.points {
		x.grid.changed(p.key)
	}
	*x = Index[V]{db: x.db, locate: x.locate}
}

// Count returns how many things the index has.
func (x *Index[V]) Count() int { return len(x.grid.points) }

// AppendWithin appends what is no further than radius from centre: the nearest first,
// and at equal distances by key.
func (x *Index[V]) AppendWithin(hits []Hit, centre V, radius float64) []Hit {
	return x.grid.within(hits, widen(centre), radius, x.Count())
}

// AppendNearest appends the k things nearest to centre, or all if there are fewer, in
// the order of [Index.AppendWithin]. It works in room for up to 2k.
func (x *Index[V]) AppendNearest(hits []Hit, centre V, k int) []Hit {
	return x.grid.nearest(hits, widen(centre), k)
}

// AppendInBox appends, in their order, the keys of what is between two corners or on
// the boundary. The box is empty if low is above high on any axis.
func (x *Index[V]) AppendInBox(keys []core.Key, low, high V) []core.Key {
	return x.grid.inBox(keys, widen(low), widen(high))
}

// reviewEntities reviews every entity, and takes out of the index those that have died.
func (s *space[T, W, V, R]) reviewEntities(x *Index[V]) {
	x.grid.removeFunc(func(key core.Key) bool { return s.ownerOf(key) == nil && !s.local.Has(key) })
	for key := range s.db.All() {
		s.review(x, key)
	}
}

// review puts a key in an index or takes it out, as it deserves.
func (s *space[T, W, V, R]) review(x *Index[V], key core.Key) {
	if !x.scope.has(key) {
		x.grid.remove(key)
		return
	}
	done := false
	defer s.rereadUnless(&done, key)
	position, ok := s.settledPosition(key)
	if done = true; ok {
		x.grid.put(key, widen(position))
	} else {
		x.grid.remove(key)
	}
}

func (s *space[T, W, V, R]) settledPosition(key core.Key) (V, bool) {
	if owner := s.ownerOf(key); owner != nil {
		t, ok := owner.Transform(key)
		position, _ := t.parts()
		return position, ok
	}
	w, ok := s.world.Get(key)
	position, _ := w.Transform().parts()
	return position, ok && s.local.Has(key)
}

func (s *space[T, W, V, R]) moved(key core.Key, position V) {
	for _, x := range s.indexes {
		if x.scope.has(key) {
			x.grid.put(key, widen(position))
		}
	}
}

func (s *space[T, W, V, R]) unindex(key core.Key) {
	for _, x := range s.indexes {
		x.grid.remove(key)
	}
}
