package database

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// componentStreams is the part of a component's streams that does not depend on its type.
type componentStreams struct {
	keyEvents   *core.Source[Event]
	changedKeys *core.Source[Event]
	changedRuns *core.Source[*valueRun]

	// typedHooks and typedListeners return the subscribers of the typed streams.
	typedHooks     func(EventType) []hook
	typedListeners func() []listener
	removed        storage.Address // the value that was removed, while its event is delivered

	structural, changes topic
	changeSources       []changeSource // the streams that deliver "changed"
}

type changeSource interface {
	SubscriberCounts() (derived, others int)
	Observed() bool
}

func openStreams[T any](c *Component[T]) {
	hub := c.db.hub
	structural, changes, both := c.untyped().openKeyStreams()
	c.sources = newEventSources[ValueEvent[T]](hub, c.name, structural)
	c.changed = newSource[ValueEvent[T]](hub, c.name+" changed", changes)
	c.events = newSource[ValueEvent[T]](hub, c.name+" events", both)
	c.streams.changeSources = append(c.streams.changeSources, c.changed, c.events)
	withValue := func(event Event) ValueEvent[T] {
		if event.Type == Removed {
			return ValueEvent[T]{event, *(*T)(c.streams.removed)}
		}
		value, _ := c.Get(event.Key)
		return ValueEvent[T]{event, value}
	}
	c.streams.typedHooks = func(what EventType) []hook {
		return hooksOf(hooksOf(nil, c.sources[what], withValue), c.events, withValue)
	}
	c.streams.typedListeners = func() []listener { return valueListenersOf(valueListenersOf(nil, c.changed), c.events) }
}

// openKeyStreams returns what to call when somebody comes to or leaves a stream of
// structural events, of changes, or of both.
func (c *component) openKeyStreams() (structural, changes, both func()) {
	hub, s := c.db.hub, &c.streams
	structural = func() { s.structural.revise(hub) }
	changes = func() {
		c.updateAudiences()
		s.changes.revise(hub)
	}
	s.keyEvents = newSource[Event](hub, c.name+" events", structural)
	s.changedKeys = newSource[Event](hub, c.name+" changed", changes)
	s.changedRuns = newSource[*valueRun](hub, c.name+" changed", changes)
	s.changeSources = append(make([]changeSource, 0, 4), s.changedKeys, s.changedRuns)
	return structural, changes, func() {
		structural()
		changes()
	}
}

// Added returns the stream of the component's arrivals.
func (c *Component[T]) Added() *core.Stream[ValueEvent[T]] { return c.sources[Added].Stream() }

// Removing returns the stream of values that are about to be removed, alone or
// with their entity.
func (c *Component[T]) Removing() *core.Stream[ValueEvent[T]] { return c.sources[Removing].Stream() }

// Removed returns the stream of values that have been removed.
func (c *Component[T]) Removed() *core.Stream[ValueEvent[T]] { return c.sources[Removed].Stream() }

// Changed returns the stream of values that were written, once per entity when
// the world settles. Adding the component is not a change. Writes are tracked
// only while somebody listens. To take many at a time, see [SubscribeRuns].
func (c *Component[T]) Changed() *core.Stream[ValueEvent[T]] { return c.changed.Stream() }

// Events returns the stream of all four types of event, in order.
func (c *Component[T]) Events() *core.Stream[ValueEvent[T]] { return c.events.Stream() }

// ChangedKeys is [Component.Changed] without the values.
func (c *face) ChangedKeys() *core.Stream[Event] { return c.streams.changedKeys.Stream() }

// KeyEvents returns the stream of the component's [Added], [Removing] and [Removed] events,
// in order and without the values.
func (c *face) KeyEvents() *core.Stream[Event] { return c.streams.keyEvents.Stream() }

// A Run is the written values of entities that lie side by side in one archetype.
type Run[T any] struct {
	Keys   []core.Key
	Values []T // one for each key
	Origin Origin
}

// SubscribeRuns is like subscribing to [Component.Changed], but calls fn with many values
// at a time. A loop that wrote a whole archetype gives one run, and scattered writes give short
// ones. A sparse component's runs have one value each.
//
// The slices are the world's own memory: fn must neither modify nor keep them.
func SubscribeRuns[T any](c *Component[T], fn func(Run[T]), options ...core.SubscribeOption) (unsubscribe func()) {
	if fn == nil {
		panic("database: SubscribeRuns of " + c.name + " with a nil function")
	}
	return c.streams.changedRuns.Stream().Subscribe(func(r *valueRun) {
		fn(Run[T]{r.keys, storage.SliceAt[T](r.first, len(r.keys)), r.origin})
	}, options...)
}
