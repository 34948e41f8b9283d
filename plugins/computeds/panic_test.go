package computeds_test

import (
	"cmp"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/computeds"
)

// fails makes a change and settles, which must panic. The next settling must not.
func (w *world) fails(t *testing.T, change func()) {
	t.Helper()
	require.Error(t, w.Guard(func() { change(); w.Settle() }))
	require.NoError(t, w.Guard(w.Settle))
	require.Empty(t, w.errors)
}

func TestAPanicInAFoldLeavesItsSiblingsRight(t *testing.T) {
	w := newWorld()
	scores := w.scores()
	shares := computeds.Fold(scores, 0, func(sum, s Score) Score { return sum + 100/s }, func(sum, s Score) Score { return sum - 100/s })
	sent := record(shares.Stream())
	total, order, index := computeds.Sum(scores), computeds.Sorted(scores, computeds.Descending), computeds.NewIndex(scores)
	keys := w.spawn(5, 10)
	w.Settle()

	w.fails(t, func() { w.score.Set(keys[0], 0) })
	assert.Equal(t, []int{10, 2, 1, 0}, []int{int(total.Get()), order.Count(), index.Count(0), index.Count(5)})
	require.ErrorContains(t, w.Guard(func() { shares.Get() }), "divide by zero")

	w.Destroy(keys[0])
	w.Settle()
	assert.Equal(t, []int{10, 1, 0}, []int{int(total.Get()), order.Count(), index.Count(0)})
	assert.Equal(t, []Score{0, 30, 10}, *sent)
}

func TestAMemberWhoseFunctionPanickedGetsItsElementLater(t *testing.T) {
	w := newWorld()
	offset, calls := computeds.NewProperty(w.DB, Score(0)), 0
	shares := computeds.Map(w.shown, w.score, func(s Score) Score { calls++; return 12 / (s + offset.Get()) })
	var keys []core.Key
	w.fails(t, func() { keys = w.spawn(0, 2, 0, 0) })
	assert.Equal(t, map[core.Key]Score{keys[1]: 6}, maps.Collect(shares.All()))

	calls = 0
	w.Settle()
	assert.Equal(t, 1, calls, "the retries stop at the first that still panics")

	w.score.Set(keys[0], 3)
	w.Destroy(keys[3])
	w.Settle()
	assert.Equal(t, map[core.Key]Score{keys[0]: 4, keys[1]: 6}, maps.Collect(shares.All()))
	offset.Set(1)
	w.Settle()
	assert.Equal(t, map[core.Key]Score{keys[0]: 3, keys[1]: 4, keys[2]: 12}, maps.Collect(shares.All()))
}

func TestAMapFollowsAnInputThatPanickedForAWhile(t *testing.T) {
	w := newWorld()
	key, divisor := w.spawn(2)[0], computeds.NewProperty(w.DB, Score(1))
	factor := computeds.New(w.DB, func() Score { return 12 / divisor.Get() })
	scaled := computeds.Map(w.shown, w.score, func(s Score) Score { return s * factor.Get() })
	w.fails(t, func() { divisor.Set(0); w.score.Set(key, 3) })
	divisor.Set(1)
	w.Settle()
	assert.Equal(t, map[core.Key]Score{key: 36}, maps.Collect(scaled.All()))
}

func TestAnElementThatCannotBeComparedIsLeftOut(t *testing.T) {
	w := newWorld()
	keys := w.spawn(1, 2, 3)
	top := computeds.Top(w.scores(), 2, func(a, b Score) int { return cmp.Compare(60/a, 60/b) })
	top.Events().Subscribe(func(database.Event) { assert.Len(t, slices.Collect(top.All()), top.Count()) })
	w.fails(t, func() { w.score.Set(keys[2], 0) })
	assert.Equal(t, []core.Key{keys[1], keys[0]}, slices.Collect(top.All()))
	w.score.Set(keys[2], 5)
	w.Settle()
	assert.Equal(t, []core.Key{keys[2], keys[1]}, slices.Collect(top.All()))
}

// The first element is compared with nothing, so it is the later ones that fail.
func TestARankingRecoversWhenTheElementToBlameGoes(t *testing.T) {
	w := newWorld()
	culprit := w.spawn(0)[0]
	order := computeds.Sorted(w.scores(), func(a, b Score) int { return cmp.Compare(60/a, 60/b) })
	var keys []core.Key
	w.fails(t, func() { keys = w.spawn(3, 2, 1) })
	w.Destroy(culprit)
	w.Settle()
	assert.Equal(t, keys, slices.Collect(order.All()))
}

type touchy int

func (touchy) Equal(touchy) bool { panic("in Equal") }

func TestResultsDifferIfEqualPanics(t *testing.T) {
	w := newWorld()
	key, mirrored := w.spawn(1)[0], database.Register[touchy](w.DB)
	elements := computeds.Map(w.shown, w.score, func(s Score) touchy { return touchy(s) })
	sent := record(computeds.Sum(elements).Stream())
	require.Error(t, w.Guard(func() { computeds.Derive(mirrored, elements) }))
	journal, err := w.NewJournal()
	require.NoError(t, err)
	require.NoError(t, journal.Include(w.score, mirrored))
	before := journal.Checkpoint()

	w.fails(t, func() { w.score.Set(key, 2) })
	assert.Equal(t, map[core.Key]touchy{key: 2}, valuesOf(w.All(), mirrored))
	w.fails(t, func() { assert.NoError(t, journal.Rewind(before)) })
	assert.Equal(t, map[core.Key]touchy{key: 1}, valuesOf(w.All(), mirrored))
	assert.Equal(t, []touchy{1, 2, 1}, *sent)
}

type uncloneable []int

func (uncloneable) Clone() uncloneable { panic("in Clone") }

func TestAPanicInCloneCostsOnlyTheObserver(t *testing.T) {
	w := newWorld()
	defer w.Close()
	key := w.spawn(1)[0]
	lists := computeds.Map(w.shown, w.score, func(s Score) uncloneable { return uncloneable{int(s)} })
	first := computeds.New(w.DB, func() uncloneable { list, _ := lists.Get(key); return list })
	lists.Stream().Observe(t.Context())
	first.Stream().Observe(t.Context())
	diffs, sent := record(lists.Stream()), record(first.Stream())
	w.fails(t, func() {})
	w.fails(t, func() { w.score.Set(key, 2) })
	assert.Len(t, *diffs, 2)
	assert.Equal(t, []uncloneable{{1}, {2}}, *sent)
}

func TestAnUnhashableElementIsLeftOutOfAnIndex(t *testing.T) {
	w := newWorld()
	elements := computeds.Map(w.shown, w.score, func(s Score) any { return map[bool]any{true: []int{}, false: s}[s == 0] })
	index, count := computeds.NewIndex(elements), computeds.Sum(computeds.Convert(elements, func(any) int { return 1 }))
	var keys []core.Key
	w.fails(t, func() { keys = w.spawn(0, 1) })
	assert.Equal(t, 2, count.Get())
	w.score.Set(keys[0], 1)
	w.Settle()
	assert.Equal(t, 2, index.Count(Score(1)))
}

func TestASubscriberThatPanicsIsGreetedInFull(t *testing.T) {
	w := newWorld()
	w.spawn(1, 2)
	scores, calls := w.scores(), 0
	total := computeds.Sum(scores)
	w.fails(t, func() {
		scores.Stream().Subscribe(func(computeds.Diff[core.Key, Score]) { calls++; panic("in a subscriber") })
		total.Stream().Subscribe(func(Score) { calls++; panic("in a subscriber") })
	})
	diffs, sent := record(scores.Stream()), record(total.Stream())
	w.fails(t, func() { w.spawn(3) })
	assert.Equal(t, 5, calls)
	assert.Len(t, *diffs, 3)
	assert.Equal(t, []Score{3, 6}, *sent)
}

func TestAValueThatPanicsIsPushedOnceItWorks(t *testing.T) {
	w := newWorld()
	p, broken := computeds.NewProperty(w.DB, 1), false
	v := computeds.New(w.DB, func() int {
		n := p.Get()
		if broken {
			panic("for now")
		}
		return n
	})
	sent := record(v.Stream())
	w.fails(t, func() { broken = true; p.Set(2) })
	broken = false
	assert.Equal(t, 2, v.Get())
	w.Settle()
	assert.Equal(t, []int{1, 2}, *sent)

	w.fails(t, func() { broken = true; p.Set(3); v.Close() })
	assert.Equal(t, 2, v.Get(), "it is closed all the same")
}

func TestSettlingAloneHealsWhatHasPanickedTwice(t *testing.T) {
	w, broken := newWorld(), false
	check := func(s Score) Score {
		if broken {
			panic("for now")
		}
		return s
	}
	keys, scores := w.spawn(1, 2), w.scores()
	mapped, sum := computeds.Map(w.shown, w.score, check), computeds.Sum(scores)
	order := computeds.Sorted(scores, func(a, b Score) int { return int(check(a) - b) })
	sent := record(computeds.New(w.DB, func() Score { return check(sum.Get()) }).Stream())
	w.Settle()

	w.fails(t, func() { broken = true; w.score.Set(keys[0], 5) })
	broken = false
	w.Settle()
	assert.Equal(t, map[core.Key]Score{keys[0]: 5, keys[1]: 2}, maps.Collect(mapped.All()))
	assert.Equal(t, 2, order.Count())
	assert.Equal(t, []Score{3, 7}, *sent)
}
