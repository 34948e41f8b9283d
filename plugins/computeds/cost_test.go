package computeds_test

import (
	"cmp"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/computeds"
)

// crowd spawns n entities in order of score, the worst case for a plain tree.
func (w *world) crowd(n int) []core.Key {
	scores := make([]Score, n)
	for i := range scores {
		scores[i] = Score(i)
	}
	return w.spawn(scores...)
}

func TestWorkFollowsWhatChanged(t *testing.T) {
	const changes = 100
	for _, n := range []int{1000, 100000} {
		w, random := newWorld(), rand.New(rand.NewPCG(1, uint64(n)))
		keys := w.crowd(n)
		var maps, adds, removes, compares int
		scores := computeds.Map(w.shown, w.score, func(s Score) Score { maps++; return s })
		total := computeds.Fold(scores, 0,
			func(sum, s Score) Score { adds++; return sum + s },
			func(sum, s Score) Score { removes++; return sum - s })
		computeds.Top(scores, 10, func(a, b Score) int { compares++; return cmp.Compare(b, a) })
		want := total.Get()
		for range 10 {
			maps, adds, removes, compares = 0, 0, 0, 0
			for _, i := range random.Perm(n)[:changes] {
				for range 2 {
					score, _ := w.score.Ref(keys[i])
					*score += 7
					want += 7
				}
			}
			w.Settle()
			require.Equal(t, want, total.Get())
			require.Equal(t, []int{changes, changes, changes}, []int{maps, adds, removes})
			require.Less(t, compares, 30*changes, "2 ln n is 23 at the larger size")
		}
	}
}

func TestRanksTellOnlyOfThoseWhoMoved(t *testing.T) {
	w := newWorld()
	keys := w.crowd(1000)
	diffs := record(computeds.Sorted(w.scores(), computeds.Ascending).Ranks().Stream())
	*diffs = nil
	w.score.Set(keys[1], -1)
	w.score.Set(keys[998], 1000)
	w.Settle()
	assert.Len(t, *diffs, 4)
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	w := newWorld()
	keys, scores, bar := w.crowd(200), w.scores(), computeds.NewProperty(w.DB, Score(0))
	weights := computeds.Map(w.shown, w.score, func(s Score) float64 { return float64(s) / 3 })
	total, most, count := computeds.Sum(weights), computeds.Max(scores), computeds.Count(w.shown)
	computeds.NewIndex(computeds.Map(w.shown, w.score, func(s Score) Score { return s % 4 }))
	computeds.SumBy(computeds.Map(w.shown, w.score, func(s Score) Score { return s % 3 }), weights)
	computeds.Derive(database.Register[Double](w.DB), computeds.Map(w.shown, w.score, func(s Score) Double { return Double(s) }))
	high := computeds.Filter(w.shown, w.score, func(s Score) bool { return s%7 > bar.Get()%3 })
	top := computeds.Top(computeds.Map(high, w.score, same), 10, computeds.Descending)
	ranks := top.Ranks()
	var results, visits int
	computeds.New(w.DB, func() float64 {
		return total.Get() + float64(most.Get().Value) + float64(count.Get()+ranks.Count())
	}).Stream().Subscribe(func(float64) { results++ })

	next := Score(len(keys))
	tick := func() {
		for range 20 {
			next++
			w.score.Set(keys[int(next)%len(keys)], next)
		}
		w.Destroy(keys[0])
		keys[0] = w.Spawn(w.score.Of(next))
		bar.Set(next)
		w.Settle()
		for range top.All() {
			visits++
		}
	}
	for range 100 {
		tick()
	}
	assert.Zero(t, testing.AllocsPerRun(100, tick))
	assert.Equal(t, []int{202, 2010}, []int{results, visits})
}
