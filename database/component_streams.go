package database

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// componentStreams is the sources of a component's streams.
type componentStreams struct {
	byType          eventSources    // of ValueEvent[T]
	changed, events *core.AnySource // of ValueEvent[T]
	keyEvents       *core.AnySource // of Event
	presence        lazySource      // of Event
	changedKeys     *core.AnySource // of Event
	changedRuns     *core.AnySource // of *valueRun

	structural, changes topic
	removed             storage.Address // the value that was removed, while its event is delivered

	// These are all that delivery needs to know of T. Each takes a func(ValueEvent[T]).
	deliverOne func(handler any, event Event, value storage.Address)
	deliverRun func(handler any, r *round)
}

func (c *component) openStreams() {
	hub, s := c.db.hub, &c.streams
	structural := func() { s.structural.revise(hub) }
	changes := func() {
		c.updateAudiences()
		s.changes.revise(hub)
	}
	events, changed := c.name+" events", c.name+" changed"
	s.byType, s.keyEvents = newEventSources(hub, c.name, structural), newSource(hub, events, structural)
	s.changed, s.changedKeys, s.changedRuns = newSource(hub, changed, changes), newSource(hub, changed, changes), newSource(hub, changed, changes)
	s.events = newSource(hub, events, func() {
		structural()
		changes()
	})
}

// changeSources returns the sources that deliver "changed".
func (s *componentStreams) changeSources() [4]*core.AnySource {
	return [...]*core.AnySource{s.changed, s.events, s.changedKeys, s.changedRuns}
}

// asValueEvents adapts a func(ValueEvent[T]) for a hook.
func (c *component) asValueEvents(handler any) func(Event) {
	return func(event Event) {
		value := c.streams.removed
		if slot := event.Key.Slot(); event.Type != Removed {
			value = c.store.Find(slot, &c.store.Records[slot])
		}
		c.streams.deliverOne(handler, event, value)
	}
}

// Added returns the stream of the component's arrivals.
func (c *Component[T]) Added() *core.Stream[ValueEvent[T]] {
	return core.StreamOf[ValueEvent[T]](c.streams.byType[Added])
}

// Removing returns the stream of values that are about to be removed, alone or
// with their entity.
func (c *Component[T]) Removing() *core.Stream[ValueEvent[T]] {
	return core.StreamOf[ValueEvent[T]](c.streams.byType[Removing])
}

// Removed returns the stream of values that have been removed.
func (c *Component[T]) Removed() *core.Stream[ValueEvent[T]] {
	return core.StreamOf[ValueEvent[T]](c.streams.byType[Removed])
}

// Changed returns the stream of values that were written, once per entity when
// the world settles. Adding the component is not a change. Writes are tracked
// only while somebody listens. To take many at a time, see [SubscribeRuns].
func (c *Component[T]) Changed() *core.Stream[ValueEvent[T]] {
	return core.StreamOf[ValueEvent[T]](c.streams.changed)
}

// Events returns the stream of all four types of event, in order.
func (c *Component[T]) Events() *core.Stream[ValueEvent[T]] {
	return core.StreamOf[ValueEvent[T]](c.streams.events)
}

// ChangedKeys is [Component.Changed] without the values.
func (c *face) ChangedKeys() *core.Stream[Event] { return eventsOf(c.streams.changedKeys) }

// KeyEvents returns the stream of the component's [Added], [Removing] and [Removed] events,
// in order and without the values.
func (c *face) KeyEvents() *core.Stream[Event] { return eventsOf(c.streams.keyEvents) }

// Presence returns the stream of a component's [Added] and [Removed] events, in order and without
// the values. It costs a removal less than [Component.KeyEvents], because [Removing] is a pass of
// its own. Only the goroutine that owns the world may call it.
func Presence(component AnyComponent) *core.Stream[Event] {
	c := component.untyped()
	c.db.mustOwn()
	return eventsOf(c.streams.presence.get(c.db.hub, c.name+" events", &c.streams.structural))
}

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
	return core.StreamOf[*valueRun](c.streams.changedRuns).Subscribe(func(r *valueRun) {
		fn(Run[T]{r.keys, storage.SliceAt[T](r.first, len(r.keys)), r.origin})
	}, options...)
}
