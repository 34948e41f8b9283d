package computeds

import (
	"fmt"
	"sync"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Derive keeps a component equal to a collection: an entity has it exactly while
// it has an element, and it is written when that changes. Nothing else should
// write to it. After stop, the component stays as it is.
//
// The computeds that map the component wait for it. Derive panics if the component
// is derived already or, with [ErrCycle], if the collection is made from it.
func Derive[T any](component *database.Component[T], c *Collection[T]) (stop func()) {
	return derive(component, c.untyped,
		func(key core.Key, value address) { *(*T)(value), _ = component.Get(key) },
		func(key core.Key, value address) { component.Set(key, *(*T)(value)) })
}

func derive(component database.AnyComponent, source anyCollection, get, set func(core.Key, address)) (stop func()) {
	c := source.(*collection)
	g, name := c.graph, component.Name()
	if component.DB() != g.db {
		panic("computeds: " + name + " and " + c.name + " belong to different worlds: take both from one")
	}
	if _, taken := g.derived[component]; taken {
		panic("computeds: " + name + " is derived already: stop that first, or use another component")
	}
	if path := c.signal.pathTo(component); path != "" {
		panic(fmt.Errorf("%w: %s%s: derive another component", ErrCycle, name, path))
	}
	d := &deriver{graph: g, component: component, get: get, set: set, found: c.values.typ.newBox().address, source: c}
	d.job = g.newJob(name, d.recheck, c.signal)
	d.job.repairs, d.job.peek = true, c.peek
	g.catalog.add(d.job, c.name)
	g.derived[component] = d.job
	g.db.SetTraits(component, database.Traits{Derived: true})
	g.topology++
	g.inTurn("derive "+name, d.start)
	return sync.OnceFunc(func() {
		delete(g.derived, component)
		g.db.SetTraits(component, database.Traits{})
		g.topology++
		d.job.retire()
		g.inTurn("stop deriving "+name, d.stop)
	})
}

// pathTo describes how n is made from target, or is empty if it is not.
func (n *node) pathTo(target database.AnyComponent) string {
	for _, c := range n.components {
		if c == target {
			return " -> " + c.Name()
		}
		if job := n.graph.derived[c]; job != nil {
			if rest := job.pathTo(target); rest != "" {
				return " -> " + c.Name() + rest
			}
		}
	}
	for _, source := range n.upstream {
		if rest := source.pathTo(target); rest != "" {
			return rest
		}
	}
	return ""
}

// A deriver keeps one component equal to a collection.
//
// It normally writes as soon as the collection changes. A restore or a rewind is
// different: the component comes back at once, but a collection over a Filter
// gets its elements back only when its job has run. To remove the component
// meanwhile, and add it again, would change the order of rows. So the deriver
// notes those entities, and its job rechecks them after all ordinary jobs.
type deriver struct {
	graph     *graph
	component database.AnyComponent
	get, set  func(core.Key, address) // the component's value
	found     address                 // for get
	source    *collection
	job       *node
	stops     []func()

	recovering bool              // the job has not run since a restore or a rewind
	tracking   bool              // it has subscribed to the component's writes
	suspects   backlog[core.Key] // for the job to recheck
	suspectAll bool              // the job must recheck every entity
}

func (d *deriver) start() {
	// A clone, a prefab or a stray edit can add or remove the component too.
	repair := func(e database.Event) {
		if e.Type != database.Removing && d.wrong(e.Key) {
			d.follow(e.Key)
		}
	}
	d.stops = append(d.stops,
		d.source.attach(sink{apply: d.apply}),
		d.component.KeyEvents().Subscribe(repair, core.Derived()),
		d.graph.db.History().Subscribe(d.followHistory, core.Derived()))
	d.removeStrays()
}

func (d *deriver) apply(changes []change) {
	for _, ch := range changes {
		d.follow(ch.key)
	}
}

func (d *deriver) stop() {
	for _, stop := range d.stops {
		stop()
	}
	d.suspects, d.suspectAll = backlog[core.Key]{}, false
}

func (d *deriver) followHistory(e database.HistoryEvent) {
	switch {
	case e.Step == database.HistoryChanging && (e.Reason == database.ByRestore || e.Reason == database.ByRewind):
		d.recovering = true
		if e.Reason == database.ByRewind && !d.tracking {
			d.trackWrites()
		}
		d.job.request()
	case e.Step != database.HistoryChanging && e.Reason == database.ByCascade:
		// A write may have failed on a doomed entity whose Destroy was then dropped. And if
		// derived state ran away too, writes that were queued have been dropped.
		d.suspectAll = true
		d.job.request()
	}
}

// trackWrites has the job recheck each value that a rewind puts back, since a
// journal that leaves out the component's writes has only the value at a removal.
// Tracking has a cost, which a world that never rewinds is spared.
func (d *deriver) trackWrites() {
	d.tracking = true
	suspect := func(e database.Event) { d.suspects.add(d.graph, e.Key) }
	d.stops = append(d.stops, d.component.ChangedKeys().Subscribe(suspect, core.Derived(), core.If(func() bool { return d.recovering })))
}

// follow brings one entity's component into line, or leaves that to the job. The job runs
// before the restore or the rewind returns, so no later change of the program's waits for it.
func (d *deriver) follow(key core.Key) {
	if d.recovering && (d.source.elements.Get(key) != nil) != d.component.Has(key) {
		d.suspects.add(d.graph, key)
	} else {
		d.write(key)
	}
}

func (d *deriver) recheck() {
	d.recovering = false
	d.suspects.drain(d.graph, d.correct)
	if d.suspectAll {
		d.suspectAll = false
		for key := range d.source.elements.All() {
			d.correct(key)
		}
		d.removeStrays()
	}
}

// removeStrays takes the component from the entities that have no element.
func (d *deriver) removeStrays() {
	if d.component.Count() == 0 {
		return
	}
	for key := range d.graph.db.All() {
		if d.component.Has(key) && d.source.elements.Get(key) == nil {
			d.write(key)
		}
	}
}

func (d *deriver) correct(key core.Key) {
	if d.wrong(key) {
		d.write(key)
	}
}

// wrong reports whether an entity's component differs from its element.
func (d *deriver) wrong(key core.Key) bool {
	element, has := d.source.find(key), d.component.Has(key)
	if element == nil || !has {
		return element != nil || has
	}
	d.get(key, d.found)
	return !d.source.values.typ.equal(element, d.found)
}

func (d *deriver) write(key core.Key) {
	d.graph.wrote = true
	if element := d.source.find(key); element != nil {
		d.set(key, element)
	} else {
		d.component.Remove(key)
	}
}
