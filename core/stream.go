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

// For says that a subscriber only keeps events, for an actor to handle later. Traces and
// [Hub.DescribeStreams] then name that actor. Unlike [As], it does not change when the subscriber runs.
func For(actor *Actor) SubscribeOption { return func(s *subscription) { s.owner = actor } }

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
//
//go:noinline
func (s *Stream[T]) Subscribe(fn func(T), options ...SubscribeOption) (unsubscribe func()) {
	return s.list.subscribe(fn, fn == nil, func(event any) { fn(*event.(*T)) }, options)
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
//
//go:noinline
func (s *Stream[T]) Observe(ctx context.Context, options ...ObserveOption) rxgo.Observable {
	return observe(s).mustStart(ctx, false, options)
}

// ObserveBatches is like [Stream.Observe], but each item is a []T with all the
// events of one tick, which the reader owns. That spares RxGo's cost per item,
// which is some hundred nanoseconds.
//
//go:noinline
func (s *Stream[T]) ObserveBatches(ctx context.Context, options ...ObserveOption) rxgo.Observable {
	return observe(s).mustStart(ctx, true, options)
}

// observe returns an observer that has not started. It holds all that an observer
// needs to know of T.
//
//go:noinline
func observe[T any](s *Stream[T]) *observer {
	o := newObserver(&s.list, (*T)(nil))
	return o.withHandler(func(event T) {
		if o.cloner.byValue != nil {
			event = o.cloner.byValue.(func(T) T)(event)
		}
		if o.filling.size == o.filling.capacity { // this is nextCell, which is too large to be inlined
			o.grow()
		}
		if *(*T)(o.filling.add()) = event; o.detaches {
			o.detachLast()
		}
	})
}
