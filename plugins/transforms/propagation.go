package transforms

import (
	"slices"
	"sort"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// This file recomputes the world transforms of stale entities, as a job of the stage
// [database.StagePropagate]. It calls no code of the user's, so no panic cuts it short.
//
// Say a ship has moved, and has a new turret. The ship's world transform is written
// in place. The turret has none yet, so it is a newcomer: the job queues the addition,
// which the database applies before logic hears of any write.

func (s *space[T, W, V, R]) propagate() {
	if s.unfollowWorlds != nil {
		s.unfollowWorlds()
		s.unfollowWorlds = nil
	}
	s.operands.parentKey = core.Key{}
	order := s.stale.ordered()
	s.findRuns()
	for len(order) != 0 {
		first := &s.stale.entries[order[0]]
		s.stale.inherit(first)
		s.db.WithStamp(s.stale.stamps[first.stamp], func() { order = s.recomputeWhile(first.stamp, order) })
	}
	s.stale.clear()
	clear(s.runs)
	s.runs = s.runs[:0]
	s.newcomers.add(s.world)
}

// recomputeWhile recomputes entries for as long as they have one stamp, and returns the rest.
func (s *space[T, W, V, R]) recomputeWhile(stamp int32, order []int32) []int32 {
	tracked := s.world.Tracked()
	for i, place := range order {
		e := &s.stale.entries[place]
		switch parent := s.stale.inherit(e); {
		case e.run != none && !tracked: // the fast path for recompute, when nobody would hear of the write
			t, w := s.runs[e.run].at(place)
			s.recomputations++
			if s.kernel.place(w, s.parentWorld(e, parent), t); len(s.indexes) != 0 {
				s.reindex(e.key, w)
			}
		case e.stamp == stamp:
			s.recompute(place, parent)
		default:
			return order[i:]
		}
	}
	return nil
}

// operands is what recompute gives to the kernel. As local variables they would escape.
type operands[T, W any] struct {
	local             T
	parent, old, next W
	parentKey         core.Key // the entity that parent belongs to, which spares siblings a look-up
}

func (s *space[T, W, V, R]) recompute(place int32, parent *staleEntry) {
	o, e := &s.operands, &s.stale.entries[place]
	t, old, placed := &o.local, &o.old, true
	if e.run != none {
		t, old = s.runs[e.run].at(place)
	} else if o.local, placed = s.local.Get(e.key); placed {
		o.old, placed = s.world.Get(e.key)
	} else {
		s.world.Remove(e.key)
		return
	}
	s.recomputations++
	if s.kernel.place(&o.next, s.parentWorld(e, parent), t); !placed {
		e.newcomer = s.newcomers.append(e.key, o.next, s.db.Origin())
	} else if !s.kernel.same(old, &o.next) {
		s.world.Set(e.key, o.next)
	}
	if len(s.indexes) != 0 {
		s.reindex(e.key, &o.next)
	}
}

func (s *space[T, W, V, R]) reindex(key core.Key, w *W) {
	if s.ownerOf(key) == nil {
		position, _ := (*w).Transform().parts()
		s.moved(key, position)
	}
}

// A columnRun is the components of consecutive stale entries that are also consecutive
// rows, as they are after a loop. It spares each a look-up and a copy of both.
type columnRun[T, W any] struct {
	first  int32 // the index of its first entry
	locals []T
	worlds []W
}

func (r *columnRun[T, W]) at(place int32) (*T, *W) {
	return &r.locals[place-r.first], &r.worlds[place-r.first]
}

// findRuns finds the runs that begin at the first row of an archetype. They are good
// until the job ends, as the world is held.
func (s *space[T, W, V, R]) findRuns() {
	if s.db.Debugging() || s.local.IsSparse() || s.world.IsSparse() {
		return
	}
	entries := s.stale.entries
	for i := 0; i+1 < len(entries); {
		first, a := i, s.db.ArchetypeOf(entries[i].key)
		if a == nil || a.Rows().Keys()[0] != entries[i].key || !a.Has(s.local) || !a.Has(s.world) {
			i++
			continue
		}
		for _, key := range a.Rows().Keys() {
			if i == len(entries) || entries[i].key != key {
				break
			}
			entries[i].run = int32(len(s.runs))
			i++
		}
		s.runs = append(s.runs, columnRun[T, W]{int32(first), s.local.Peek(a.Rows()), s.world.Peek(a.Rows())})
	}
}

// parentWorld lends the world transform that e is placed relative to, or returns nil.
// A stale parent has been recomputed already.
func (s *space[T, W, V, R]) parentWorld(e, parent *staleEntry) *W {
	var key core.Key
	switch {
	case e.isRoot:
		return nil
	case parent == nil:
		key, _ = s.tree.Parent(e.key)
	case parent.run != none:
		_, w := s.runs[parent.run].at(e.parent)
		return w
	case parent.newcomer != none:
		return &s.newcomers.values[parent.newcomer]
	default:
		key = parent.key
	}
	o := &s.operands
	var ok bool
	switch {
	case key.IsZero():
		return nil
	case key == o.parentKey:
		return &o.parent
	case !s.local.Has(key):
		return nil
	}
	if o.parent, ok = s.world.Get(key); !ok {
		o.parent, _ = s.multiply(key) // a runaway cascade has dropped its addition
	}
	o.parentKey = key
	return &o.parent
}

// newcomers are the entities that are about to get their first world transform.
type newcomers[W any] struct {
	keys    []core.Key
	values  []W
	origins []database.Origin
}

// fewNewcomers is the most that are added one by one, in memory that is reused.
// More go as a bulk change, which allocates, but leaves no second copy of a world
// that has just been filled.
const fewNewcomers = 1 << 14

// append returns the newcomer's index.
func (n *newcomers[W]) append(key core.Key, value W, origin database.Origin) int32 {
	n.keys, n.values, n.origins = append(n.keys, key), append(n.values, value), append(n.origins, origin)
	return int32(len(n.keys) - 1)
}

// add gives the newcomers the component. It goes by key, so that the order of rows
// does not depend on whether the entities were spawned or restored.
func (n *newcomers[W]) add(world *database.Component[W]) {
	if !slices.IsSortedFunc(n.keys, core.Key.Compare) {
		sort.Sort(n)
	}
	for from, to := 0, 0; from < len(n.keys); from = to {
		for to < len(n.keys) && n.origins[to] == n.origins[from] {
			to++
		}
		keys, values := n.keys[from:to], n.values[from:to]
		world.DB().WithOrigin(n.origins[from], func() {
			if len(keys) > fewNewcomers {
				world.DB().EditMany(keys, world.OfEach(values))
				return
			}
			for i, key := range keys {
				world.Set(key, values[i])
			}
		})
	}
	if len(n.keys) > fewNewcomers {
		*n = newcomers[W]{}
	}
	n.keys, n.values, n.origins = n.keys[:0], n.values[:0], n.origins[:0]
}

func (n *newcomers[W]) Len() int { return len(n.keys) }

func (n *newcomers[W]) Less(i, j int) bool { return n.keys[i].Compare(n.keys[j]) < 0 }

func (n *newcomers[W]) Swap(i, j int) {
	n.keys[i], n.keys[j] = n.keys[j], n.keys[i]
	n.values[i], n.values[j] = n.values[j], n.values[i]
	n.origins[i], n.origins[j] = n.origins[j], n.origins[i]
}
