package computeds

import (
	"errors"
	"fmt"
	"iter"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// ErrDuplicate goes to the world's error handler when it settles with two
// entities under one value of a unique index.
var ErrDuplicate = errors.New("computeds: duplicate in a unique index")

// An Index finds the entities of a collection by their element. An element that
// is or holds a NaN equals nothing, and is left out.
type Index[V comparable] struct {
	name   string
	source *Collection[V]
	detach func()
	forest forest[struct{}]
	trees  map[V]ref // of the entities with each value, by key
	refs   core.KeyMap[ref]

	audit   *database.Job // nil unless unique
	clashes backlog[V]
}

// NewIndex returns an index in which any number of entities may share a value.
func NewIndex[V comparable](c *Collection[V], options ...Option) *Index[V] {
	return newIndex(c, false, options)
}

// NewUniqueIndex returns an index that reports [ErrDuplicate]. It cannot refuse
// a write, so it keeps every entity, and is right again when the clash ends.
func NewUniqueIndex[V comparable](c *Collection[V], options ...Option) *Index[V] {
	return newIndex(c, true, options)
}

func newIndex[V comparable](c *Collection[V], unique bool, options []Option) *Index[V] {
	x := &Index[V]{name: named(options, "index of "+c.name), source: c, trees: map[V]ref{}}
	x.forest.compare = func(_, _ struct{}) int { return 0 }
	if unique {
		x.audit = c.graph.db.NewJob(x.name, database.StageReport, x.reportClashes)
	}
	x.detach = c.attach(sink[V]{apply: func(d Diff[core.Key, V]) {
		c.graph.db.Protect(func() { x.apply(d) }) // an interface may hold what a map cannot hash
	}})
	return x
}

// Get returns the entity with a value or, of several, the one with the lowest key.
func (x *Index[V]) Get(value V) (core.Key, bool) {
	entry, ok := x.forest.nth(x.tree(value), 0)
	return entry.Key, ok
}

// Count returns how many entities have a value.
func (x *Index[V]) Count(value V) int { return x.forest.size(x.tree(value)) }

// All yields the entities with a value, in the order of their keys. It is a
// loop, so structural changes are queued until it ends.
func (x *Index[V]) All(value V) iter.Seq[core.Key] {
	return func(yield func(core.Key) bool) {
		db := x.source.graph.db
		db.Hold()
		x.forest.walk(x.tree(value), func(e Entry[struct{}]) bool { return yield(e.Key) })
		db.Release()
	}
}

// Stream returns the [Collection.Stream] of the collection that is indexed.
func (x *Index[V]) Stream() *core.Stream[Diff[core.Key, V]] { return x.source.Stream() }

// Close empties the index for good. Inside a loop or a callback it is queued.
func (x *Index[V]) Close() {
	x.source.graph.inTurn("close of "+x.name, func() {
		x.detach()
		x.forest, x.trees, x.refs = forest[struct{}]{}, nil, core.KeyMap[ref]{}
		x.source.signal.invalidate()
	})
}

func (x *Index[V]) tree(value V) ref {
	x.source.signal.track()
	return x.trees[value]
}

func (x *Index[V]) apply(d Diff[core.Key, V]) {
	if r := x.refs.Get(d.Key); r != nil {
		root := x.trees[d.Old]
		x.forest.delete(&root, *r)
		x.refs.Delete(d.Key)
		if x.trees[d.Old] = root; root == 0 {
			delete(x.trees, d.Old)
		}
	}
	if d.Type == database.Removed || isNaN(d.New) {
		return
	}
	root := x.trees[d.New]
	place, _ := x.refs.Put(d.Key)
	*place = x.forest.insert(&root, Entry[struct{}]{Key: d.Key})
	x.trees[d.New] = root
	if x.audit != nil && x.forest.size(root) > 1 {
		x.clashes.add(x.source.graph, d.New)
		x.audit.Request()
	}
}

// reportClashes waits until logic has finished, so that two entities can swap values.
func (x *Index[V]) reportClashes() {
	db := x.source.graph.db
	reported := map[V]bool{}
	x.clashes.drain(x.source.graph, func(value V) {
		first, _ := x.forest.nth(x.trees[value], 0)
		if second, ok := x.forest.nth(x.trees[value], 1); ok && !reported[value] {
			reported[value] = true
			db.Report(fmt.Errorf("%w: %s: entities %v and %v both have %.64q",
				ErrDuplicate, x.name, first.Key, second.Key, fmt.Sprint(value)))
		}
	})
}
