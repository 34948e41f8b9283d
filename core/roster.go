package core

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A roster is who listens to a stream. It is kept apart from the stream's type,
// as is most of an observer, because generic code is compiled again for every
// type, in every package that mentions it.
type roster struct {
	hub        *Hub
	name       string
	onActivity func()
	greet      func(typed any) // nil unless there is an OnSubscribe hook

	ranks uint64 // the hub's when the subscriptions were last put in order
	stale atomic.Bool

	subscribers, observers atomic.Int32

	mu     sync.Mutex
	all    []*subscription
	closed bool
	known  bool // to the census
}

type subscription struct {
	ended    atomic.Bool
	started  bool
	order    Order
	roster   *roster
	observer *observer
	typed    any // the *Subscriber[T] that this is part of
}

func (r *roster) subscribe(sub *subscription) (unsubscribe func()) {
	if r.attach(sub) && r.greet != nil {
		r.greet(sub.typed)
	}
	return sub.end
}

// attach adds sub, unless the stream has closed.
func (r *roster) attach(sub *subscription) bool {
	sub.roster, sub.order.sequence, sub.started = r, r.hub.sequence.Add(1), r.greet == nil
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		sub.ended.Store(true)
		return false
	}
	if !r.known {
		r.known = true
		r.hub.census.add(r)
	}
	r.all = append(r.all, sub)
	r.count(sub, +1)
	return true
}

func (r *roster) count(sub *subscription, delta int32) {
	if sub.observer != nil {
		r.observers.Add(delta)
	} else {
		r.subscribers.Add(delta)
	}
	r.changed()
}

func (r *roster) changed() {
	r.stale.Store(true)
	if r.onActivity != nil {
		r.onActivity()
	}
}

func (r *roster) outdated() bool { return r.stale.Load() || r.ranks != r.hub.ranks }

// ordered returns the subscriptions that have started and not ended.
func (r *roster) ordered() []*subscription {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stale.Store(false)
	r.ranks = r.hub.ranks
	live := slices.DeleteFunc(slices.Clone(r.all), func(sub *subscription) bool { return !sub.started || sub.ended.Load() })
	slices.SortFunc(live, func(a, b *subscription) int { return a.order.Compare(b.order) })
	return live
}

func (r *roster) close() {
	r.mu.Lock()
	r.closed = true
	all := slices.Clone(r.all)
	r.mu.Unlock()
	for _, sub := range all {
		sub.end()
		if sub.observer != nil {
			sub.observer.flush()
			sub.observer.finish()
		}
	}
}

func (s *subscription) start() {
	s.roster.mu.Lock()
	defer s.roster.mu.Unlock()
	s.started = true
	s.roster.changed()
}

func (s *subscription) end() {
	r := s.roster
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.ended.Swap(true) {
		return
	}
	r.count(s, -1)
	// Sweeping only when half have ended keeps unsubscribing O(1) on average.
	if live := r.subscribers.Load() + r.observers.Load(); len(r.all) > 2*int(live) {
		r.all = slices.DeleteFunc(r.all, func(sub *subscription) bool { return sub.ended.Load() })
	}
}
