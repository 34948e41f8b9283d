package core

// A Source is the publishing end of a [Stream]. Its methods are for the
// goroutine that owns the world, unless they say otherwise.
type Source[T any] struct {
	stream Stream[T]
	// Replaced and never edited, so that a delivery under way is not disturbed.
	ordered []*Subscriber[T]

	// send delivers event to recipient. It is made once, so that publishing allocates nothing.
	send      func()
	recipient *Subscriber[T]
	event     T
}

// NewSource returns the source of a new stream in hub's world.
func NewSource[T any](hub *Hub, name string) *Source[T] {
	return &Source[T]{stream: Stream[T]{subscriberList{hub: hub, name: name}}}
}

// Stream returns the end to give to consumers. Any goroutine may call it.
func (s *Source[T]) Stream() *Stream[T] { return &s.stream }

// Publish gives event to every subscriber now, and to every observer at the
// next flush. Under a guard, a subscriber that panics does not stop the others.
//
// It neither holds the world nor waits for its queue. For subscribers
// that run as callbacks, in order with changes and within the cascade limit, give
// Publish to database.NewDeferred and call that, as an app.Bus does.
func (s *Source[T]) Publish(event T) {
	for _, sub := range s.Subscribers() {
		s.PublishTo(sub, event)
	}
}

// PublishTo is [Source.Publish] for one of the subscribers.
func (s *Source[T]) PublishTo(sub *Subscriber[T], event T) {
	if s.send == nil {
		s.send = func() {
			sub, event := s.recipient, s.event
			s.recipient, s.event = nil, *new(T)
			sub.Deliver(event)
		}
	}
	s.recipient, s.event = sub, event
	s.stream.list.deliver(&sub.state, s.send)
}

// Subscribers returns the subscribers in order, for a publisher that merges
// those of several streams. The slice must not be modified.
func (s *Source[T]) Subscribers() []*Subscriber[T] {
	if s.stream.list.outdated() {
		live := s.stream.list.ordered()
		s.ordered = make([]*Subscriber[T], len(live))
		for i, sub := range live {
			s.ordered[i], _ = sub.typed.(*Subscriber[T])
		}
	}
	return s.ordered
}

// Subscribed reports whether the stream has a synchronous subscriber. Any
// goroutine may call it.
func (s *Source[T]) Subscribed() bool { return s.stream.list.subscribers.Load() > 0 }

// Observed reports whether the stream has an observer. Any goroutine may call
// it.
func (s *Source[T]) Observed() bool { return s.stream.list.observers.Load() > 0 }

// SubscriberCounts returns how many subscribers are [Derived], and how many are not. Any
// goroutine may call it.
func (s *Source[T]) SubscriberCounts() (derived, others int) {
	derived = int(s.stream.list.derived.Load())
	return derived, int(s.stream.list.subscribers.Load()) - derived
}

// OnActivity sets a hook that is called, on any goroutine and with the stream
// locked, whenever a subscriber or observer comes or goes. Set it before the
// stream is shared.
func (s *Source[T]) OnActivity(hook func()) { s.stream.list.onActivity = hook }

// OnSubscribe sets a hook that greets each newcomer, say with a present value.
// The newcomer gets nothing that is published until the hook, or work that it
// puts off, calls [Subscriber.Start]. The hook runs on the goroutine that owns
// the world: within Subscribe, or for an observer at the next [Hub.Admit]. Set
// it before the stream is shared.
func (s *Source[T]) OnSubscribe(hook func(*Subscriber[T])) {
	s.stream.list.greet = func(typed any) { hook(typed.(*Subscriber[T])) }
}

// Close ends every subscription, and completes each observer once it has read
// what was published. Later subscribers get nothing.
func (s *Source[T]) Close() { s.stream.list.close() }
