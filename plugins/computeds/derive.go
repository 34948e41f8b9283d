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

	d := &deriver[T]{component: component, source: c}
	g.inTurn("derive "+name, d.start)
	return sync.OnceFunc(func() {
		delete(g.derived, component)
		listing.retire()
		g.inTurn("stop deriving "+name, d.stop)
	})
}

// A deriver keeps one component equal to a collection.
type deriver[T any] struct {
	component *database.Component[T]
	source    *Collection[T]
	stops     []func()
	journaled bool              // the world has been seen to have a journal
	doubtful  backlog[core.Key] // who may have to gain or lose it after a jump
}

func (d *deriver[T]) start() {
	// A clone, a prefab or a stray edit can add or remove the component too.
	repair := func(e database.ValueEvent[T]) { d.repair(e.Key) }
	detach := d.source.attach(sink[T]{apply: func(diff Diff[core.Key, T]) { d.follow(diff.Key) }})
	d.stops = append(d.stops, detach, d.component.Added().Subscribe(repair), d.component.Removed().Subscribe(repair))
	if d.component.Count() != 0 {
		for key := range d.component.DB().All() {
			d.repair(key)
		}
	}
}

func (d *deriver[T]) stop() {
	for _, stop := range d.stops {
		stop()
	}
	d.doubtful = backlog[core.Key]{}
}

// misplaced reports whether an entity has yet to gain or lose the component.
func (d *deriver[T]) misplaced(key core.Key) bool {
	return (d.source.elements.find(key) != nil) != d.component.Has(key)
}

// wrong reports whether an entity's component differs from its element.
func (d *deriver[T]) wrong(key core.Key) bool {
	value, has := d.component.Get(key)
	e := d.source.elements.find(key)
	return (e != nil) != has || has && !d.source.equal(e.value, value)
}

func (d *deriver[T]) repair(key core.Key) {
	if d.wrong(key) {
		d.follow(key)
	}
}

// follow puts off additions and removals that a restore or a rewind seems to call
// for. The component has come back already, and the collection may be rounds
// behind it. Taking it away meanwhile would change the order of rows.
func (d *deriver[T]) follow(key core.Key) {
	g := d.source.graph
	if !d.journaled && g.db.Journal() != nil {
		d.followJournal()
	}
	if origin := g.db.Origin(); origin != database.Restored && origin != database.Rewound || !d.misplaced(key) {
		d.write(key)
		return
	}
	if len(d.doubtful.items) == 0 {
		g.whenQuiet(func() { d.doubtful.drain(g.db, d.resolve) })
	}
	d.doubtful.put(g.db, key)
}

func (d *deriver[T]) resolve(key core.Key) {
	if d.wrong(key) {
		d.write(key)
	}
}

// followJournal checks each value that a rewind puts back, since a journal that
// leaves out the component's writes has only the value at a removal. Tracking
// writes has a cost, which a world without a journal is spared.
func (d *deriver[T]) followJournal() {
	d.journaled = true
	d.stops = append(d.stops, d.component.ChangedKeys().Subscribe(func(e database.Event) {
		if e.Origin == database.Rewound {
			d.repair(e.Key)
		}
	}))
}

func (d *deriver[T]) write(key core.Key) {
	if e := d.source.elements.find(key); e != nil {
		d.component.Set(key, e.value)
	} else {
		d.component.Remove(key)
	}
}
