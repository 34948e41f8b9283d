package transforms

import (
	"fmt"
	"iter"
	"maps"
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
	s.owners[number] = owner
	for _, x := range s.indexes {
		x.grid.removeKind(number)
	}
	for key := range owner.Keys() {
		s.Refresh(key)
	}
	return sync.OnceFunc(func() {
		s.owners[number] = nil
		maps.DeleteFunc(s.queue.applied, func(key core.Key, _ uint64) bool { return key.KindNumber() == number })
		for _, x := range s.indexes {
			x.grid.removeKind(number)
			s.fill(x, s.db.All()) // entities of the kind are their own again
		}
	}), nil
}

func (s *Space[T, W, V, R]) ownerOf(key core.Key) Owner[T] {
	return s.owners[key.KindNumber()%kindCount]
}

// Refresh tells the space that an [Owner] has added, moved or removed the thing
// behind a key. The indexes follow at once, and nothing is kept of what is gone.
// Entities, swarms and writes through a [Kine] need no report.
func (s *Space[T, W, V, R]) Refresh(key core.Key) {
	if s.ownerOf(key) == nil || len(s.indexes)+len(s.queue.applied) == 0 {
		return
	}
	if position, ok := s.settledPosition(key); ok {
		s.moved(key, position)
	} else {
		s.unindex(key)
		delete(s.queue.applied, key)
	}
}
