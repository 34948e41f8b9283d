package reactive

import (
	"fmt"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Kept reads a component for a teardown that runs after its member has left.
type Kept[T any] struct {
	component *database.Component[T]
	showing   reading[T] // for the teardown under way
}

type reading[T any] struct {
	key   core.Key
	value T
	ok    bool
}

// Keep returns a reader of a component. Give it to [Collect], and the system
// keeps a clone of each leaving member's value until its teardown has run.
func Keep[T any](component *database.Component[T]) *Kept[T] { return &Kept[T]{component: component} }

// Get returns the value that the member being torn down had when it left. For
// any other key, and at any other time, it is [database.Component.Get].
func (k *Kept[T]) Get(key core.Key) (value T, ok bool) {
	if key == k.showing.key {
		return k.showing.value, k.showing.ok
	}
	return k.component.Get(key)
}

// AnyKept is a *[Kept] of any type.
type AnyKept interface {
	newQueue(db *database.DB) (keptQueue, error)
}

// A keptQueue holds one system's kept values of one component, in the order of the
// teardowns that wait.
type keptQueue interface {
	store(key core.Key)
	showNext()
	hide()
	save(r *reactor, into *savedPart) error
	read(r *reactor, from savedPart) (apply func(), err error)
}

type keptQueueOf[T any] struct {
	kept     *Kept[T]
	clone    func(T) T
	readings []reading[T]
	next     int
	covered  []reading[T] // teardowns nest when one removes a system
}

func (k *Kept[T]) newQueue(db *database.DB) (keptQueue, error) {
	clone, err := core.Cloner[T]()
	if err != nil {
		return nil, fmt.Errorf("reactive: cannot keep %s: %w", k.component.Name(), err)
	}
	return &keptQueueOf[T]{kept: k, clone: clone}, checkResident(db, k.component)
}

// store adds a reading even if Clone panics, so that later teardowns find their own.
func (s *keptQueueOf[T]) store(key core.Key) {
	value, ok := s.kept.component.Get(key)
	if !ok || s.clone == nil {
		s.readings = append(s.readings, reading[T]{key, value, ok})
		return
	}
	r := reading[T]{key: key}
	s.kept.component.DB().Protect(func() { r.value, r.ok = s.clone(value), true })
	s.readings = append(s.readings, r)
}

func (s *keptQueueOf[T]) showNext() {
	s.covered = append(s.covered, s.kept.showing)
	s.kept.showing, s.readings[s.next] = s.readings[s.next], reading[T]{}
	// Moving the rest down only when half have been shown is O(1) on average.
	if s.next++; 2*s.next >= len(s.readings) {
		rest := copy(s.readings, s.readings[s.next:])
		clear(s.readings[rest:])
		s.readings, s.next = s.readings[:rest], 0
	}
}

func (s *keptQueueOf[T]) hide() {
	last := len(s.covered) - 1
	s.kept.showing, s.covered[last] = s.covered[last], reading[T]{}
	s.covered = s.covered[:last]
}
