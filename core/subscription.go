package core

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A subscriberList is who listens to a stream. It is kept apart from the stream's type,
// as is most of an observer, because generic code is compiled again for every
// type, in every package that mentions it.
type subscriberList struct {
	hub        *Hub
	name       string
	onActivity func()
	greet      func(typed any) // nil unless there is an OnSubscribe hook

	ranks uint64 // the hub's when the subscriptions were last put in order
	stale atomic.Bool

	subscribers, observers atomic.Int32
	derived                atomic.Int32 // among the subscribers

	mu     sync.Mutex
	all    []*subscription
	closed bool
	known  bool // to the registry
}

type subscription struct {
	ended    atomic.Bool
	started  bool
	order    Order
	wanted   func() bool // nil unless events are skipped while it is false
	list     *subscriberList
	observer *observer
	typed    any // the *Subscriber[T] that this is part of
}

func (r *subscriberList) subscribe(sub *subscription) (unsubscribe func()) {
	if r.attach(sub) && r.greet != nil {
		r.greet(sub.typed)
	}
	return sub.end
}

// attach adds sub, unless the stream has closed.
func (r *subscriberList) attach(sub *subscription) bool {
	sub.list, sub.order.sequence, sub.started = r, r.hub.sequence.Add(1), r.greet == nil
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		sub.ended.Store(true)
		return false
	}
	if !r.known {
		r.known = true
		r.hub.registry.add(r)
	}
	r.all = append(r.all, sub)
	r.count(sub, +1)
	return true
}

func (r *subscriberList) count(sub *subscription, delta int32) {
	if sub.observer != nil {
		r.observers.Add(delta)
	} else {
		r.subscribers.Add(delta)
	}
	if sub.order.derived {
		r.derived.Add(delta)
	}
	r.changed()
}

func (r *subscriberList) changed() {
	r.stale.Store(true)
	if r.onActivity != nil {
		r.onActivity()
	}
}

// deliver has send give an event to sub, as a callback of its own.
func (r *subscriberList) deliver(sub *subscription, send func()) {
	hub := r.hub
	cause := hub.cause
	if hub.Tracing() && sub.observer == nil {
		hub.Record(SpanEvent, r.name, Key{})
	}
	hub.protect(send)
	hub.cause = cause
}

func (r *subscriberList) outdated() bool { return r.stale.Load() || r.ranks != r.hub.ranks }

// ordered returns the subscriptions that have started and not ended.
func (r *subscriberList) ordered() []*subscription {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stale.Store(false)
	r.ranks = r.hub.ranks
	live := slices.DeleteFunc(slices.Clone(r.all), func(sub *subscription) bool { return !sub.started || sub.ended.Load() })
	slices.SortFunc(live, func(a, b *subscription) int { return a.order.Compare(b.order) })
	return live
}

func (r *subscriberList) close() {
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
	s.list.mu.Lock()
	defer s.list.mu.Unlock()
	s.started = true
	s.list.changed()
}

func (s *subscription) end() {
	r := s.list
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
