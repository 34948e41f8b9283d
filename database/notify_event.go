package database

import (
	"fmt"
	"sync/atomic"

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
type eventSources [Removed + 1]*core.AnySource

func newEventSources(hub *core.Hub, name string, onActivity func()) (sources eventSources) {
	for what := Added; what <= Removed; what++ {
		sources[what] = newSource(hub, name+" "+what.String(), onActivity)
	}
	return sources
}

func newSource(hub *core.Hub, name string, onActivity func()) *core.AnySource {
	source := core.NewAnySource(hub, name)
	source.OnActivity(onActivity)
	return source
}

// A lazySource is nil until somebody asks for its stream, which any goroutine may do. That keeps New cheap.
type lazySource struct{ atomic.Pointer[core.AnySource] }

// get makes the source if need be. Its subscribers then count in t, unless that is nil.
func (l *lazySource) get(hub *core.Hub, name string, t *topic) *core.AnySource {
	if l.Load() == nil {
		source := core.NewAnySource(hub, name)
		if t != nil {
			source.OnActivity(func() { t.revise(hub) })
		}
		l.CompareAndSwap(nil, source)
	}
	return l.Load()
}

// subscribersOf accepts a source that has not been made.
func subscribersOf(source *core.AnySource) []*core.AnySubscriber {
	if source == nil {
		return nil
	}
	return source.Subscribers()
}

func (db *DB) entityEvents(what EventType, name string) *core.Stream[Event] {
	return eventsOf(db.notifier.entities[what].get(db.hub, name, &db.notifier.ofEntities))
}

func eventsOf(source *core.AnySource) *core.Stream[Event] { return core.StreamOf[Event](source) }

// Added returns the stream of spawned entities. Like all the methods that return
// a stream, it is safe on any goroutine.
func (db *DB) Added() *core.Stream[Event] { return db.entityEvents(Added, "entity added") }

// Removing returns the stream of entities that are about to be destroyed.
func (db *DB) Removing() *core.Stream[Event] { return db.entityEvents(Removing, "entity removing") }

// Removed returns the stream of destroyed entities.
func (db *DB) Removed() *core.Stream[Event] { return db.entityEvents(Removed, "entity removed") }

// Events returns the stream of every structural change, in order. An entity is
// added before its components and removed after them.
func (db *DB) Events() *core.Stream[AnyEvent] {
	return core.StreamOf[AnyEvent](db.notifier.events.get(db.hub, "world events", &db.notifier.ofAll))
}

// LiveOnly makes a subscriber to any of the world's streams skip the events whose origin is
// not [Live]. A plain subscriber hears of restores, rewinds, arrivals and departures too.
//
//	health.Changed().Subscribe(awardKill, db.LiveOnly())
func (db *DB) LiveOnly() core.SubscribeOption {
	return core.If(func() bool { return db.origin == Live })
}
