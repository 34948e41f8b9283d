package core

// A Source is the publishing end of a [Stream]. Its methods are for the
// goroutine that owns the world, unless they say otherwise.
type Source[T any] struct {
	source  *AnySource
	event   T // the one that is being published
	untyped []*AnySubscriber
	ordered []*Subscriber[T] // the same as untyped
}

// NewSource returns the source of a new stream in hub's world.
func NewSource[T any](hub *Hub, name string) *Source[T] {
	return &Source[T]{source: NewAnySource(hub, name)}
}

// Stream returns the end to give to consumers. Any goroutine may call it.
func (s *Source[T]) Stream() *Stream[T] { return (*Stream[T])(&s.source.stream) }

// Publish gives event to every subscriber now, and to every observer at the
// next flush. Under a guard, a subscriber that panics does not stop the others.
//
// It neither holds the world nor waits for its queue. For subscribers
// that run as callbacks, in order with changes and within the cascade limit, give
// Publish to database.NewDeferred and call that, as an app.Bus does.
func (s *Source[T]) Publish(event T) {
	outer := s.event // a subscriber may be the caller
	s.event = event
	s.source.Publish(&s.event)
	s.event = outer
}

// Subscribers returns the subscribers in order, for a publisher that merges
// those of several streams. The slice must not be modified.
func (s *Source[T]) Subscribers() []*Subscriber[T] {
	if live := s.source.Subscribers(); len(live) != len(s.untyped) || len(live) != 0 && &live[0] != &s.untyped[0] {
		s.untyped, s.ordered = live, make([]*Subscriber[T], len(live))
		for i, sub := range live {
			s.ordered[i] = (*Subscriber[T])(sub)
		}
	}
	return s.ordered
}

// Subscribed reports whether the stream has a synchronous subscriber. Any
// goroutine may call it.
func (s *Source[T]) Subscribed() bool { return s.source.Subscribed() }

// Observed reports whether the stream has an observer. Any goroutine may call
// it.
func (s *Source[T]) Observed() bool { return s.source.Observed() }

// OnActivity sets a hook that is called, on any goroutine and with the stream
// locked, whenever a subscriber or observer comes or goes. Set it before the
// stream is shared.
func (s *Source[T]) OnActivity(hook func()) { s.source.OnActivity(hook) }

// OnSubscribe sets a hook that greets each newcomer, say with a present value.
// The newcomer gets nothing that is published until the hook, or work that it
// puts off, calls [Subscriber.Start]. The hook runs on the goroutine that owns
// the world: within Subscribe, or for an observer at the next [Hub.Admit]. Set
// it before the stream is shared.
func (s *Source[T]) OnSubscribe(hook func(*Subscriber[T])) {
	s.source.OnSubscribe(func(sub *AnySubscriber) { hook((*Subscriber[T])(sub)) })
}

// Close ends every subscription, and completes each observer once it has read
// what was published. Later subscribers get nothing.
func (s *Source[T]) Close() { s.source.Close() }
