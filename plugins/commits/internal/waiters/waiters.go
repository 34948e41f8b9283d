// Package waiters is the part of Await that stores share: it looks again whenever a world is woken.
package waiters

import (
	"context"
	"sync"

	"github.com/shoal-ecs/shoal/core"
)

// Most is how many names one Await may return.
const Most = 1024

// A Set is the calls of Await that are under way. The zero Set is empty. Any goroutine may call its methods.
type Set struct {
	mu     sync.Mutex
	worlds map[string]map[chan struct{}]bool
}

// Await calls look, and again after each Wake of the world, until it finds some names or fails.
func (s *Set) Await(ctx context.Context, world string, look func() ([]core.Key, error)) ([]core.Key, error) {
	woken := make(chan struct{}, 1)
	s.mu.Lock()
	if s.worlds == nil {
		s.worlds = map[string]map[chan struct{}]bool{}
	}
	if s.worlds[world] == nil {
		s.worlds[world] = map[chan struct{}]bool{}
	}
	s.worlds[world][woken] = true
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if delete(s.worlds[world], woken); len(s.worlds[world]) == 0 {
			delete(s.worlds, world)
		}
	}()
	for {
		if names, err := look(); err != nil || len(names) != 0 {
			return names, err
		}
		select {
		case <-woken:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Wake has those who await a world look again.
func (s *Set) Wake(world string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wake(s.worlds[world])
}

// WakeAll has everybody look again.
func (s *Set) WakeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, calls := range s.worlds {
		wake(calls)
	}
}

func wake(calls map[chan struct{}]bool) {
	for woken := range calls {
		select {
		case woken <- struct{}{}:
		default:
		}
	}
}
