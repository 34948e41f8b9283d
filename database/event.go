package database

import (
	"fmt"

	"github.com/shoal-ecs/shoal/core"
)

// An EventType says what happened. For one entity, one component or set, and one
// subscriber, Added, Removing and Removed alternate strictly.
type EventType uint8

// The types of event.
const (
	Added    EventType = iota + 1 // all the values are in place
	Removing                      // the values that are about to go can still be read
	Removed                       // they have gone
	Changed                       // a value was written since the last settling
)

func (p EventType) String() string {
	return enumName(p, "", "added", "removing", "removed", "changed")
}

// An Origin says where an event comes from. Derived state follows events of all
// origins; logic that writes to the world usually wants only [Live] ones.
type Origin uint8

// The origins.
const (
	Live     Origin = iota // the simulation
	Restored               // loading a saved world
	Rewound                // going back in time
	Arrived                // an entity's arrival from another world
	Departed               // an entity's departure for another world
)

func (o Origin) String() string {
	return enumName(o, "live", "restored", "rewound", "arrived", "departed")
}

func enumName[T ~uint8](value T, names ...string) string {
	if int(value) < len(names) && names[value] != "" {
		return names[value]
	}
	return fmt.Sprintf("%T(%d)", value, uint8(value))
}

// An Event is something that happened to an entity. Its Key is always the
// allocated one.
type Event struct {
	Key    core.Key
	Type   EventType
	Origin Origin
}

// A ValueEvent is an event of a component, with its value: in [Removed], the
// last that it had.
type ValueEvent[T any] struct {
	Event
	Value T
}

// An AnyEvent is an event of any component or, if Component is nil, of the
// entity itself. An observer may compare Component, and ask for its name, id
// and type, but must not read the world through it.
type AnyEvent struct {
	Event
	Component AnyComponent
}

// Clone returns e: handles are meant to be shared.
func (e AnyEvent) Clone() AnyEvent { return e }

// eventSources has a source each for Added, Removing and Removed, by type.
type eventSources[T any] [Removed + 1]*core.Source[T]

func newEventSources[T any](db *DB, name string) (sources eventSources[T]) {
	for what := Added; what <= Removed; what++ {
		sources[what] = newPlannedSource[T](db, name+" "+what.String())
	}
	return sources
}

// newPlannedSource returns a source whose subscribers are cached in plans.
func newPlannedSource[T any](db *DB, name string) *core.Source[T] {
	source := core.NewSource[T](db.hub, name)
	source.OnActivity(db.hub.Revise)
	return source
}

// Added returns the stream of spawned entities. Like all the methods that return
// a stream, it is safe on any goroutine.
func (db *DB) Added() *core.Stream[Event] { return db.entities[Added].Stream() }

// Removing returns the stream of entities that are about to be destroyed.
func (db *DB) Removing() *core.Stream[Event] { return db.entities[Removing].Stream() }

// Removed returns the stream of destroyed entities.
func (db *DB) Removed() *core.Stream[Event] { return db.entities[Removed].Stream() }

// Events returns the stream of every structural change, in order. An entity is
// added before its components and removed after them.
func (db *DB) Events() *core.Stream[AnyEvent] { return db.events.Stream() }

func openStreams[T any](c *Component[T]) {
	c.sources = newEventSources[ValueEvent[T]](c.db, c.name)
	c.changed = core.NewSource[ValueEvent[T]](c.db.hub, c.name+" changed")
	c.events = core.NewSource[ValueEvent[T]](c.db.hub, c.name+" events")
	c.untyped().trackFor(c.changed, c.events, c.changedKeys)
	withValue := func(event Event) ValueEvent[T] {
		if event.Type == Removed {
			return ValueEvent[T]{event, *(*T)(c.departed)}
		}
		value, _ := c.Get(event.Key)
		return ValueEvent[T]{event, value}
	}
	c.hooks = func(what EventType) []hook {
		source := c.changed
		if what != Changed {
			source = c.sources[what]
		}
		return hooksOf(hooksOf(nil, source, withValue), c.events, withValue)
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
// only while somebody listens.
func (c *Component[T]) Changed() *core.Stream[ValueEvent[T]] { return c.changed.Stream() }

// ChangedKeys is [Component.Changed] without the values. Code that lacks the type
// hears of the other events from the group of the component's holders.
func (c *face) ChangedKeys() *core.Stream[Event] { return c.changedKeys.Stream() }

// Events returns the stream of all four types of event, in order.
func (c *Component[T]) Events() *core.Stream[ValueEvent[T]] { return c.events.Stream() }

func (c *component) planRemoved(p *plan, when condition) {
	c.planEvent(p, Removing, when)
	if c.planEvent(p, Removed, when) {
		p.keeps = append(p.keeps, keep{c, when})
	}
}

// planEvent reports whether anybody wants the value.
func (c *component) planEvent(p *plan, what EventType, when condition) bool {
	hooks := c.hooks(what)
	wanted := len(hooks) > 0
	p.add(hooksOf(hooks, c.db.events, func(event Event) AnyEvent { return AnyEvent{event, c.handle} }), what, when)
	return wanted
}
