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
	graph      *graph
	name       string
	signal     *node
	elements   core.KeyMap[element[V]]
	equal      func(a, b V) bool
	sinks      []*sink[V] // replaced and never edited, so that a delivery is not disturbed
	publishing bool       // some sinks have yet to hear of a change
	diffs      *database.Emitter[Diff[core.Key, V]]
	stops      []func()
	closed     bool
}

type element[V any] struct {
	value   V
	leaving bool // the sinks have been warned
	stale   bool // it waits to be worked out again
}

// A sink is a computed that follows a collection. Sinks hear of a change before
// subscribers do. A sink protects the user's functions that it calls, so that it
// never keeps the next from hearing.
type sink[V any] struct {
	apply func(Diff[core.Key, V])
	warn  func(core.Key) // optional: the element is about to go
}

// newCollection takes the job that keeps the collection true.
func newCollection[V any](name string, job *node) *Collection[V] {
	g := job.graph
	c := &Collection[V]{graph: g, name: name, signal: g.newNode(name, job), equal: equality[V](g.db)}
	c.diffs = newDiffEmitter(g, name, c.present())
	return c
}

// Get returns an entity's element.
func (c *Collection[V]) Get(key core.Key) (value V, ok bool) {
	c.signal.track()
	if e := c.elements.Get(c.graph.allocated(key)); e != nil {
		return e.value, true
	}
	return value, false
}

// Count returns the number of elements.
func (c *Collection[V]) Count() int {
	c.signal.track()
	return c.elements.Len()
}

// All yields the elements, in the order of their entities' slots. It is a loop,
// so structural changes are queued until it ends.
func (c *Collection[V]) All() iter.Seq2[core.Key, V] {
	return func(yield func(core.Key, V) bool) {
		c.signal.track()
		c.graph.db.Hold()
		c.present()(yield)
		c.graph.db.Release()
	}
}

// Stream returns the stream of diffs. A newcomer first gets an Added for each
// present element. Any goroutine may call it.
func (c *Collection[V]) Stream() *core.Stream[Diff[core.Key, V]] { return c.diffs.Stream() }

// Close removes every element, which empties whatever is made from the
// collection, and ends its stream. Inside a loop or a callback it is queued.
func (c *Collection[V]) Close() { c.graph.inTurn("close of "+c.name, c.close) }

func (c *Collection[V]) close() {
	c.closed = true
	for _, stop := range c.stops {
		stop()
	}
	c.stops = nil
	for key := range c.elements.All() {
		c.remove(key)
	}
	c.elements = core.KeyMap[element[V]]{}
	c.diffs.Close()
}

func (c *Collection[V]) present() iter.Seq2[core.Key, V] {
	return func(yield func(core.Key, V) bool) {
		for key, e := range c.elements.All() {
			if !yield(key, e.value) {
				return
			}
		}
	}
}

// attach gives s an Added for each present element, and then every change.
func (c *Collection[V]) attach(s sink[V]) (detach func()) {
	for key, value := range c.present() {
		s.apply(Diff[core.Key, V]{Key: key, Type: database.Added, New: value})
	}
	c.sinks = append(slices.Clip(c.sinks), &s)
	return func() {
		c.sinks = slices.DeleteFunc(slices.Clone(c.sinks), func(other *sink[V]) bool { return other == &s })
	}
}

// put, warn and remove need the world held.
func (c *Collection[V]) put(key core.Key, value V) {
	switch e, added := c.elements.Put(key); {
	case added:
		e.value = value
		c.publish(Diff[core.Key, V]{Key: key, Type: database.Added, New: value})
	case !c.equal(e.value, value):
		old := e.value
		e.value = value
		c.publish(Diff[core.Key, V]{Key: key, Type: database.Changed, Old: old, New: value})
	}
}

func (c *Collection[V]) warn(key core.Key) {
	if e := c.elements.Get(key); e != nil && !e.leaving {
		e.leaving = true
		for _, s := range c.sinks {
			if s.warn != nil {
				s.warn(key)
			}
		}
	}
}

func (c *Collection[V]) remove(key core.Key) {
	if e := c.elements.Get(key); e != nil {
		c.warn(key)
		old := e.value
		c.elements.Delete(key)
		c.publish(Diff[core.Key, V]{Key: key, Type: database.Removed, Old: old})
	}
}

func (c *Collection[V]) publish(d Diff[core.Key, V]) {
	d.Origin = c.graph.db.Origin()
	c.signal.invalidate()
	c.publishing = true
	for _, s := range c.sinks {
		s.apply(d)
	}
	c.publishing = false
	c.diffs.Publish(d)
}
