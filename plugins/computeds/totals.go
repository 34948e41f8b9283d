package computeds

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Totals is a [Sum] for each label that some entity has. It changes when the
// world settles.
type Totals[K cmp.Ordered, N Number] struct {
	labels  *Collection[K]
	amounts *Collection[N]
	detach  []func()
	job     *node
	signal  *node
	diffs   *database.Emitter[Diff[K, N]]

	shares  core.KeyMap[share[K, N]]
	buckets map[K]*bucket[K, N]
	totals  map[K]N // as last published
	pending backlog[core.Key]
	touched backlog[*bucket[K, N]]
}

// A share is what one entity has put in a bucket.
type share[K cmp.Ordered, N Number] struct {
	bucket *bucket[K, N]
	amount N
}

type bucket[K cmp.Ordered, N Number] struct {
	label   K
	sum     *accumulator[N]
	shares  int
	touched bool
}

// SumBy sums amounts by label, over the entities that are in both collections.
// A label that is NaN is left out.
func SumBy[K cmp.Ordered, N Number](labels *Collection[K], amounts *Collection[N], options ...Option) *Totals[K, N] {
	return newTotals(named(options, amounts.name+" by "+labels.name), labels, amounts)
}

// CountBy counts the entities that have each label. It is otherwise like [SumBy].
func CountBy[K cmp.Ordered](labels *Collection[K], options ...Option) *Totals[K, int] {
	name := named(options, "count by "+labels.name)
	ones := Convert(labels, func(K) int { return 1 })
	t := newTotals(name, labels, ones)
	t.detach = append(t.detach, ones.Close)
	return t
}

func newTotals[K cmp.Ordered, N Number](name string, labels *Collection[K], amounts *Collection[N]) *Totals[K, N] {
	g := labels.graph
	if amounts.graph != g {
		panic("computeds: " + name + ": the collections belong to different worlds: take both from one")
	}
	t := &Totals[K, N]{labels: labels, amounts: amounts, buckets: map[K]*bucket[K, N]{}, totals: map[K]N{}}
	t.job = g.newJob(name, t.catchUp, labels.signal, amounts.signal)
	t.signal = g.newNode(name, t.job)
	g.catalog.add(t.job, labels.name, amounts.name)
	t.diffs = newDiffEmitter(g, name, t.All())
	t.detach = []func(){
		labels.attach(sink[K]{apply: func(d Diff[core.Key, K]) { t.note(d.Key) }}),
		amounts.attach(sink[N]{apply: func(d Diff[core.Key, N]) { t.note(d.Key) }}),
	}
	g.initialize(name, t.catchUp)
	return t
}

// Get returns a label's total.
func (t *Totals[K, N]) Get(label K) (N, bool) {
	t.signal.track()
	total, ok := t.totals[label]
	return total, ok
}

// Count returns the number of labels.
func (t *Totals[K, N]) Count() int {
	t.signal.track()
	return len(t.totals)
}

// All yields the totals in the order of their labels, which it sorts first.
func (t *Totals[K, N]) All() iter.Seq2[K, N] {
	return func(yield func(K, N) bool) {
		t.signal.track()
		for _, label := range slices.Sorted(maps.Keys(t.totals)) {
			if total, ok := t.totals[label]; ok && !yield(label, total) {
				return
			}
		}
	}
}

// Stream returns the stream of diffs. A newcomer first gets an Added for each
// present total. Any goroutine may call it.
func (t *Totals[K, N]) Stream() *core.Stream[Diff[K, N]] { return t.diffs.Stream() }

// Close removes every total and ends the stream. Inside a loop or a callback it
// is queued.
func (t *Totals[K, N]) Close() {
	t.job.graph.inTurn("close of "+t.job.name, func() {
		for _, detach := range t.detach {
			detach()
		}
		for key := range t.shares.All() {
			t.withdraw(key)
		}
		t.pending = backlog[core.Key]{}
		t.catchUp()
		t.job.retire()
		t.diffs.Close()
	})
}

// note takes an entity's share out at once, because its slot may be reused
// before the world settles.
func (t *Totals[K, N]) note(key core.Key) {
	t.withdraw(key)
	t.pending.add(t.job.graph, key)
	t.job.request()
}

func (t *Totals[K, N]) withdraw(key core.Key) {
	if s := t.shares.Get(key); s != nil {
		t.book(*s, -1)
		t.shares.Delete(key)
	}
}

func (t *Totals[K, N]) deposit(key core.Key) {
	label, amount := t.labels.elements.Get(key), t.amounts.elements.Get(key)
	if label == nil || amount == nil || isNaN(label.value) || t.shares.Get(key) != nil {
		return
	}
	b := t.buckets[label.value]
	if b == nil {
		b = &bucket[K, N]{label: label.value, sum: newAccumulator[N]()}
		t.buckets[b.label] = b
	}
	s, _ := t.shares.Put(key)
	*s = share[K, N]{b, amount.value}
	t.book(*s, +1)
}

func (t *Totals[K, N]) book(s share[K, N], sign int) {
	b := s.bucket
	b.sum.add(s.amount, int64(sign))
	if b.shares += sign; !b.touched {
		b.touched = true
		t.touched.add(t.job.graph, b)
	}
}

func (t *Totals[K, N]) catchUp() {
	t.pending.drain(t.job.graph, t.deposit)
	t.touched.drain(t.job.graph, t.publish)
}

func (t *Totals[K, N]) publish(b *bucket[K, N]) {
	b.touched = false
	old, had := t.totals[b.label]
	d := Diff[K, N]{Key: b.label, Type: database.Changed, Origin: t.job.graph.db.Origin(), Old: old, New: b.sum.result()}
	t.totals[b.label] = d.New
	switch {
	case b.shares == 0:
		d.Type = database.Removed
		delete(t.buckets, b.label)
		delete(t.totals, b.label)
	case !had:
		d.Type = database.Added
	case t.amounts.equal(old, d.New):
		return
	}
	t.signal.invalidate()
	t.diffs.Publish(d)
}
