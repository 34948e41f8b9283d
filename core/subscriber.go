package core

import "cmp"

// A Subscriber is one subscription or observer of a stream, as its [Source]
// sees it.
type Subscriber[T any] struct {
	fn      func(T) // calls handler as the subscriber's actor, if it has one
	state   subscription
	handler func(T)
}

// Deliver gives the subscriber an event, unless it has ended.
func (s *Subscriber[T]) Deliver(event T) {
	if !s.state.ended.Load() {
		s.fn(event)
	}
}

// Handler returns the function that [Subscriber.Deliver] calls, and the actor, or nil, that
// it calls it as. A publisher of many events can run the actor once and call the function for
// each, as long as it asks [Subscriber.Ended] before each call.
func (s *Subscriber[T]) Handler() (func(T), *Actor) { return s.handler, s.state.order.actor }

// Start lets a subscriber that was passed to a [Source.OnSubscribe] hook
// receive what is published from now on.
func (s *Subscriber[T]) Start() { s.state.start() }

// Ended reports whether the subscription is over.
func (s *Subscriber[T]) Ended() bool { return s.state.ended.Load() }

// IsObserver reports whether the subscriber is an observer. Those come and go
// with goroutine timing, so their presence must never alter the simulation.
func (s *Subscriber[T]) IsObserver() bool { return s.state.observer != nil }

// IsDerived reports whether the subscriber is [Derived].
func (s *Subscriber[T]) IsDerived() bool { return s.state.order.derived }

// Order returns the subscriber's place among all those of its world.
func (s *Subscriber[T]) Order() Order { return s.state.order }

// An Order is a subscriber's place, comparable across the streams of a world.
type Order struct {
	actor    *Actor
	sequence uint64
	derived  bool
}

// Compare returns a negative number if o runs before other, and a positive one
// if it runs after.
func (o Order) Compare(other Order) int {
	switch {
	case o.derived && !other.derived:
		return -1
	case other.derived && !o.derived:
		return +1
	case o.actor == nil && other.actor != nil:
		return -1
	case o.actor != nil && other.actor == nil:
		return +1
	case o.actor != nil && o.actor.rank != other.actor.rank:
		return cmp.Compare(o.actor.rank, other.actor.rank)
	}
	return cmp.Compare(o.sequence, other.sequence)
}
