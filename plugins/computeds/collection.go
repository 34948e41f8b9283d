package computeds

import (
	"iter"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Collection holds one element for each of some entities. It is what
// aggregates, rankings, indexes and derived components are made from, and any
// number of them can share one.
type Collection[V any] struct {
	_       [0]func(V) // so that it cannot be converted to a collection of another type
	untyped anyCollection
}

// Get returns an entity's element. A computed that calls it depends on that element
// alone, unless the key is forged.
func (c *Collection[V]) Get(key core.Key) (value V, ok bool) {
	element, ok := c.untyped.get(key)
	return *(*V)(element), ok
}

// Count returns the number of elements.
func (c *Collection[V]) Count() int { return c.untyped.count() }

// All yields the elements, in the order of their entities' slots. It is a loop,
// so structural changes are queued until it ends.
func (c *Collection[V]) All() iter.Seq2[core.Key, V] {
	return func(yield func(core.Key, V) bool) {
		loopCollection(c.untyped, func(key core.Key, element address) bool { return yield(key, *(*V)(element)) })
	}
}

// Stream returns the stream of diffs. A newcomer first gets an Added for each
// present element. Any goroutine may call it.
func (c *Collection[V]) Stream() *core.Stream[Diff[core.Key, V]] {
	return core.StreamOf[Diff[core.Key, V]](c.untyped.stream())
}

// Close removes every element, which empties whatever is made from the
// collection, and ends its stream. Inside a loop or a callback it is queued.
func (c *Collection[V]) Close() { c.untyped.closeInTurn() }

// typed gives a new collection its stream of diffs, and its type.
func typed[V any](c anyCollection) *Collection[V] {
	emitter := database.NewEmitter[Diff[core.Key, V]](c.db(), c.title())
	c.openDiffs(emitter, func(to *core.AnySubscriber, e database.Event, from, now address) {
		d := Diff[core.Key, V]{e.Key, e.Type, e.Origin, *(*V)(from), *(*V)(now)}
		if to == nil {
			emitter.Publish(d)
		} else {
			greeting := d // only this one is allocated
			to.Deliver(&greeting)
		}
	})
	return &Collection[V]{untyped: c}
}

// A collection is a Collection of any type.
type collection struct {
	graph      *graph
	name       string
	signal     *node
	parts      parts // by key
	elements   core.KeyMap[element]
	warned     core.KeyMap[struct{}] // the elements of which the sinks have been warned
	values     pool
	changes    []change // that are being published
	sinks      []*sink  // replaced and never edited, so that a delivery is not disturbed
	publishing bool     // some sinks have yet to hear of a change
	diffs      diffs
	stops      []func()
	closed     bool
}

type element struct {
	cell  cell
	place int32 // in mapping.stale, counting from one, while it waits to be worked out again
}

// A change is a Diff whose values are in the collection's pool.
type change struct {
	key      core.Key
	old, new cell // zero if it was added, or removed
}

func (c change) eventType() database.EventType {
	switch {
	case c.old == 0:
		return database.Added
	case c.new == 0:
		return database.Removed
	}
	return database.Changed
}

// A sink is a computed that follows a collection. Sinks hear of a change before
// subscribers do. A sink protects the user's functions that it calls, so that it
// never keeps the next from hearing.
type sink struct {
	apply func([]change) // they have all been made, and have one origin
	warn  func(core.Key) // optional: the element is about to go
}

// newCollection takes the job that keeps the collection true.
func newCollection(name string, t *valueType, job *node) *collection {
	c := &collection{graph: job.graph, name: name, signal: job.graph.newNode(name, job), values: newPool(t)}
	if c.parts.whole = c.signal; job.name == name {
		job.peek = c.peek
	}
	return c
}

func (c *collection) db() *database.DB        { return c.graph.db }
func (c *collection) title() string           { return c.name }
func (c *collection) stream() *core.AnySource { return c.diffs.source }

func (c *collection) get(key core.Key) (element address, ok bool) {
	if e := c.elements.Get(c.graph.trackKey(&c.parts, key)); e != nil {
		return c.values.at(e.cell), true
	}
	return c.values.at(0), false
}

// find returns an entity's element or nil, and makes nothing an input.
func (c *collection) find(key core.Key) address {
	if e := c.elements.Get(key); e != nil {
		return c.values.at(e.cell)
	}
	return nil
}

func (c *collection) count() int {
	c.signal.track()
	return c.elements.Len()
}

func (c *collection) loop(yield func(core.Key, address) bool) {
	c.signal.track()
	c.graph.db.Hold()
	c.present(yield)
	c.graph.db.Release()
}

func (c *collection) present(yield func(core.Key, address) bool) {
	for key, e := range c.elements.All() {
		if !yield(key, c.values.at(e.cell)) {
			return
		}
	}
}

func (c *collection) closeInTurn() { c.graph.inTurn("close of "+c.name, c.close) }

func (c *collection) close() {
	c.closed = true
	for _, stop := range c.stops {
		stop()
	}
	c.stops = nil
	for key := range c.elements.All() {
		c.remove(key)
	}
	c.elements, c.warned, c.values = core.KeyMap[element]{}, core.KeyMap[struct{}]{}, newPool(c.values.typ)
	if c.diffs.source != nil {
		c.diffs.emitter.Close()
	}
}

// attach gives s an addition for each present element, and then every change.
func (c *collection) attach(s sink) (detach func()) {
	added := make([]change, 1)
	for key, e := range c.elements.All() {
		added[0] = change{key: key, new: e.cell}
		s.apply(added)
	}
	c.sinks = append(slices.Clip(c.sinks), &s)
	return func() {
		c.sinks = slices.DeleteFunc(slices.Clone(c.sinks), func(other *sink) bool { return other == &s })
	}
}

// An update is an element that is to be worked out, or has been and is yet to be stored.
type update struct {
	key     core.Key
	element *element // nil if that must be looked up
	input   int32    // cancelled, fromWorld, or a place in the mapping's copies, counting from one
}

const (
	cancelled = 0
	fromWorld = -1
)

// store makes the values in cells the elements of the updates. It replaces each cell with one that
// is no longer in use: that of the old element, itself if they were equal, or none. Like put, warn
// and remove, it needs the world held.
func (c *collection) store(updates []update, cells []cell) {
	start, done := len(c.changes), 0
	if c.values.typ.isWord {
		done = c.storeWords(updates, cells)
	}
	for i := done; i < len(updates); i++ {
		u, e := &updates[i], updates[i].element
		if u.input == cancelled {
			continue
		}
		if e == nil {
			e, _ = c.elements.Put(u.key)
		}
		if e.place = 0; e.cell == 0 || !c.values.typ.equal(c.values.at(e.cell), c.values.at(cells[i])) {
			c.changes = append(c.changes, change{u.key, e.cell, cells[i]})
			e.cell, cells[i] = cells[i], e.cell
		}
	}
	c.publish(start)
}

// storeWords is the loop of store, without its calls, for numbers of 64 bits. It stops at an
// update that has no element, and returns how many it has done.
func (c *collection) storeWords(updates []update, cells []cell) (done int) {
	c.changes = slices.Grow(c.changes, len(updates))
	changes, n := c.changes[len(c.changes):cap(c.changes)], 0
	first, nan := c.values.first, c.values.typ.nanAbove
	for cells = cells[:len(updates)]; done < len(updates) && updates[done].element != nil; done++ {
		e, now := updates[done].element, cells[done]
		old := e.cell
		e.place = 0
		if x, y := wordAt(first, old), wordAt(first, now); x != y && (x<<1 <= nan || y<<1 <= nan) {
			changes[n] = change{updates[done].key, old, now}
			e.cell, cells[done] = now, old
			n++
		}
	}
	c.changes = c.changes[:len(c.changes)+n]
	return done
}

// put takes a newly allocated cell, and makes its value an entity's element.
func (c *collection) put(key core.Key, value cell) {
	cells := []cell{value}
	c.store([]update{{key: key, input: fromWorld}}, cells)
	c.values.release(cells[0])
}

func (c *collection) warn(key core.Key) {
	if c.elements.Get(key) == nil || c.warned.Get(key) != nil {
		return
	}
	for _, s := range c.sinks {
		if s.warn != nil {
			c.warned.Put(key)
			s.warn(key)
		}
	}
}

func (c *collection) remove(key core.Key) {
	if e := c.elements.Get(key); e != nil {
		c.warn(key)
		old := e.cell
		c.elements.Delete(key)
		c.warned.Delete(key)
		c.changes = append(c.changes, change{key: key, old: old})
		c.publish(len(c.changes) - 1)
		c.values.release(old)
	}
}

// publish tells of the changes from start on, and then forgets them.
func (c *collection) publish(start int) {
	changes := c.changes[start:]
	if len(changes) == 0 {
		return
	}
	origin := c.graph.db.Origin()
	if c.signal.invalidate(); c.parts.areRead() {
		for _, ch := range changes {
			c.parts.invalidate(ch.key.Bits())
		}
	}
	c.publishing = true
	for _, s := range c.sinks {
		s.apply(changes)
	}
	c.publishing = false
	if c.diffs.source != nil && len(c.diffs.source.Subscribers()) != 0 {
		for _, ch := range changes {
			c.diffs.send(nil, database.Event{Key: ch.key, Type: ch.eventType(), Origin: origin}, c.values.at(ch.old), c.values.at(ch.new))
		}
	}
	c.changes = c.changes[:start]
}
