package computeds

// This file is what all computeds across relations share. Each works out a result for the
// near end of some links from what is at their far ends. Take
//
//	cursedBags := HavingSome(bags, in.ToSources(), cursed)
//
// where the near end is a bag and the far end an item. The computed remembers, for each link, what
// that link adds to its near end. When an item is cursed, or put in a bag:
//
//  1. The traversal notes the item, or the link, and requests its job.
//  2. The job has the rules evaluate each such link. They replace what the link added before,
//     and mark the bag as dirty.
//  3. The job publishes the result of each dirty entity, in the order of their slots.
//
// So the work follows the number of links that a change touches. Evaluating a link twice does no
// harm, which is why nothing here depends on the order in which changes are heard.

import (
	"iter"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// linkRules are what differs between the computeds across relations.
type linkRules interface {
	// evaluate works out what a link adds to its near end.
	evaluate(database.DirectedLink)
	// withdraw takes back what a link has added, as it is removed. It is called in the middle
	// of that change, so it must not read links, publish or call the user's code.
	withdraw(database.DirectedLink)
	// finish is called when all links have been evaluated, and publishes.
	finish()
}

// A traversal keeps a computed in step with some links.
type traversal struct {
	graph       *graph
	links, back database.LinkGraph // back is the reverse of links
	job         *node
	rules       linkRules
	stops       []func()

	pending []database.LinkID     // to be evaluated
	farEnds core.KeyMap[struct{}] // the links that lead to these are to be evaluated
	dirty   core.KeyMap[struct{}] // whose result may have changed
	causes  causes
}

// causes is the changes that a traversal has heard of since it last ran.
type causes struct {
	stamp     database.Stamp // the one that overrules the rest
	any       bool
	anArrival bool
}

// open takes the sets and the collections that the computed reads, apart from the links.
func (t *traversal) open(name string, links database.LinkGraph, rules linkRules, sets []database.Members, collections ...*collection) {
	g := sharedGraph(name, links.DB())
	var upstream []*node
	sources := []string{links.Name()}
	if join, ok := links.(joinSide); ok {
		upstream = append(upstream, join.signal)
	}
	for _, set := range sets {
		sharedGraph(name, g.db, set.DB())
		upstream, sources = append(upstream, signalOf(set)...), append(sources, set.Name())
	}
	for _, c := range collections {
		sharedGraph(name, g.db, c.db())
		upstream, sources = append(upstream, c.signal), append(sources, c.name)
	}
	t.graph, t.links, t.back, t.rules = g, links, links.Reverse(), rules
	t.job = g.newJob(name, t.run, upstream...)
	g.catalog.add(t.job, sources...)
	g.followArrivals()
	t.stops = append(t.stops, links.Follow(t.noteLink))
}

func (t *traversal) close() {
	for _, stop := range t.stops {
		stop()
	}
	t.job.forgetInputs()
	t.job.retire()
	*t = traversal{graph: t.graph, job: t.job}
}

func (t *traversal) closed() bool { return t.rules == nil }

func (t *traversal) noteLink(l database.DirectedLink, what database.EventType) {
	if what == database.Removed {
		t.rules.withdraw(l)
	} else {
		t.pending = append(t.pending, l.ID)
	}
	t.request()
}

// noteFarEnd says that what an entity gives to the links that lead to it may have changed.
func (t *traversal) noteFarEnd(key core.Key) {
	t.put(&t.farEnds, key)
	t.request()
}

// noteNearEnd says that an entity's result may have changed.
func (t *traversal) noteNearEnd(key core.Key) {
	t.put(&t.dirty, key)
	t.request()
}

// put leaves out a dead entity, which would take the place of a living one that has its slot.
func (t *traversal) put(set *core.KeyMap[struct{}], key core.Key) {
	if t.graph.db.Alive(key) {
		set.Put(key)
	}
}

// followElements calls note for each entity whose element comes, changes or goes.
func (t *traversal) followElements(c *collection, note func(core.Key)) {
	t.stops = append(t.stops, c.attach(sink{apply: func(changes []change) {
		for _, ch := range changes {
			note(ch.key)
		}
	}}))
}

func (t *traversal) request() {
	db, c := t.graph.db, &t.causes
	if stamp := db.Stamp(); !c.any || stamp != c.stamp && db.Overrules(stamp, c.stamp) {
		c.stamp, c.any = stamp, true
	}
	c.anArrival = c.anArrival || db.Origin() == database.Arrived
	t.job.request()
}

// noteAllLinks has every link evaluated again.
func (t *traversal) noteAllLinks() {
	for id := range t.links.MaxID() {
		t.pending = append(t.pending, id+1)
	}
}

func (t *traversal) run() {
	if t.closed() {
		return
	}
	if t.job.inputsChanged() {
		t.job.forgetInputs()
		t.noteAllLinks()
		t.noteAllResults()
	}
	for _, id := range t.pending {
		if l := t.links.Link(id); l.ID != 0 {
			t.rules.evaluate(l)
		}
	}
	t.pending = t.pending[:0]
	for key := range t.farEnds.All() {
		t.farEnds.Delete(key)
		t.evaluateLinksTo(key)
	}
	t.rules.finish()
}

// noteAllResults is for rules whose function has read a computed that now differs.
func (t *traversal) noteAllResults() {
	if rules, ok := t.rules.(interface{ noteAll() }); ok {
		rules.noteAll()
	}
}

func (t *traversal) evaluateLinksFrom(key core.Key) {
	for l := range linksFrom(t.links, key) {
		t.rules.evaluate(l)
	}
}

func (t *traversal) evaluateLinksTo(key core.Key) {
	for l := range linksFrom(t.back, key) {
		t.rules.evaluate(reversed(l))
	}
}

// publishDirty calls publish for each dirty entity, under the origin of its change. Only an entity
// that has itself arrived does so as Arrived. One that an arrival or a departure affects changes
// live, and so gets its setup or its teardown.
func (t *traversal) publishDirty(publish func(core.Key)) {
	g, c := t.graph, t.causes
	if t.causes = (causes{}); t.dirty.Len() == 0 {
		return
	}
	if !c.any {
		c.stamp = g.db.Stamp()
	}
	g.db.WithStamp(c.stamp, func() {
		merged := g.db.Origin()
		for key := range t.dirty.All() {
			t.dirty.Delete(key)
			switch {
			case c.anArrival && g.arrivals.Get(key) != nil:
				g.db.WithOrigin(database.Arrived, func() { publish(key) })
			case merged == database.Arrived || merged == database.Departed:
				g.db.WithOrigin(database.Live, func() { publish(key) })
			default:
				publish(key)
			}
		}
	})
}

// followArrivals has the graph know, until the world has settled, which entities have arrived.
func (g *graph) followArrivals() {
	if g.followsArrivals {
		return
	}
	g.followsArrivals = true
	forget := g.db.NewJob("arrivals for computeds", database.StageReport, g.arrivals.Clear)
	g.db.Added().Subscribe(func(e database.Event) {
		if e.Origin == database.Arrived {
			g.arrivals.Put(e.Key)
			forget.Request()
		}
	}, core.Derived())
}

// linksFrom yields the links that lead from an entity, in their order.
func linksFrom(links database.LinkGraph, key core.Key) iter.Seq[database.DirectedLink] {
	return func(yield func(database.DirectedLink) bool) {
		for l := links.First(key); l.ID != 0 && yield(l) && l.Next != 0; {
			l = links.Link(l.Next)
		}
	}
}

func reversed(l database.DirectedLink) database.DirectedLink {
	return database.DirectedLink{From: l.To, To: l.From, ID: l.ID}
}

// pop removes and returns the last item of a stack.
func pop[T any](stack *[]T) T {
	last := len(*stack) - 1
	item := (*stack)[last]
	*stack = (*stack)[:last]
	return item
}

// byLink holds a T for each link, which is zero at first.
type byLink[T any] []T

func (b *byLink[T]) at(id database.LinkID) *T {
	if missing := int(id) + 1 - len(*b); missing > 0 {
		*b = append(*b, make([]T, missing)...)
	}
	return &(*b)[id]
}
