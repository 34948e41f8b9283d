package transforms

import (
	"maps"
	"slices"
	"sort"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// follow subscribes to all that can put a world transform out of date.
func (s *Space[T, W, V, R]) follow() {
	relinked := func(e relations.Event[relations.ChildOf]) {
		if s.local.Has(e.Source) {
			s.stale.mark(e.Source)
		}
	}
	s.tree.Linked().Subscribe(relinked)
	s.tree.Unlinked().Subscribe(relinked)
	s.local.ChangedKeys().Subscribe(func(e database.Event) { s.stale.mark(e.Key) })
	s.local.Added().Subscribe(func(e database.ValueEvent[T]) { s.stale.mark(e.Key) })
	s.local.Removed().Subscribe(func(e database.ValueEvent[T]) { s.leave(e.Event) })
	s.world.Removed().Subscribe(func(e database.ValueEvent[W]) { s.stale.mark(e.Key) })
	s.world.Added().Subscribe(func(e database.ValueEvent[W]) {
		if e.Origin != database.Live || !s.local.Has(e.Key) {
			s.stale.mark(e.Key)
		}
		for _, x := range s.indexes {
			if len(x.scope.sets) != 0 { // it may have joined one while this was queued
				s.review(x, e.Key)
			}
		}
	})
	for key := range s.db.All() {
		if s.local.Has(key) || s.world.Has(key) {
			s.stale.mark(key)
		}
	}
}

// followJournal has a world transform checked if a rewind puts it back, since it
// may have been out of date at the checkpoint. Tracking its writes has a cost,
// which a world without a journal is spared.
func (s *Space[T, W, V, R]) followJournal() {
	s.journaled = true
	s.world.ChangedKeys().Subscribe(func(e database.Event) {
		if e.Origin == database.Rewound {
			s.stale.mark(e.Key)
		}
	})
}

// leave forgets an entity that has lost its transform.
func (s *Space[T, W, V, R]) leave(e database.Event) {
	s.stale.mark(e.Key)
	if s.ownerOf(e.Key) != nil {
		return
	}
	s.unindex(e.Key)
	if e.Origin == database.Restored {
		s.stale.schedule() // the sequences may be the restored ones already, so update decides
	} else {
		delete(s.queue.applied, e.Key)
	}
}

// update runs when the world settles, with the world held.
func (s *Space[T, W, V, R]) update() {
	if !s.journaled && s.db.Journal() != nil {
		s.followJournal()
	}
	if s.stale.restored {
		maps.DeleteFunc(s.queue.applied, func(key core.Key, _ uint64) bool {
			return s.ownerOf(key) == nil && !s.local.Has(key)
		})
	}
	s.db.WithOrigin(s.stale.origin, func() {
		s.stale.drain(s.recompute)
		s.newcomers.admit(s.world)
	})
}

func (s *Space[T, W, V, R]) recompute(e *staleEntry) {
	t, ok := s.local.Get(e.key)
	if !ok {
		s.world.Remove(e.key)
		return
	}
	s.recomputations++
	var w W
	if parent := s.parentOf(e.key); parent.IsZero() {
		w = t.World()
	} else {
		w = s.recomputed(parent).child(t)
	}
	if old, had := s.world.Get(e.key); !had {
		s.newcomers.keys, s.newcomers.values = append(s.newcomers.keys, e.key), append(s.newcomers.values, w)
		e.newcomer = uint32(len(s.newcomers.keys))
	} else if !old.same(w) {
		s.world.Set(e.key, w)
	}
	if len(s.indexes) != 0 && s.ownerOf(e.key) == nil {
		position, _ := w.Transform().parts()
		s.moved(e.key, position)
	}
}

// recomputed returns the world transform of a parent, which has had its turn.
func (s *Space[T, W, V, R]) recomputed(parent core.Key) W {
	w, ok := s.world.Get(parent)
	if ok {
		return w
	}
	if e := s.stale.entryOf(parent); e != nil {
		return s.newcomers.values[e.newcomer-1]
	}
	w, _ = s.multiply(parent) // a runaway cascade dropped its addition
	return w
}

// newcomers are the entities that are about to get their first world transform.
type newcomers[W any] struct {
	keys   []core.Key
	values []W
}

// fewNewcomers is the most that are admitted one by one, in memory that is reused.
// More go as a bulk change, which allocates, but leaves no second copy of a world
// that has just been filled.
const fewNewcomers = 1 << 14

// admit goes by key, so that the order of rows does not depend on whether the
// entities were spawned or restored.
func (n *newcomers[W]) admit(world *database.Component[W]) {
	if len(n.keys) == 0 {
		return
	}
	if !slices.IsSortedFunc(n.keys, core.Key.Compare) {
		sort.Sort(n)
	}
	if len(n.keys) > fewNewcomers {
		world.DB().EditMany(n.keys, world.OfEach(n.values))
		*n = newcomers[W]{}
		return
	}
	for i, key := range n.keys {
		world.Set(key, n.values[i])
	}
	n.keys, n.values = n.keys[:0], n.values[:0]
}

func (n *newcomers[W]) Len() int { return len(n.keys) }

func (n *newcomers[W]) Less(i, j int) bool { return n.keys[i].Compare(n.keys[j]) < 0 }

func (n *newcomers[W]) Swap(i, j int) {
	n.keys[i], n.keys[j] = n.keys[j], n.keys[i]
	n.values[i], n.values[j] = n.values[j], n.values[i]
}
