package computeds

import (
	"fmt"
	"sync"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A lineage says what a collection is made from.
type lineage struct {
	level int // the longest chain of derived components that leads to it
	reads []database.AnyComponent
}

// A derivation is what is known of a derived component.
type derivation struct {
	lineage
	listing *node // which the catalog alone would not keep
}

// pathTo describes how a lineage leads back to target, or is empty.
func (g *graph) pathTo(target database.AnyComponent, from lineage) string {
	for _, c := range from.reads {
		if c == target {
			return " -> " + c.Name()
		}
		if rest := g.pathTo(target, g.derived[c].lineage); rest != "" {
			return " -> " + c.Name() + rest
		}
	}
	return ""
}

// Derive keeps a component equal to a collection: an entity has it exactly while
// it has an element, and it is written when that changes. Nothing else should
// write to it. After stop, the component stays as it is.
//
// Call it before making the computeds that read the component, and those wait for
// it. It panics if the component is derived already or, with [ErrCycle], if the
// collection is made from it.
func Derive[T any](component *database.Component[T], c *Collection[T]) (stop func()) {
	g, name := c.graph, component.Name()
	if component.DB() != g.db {
		panic("computeds: " + name + " and " + c.name + " belong to different worlds: take both from one")
	}
	if _, taken := g.derived[component]; taken {
		panic("computeds: " + name + " is derived already: stop that first, or use another component")
	}
	if path := g.pathTo(component, c.lineage); path != "" {
		panic(fmt.Errorf("%w: %s%s: derive another component", ErrCycle, name, path))
	}
	listing := g.newNode(name)
	g.catalog.add(listing, c.name)
	g.derived[component] = derivation{lineage{c.level + 1, c.reads}, listing}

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
		delete(g.derived, component)
		listing.retire()
		g.inTurn("stop deriving "+name, func() {
			for _, stop := range stops {
				stop()
			}
		})
	})
}
