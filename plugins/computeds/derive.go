package computeds

import (
	"sync"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Derive keeps a component equal to a collection: an entity has it exactly while
// it has an element, and it is written when that changes. Nothing else should
// write to it. After stop, the component stays as it is.
//
// Derive panics if the component is derived already.
func Derive[T any](component *database.Component[T], c *Collection[T]) (stop func()) {
	g, name := c.graph, component.Name()
	if component.DB() != g.db {
		panic("computeds: " + name + " and " + c.name + " belong to different worlds: take both from one")
	}
	if g.levels[component.ID()] != 0 {
		panic("computeds: " + name + " is derived already: stop that first, or use another component")
	}
	g.levels[component.ID()] = c.level + 1

	write := func(key core.Key) {
		if e := c.elements.find(key); e != nil {
			component.Set(key, e.value)
		} else {
			component.Remove(key)
		}
	}
	// A clone, a prefab or a stray edit can add or remove the component too.
	repair := func(e database.ValueEvent[T]) {
		if wanted := c.elements.find(e.Key) != nil; wanted != component.Has(e.Key) {
			write(e.Key)
		}
	}
	var stops []func()
	g.inTurn("derive "+name, func() {
		stops = append(stops,
			c.attach(sink[T]{apply: func(d Diff[core.Key, T]) { write(d.Key) }}),
			component.Added().Subscribe(repair),
			component.Removed().Subscribe(repair))
		if component.Count() != 0 {
			for key := range g.db.All() {
				repair(database.ValueEvent[T]{Event: database.Event{Key: key}})
			}
		}
	})
	return sync.OnceFunc(func() {
		delete(g.levels, component.ID())
		g.inTurn("stop deriving "+name, func() {
			for _, stop := range stops {
				stop()
			}
		})
	})
}
