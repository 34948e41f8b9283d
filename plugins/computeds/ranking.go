package computeds

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Ascending is the order from least to greatest, with NaN last.
func Ascending[V cmp.Ordered](a, b V) int {
	if isNaN(a) || isNaN(b) {
		return cmp.Compare(b, a)
	}
	return cmp.Compare(a, b)
}

// Descending is the order from greatest to least, with NaN last.
func Descending[V cmp.Ordered](a, b V) int { return cmp.Compare(b, a) }

// A List is the members of a [Ranking], in order.
type List[V any] []Entry[V]

// Clone returns a copy, which lets a list be observed. The values are cloned as
// [core.Cloner] says, and it panics if they would alias.
func (l List[V]) Clone() List[V] {
	clone, err := core.Cloner[V]()
	if err != nil {
		panic(fmt.Errorf("computeds: cannot clone a list: %w", err))
	}
	l = slices.Clone(l)
	for i := 0; clone != nil && i < len(l); i++ {
		l[i].Value = clone(l[i].Value)
	}
	return l
}

// A Ranking is a group in the order of its members' elements. Equal elements are
// in the order of their keys. It implements [database.Members], so it can drive a
// system, a view or another computed.
type Ranking[V any] struct {
	*database.Streams
	membership
	source  *Collection[V]
	detach  func()
	limit   int
	order   sequence[V] // of all the elements; at rest, the members are a prefix
	list    *Value[List[V]]
	aliases error            // why lists cannot be cloned, if so
	ranks   *Collection[int] // nil until asked for

	placing *node             // the job that keeps the order
	pending backlog[core.Key] // whose elements have come or changed
	failed  failures          // these are left out of the order
	shifted backlog[span]     // kept only for ranks
}

// A span is the ranks from one to another, inclusive.
type span struct{ from, to int }

var _ database.Members = (*Ranking[int])(nil)

// Sorted returns the ranking of all the entities of a collection. Compare is
// [Ascending], [Descending] or any function that would suit [slices.SortFunc],
// and must depend only on its arguments. A change costs O(log n).
func Sorted[V any](c *Collection[V], compare func(a, b V) int, options ...Option) *Ranking[V] {
	return newRanking(named(options, "sorted "+c.name), c, math.MaxInt, compare)
}

// Top is [Sorted] with only the first k as members.
func Top[V any](c *Collection[V], k int, compare func(a, b V) int, options ...Option) *Ranking[V] {
	if k < 0 {
		panic(fmt.Sprintf("computeds: Top %d of %s: k must not be negative", k, c.name))
	}
	return newRanking(named(options, fmt.Sprintf("top %d of %s", k, c.name)), c, k, compare)
}

func newRanking[V any](name string, c *Collection[V], limit int, compare func(a, b V) int) *Ranking[V] {
	r := &Ranking[V]{source: c, limit: limit}
	r.order.compare = compare
	_, r.aliases = core.Cloner[V]()
	r.placing = c.graph.newJob(name, r.placeAll, c.signal)
	r.Streams = r.open(name, c.signal, r, r.All())
	r.list = newValue(c.graph, name, func() List[V] {
		return slices.AppendSeq(make(List[V], 0, r.Count()), r.entries())
	}, c.name)
	r.list.equal = func(a, b List[V]) bool {
		return slices.EqualFunc(a, b, func(x, y Entry[V]) bool { return x.equalBy(c.equal, y) })
	}
	r.detach = c.attach(sink[V]{warn: r.warn, apply: func(d Diff[core.Key, V]) {
		if d.Type == database.Removed {
			r.drop(d.Key)
		} else {
			r.pending.add(r.graph, d.Key)
			r.placing.request()
		}
	}})
	c.graph.initialize(name, func() {
		r.placeAll()
		r.sync()
	})
	return r
}

// Count returns the number of members.
func (r *Ranking[V]) Count() int { return r.count() }

// Contains reports whether key stands for a member.
func (r *Ranking[V]) Contains(key core.Key) bool { return r.contains(key) }

// All yields the members in order. It is a loop, so structural changes are
// queued until it ends.
func (r *Ranking[V]) All() iter.Seq[core.Key] {
	return func(yield func(core.Key) bool) {
		r.signal.track()
		r.DB().Hold()
		r.entries()(func(e Entry[V]) bool { return yield(e.Key) })
		r.DB().Release()
	}
}

// Rank returns a member's place, counting from zero, in O(log n).
func (r *Ranking[V]) Rank(key core.Key) (int, bool) {
	if !r.Contains(key) {
		return 0, false
	}
	return r.order.rankOf(r.graph.allocated(key))
}

// At returns the member with a rank, in O(log n).
func (r *Ranking[V]) At(rank int) (Entry[V], bool) {
	if entry, _ := r.order.at(rank); r.Contains(entry.Key) {
		return entry, true
	}
	return Entry[V]{}, false
}

// List returns the value that lists the members in order. It makes a new list,
// when asked, after each change among them. Any goroutine may call it.
//
// It panics if copies of V would alias; see [core.Cloner].
func (r *Ranking[V]) List() *Value[List[V]] {
	if r.aliases != nil {
		panic(fmt.Errorf("computeds: cannot list %s: %w", r.Name(), r.aliases))
	}
	return r.list
}

// Ranks returns the collection of each member's rank. From the first call on, a
// change also costs O(log n) for each member that it moves.
func (r *Ranking[V]) Ranks() *Collection[int] {
	if r.ranks == nil {
		r.ranks = newCollection[int]("ranks in "+r.Name(), r.job)
		for key := range r.members.All() {
			if rank, ok := r.order.rankOf(key); ok {
				r.ranks.put(key, rank)
			}
		}
		r.shift(span{0, math.MaxInt}) // for those that are about to join
	}
	return r.ranks
}

// Close has every member leave, and ends the ranking's streams. Inside a loop or
// a callback it is queued.
func (r *Ranking[V]) Close() {
	r.graph.inTurn("close of "+r.Name(), func() {
		r.detach()
		for key := range r.members.All() {
			r.warn(key)
			r.leave(key)
		}
		r.order, r.pending, r.failed = sequence[V]{}, backlog[core.Key]{}, failures{}
		if r.ranks != nil {
			r.ranks.close()
		}
		r.list.Close()
		r.feed.Close()
	})
}

func (r *Ranking[V]) entries() iter.Seq[Entry[V]] {
	return func(yield func(Entry[V]) bool) {
		remaining := r.members.Len()
		stopped := false
		r.order.walk(r.order.root, func(e Entry[V]) bool {
			if r.has(e.Key) {
				remaining--
				stopped = !yield(e)
			}
			return !stopped && remaining > 0
		})
		if stopped || remaining == 0 {
			return
		}
		for key := range r.failed.All() { // a member that cannot be compared is last until it has left
			if e := r.source.elements.Get(key); e != nil && r.has(key) && !yield(Entry[V]{key, e.value}) {
				return
			}
		}
	}
}

func (r *Ranking[V]) belongs(key core.Key) (rank int, ok bool) {
	rank, ok = r.order.rankOf(key)
	return rank, ok && rank < r.limit
}

func (r *Ranking[V]) warn(key core.Key) {
	r.membership.warn(key)
	if r.ranks != nil {
		r.ranks.warn(key)
	}
}

func (r *Ranking[V]) leave(key core.Key) {
	r.membership.leave(key)
	if r.ranks != nil {
		r.ranks.remove(key)
	}
}

func (r *Ranking[V]) drop(key core.Key) {
	r.membership.warn(key) // if the ranking was made after its source had warned
	if from, ok := r.order.rankOf(key); ok {
		r.order.remove(key)
		r.moved(key, from, math.MaxInt)
	}
	r.leave(key)
	// The others may have failed only because they were compared with this one.
	if r.failed.Delete(key); r.failed.Len() != 0 {
		r.placing.request()
	}
}

func (r *Ranking[V]) placeAll() {
	r.pending.drain(r.graph, func(key core.Key) { r.place(key, firstTry) })
	r.failed.retryAll(r.graph, r.place)
}

func (r *Ranking[V]) place(key core.Key, a attempt) {
	e := r.source.elements.Get(key)
	if e == nil {
		return
	}
	from := r.rankOrNone(key)
	r.order.remove(key)
	r.failed.note(r.graph, key, a, r.graph.try(a, func() { r.order.insert(Entry[V]{key, e.value}) }))
	r.moved(key, from, r.rankOrNone(key))
}

func (r *Ranking[V]) rankOrNone(key core.Key) int {
	if rank, ok := r.order.rankOf(key); ok {
		return rank
	}
	return math.MaxInt
}

// moved notes what follows from a change of rank, where MaxInt is no rank. If
// key crosses the limit, it sends exactly one other across the other way.
func (r *Ranking[V]) moved(key core.Key, from, to int) {
	low, high := min(from, to), max(from, to)
	if low >= r.limit {
		return
	}
	r.signal.invalidate()
	if r.ranks != nil {
		r.shift(span{low, high})
	}
	if high < r.limit {
		return
	}
	r.reconsider(key)
	edge := r.limit
	if from < to {
		edge--
	}
	origin := r.DB().Origin()
	if origin == database.Arrived || origin == database.Departed {
		origin = database.Live // the other was here all along, and its logic has yet to run
	}
	if other, ok := r.order.at(edge); ok {
		r.DB().WithOrigin(origin, func() { r.reconsider(other.Key) })
	}
}

func (r *Ranking[V]) shift(s span) {
	r.shifted.add(r.graph, s)
	r.job.request()
}

func (r *Ranking[V]) move() {
	r.moveMembers()
	r.renumber()
}

func (r *Ranking[V]) renumber() {
	r.shifted.sort(func(a, b span) int { return cmp.Compare(a.from, b.from) })
	rank := 0
	r.shifted.drain(r.graph, func(s span) {
		for rank = max(rank, s.from); rank <= s.to && rank < r.members.Len() && !r.ranks.closed; rank++ {
			entry, _ := r.order.at(rank)
			r.ranks.put(entry.Key, rank)
		}
	})
}
