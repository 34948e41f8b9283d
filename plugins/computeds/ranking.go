package computeds

import (
	"cmp"
	"fmt"
	"iter"
	"math"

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

// A Ranking is a group in the order of its members' elements. Equal elements are
// in the order of their keys. It implements [database.Members], so it can drive a
// system, a view or another computed.
type Ranking[V any] struct {
	_ [0]func() // rankings are not comparable
	*database.Streams
	untyped anyRanking
	list    *Value[List[V]]
}

var _ database.Members = (*Ranking[int])(nil)

// Sorted returns the ranking of all the entities of a collection. Compare is
// [Ascending], [Descending] or any function that would suit [slices.SortFunc],
// and must depend only on its arguments. A change costs O(log n).
func Sorted[V any](c *Collection[V], compare func(a, b V) int, options ...Option) *Ranking[V] {
	r := newRanking(named(options, "sorted "+c.untyped.title()), c.untyped, math.MaxInt, byAddress(compare), (*List[V])(nil))
	return &Ranking[V]{Streams: r.streams(), untyped: r, list: &Value[List[V]]{untyped: r.listValue()}}
}

// Top is [Sorted] with only the first k as members. It keeps in order only those that are
// near the front, so a change to any other costs one comparison. O(log n) is then an average:
// when too few are left near the front, it looks at every element once.
func Top[V any](c *Collection[V], k int, compare func(a, b V) int, options ...Option) *Ranking[V] {
	r := newRanking(nameOfTop(c.untyped, k, options), c.untyped, k, byAddress(compare), (*List[V])(nil))
	return &Ranking[V]{Streams: r.streams(), untyped: r, list: &Value[List[V]]{untyped: r.listValue()}}
}

func nameOfTop(c anyCollection, k int, options []Option) string {
	if k < 0 {
		panic(fmt.Sprintf("computeds: Top %d of %s: k must not be negative", k, c.title()))
	}
	return named(options, fmt.Sprintf("top %d of %s", k, c.title()))
}

// Count returns the number of members.
func (r *Ranking[V]) Count() int { return r.untyped.count() }

// Contains reports whether key stands for a member. A computed that calls it depends on
// that entity alone, unless the key is forged.
func (r *Ranking[V]) Contains(key core.Key) bool { return r.untyped.contains(key) }

// All yields the members in order. It is a loop, so structural changes are
// queued until it ends.
func (r *Ranking[V]) All() iter.Seq[core.Key] {
	return func(yield func(core.Key) bool) { loopRanking(r.untyped, yield) }
}

// Rank returns a member's place, counting from zero, in O(log n).
func (r *Ranking[V]) Rank(key core.Key) (int, bool) { return r.untyped.rank(key) }

// At returns the member with a rank, in O(log n).
func (r *Ranking[V]) At(rank int) (Entry[V], bool) {
	key, element := r.untyped.at(rank)
	return Entry[V]{key, *(*V)(element)}, !key.IsZero()
}

// List returns the value that lists the members in order. It makes a new list,
// when asked, after each change among them. Any goroutine may call it.
//
// It panics if copies of V would alias; see [core.Cloner].
func (r *Ranking[V]) List() *Value[List[V]] {
	r.untyped.mustList()
	return r.list
}

// Ranks returns the collection of each member's rank. From the first call on, a
// change also costs O(log n) for each member that it moves.
func (r *Ranking[V]) Ranks() *Collection[int] { return r.untyped.openRanks() }

// Close has every member leave, and ends the ranking's streams. Inside a loop or
// a callback it is queued.
func (r *Ranking[V]) Close() { r.untyped.closeInTurn() }

func (r *Ranking[V]) computedGroup() anyGroup { return r.untyped }

// A ranking is a Ranking of any type.
type ranking struct {
	membership
	source     *collection
	detach     func()
	limit      int
	order      sequence // of the elements that are not behind the cutoff; at rest, the members are a prefix
	cutoff     cutoff
	list       *value
	aliases    error       // why lists cannot be cloned, if so
	ranks      *collection // nil until asked for
	typedRanks *Collection[int]

	placing *node             // the job that keeps the order
	pending backlog[core.Key] // whose elements have come or changed
	failed  failures          // these are left out of the order
	shifted backlog[span]     // kept only for ranks
}

// A span is the ranks from one to another, inclusive.
type span struct{ from, to int }

// newRanking takes a nil pointer to the type of its list.
func newRanking(name string, source anyCollection, limit int, compare comparison, list any) anyRanking {
	c := source.(*collection)
	r := &ranking{source: c, limit: limit, order: newSequence(c.values.typ, compare)}
	r.placing = c.graph.newJob(name, r.placeAll, c.signal)
	r.open(name, c.signal, r, r.loop)
	if limit != math.MaxInt {
		r.job.prepare = r.warnLeaversByKey
	}
	r.openList(name, list)
	r.list.node.peek = r.peek
	r.detach = c.attach(sink{warn: r.warn, apply: r.apply})
	c.graph.initialize(name, func() {
		r.placeAll()
		r.sync()
	})
	return r
}

// warnLeaversByKey keeps the order of events from depending on where the cutoff is.
func (r *ranking) warnLeaversByKey() {
	r.candidates.sort(core.Key.Compare)
	r.warnLeavers()
}

func (r *ranking) loop(yield func(core.Key) bool) {
	r.signal.track()
	r.graph.db.Hold()
	r.entries(func(key core.Key, _ address) bool { return yield(key) })
	r.graph.db.Release()
}

func (r *ranking) rank(key core.Key) (int, bool) {
	r.signal.track()
	if key = r.graph.allocated(key); !r.has(key) {
		return 0, false
	}
	return r.order.rankOf(key)
}

// at returns the member with a rank, or the zero key and the zero value.
func (r *ranking) at(rank int) (core.Key, address) {
	r.signal.track()
	if key, element := r.order.at(rank); r.has(key) {
		return key, element
	}
	return core.Key{}, r.order.values.at(0)
}

func (r *ranking) openRanks() *Collection[int] {
	if r.ranks == nil {
		r.ranks = newCollection("ranks in "+r.job.name, typeOf[int](r.graph.db), r.job)
		r.typedRanks = typed[int](r.ranks)
		for key := range r.members.All() {
			if rank, ok := r.order.rankOf(key); ok {
				r.putRank(key, rank)
			}
		}
		r.shift(span{0, math.MaxInt}) // for those that are about to join
	}
	return r.typedRanks
}

func (r *ranking) putRank(key core.Key, rank int) {
	ranks := r.ranks
	value := ranks.values.allocate()
	*(*int)(ranks.values.at(value)) = rank
	ranks.put(key, value)
}

func (r *ranking) closeInTurn() {
	r.graph.inTurn("close of "+r.job.name, func() {
		r.detach()
		for key := range r.members.All() {
			r.warn(key)
			r.leave(key)
		}
		r.order = newSequence(r.order.values.typ, r.order.compare)
		r.cutoff, r.pending, r.failed = cutoff{}, backlog[core.Key]{}, failures{}
		if r.ranks != nil {
			r.ranks.close()
		}
		r.list.close()
		r.feed.Close()
	})
}

func (r *ranking) entries(yield func(core.Key, address) bool) {
	remaining := r.members.Len()
	stopped := false
	r.order.walk(r.order.root, func(key core.Key, element address) bool {
		if r.has(key) {
			remaining--
			stopped = !yield(key, element)
		}
		return !stopped && remaining > 0
	})
	if stopped || remaining == 0 {
		return
	}
	for key := range r.failed.All() { // a member that cannot be compared is last until it has left
		if element := r.source.find(key); element != nil && r.has(key) && !yield(key, element) {
			return
		}
	}
}

func (r *ranking) belongs(key core.Key) (rank int, ok bool) {
	rank, ok = r.order.rankOf(key)
	return rank, ok && rank < r.limit
}

func (r *ranking) warn(key core.Key) {
	r.membership.warn(key)
	if r.ranks != nil {
		r.ranks.warn(key)
	}
}

func (r *ranking) leave(key core.Key) {
	r.membership.leave(key)
	if r.ranks != nil {
		r.ranks.remove(key)
	}
}

func (r *ranking) apply(changes []change) {
	for _, ch := range changes {
		if ch.new == 0 {
			r.drop(ch.key)
		} else {
			r.pending.items = append(r.pending.items, ch.key)
		}
	}
	if r.pending.endRun(r.graph) {
		r.placing.request()
	}
}

func (r *ranking) drop(key core.Key) {
	r.membership.warn(key) // if the ranking was made after its source had warned
	if from, ok := r.order.rankOf(key); ok {
		r.takeOut(key)
		r.moved(key, from, math.MaxInt)
	}
	r.leave(key)
	if r.isShort() { // whoever takes its place does so because of this change
		r.pending.items = append(r.pending.items, key)
	}
	// The others may have failed only because they were compared with this one.
	if r.failed.Delete(key); r.failed.Len() != 0 {
		r.placing.request()
	}
}

func (r *ranking) placeAll() {
	switch {
	case r.muchHasChanged():
		r.rebuild(r.leastDepth())
	case r.isShort():
		r.rebuild(r.greaterDepth())
	default:
		r.pending.drainRuns(r.graph, r.placeRun)
	}
	r.failed.retryAll(r.placing, r.place)
	if r.isShort() {
		r.rebuild(r.greaterDepth())
	}
}

func (r *ranking) placeRun(keys []core.Key) {
	for _, key := range keys {
		r.place(key, firstTry)
	}
}

func (r *ranking) place(key core.Key, a attempt) {
	element := r.source.find(key)
	if element == nil {
		return
	}
	from := r.rankOrNone(key)
	r.takeOut(key)
	r.failed.note(r.graph, key, a, r.graph.try(a, func() { r.putIn(key, element) }))
	r.moved(key, from, r.rankOrNone(key))
}

func (r *ranking) rankOrNone(key core.Key) int {
	if rank, ok := r.order.rankOf(key); ok {
		return rank
	}
	return math.MaxInt
}

// moved notes what follows from a change of rank, where MaxInt is no rank. If
// key crosses the limit, it sends exactly one other across the other way.
func (r *ranking) moved(key core.Key, from, to int) {
	low, high := min(from, to), max(from, to)
	if low >= r.limit {
		return
	}
	r.cutoff.blame = r.graph.db.Stamp()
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
	if other, _ := r.order.at(edge); !other.IsZero() {
		r.displace(other)
	}
}

// displace reconsiders an entity that another's change may have sent across the limit.
func (r *ranking) displace(key core.Key) {
	origin := r.graph.db.Origin()
	if origin == database.Arrived || origin == database.Departed {
		origin = database.Live // it was here all along, and its logic has yet to run
	}
	r.graph.db.WithOrigin(origin, func() { r.reconsider(key) })
}

func (r *ranking) shift(s span) {
	r.shifted.add(r.graph, s)
	r.job.request()
}

func (r *ranking) move() {
	r.moveMembers()
	r.renumber()
}

func (r *ranking) renumber() {
	r.shifted.sort(func(a, b span) int { return cmp.Compare(a.from, b.from) })
	rank := 0
	r.shifted.drain(r.graph, func(s span) {
		for rank = max(rank, s.from); rank <= s.to && rank < r.members.Len() && !r.ranks.closed; rank++ {
			key, _ := r.order.at(rank)
			r.putRank(key, rank)
		}
	})
}
