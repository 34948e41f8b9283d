package computeds_test

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/computeds"
)

func TestCollectionGivesTrueDiffs(t *testing.T) {
	w := newWorld()
	key := w.spawn(10)[0]
	diffs := record(computeds.Map(w.shown, w.score, func(s Score) int { return int(s / 10) }).Stream())
	for _, writes := range [][]Score{{11}, {20, 30}} {
		for _, score := range writes {
			w.score.Set(key, score)
		}
		w.Settle()
	}
	w.score.Set(key, 40)
	w.Destroy(key)
	w.Settle()
	assert.Equal(t, []computeds.Diff[core.Key, int]{
		{Key: key, Type: database.Added, New: 1},
		{Key: key, Type: database.Changed, Old: 1, New: 3},
		{Key: key, Type: database.Removed, Old: 3},
	}, *diffs)
}

func TestWhenReadsAreUpToDate(t *testing.T) {
	w := newWorld()
	scores := w.scores()
	total, top := computeds.Sum(scores), computeds.Top(scores, 1, computeds.Descending)
	state := func() []int { return []int{int(total.Get()), top.Count()} }
	keys := w.spawn(1, 2)
	assert.Equal(t, []int{3, 0}, state())
	w.score.Set(keys[0], 5)
	assert.Equal(t, []int{3, 0}, state())
	w.Settle()
	assert.Equal(t, []int{7, 1}, state())
	w.Destroy(keys[0])
	assert.Equal(t, []int{2, 0}, state())
	w.Settle()
	assert.Equal(t, []int{2, 1}, state())
}

func TestAnyKeyIsSafe(t *testing.T) {
	w := newWorld()
	name := core.Entity().Forge("ship")
	dead := w.spawn(1)[0]
	w.Destroy(dead)
	w.Spawn(database.Named(name), w.score.Of(1))
	scores := w.scores()
	order := computeds.Sorted(scores, computeds.Ascending)
	for _, key := range []core.Key{name, dead, {}, core.Entity().Forge("nobody"), core.KeyFromBits(math.MaxUint32)} {
		_, mapped := scores.Get(key)
		_, ranked := order.Rank(key)
		want, got := slices.Repeat([]bool{key == name}, 3), []bool{mapped, ranked, order.Contains(key)}
		assert.Equal(t, want, got, key)
	}
	for _, rank := range []int{-1, 1, math.MaxInt} {
		_, ok := order.At(rank)
		assert.False(t, ok)
	}
}

func TestFloatSumIsCorrectlyRounded(t *testing.T) {
	// Small whole numbers at nearby scales make ties and cancellations likely.
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld()
		total := computeds.Sum(computeds.Map(w.shown, w.weight, same))
		scale := rapid.SampledFrom([]int{-1074, -1040, -60, 0, 900}).Draw(t, "scale")
		for range 20 {
			term := math.Ldexp(float64(rapid.IntRange(-3, 3).Draw(t, "digits")), scale+rapid.IntRange(0, 123).Draw(t, "shift"))
			w.Spawn(w.weight.Of(Weight(term)))
			requireSameFloat(t, exactly(maps.Values(valuesOf(w.All(), w.weight))), float64(total.Get()))
		}
	})
}

func TestFloatSumAtTheEdges(t *testing.T) {
	inf, most := Weight(math.Inf(1)), Weight(math.MaxFloat64)
	w := newWorld()
	w.Spawn(w.weight.Of(1))
	total := computeds.Sum(computeds.Map(w.shown, w.weight, same))
	for _, c := range []struct {
		terms []Weight
		want  float64
	}{
		{[]Weight{0x1p-53}, 1},
		{[]Weight{0x1p-53, 0x1p-1074}, 1 + 0x1p-52},
		{[]Weight{most, most, -most, -most}, 1},
		{[]Weight{most, most}, math.Inf(1)},
		{[]Weight{-inf, most}, math.Inf(-1)},
		{[]Weight{inf, -inf}, math.NaN()},
		{[]Weight{Weight(math.NaN())}, math.NaN()},
	} {
		keys := make([]core.Key, len(c.terms))
		w.SpawnInto(keys, w.weight.OfEach(c.terms))
		requireSameFloat(t, c.want, float64(total.Get()))
		w.DestroyMany(keys)
		require.Equal(t, Weight(1), total.Get())
	}
}

func TestFloatSumDoesNotDrift(t *testing.T) {
	w, keys, random := newWorld(), make([]core.Key, 1000), rand.New(rand.NewPCG(1, 2))
	w.SpawnInto(keys, w.weight.Of(0))
	total := computeds.Sum(computeds.Map(w.shown, w.weight, same))
	for round := range 2000 {
		for _, key := range keys { // ever smaller, so that any residue would swamp the sum
			w.weight.Set(key, Weight(math.Ldexp(random.NormFloat64(), 100-round/10)))
		}
		w.Settle()
	}
	assert.Equal(t, exactly(maps.Values(valuesOf(w.All(), w.weight))), float64(total.Get()))
}

func TestSumOfOtherNumbers(t *testing.T) {
	w := newWorld()
	keys := w.spawn(200, 100)
	bytes := computeds.Sum(computeds.Map(w.shown, w.score, func(s Score) uint8 { return uint8(s) }))
	halves := computeds.Sum(computeds.Map(w.shown, w.score, func(s Score) float32 { return float32(s) / 8 }))
	assert.Equal(t, uint8(44), bytes.Get())
	w.Destroy(keys[0])
	assert.Equal(t, uint8(100), bytes.Get())
	assert.Equal(t, float32(12.5), halves.Get())
}

func TestNaNComesLastAndTiesGoByKey(t *testing.T) {
	w, keys := newWorld(), make([]core.Key, 4)
	w.SpawnInto(keys, w.weight.OfEach([]Weight{Weight(math.NaN()), 2, 1, 2}))
	weights := computeds.Map(w.shown, w.weight, same)
	assert.Equal(t, []core.Key{keys[2], keys[1], keys[3], keys[0]}, slices.Collect(computeds.Sorted(weights, computeds.Ascending).All()))
	assert.Equal(t, []core.Key{keys[1], keys[3], keys[2], keys[0]}, slices.Collect(computeds.Sorted(weights, computeds.Descending).All()))
	least, most, index := computeds.Min(weights), computeds.Max(weights), computeds.NewIndex(weights)
	assert.Equal(t, []core.Key{keys[2], keys[1]}, []core.Key{least.Get().Key, most.Get().Key})
	assert.Zero(t, index.Count(Weight(math.NaN())))
	assert.Equal(t, 2, computeds.SumBy(weights, weights).Count())

	w.DestroyMany(keys[1:])
	assert.Equal(t, keys[0], least.Get().Key)
	w.Clear()
	assert.Zero(t, most.Get())
}

func TestTopTellsOnlyOfNetChanges(t *testing.T) {
	w := newWorld()
	keys := w.spawn(5, 4, 3, 2)
	top := computeds.Top(w.scores(), 2, computeds.Descending)
	var log []string
	top.Events().Subscribe(func(e database.Event) {
		score, _ := w.score.Get(e.Key)
		rank, _ := top.Rank(e.Key)
		log = append(log, fmt.Sprint(e.Type, " score ", score, " rank ", rank))
	})
	w.EditMany(keys, w.score.OfEach([]Score{14, 15, 13, 12})) // each in turn passes the others
	w.Settle()
	assert.Empty(t, log)
	w.Destroy(keys[0])
	w.Settle()
	assert.Equal(t, []string{"removing score 14 rank 1", "removed score 0 rank 0", "added score 13 rank 1"}, log)
}

func TestUniqueIndex(t *testing.T) {
	w := newWorld()
	keys := w.spawn(1, 2)
	index := computeds.NewUniqueIndex(w.scores())
	holder := func(scores ...Score) core.Key {
		w.EditMany(keys, w.score.OfEach(scores))
		w.Settle()
		key, _ := index.Get(1)
		return key
	}
	assert.Equal(t, keys[1], holder(2, 1))
	assert.Empty(t, w.errors, "a swap is no clash")
	assert.Equal(t, keys[0], holder(1, 1))
	assert.Equal(t, keys[1], holder(3, 1))
	require.Len(t, w.errors, 1)
	require.ErrorIs(t, w.errors[0], computeds.ErrDuplicate)
	assert.ErrorContains(t, w.errors[0], fmt.Sprintf(`%v and %v both have "1"`, keys[0], keys[1]))
}

func TestDerivedComponent(t *testing.T) {
	w := newWorld()
	double := database.Register[Double](w.DB)
	stray := w.Spawn(double.Of(9))
	stop := computeds.Derive(double, computeds.Map(w.shown, w.score, func(s Score) Double { return Double(2 * s) }))
	all := func() map[core.Key]Double { return valuesOf(w.All(), double) }
	assert.False(t, double.Has(stray))

	keys := w.spawn(1, 2)
	assert.Equal(t, map[core.Key]Double{keys[0]: 2, keys[1]: 4}, all())
	double.Remove(keys[0])
	w.score.Remove(keys[1])
	assert.Equal(t, map[core.Key]Double{keys[0]: 2}, all())
	w.score.Set(keys[0], 3)
	w.Settle()
	stop()
	w.score.Remove(keys[0])
	assert.Equal(t, map[core.Key]Double{keys[0]: 6}, all())
}

func TestOriginIsPassedOn(t *testing.T) {
	w := newWorld()
	key, double, scores := w.spawn(1)[0], database.Register[Double](w.DB), w.scores()
	high := computeds.Filter(w.shown, w.score, func(s Score) bool { return s > 1 })
	top := computeds.Top(computeds.Map(high, w.score, same), 1, computeds.Descending)
	computeds.Derive(double, computeds.Map(top, w.score, func(s Score) Double { return Double(s) }))
	var origins []database.Origin
	top.Added().Subscribe(func(e database.Event) { origins = append(origins, e.Origin) })
	double.Added().Subscribe(func(e database.ValueEvent[Double]) { origins = append(origins, e.Origin) })
	scores.Stream().Subscribe(func(d computeds.Diff[core.Key, Score]) { origins = append(origins, d.Origin) })
	computeds.Sum(scores).Stream().Subscribe(func(Score) { origins = append(origins, w.Origin()) })

	w.Settle()
	origins = nil
	w.WithOrigin(database.Rewound, func() { w.score.Set(key, 2) })
	w.Settle()
	assert.Equal(t, slices.Repeat([]database.Origin{database.Rewound}, 4), origins)
}

func TestWhoeverAnArrivalDisplacesLeavesLive(t *testing.T) {
	w := newWorld()
	top, resident := computeds.Top(w.scores(), 1, computeds.Descending), w.spawn(1)[0]
	w.Settle()
	events := record(top.Events())
	var newcomer core.Key
	w.WithOrigin(database.Arrived, func() { newcomer = w.spawn(2, 3)[1] })
	w.Settle()
	assert.Equal(t, []database.Event{
		{Key: resident, Type: database.Removing, Origin: database.Live},
		{Key: resident, Type: database.Removed, Origin: database.Live},
		{Key: newcomer, Type: database.Added, Origin: database.Arrived},
	}, *events)
}

func TestCloseEmptiesAndLetsGo(t *testing.T) {
	w := newWorld()
	keys, scores := w.spawn(1, 2), w.scores()
	filter := computeds.Filter(w.shown, w.score, func(Score) bool { return true })
	order := computeds.Sorted(scores, computeds.Ascending)
	ranks, index, totals, total := order.Ranks(), computeds.NewIndex(scores), computeds.SumBy(scores, scores), computeds.Sum(scores)
	left, dropped := record(filter.Events()), record(order.Events())
	counts := func() []int {
		return []int{filter.Count(), order.Count(), ranks.Count(), index.Count(1), totals.Count()}
	}
	assert.Equal(t, []int{2, 2, 2, 1, 2}, counts())

	w.spawn(3) // leaves work undone
	for range 2 {
		filter.Close()
		order.Close()
		index.Close()
		totals.Close()
	}
	w.score.Set(keys[0], 4)
	w.Settle()
	assert.Equal(t, []int{0, 0, 0, 0, 0}, counts())
	assert.Len(t, *left, 4)
	assert.Equal(t, *left, *dropped)

	assert.Equal(t, Score(9), total.Get())
	scores.Close()
	assert.Zero(t, total.Get())
	assert.False(t, w.score.Tracked())
}

func TestTotalsAreInputs(t *testing.T) {
	w := newWorld()
	keys := w.spawn(1, 2, 3)
	scores := w.scores()
	totals := computeds.SumBy(computeds.Convert(scores, func(s Score) Score { return s % 2 }), scores)
	odd := record(computeds.New(w.DB, func() string { return fmt.Sprint(totals.Get(1)) }).Stream())
	for _, key := range keys {
		w.score.Set(key, 4)
		w.Settle()
	}
	assert.Equal(t, []string{"4 true", "3 true", "0 false"}, *odd)
}

func TestCountByFollowsItsLabelsAndLeavesNothingBehind(t *testing.T) {
	w := newWorld()
	keys := w.spawn(1, 2, 2)
	scores := w.scores()
	before := computeds.Describe(w.DB)
	counts := computeds.CountBy(scores)
	assert.Equal(t, map[Score]int{1: 1, 2: 2}, maps.Collect(counts.All()))

	w.score.Set(keys[0], 2)
	w.Destroy(keys[1])
	w.spawn(3)
	w.Settle()
	assert.Equal(t, map[Score]int{2: 2, 3: 1}, maps.Collect(counts.All()))

	counts.Close()
	assert.Equal(t, before, computeds.Describe(w.DB))
}

func TestLoopsQueueChangesAndCanBeLeft(t *testing.T) {
	w := newWorld()
	w.spawn(slices.Repeat([]Score{1}, 6)...)
	scores := w.scores()
	for i, all := range []iter.Seq[core.Key]{
		func(yield func(core.Key) bool) {
			scores.All()(func(key core.Key, _ Score) bool { return yield(key) })
		},
		computeds.Filter(w.shown, w.score, func(Score) bool { return true }).All(),
		computeds.Sorted(scores, computeds.Ascending).All(),
		computeds.NewIndex(scores).All(1),
	} {
		for key := range all {
			w.Destroy(key)
			assert.Equal(t, 6-i, scores.Count())
			break
		}
		assert.Equal(t, 5-i, scores.Count())
	}
}

type tags []string

func (t tags) Clone() tags { return slices.Clone(t) }

func TestListsAreClonedDeeply(t *testing.T) {
	list := computeds.List[tags]{{Value: tags{"a"}}}
	list.Clone()[0].Value[0] = "b"
	assert.Equal(t, tags{"a"}, list[0].Value)
}
