package app

import (
	"reflect"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Bus carries a world's events of type T from any system to any other. A
// constructor gets one by asking for it; other code calls [BusOf].
type Bus[T any] struct {
	source  *core.Source[T]
	publish *database.Deferred[T]
}

// BusOf returns a world's one bus for events of type T. Any goroutine may call it.
func BusOf[T any](db *database.DB) *Bus[T] {
	return database.Local(db, func(db *database.DB) *Bus[T] {
		name := "event " + reflect.TypeFor[T]().String()
		source := core.NewSource[T](db.Hub(), name)
		return &Bus[T]{source, database.NewDeferred(db, name, source.Publish)}
	})
}

// Publish gives event to the subscribers before it returns. Inside a loop or a
// callback it is queued instead, in order with structural changes, so a
// subscriber sees the entity that was spawned just before it. Other goroutines
// publish through [Room.Post].
func (b *Bus[T]) Publish(event T) { b.publish.Call(event) }

// Stream returns the events. Any goroutine may call it.
func (b *Bus[T]) Stream() *core.Stream[T] { return b.source.Stream() }

// anyBus is a *Bus of any type, even a nil one.
type anyBus interface{ of(db *database.DB) any }

func (*Bus[T]) of(db *database.DB) any { return BusOf[T](db) }
