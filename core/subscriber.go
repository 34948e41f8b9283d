package core

import (
	"cmp"
	"slices"
	"sync/atomic"
)

// A Subscriber is one subscription or observer of a stream, as its [Source]
// sees it.
type Subscriber[T any] struct{ state subscription }

// Deliver gives the subscriber an event, unless it has ended.
func (s *Subscriber[T]) Deliver(event T) {
	(*AnySubscriber)(s).Run(func() { s.state.handler.(func(T))(event) })
}

// Start lets a subscriber that was passed to a [Source.OnSubscribe] hook
// receive what is published from now on.
func (s *Subscriber[T]) Start() { (*AnySubscriber)(s).Start() }

// Ended reports whether the subscription is over.
func (s *Subscriber[T]) Ended() bool { return s.state.ended.Load() }

// IsObserver reports whether the subscriber is an observer. Those come and go
// with goroutine timing, so their presence must never alter the simulation.
func (s *Subscriber[T]) IsObserver() bool { return s.state.observer != nil }

// Order returns the subscriber's place among all those of its world.
func (s *Subscriber[T]) Order() Order { return s.state.order }

// An AnySubscriber is a [Subscriber] without its type, as an [AnySource] sees it.
type AnySubscriber struct{ state subscription }

type subscription struct {
	ended    atomic.Bool
	started  bool
	wanted   func() bool // nil unless events are skipped while it is false
	handler  any         // the func(T) that takes the events
	call     func(any)   // calls handler, given a *T
	order    Order
	list     *subscriberList
	observer *observer
	owner    *Actor // see For
}

// Deliver is [Subscriber.Deliver], for a pointer to the event.
func (s *AnySubscriber) Deliver(event any) { s.Run(func() { s.state.call(event) }) }

// Handler returns the subscriber's func(T). A publisher that knows T can call it directly, which
// is faster than [AnySubscriber.Deliver]. It must do so within [AnySubscriber.Run] or, for many
// events in a row, as the [AnySubscriber.Actor] and only while [AnySubscriber.Wants] is true.
func (s *AnySubscriber) Handler() any { return s.state.handler }

// Run calls deliver as the subscriber's actor, if the subscriber wants an event now.
func (s *AnySubscriber) Run(deliver func()) {
	switch actor := s.state.order.actor; {
	case actor == nil:
		if s.Wants() {
			deliver()
		}
	case !s.Ended():
		actor.Run(func() {
			if s.Wants() {
				deliver()
			}
		})
	}
}

// Wants reports whether the subscriber has not ended, and any condition from [If] holds.
func (s *AnySubscriber) Wants() bool {
	return inlined(func() bool { return !s.state.ended.Load() && (s.state.wanted == nil || s.state.wanted() || s.skip()) })
}

// skip returns false.
func (s *AnySubscriber) skip() bool {
	if actor := s.state.order.actor; actor != nil {
		actor.Skip()
	}
	return false
}

// inlined calls fn. The compiler does not count the body of a function literal against the function
// that holds it, so Wants is cheap enough to be inlined into the loops that deliver events.
func inlined(fn func() bool) bool { return fn() }

// Actor returns the actor that the subscriber runs [As], or nil.
func (s *AnySubscriber) Actor() *Actor { return s.state.order.actor }

// Start is [Subscriber.Start].
func (s *AnySubscriber) Start() {
	l := s.state.list
	l.mu.Lock()
	defer l.mu.Unlock()
	s.state.started = true
	l.changed()
}

// Ended is [Subscriber.Ended].
func (s *AnySubscriber) Ended() bool { return s.state.ended.Load() }

// IsObserver is [Subscriber.IsObserver].
func (s *AnySubscriber) IsObserver() bool { return s.state.observer != nil }

// IsDerived reports whether the subscriber is [Derived].
func (s *AnySubscriber) IsDerived() bool { return s.state.order.derived }

// IsConditional reports whether the subscriber was given [If].
func (s *AnySubscriber) IsConditional() bool { return s.state.wanted != nil }

// Order is [Subscriber.Order].
func (s *AnySubscriber) Order() Order { return s.state.order }

func (s *AnySubscriber) end() {
	l := s.state.list
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.state.ended.Swap(true) {
		return
	}
	l.count(s, -1)
	// Sweeping only when half have ended keeps unsubscribing O(1) on average.
	if live := l.subscribers.Load() + l.observers.Load(); len(l.all) > 2*int(live) {
		l.all = slices.DeleteFunc(l.all, (*AnySubscriber).Ended)
	}
}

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
