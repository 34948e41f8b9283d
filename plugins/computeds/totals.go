package computeds

import (
	"iter"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Totals is a [Sum] for each label that some entity has. It changes when the
// world settles.
type Totals[K comparable, N Number] struct {
	untyped anyTotals
	buckets map[K]*bucket
	diffs   *database.Emitter[Diff[K, N]]
}

// SumBy sums amounts by label, over the entities that are in both collections. A label
// may be any comparable value, such as a key or a struct. One that is or holds a NaN is left out.
func SumBy[K comparable, N Number](labels *Collection[K], amounts *Collection[N], options ...Option) *Totals[K, N] {
	return newTotals[K, N](named(options, amounts.untyped.title()+" by "+labels.untyped.title()), labels.untyped, amounts.untyped)
}

// CountBy counts the entities that have each label. It is otherwise like [SumBy].
func CountBy[K comparable](labels *Collection[K], options ...Option) *Totals[K, int] {
	name, ones := named(options, "count by "+labels.untyped.title()), onesOf(labels.untyped)
	t := newTotals[K, int](name, labels.untyped, ones)
	t.untyped.onClose(ones.closeInTurn)
	return t
}

func onesOf(c anyCollection) anyCollection {
	return convert(c, nil, typeOf[int](c.db()), func(_ core.Key, _ int32, element address) { *(*int)(element) = 1 })
}

func newTotals[K comparable, N Number](name string, labels, amounts anyCollection) *Totals[K, N] {
	db := labels.db()
	t := &Totals[K, N]{buckets: map[K]*bucket{}, diffs: database.NewEmitter[Diff[K, N]](db, name)}
	t.untyped = untypedTotals(labels, amounts, t.diffs,
		func(element address) *bucket {
			label := *(*K)(element)
			b := t.buckets[label]
			if b == nil && !isNaN(label) {
				b = t.untyped.newBucket(element)
				t.buckets[label] = b
			}
			return b
		},
		func(b *bucket, change database.EventType, old address) {
			d := Diff[K, N]{*(*K)(b.label), change, db.Origin(), *(*N)(old), *(*N)(b.total)}
			if change == database.Removed {
				delete(t.buckets, d.Key)
			}
			t.diffs.Publish(d)
		})
	all := func(yield func(label, total any) bool) {
		t.All()(func(label K, total N) bool { return yield(label, total) })
	}
	t.untyped.open(name, all, func(sub *core.AnySubscriber) {
		t.All()(func(label K, total N) bool {
			db.Protect(func() { sub.Deliver(&Diff[K, N]{Key: label, Type: database.Added, Origin: db.Origin(), New: total}) })
			return true
		})
	})
	return t
}

// Get returns a label's total. A computed that calls it depends on that total alone or,
// while there is none, on the arrival of new labels.
func (t *Totals[K, N]) Get(label K) (N, bool) {
	b := t.buckets[label]
	if !t.untyped.track(b) {
		return 0, false
	}
	return *(*N)(b.total), true
}

// Count returns the number of labels.
func (t *Totals[K, N]) Count() int { return t.untyped.count() }

// All yields the totals in the order of their labels, which it sorts first. Structs and arrays are
// compared part by part. Pointers and channels have no order, so such labels come oldest first.
func (t *Totals[K, N]) All() iter.Seq2[K, N] {
	return func(yield func(K, N) bool) {
		buckets := make([]*bucket, 0, t.untyped.count())
		for _, b := range t.buckets {
			buckets = append(buckets, b)
		}
		t.untyped.sort(buckets)
		for _, b := range buckets {
			if label := *(*K)(b.label); t.buckets[label] == b && b.published && !yield(label, *(*N)(b.total)) {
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
func (t *Totals[K, N]) Close() { t.untyped.closeInTurn() }

// totals is a Totals of any types.
type totals struct {
	labels, amounts *collection
	diffs           anyEmitter
	bucketOf        func(label address) *bucket // makes it if need be; nil for a NaN
	send            func(b *bucket, change database.EventType, old address)

	detach []func()
	job    *node
	parts  parts // by bucket.id; zero stands for every label that has no total

	shares    core.KeyMap[share]
	deposits  pool    // the amounts of the shares
	old       address // a total, while it is being replaced
	made      uint64  // how many buckets
	published int     // how many buckets are
	pending   backlog[core.Key]
	touched   backlog[*bucket]
}

// A share is what one entity has put in a bucket.
type share struct {
	bucket *bucket
	amount cell
}

type bucket struct {
	id        uint64
	label     address
	sum       *accumulator
	total     address // as last published
	shares    int
	published bool
	touched   bool
}

//go:noinline
func untypedTotals(
	labels, amounts anyCollection, diffs anyEmitter, bucketOf func(address) *bucket, send func(*bucket, database.EventType, address),
) anyTotals {
	return &totals{labels: labels.(*collection), amounts: amounts.(*collection), diffs: diffs, bucketOf: bucketOf, send: send}
}

func (t *totals) onClose(stop func()) { t.detach = append(t.detach, stop) }

func (t *totals) count() int {
	t.parts.whole.track()
	return t.published
}

func (t *totals) open(name string, all func(yield func(label, total any) bool), greet func(*core.AnySubscriber)) {
	g, amount := t.labels.graph, t.amounts.values.typ
	if t.amounts.graph != g {
		panic("computeds: " + name + ": the collections belong to different worlds: take both from one")
	}
	t.deposits, t.old = newPool(amount), amount.newBox().address
	t.job = g.newJob(name, t.catchUp, t.labels.signal, t.amounts.signal)
	t.parts.whole = g.newNode(name, t.job)
	t.job.peek = func(limit int) Contents { return firstOf("totals", t.published, limit, all) }
	g.catalog.add(t.job, t.labels.name, t.amounts.name)
	g.greetInTurn(t.diffs.Source(), greet)
	t.detach = []func(){t.labels.attach(sink{apply: t.note}), t.amounts.attach(sink{apply: t.note})}
	g.initialize(name, t.catchUp)
}

func (t *totals) newBucket(label address) *bucket {
	t.made++
	labelType, amount := t.labels.values.typ, t.deposits.typ
	b := &bucket{id: t.made, label: labelType.newBox().address, sum: newAccumulator(amount), total: amount.newBox().address}
	labelType.assign(b.label, label)
	return b
}

// track makes a bucket, which may be nil, an input. It reports whether the bucket has a total.
func (t *totals) track(b *bucket) bool {
	if b == nil || !b.published {
		t.parts.track(0)
		return false
	}
	t.parts.track(b.id)
	return true
}

func (t *totals) closeInTurn() {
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

// note takes each entity's share out at once, because its slot may be reused
// before the world settles.
func (t *totals) note(changes []change) {
	for _, ch := range changes {
		t.withdraw(ch.key)
		t.pending.add(t.job.graph, ch.key)
	}
	t.job.request()
}

func (t *totals) withdraw(key core.Key) {
	if s := t.shares.Get(key); s != nil {
		t.book(*s, -1)
		t.deposits.release(s.amount)
		t.shares.Delete(key)
	}
}

func (t *totals) deposit(key core.Key) {
	label, amount := t.labels.find(key), t.amounts.find(key)
	if label == nil || amount == nil || t.shares.Get(key) != nil {
		return
	}
	if b := t.bucketOf(label); b != nil {
		s, _ := t.shares.Put(key)
		*s = share{b, t.deposits.allocate()}
		t.deposits.typ.assign(t.deposits.at(s.amount), amount)
		t.book(*s, +1)
	}
}

func (t *totals) book(s share, sign int) {
	b := s.bucket
	b.sum.add(t.deposits.at(s.amount), int64(sign))
	if b.shares += sign; !b.touched {
		b.touched = true
		t.touched.add(t.job.graph, b)
	}
}

func (t *totals) catchUp() {
	t.pending.drain(t.job.graph, t.deposit)
	t.touched.drain(t.job.graph, t.publish)
}

func (t *totals) publish(b *bucket) {
	b.touched = false
	t.deposits.typ.assign(t.old, b.total)
	b.sum.read(b.total)
	change := database.Changed
	switch {
	case b.shares == 0:
		if change = database.Removed; b.published {
			t.published--
		}
	case !b.published:
		change, b.published = database.Added, true
		t.published++
		t.parts.invalidate(0)
	case t.deposits.typ.equal(t.old, b.total):
		return
	}
	t.parts.invalidate(b.id)
	t.send(b, change, t.old)
}
