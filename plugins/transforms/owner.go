package transforms

import (
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/shoal-ecs/shoal/core"
)

// kindCount is how many kinds a key can tell apart.
const kindCount = 128

// An Owner keeps the transforms behind the keys of one kind, in the coordinates
// of the world: a physics engine's bodies, say. It is given any key of its kind,
// and reports false for one that it does not know.
//
// It calls [Space.Refresh] when it has added, moved or removed something by
// itself. To be saved and rewound, it should also be a [database.State].
type Owner[T any] interface {
	Transform(key core.Key) (T, bool)
	SetTransform(key core.Key, t T) bool
	// Keys yields all that it has, in any order.
	Keys() iter.Seq[core.Key]
}

// Own gives the keys of a kind to an owner until stop is called, after which
// the space keeps nothing of either. The keys of a kind with no owner are
// entities'. It fails if the kind is [core.Entity], has an owner, or has the
// number of another.
func (s *Space[T, W, V, R]) Own(kind core.Kind, owner Owner[T]) (stop func(), err error) {
	return s.inner.own(kind, owner)
}

func (s *space[T, W, V, R]) own(kind core.Kind, owner Owner[T]) (stop func(), err error) {
	if owner == nil {
		panic(fmt.Sprintf("transforms: Own of kind %q with a nil owner", kind))
	}
	if err := s.db.Declare(kind); err != nil {
		return nil, fmt.Errorf("transforms: cannot own kind %q: %w", kind, err)
	}
	number := kind.Number()
	if kind == core.Entity() || s.owners[number] != nil {
		return nil, fmt.Errorf("transforms: kind %q has an owner already: declare another with core.NewKind", kind)
	}
	keys := slices.Collect(owner.Keys()) // first, so that a panic leaves the kind free
	s.owners[number] = owner
	for _, x := range s.indexes {
		x.grid.removeKind(number)
	}
	for _, key := range keys {
		s.db.Protect(func() { s.report(key) })
	}
	return sync.OnceFunc(func() {
		s.owners[number] = nil
		s.queue.applied.removeFunc(func(key core.Key) bool { return key.KindNumber() == number })
		for _, x := range s.indexes {
			x.grid.removeKind(number)
			s.reviewEntities(x) // those of the kind are their own again
		}
	}), nil
}

func (s *space[T, W, V, R]) ownerOf(key core.Key) Owner[T] {
	return s.owners[key.KindNumber()%kindCount]
}

// Refresh tells the space that an [Owner] has added, moved or removed the thing
// behind a key. The indexes follow at once, and nothing is kept of what is gone.
// Entities, swarms and writes through a [Kine] need no report.
func (s *Space[T, W, V, R]) Refresh(key core.Key) {
	s.inner.report(key)
}

func (s *space[T, W, V, R]) report(key core.Key) {
	if s.ownerOf(key) == nil || len(s.indexes)+len(s.queue.applied.last) == 0 {
		return
	}
	done := false
	defer s.rereadUnless(&done, key)
	s.refresh(key)
	done = true
}

func (s *space[T, W, V, R]) refresh(key core.Key) {
	if position, ok := s.settledPosition(key); ok {
		s.moved(key, position)
	} else {
		s.unindex(key)
		s.queue.applied.remove(key)
	}
}

func (s *space[T, W, V, R]) writeOwned(owner Owner[T], key core.Key, t T, e extent) bool {
	old, ok := owner.Transform(key)
	if !ok {
		return false
	}
	done := false
	defer s.rereadUnless(&done, key)
	ok = owner.SetTransform(key, s.merge(old, t, e))
	if done = true; ok {
		s.report(key)
	}
	return ok
}

// rereadUnless is deferred around a call of an owner. If that panics, the thing may
// have moved all the same, so the owner is asked once more when the world settles.
func (s *space[T, W, V, R]) rereadUnless(done *bool, key core.Key) {
	if !*done {
		s.unread = append(s.unread, key)
		s.rereading.Request()
	}
}

func (s *space[T, W, V, R]) reread() {
	keys := s.unread
	s.unread = nil
	for _, key := range keys {
		if s.ownerOf(key) != nil {
			s.db.Protect(func() { s.refresh(key) })
		}
	}
}
