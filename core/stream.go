package core

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
)

// A Stream is a sequence of events of one world. Logic on the goroutine that
// owns the world uses [Stream.Subscribe]; all others use [Stream.Observe].
type Stream[T any] struct {
	hub         *Hub
	name        string
	onActivity  func()
	onSubscribe func(*Subscriber[T])

	// The owner's copy of all: started, not ended, and in order. It is replaced
	// and never edited, so a delivery under way is not disturbed.
	ordered []*Subscriber[T]
	ranks   uint64
	stale   atomic.Bool

	subscribers, observers atomic.Int32

	mu     sync.Mutex
	all    []*Subscriber[T]
	closed bool
}

// Name says what the stream carries, for messages and traces.
func (s *Stream[T]) Name() string { return s.name }

// A SubscribeOption configures [Stream.Subscribe].
type SubscribeOption struct{ actor *Actor }

// As makes a subscriber run as an actor: after all plain subscribers, and among
// those of other actors by rank.
func As(actor *Actor) SubscribeOption { return SubscribeOption{actor} }

// Subscribe calls fn for each later event, at the moment it happens, until
// unsubscribe is called. Subscribers run in the order they subscribed. Both
// calls are for the goroutine that owns the world, and are safe in a callback.
//
// The event is not cloned: fn must not keep or modify what it points to.
func (s *Stream[T]) Subscribe(fn func(T), options ...SubscribeOption) (unsubscribe func()) {
	if fn == nil {
		panic("core: Subscribe to " + s.name + " with a nil function")
	}
	sub := &Subscriber[T]{stream: s, fn: fn}
	for _, option := range options {
		if actor := option.actor; actor != nil {
			sub.order.actor = actor
			sub.fn = func(event T) { actor.Run(func() { fn(event) }) }
		}
	}
	if s.attach(sub) && s.onSubscribe != nil {
		s.onSubscribe(sub)
	}
	return sub.end
}

// attach adds sub, unless the stream has closed.
func (s *Stream[T]) attach(sub *Subscriber[T]) bool {
	sub.order.sequence = s.hub.sequence.Add(1)
	sub.started = s.onSubscribe == nil
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		sub.ended.Store(true)
		return false
	}
	s.all = append(s.all, sub)
	s.count(sub, +1)
	return true
}

func (s *Stream[T]) count(sub *Subscriber[T], delta int32) {
	if sub.IsObserver() {
		s.observers.Add(delta)
	} else {
		s.subscribers.Add(delta)
	}
	s.changed()
}

func (s *Stream[T]) changed() {
	s.stale.Store(true)
	if s.onActivity != nil {
		s.onActivity()
	}
}

func (s *Stream[T]) reorder() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stale.Store(false)
	s.ranks = s.hub.ranks
	s.ordered = make([]*Subscriber[T], 0, len(s.all))
	for _, sub := range s.all {
		if sub.started && !sub.Ended() {
			s.ordered = append(s.ordered, sub)
		}
	}
	slices.SortFunc(s.ordered, func(a, b *Subscriber[T]) int { return a.order.Compare(b.order) })
}

// A Subscriber is one subscription or observer of a stream, as its [Source]
// sees it.
type Subscriber[T any] struct {
	fn       func(T)
	ended    atomic.Bool
	started  bool
	order    Order
	stream   *Stream[T]
	observer *observer[T]
}

// Deliver gives the subscriber an event, unless it has ended.
func (s *Subscriber[T]) Deliver(event T) {
	if !s.ended.Load() {
		s.fn(event)
	}
}

// Start lets a subscriber that was passed to a [Source.OnSubscribe] hook
// receive what is published from now on.
func (s *Subscriber[T]) Start() {
	s.stream.mu.Lock()
	defer s.stream.mu.Unlock()
	s.started = true
	s.stream.changed()
}

// Ended reports whether the subscription is over.
func (s *Subscriber[T]) Ended() bool { return s.ended.Load() }

// IsObserver reports whether the subscriber is an observer. Those come and go
// with goroutine timing, so their presence must never alter the simulation.
func (s *Subscriber[T]) IsObserver() bool { return s.observer != nil }

// Order returns the subscriber's place among all those of its world.
func (s *Subscriber[T]) Order() Order { return s.order }

func (s *Subscriber[T]) end() {
	stream := s.stream
	stream.mu.Lock()
	defer stream.mu.Unlock()
	if s.ended.Swap(true) {
		return
	}
	stream.count(s, -1)
	// Sweeping only when half have ended keeps unsubscribing O(1) on average.
	if live := stream.subscribers.Load() + stream.observers.Load(); len(stream.all) > 2*int(live) {
		stream.all = slices.DeleteFunc(stream.all, (*Subscriber[T]).Ended)
	}
}

// An Order is a subscriber's place, comparable across the streams of a world.
type Order struct {
	actor    *Actor
	sequence uint64
}

// Compare returns a negative number if o runs before other, and a positive one
// if it runs after.
func (o Order) Compare(other Order) int {
	switch {
	case o.actor == nil && other.actor != nil:
		return -1
	case o.actor != nil && other.actor == nil:
		return +1
	case o.actor != nil && o.actor.rank != other.actor.rank:
		return cmp.Compare(o.actor.rank, other.actor.rank)
	}
	return cmp.Compare(o.sequence, other.sequence)
}
