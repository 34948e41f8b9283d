package app

import (
	"reflect"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Bus carries a world's events of type T from any system to any other. A
// constructor gets one by asking for it; other code calls [BusOf].
type Bus[T any] struct {
	source  *core.AnySource
	event   T // the one that is being delivered
	publish *database.Deferred[T]
}

// BusOf returns a world's one bus for events of type T. Any goroutine may call it.
func BusOf[T any](db *database.DB) *Bus[T] {
	return database.Local(db, func(db *database.DB) *Bus[T] {
		b := &Bus[T]{source: newBusSource(db, (*T)(nil))}
		b.publish = database.NewDeferred(db, b.source.Name(), func(event T) {
			b.event = event // the calls of a Deferred never nest
			b.source.Publish(&b.event)
			b.event = *new(T)
		})
		return b
	})
}

// newBusSource takes a pointer to the type of the events.
func newBusSource(db *database.DB, pointer any) *core.AnySource {
	return core.NewAnySource(db.Hub(), "event "+reflect.TypeOf(pointer).Elem().String())
}

// Publish gives event to the subscribers before it returns. Inside a loop or a
// callback it is queued instead, in order with structural changes, so a
// subscriber sees the entity that was spawned just before it. Other goroutines
// publish through [Room.Post].
func (b *Bus[T]) Publish(event T) { b.publish.Call(event) }

// Stream returns the events. Any goroutine may call it.
func (b *Bus[T]) Stream() *core.Stream[T] { return core.StreamOf[T](b.source) }

// anyBus is a *Bus of any type, even a nil one.
type anyBus interface{ of(db *database.DB) any }

func (*Bus[T]) of(db *database.DB) any { return BusOf[T](db) }
