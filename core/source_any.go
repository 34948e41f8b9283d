package core

// Generic code is compiled again for every type, in every package that mentions it. So all
// that a stream does is in AnySource and AnySubscriber, which are not generic. Stream, Source
// and Subscriber only convert.

import (
	"slices"
	"sync"
	"sync/atomic"
)

// An AnySource is a [Source] without its type. It is for a generic library, which would otherwise
// make its users compile a Source and a [Subscriber] for each of their types:
//
//	source := core.NewAnySource(hub, "scores")
//	stream := core.StreamOf[Score](source)
//	source.Publish(&score)
//
// Every event is given as a pointer to the stream's type, and is copied for each subscriber.
// Its methods are those of Source.
type AnySource struct {
	stream untypedStream
	// ordered is replaced and never edited, so that a delivery under way is not disturbed.
	ordered []*AnySubscriber

	// send delivers event to recipient. It is made once, so that publishing allocates nothing.
	send      func()
	recipient *AnySubscriber
	event     any
}

// untypedStream has the layout of every Stream.
type untypedStream struct{ list subscriberList }

// A subscriberList is who listens to a stream.
type subscriberList struct {
	hub        *Hub
	name       string
	onActivity func()
	greet      func(*AnySubscriber) // nil unless there is an OnSubscribe hook

	ranks uint64 // the hub's when the subscribers were last put in order
	stale atomic.Bool

	subscribers, observers atomic.Int32
	derived                atomic.Int32 // among the subscribers

	closed bool
	known  bool // to the registry
	mu     sync.Mutex
	all    []*AnySubscriber
}

// NewAnySource returns the source of a new stream in hub's world.
func NewAnySource(hub *Hub, name string) *AnySource {
	return &AnySource{stream: untypedStream{subscriberList{hub: hub, name: name}}}
}

// StreamOf returns a source's stream. T must be the same in every call, and be what the
// source's events point at. Any goroutine may call it.
func StreamOf[T any](source *AnySource) *Stream[T] { return (*Stream[T])(&source.stream) }

// Name returns the stream's name.
func (s *AnySource) Name() string { return s.stream.list.name }

// Publish is [Source.Publish]. The event must stay as it is until Publish returns.
func (s *AnySource) Publish(event any) {
	for _, sub := range s.Subscribers() {
		s.PublishTo(sub, event)
	}
}

// PublishTo is [AnySource.Publish] for one of the subscribers.
func (s *AnySource) PublishTo(sub *AnySubscriber, event any) {
	if s.send == nil {
		s.send = func() {
			sub, event := s.recipient, s.event
			s.recipient, s.event = nil, nil
			sub.Deliver(event)
		}
	}
	hub := s.stream.list.hub
	cause := hub.cause
	if hub.Tracing() {
		hub.RecordEvent(s.Name(), Key{}, sub)
	}
	s.recipient, s.event = sub, event
	hub.protect(s.send)
	hub.cause = cause
}

// Subscribers is [Source.Subscribers]. [Derived] subscribers come first.
func (s *AnySource) Subscribers() []*AnySubscriber {
	if l := &s.stream.list; l.stale.Load() || l.ranks != l.hub.ranks {
		s.ordered = l.ordered()
	}
	return s.ordered
}

// Subscribed is [Source.Subscribed].
func (s *AnySource) Subscribed() bool { return s.stream.list.subscribers.Load() > 0 }

// Observed is [Source.Observed].
func (s *AnySource) Observed() bool { return s.stream.list.observers.Load() > 0 }

// SubscriberCounts returns how many subscribers are [Derived], and how many are not. Any
// goroutine may call it.
func (s *AnySource) SubscriberCounts() (derived, others int) {
	derived = int(s.stream.list.derived.Load())
	return derived, int(s.stream.list.subscribers.Load()) - derived
}

// OnActivity is [Source.OnActivity].
func (s *AnySource) OnActivity(hook func()) { s.stream.list.onActivity = hook }

// OnSubscribe is [Source.OnSubscribe].
func (s *AnySource) OnSubscribe(hook func(*AnySubscriber)) { s.stream.list.greet = hook }

// Close is [Source.Close].
func (s *AnySource) Close() {
	l := &s.stream.list
	l.mu.Lock()
	l.closed = true
	all := slices.Clone(l.all)
	l.mu.Unlock()
	for _, sub := range all {
		sub.end()
		if o := sub.state.observer; o != nil {
			o.flush()
			o.finish()
		}
	}
}

// subscribe takes a func(T) as handler, and as call a function that calls it with a *T.
func (l *subscriberList) subscribe(handler any, isNil bool, call func(any), options []SubscribeOption) (unsubscribe func()) {
	if isNil {
		panic("core: Subscribe to " + l.name + " with a nil function")
	}
	sub := &AnySubscriber{subscription{handler: handler, call: call}}
	for _, option := range options {
		option(&sub.state)
	}
	if l.attach(sub) && l.greet != nil {
		l.greet(sub)
	}
	return sub.end
}

// attach adds sub, unless the stream has closed.
func (l *subscriberList) attach(sub *AnySubscriber) bool {
	s := &sub.state
	s.list, s.order.sequence, s.started = l, l.hub.sequence.Add(1), l.greet == nil
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		s.ended.Store(true)
		return false
	}
	if !l.known {
		l.known = true
		l.hub.registry.add(l)
	}
	l.all = append(l.all, sub)
	l.count(sub, +1)
	return true
}

func (l *subscriberList) count(sub *AnySubscriber, delta int32) {
	if sub.IsObserver() {
		l.observers.Add(delta)
	} else {
		l.subscribers.Add(delta)
	}
	if sub.IsDerived() {
		l.derived.Add(delta)
	}
	l.changed()
}

func (l *subscriberList) changed() {
	l.stale.Store(true)
	if l.onActivity != nil {
		l.onActivity()
	}
}

// ordered returns the subscribers that have started and not ended.
func (l *subscriberList) ordered() []*AnySubscriber {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stale.Store(false)
	l.ranks = l.hub.ranks
	live := slices.DeleteFunc(slices.Clone(l.all), func(sub *AnySubscriber) bool { return !sub.state.started || sub.Ended() })
	slices.SortFunc(live, func(a, b *AnySubscriber) int { return a.Order().Compare(b.Order()) })
	return live
}
