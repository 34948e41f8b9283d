package core

import (
	"context"

	"github.com/reactivex/rxgo/v2"
)

// A Stream is a sequence of events of one world. Logic on the goroutine that
// owns the world uses [Stream.Subscribe]; all others use [Stream.Observe].
type Stream[T any] struct{ list subscriberList }

// Name says what the stream carries, for messages and traces.
func (s *Stream[T]) Name() string { return s.list.name }

// A SubscribeOption configures [Stream.Subscribe].
type SubscribeOption func(*subscription)

// As makes a subscriber run as an actor: after all plain subscribers, and among
// those of other actors by rank.
func As(actor *Actor) SubscribeOption { return func(s *subscription) { s.order.actor = actor } }

// Derived marks a subscriber that keeps derived state, such as an index or a total, rather
// than running logic. It hears of each change of a world before any logic does, so that logic
// finds its state true, and a runaway cascade drops neither its events nor what it queues.
func Derived() SubscribeOption { return func(s *subscription) { s.order.derived = true } }

// If makes a subscriber skip the events that happen while wanted returns false.
func If(wanted func() bool) SubscribeOption {
	if wanted == nil {
		panic("core: If with a nil function")
	}
	return func(s *subscription) {
		if earlier := s.wanted; earlier != nil {
			s.wanted = func() bool { return earlier() && wanted() }
		} else {
			s.wanted = wanted
		}
	}
}

// Subscribe calls fn for each later event, at the moment it happens, until
// unsubscribe is called. Subscribers run in the order they subscribed. Both
// calls are for the goroutine that owns the world, and are safe in a callback.
//
// The event is not cloned: fn must not keep or modify what it points to.
func (s *Stream[T]) Subscribe(fn func(T), options ...SubscribeOption) (unsubscribe func()) {
	if fn == nil {
		panic("core: Subscribe to " + s.list.name + " with a nil function")
	}
	sub := &Subscriber[T]{handler: fn}
	for _, option := range options {
		option(&sub.state)
	}
	if wanted := sub.state.wanted; wanted != nil {
		sub.handler = func(event T) {
			if wanted() {
				fn(event)
			}
		}
	}
	sub.fn = sub.handler
	if actor := sub.state.order.actor; actor != nil {
		sub.fn = func(event T) { actor.Run(func() { sub.handler(event) }) }
	}
	sub.state.typed = sub
	return s.list.subscribe(&sub.state)
}

// Observe returns an RxGo observable of copies of the stream's events, as items
// of type T. It is live from this call, can be read once, and completes when
// ctx is cancelled or the world closes. Any goroutine may call it.
//
// Events arrive when the tick ends or, without an app, when the world is
// settled. The world never waits for the reader: one that exceeds its [Backlog]
// is ended, which is logged and told to [OnEnd].
//
// Observe panics if copies of T would alias; see [Cloner].
func (s *Stream[T]) Observe(ctx context.Context, options ...ObserveOption) rxgo.Observable {
	return observe(s).mustStart(ctx, false, options)
}

// ObserveBatches is like [Stream.Observe], but each item is a []T with all the
// events of one tick, which the reader owns. That spares RxGo's cost per item,
// which is some hundred nanoseconds.
func (s *Stream[T]) ObserveBatches(ctx context.Context, options ...ObserveOption) rxgo.Observable {
	return observe(s).mustStart(ctx, true, options)
}

// observe returns an observer that has not started. It holds all that an observer
// needs to know of T.
func observe[T any](s *Stream[T]) *observer {
	clone, err := Cloner[T]()
	sub := new(Subscriber[T])
	o := &observer{list: &s.list, sub: &sub.state, refusal: err}
	sub.state.typed, sub.state.observer = sub, o
	var filling struct {
		events   []T
		lastSize int
	}
	collect := func(event T) {
		n := len(filling.events)
		if n == cap(filling.events) {
			if n == 0 {
				o.expectFlush()
			}
			filling.events = append(make([]T, 0, max(filling.lastSize, 2*n, 1)), filling.events...)
		}
		filling.events = filling.events[:n+1]
		filling.events[n] = event
	}
	if sub.fn = collect; clone != nil {
		sub.fn = func(event T) { collect(clone(event)) }
	}
	sub.handler = sub.fn
	o.cut = func() batch {
		events := filling.events
		filling.events, filling.lastSize = nil, len(events)
		return batch{events, len(events), func(i int) any { return events[i] }}
	}
	return o
}
