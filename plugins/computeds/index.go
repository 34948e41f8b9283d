package computeds

import (
	"errors"
	"fmt"
	"iter"
	"reflect"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// ErrDuplicate goes to the world's error handler when it settles with two
// entities under one value of a unique index.
var ErrDuplicate = errors.New("computeds: duplicate in a unique index")

// An Index finds the entities of a collection by their element. An element that
// is or holds a NaN equals nothing, and is left out.
type Index[V comparable] struct {
	untyped anyIndex
	buckets map[V]bucketID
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
	x := &Index[V]{buckets: map[V]bucketID{}}
	x.untyped = openIndex(c.untyped, unique, options, x.buckets, binderOf(x.buckets))
	return x
}

func binderOf[V comparable](buckets map[V]bucketID) bindFunc {
	return func(element address, id bucketID) bucketID {
		value := *(*V)(element)
		switch known, same := buckets[value], value; {
		case id == 0:
			delete(buckets, value)
		case known != 0 || value != same:
			return known
		default:
			buckets[value] = id
		}
		return id
	}
}

// Get returns the entity with a value or, of several, the one with the lowest key. Like
// Count and All, it makes a computed depend only on the entities with that value or, while there
// are none, on the arrival of new values.
func (x *Index[V]) Get(value V) (core.Key, bool) { return x.untyped.first(x.buckets[value]) }

// Count returns how many entities have a value.
func (x *Index[V]) Count(value V) int { return x.untyped.count(x.buckets[value]) }

// All yields the entities with a value, in the order of their keys. It is a
// loop, so structural changes are queued until it ends.
func (x *Index[V]) All(value V) iter.Seq[core.Key] {
	return func(yield func(core.Key) bool) { loopIndex(x.untyped, x.buckets[value], yield) }
}

// Stream returns the [Collection.Stream] of the collection that is indexed.
func (x *Index[V]) Stream() *core.Stream[Diff[core.Key, V]] {
	return core.StreamOf[Diff[core.Key, V]](x.untyped.stream())
}

// Close empties the index for good. Inside a loop or a callback it is queued.
func (x *Index[V]) Close() {
	x.untyped.closeInTurn()
}

// A bucketID stands for a value that some entity has. Zero stands for every other value.
type bucketID uint32

// A bindFunc returns a value's bucket, which becomes id if it has none, or zero for a NaN.
// If id is zero, it forgets the value.
type bindFunc func(value address, id bucketID) bucketID

// An index is an Index of any type.
type index struct {
	name    string
	source  *collection
	close   func()
	bind    bindFunc
	forest  forest
	trees   []ref      // of the entities in each bucket, by key
	unused  []bucketID // whose trees are empty
	entries core.KeyMap[indexEntry]
	parts   parts // by bucket

	audit   *database.Job // nil unless unique
	clashes backlog[bucketID]
}

type indexEntry struct {
	bucket bucketID
	ref    ref
}

// openIndex takes the map that bind keeps.
func openIndex(source anyCollection, unique bool, options []Option, buckets any, bind bindFunc) anyIndex {
	c := source.(*collection)
	x := &index{name: named(options, "index of "+c.name), source: c, bind: bind, trees: make([]ref, 1)}
	x.parts.whole = c.signal
	if unique {
		x.audit = c.graph.db.NewJob(x.name, database.StageReport, x.reportClashes)
	}
	detach := c.attach(sink{apply: func(changes []change) {
		for _, ch := range changes {
			c.graph.db.Protect(func() { x.apply(ch) }) // an interface may hold what a map cannot hash
		}
	}})
	x.close = func() {
		detach()
		reflect.ValueOf(buckets).Clear()
		x.forest, x.trees, x.unused = forest{}, make([]ref, 1), nil
		x.entries, x.clashes = core.KeyMap[indexEntry]{}, backlog[bucketID]{}
		x.parts.invalidateAll()
	}
	return x
}

func (x *index) stream() *core.AnySource { return x.source.stream() }

func (x *index) closeInTurn() { x.source.graph.inTurn("close of "+x.name, x.close) }

func (x *index) tree(id bucketID) ref {
	x.parts.track(uint64(id))
	return x.trees[id]
}

func (x *index) first(id bucketID) (core.Key, bool) {
	key, _ := x.forest.nth(x.tree(id), 0)
	return key, !key.IsZero()
}

func (x *index) count(id bucketID) int { return x.forest.size(x.tree(id)) }

func (x *index) loop(id bucketID, yield func(core.Key) bool) {
	db := x.source.graph.db
	db.Hold()
	x.forest.walk(x.tree(id), func(key core.Key, _ address) bool { return yield(key) })
	db.Release()
}

func (x *index) apply(ch change) {
	if e := x.entries.Get(ch.key); e != nil {
		id := e.bucket
		x.forest.delete(&x.trees[id], e.ref)
		x.entries.Delete(ch.key)
		if x.parts.invalidate(uint64(id)); x.trees[id] == 0 {
			x.bind(x.source.values.at(ch.old), 0)
			x.unused = append(x.unused, id)
		}
	}
	if ch.new == 0 {
		return
	}
	id := x.bucketOf(x.source.values.at(ch.new))
	if id == 0 {
		return
	}
	e, _ := x.entries.Put(ch.key)
	*e = indexEntry{id, x.forest.insert(&x.trees[id], ch.key, nil)}
	x.parts.invalidate(uint64(id))
	if x.audit != nil && x.forest.size(x.trees[id]) > 1 {
		x.clashes.add(x.source.graph, id)
		x.audit.Request()
	}
}

// bucketOf returns a value's bucket, which it makes if need be.
func (x *index) bucketOf(value address) bucketID {
	if len(x.unused) == 0 {
		x.unused, x.trees = append(x.unused, bucketID(len(x.trees))), append(x.trees, 0)
	}
	last := len(x.unused) - 1
	id := x.bind(value, x.unused[last])
	if id == x.unused[last] {
		x.unused = x.unused[:last]
		x.parts.invalidate(0)
	}
	return id
}

// reportClashes waits until logic has finished, so that two entities can swap values.
func (x *index) reportClashes() {
	c := x.source
	reported := map[bucketID]bool{}
	x.clashes.drain(c.graph, func(id bucketID) {
		if x.forest.size(x.trees[id]) < 2 || reported[id] {
			return
		}
		reported[id] = true
		first, _ := x.forest.nth(x.trees[id], 0)
		second, _ := x.forest.nth(x.trees[id], 1)
		value := reflect.NewAt(c.values.typ.goType, c.find(first)).Elem().Interface()
		c.graph.db.Report(fmt.Errorf("%w: %s: entities %v and %v both have %.64q", ErrDuplicate, x.name, first, second, fmt.Sprint(value)))
	})
}
