package computeds_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/computeds"
)

func (w *world) below(limit Score) *computeds.Group {
	return computeds.Filter(w.shown, w.score, func(s Score) bool { return s < limit })
}

func TestChangedFindsComputedsTrue(t *testing.T) {
	w := newWorld()
	var check func(database.ValueEvent[Score])
	w.score.Changed().Subscribe(func(e database.ValueEvent[Score]) { check(e) }) // before any computed
	key, double, low, total := w.spawn(100)[0], doubleTheHigh(w), w.below(10), computeds.Sum(w.scores())
	var seen []string
	check = func(e database.ValueEvent[Score]) {
		d, _ := double.Get(key)
		seen = append(seen, fmt.Sprint(e.Value, low.Contains(key), total.Get(), d))
	}
	for _, s := range []Score{5, 1, 100} {
		w.score.Set(key, s)
		w.Settle()
	}
	assert.Equal(t, []string{"5 true 5 10", "1 true 1 0", "100 false 100 200"}, seen)
}

func TestAddedFindsAllOfABulkChangeCounted(t *testing.T) {
	w := newWorld()
	var total *computeds.Value[Score]
	var seen []Score
	w.score.Added().Subscribe(func(database.ValueEvent[Score]) { seen = append(seen, total.Get()) })
	scores := w.scores()
	scores.Stream().Subscribe(func(computeds.Diff[core.Key, Score]) { seen = append(seen, total.Get()) })
	total = computeds.Sum(scores)
	w.spawn(1, 2)
	assert.Equal(t, []Score{3, 3, 3, 3}, seen)
}

func TestMembersEventsFindLaterComputedsTrue(t *testing.T) {
	w := newWorld()
	keys := w.spawn(100, 200)
	low, high := w.below(10), computeds.Filter(w.shown, w.score, func(s Score) bool { return s >= 10 })
	total, lowTotal := computeds.Sum(w.scores()), computeds.Sum(computeds.Map(low, w.score, same))
	var seen []string
	for name, g := range map[string]*computeds.Group{"low": low, "high": high} {
		g.Events().Subscribe(func(e database.Event) {
			seen = append(seen, fmt.Sprint(name, " ", e.Type, " ", total.Get(), low.Count(), high.Count(), lowTotal.Get()))
		})
	}
	w.EditMany(keys, w.score.Of(5))
	w.Settle()
	assert.Equal(t, []string{"high removing 10 0 2 0", "low added 10 2 0 10", "high removed 10 2 0 10"}, slices.Compact(seen))
}

// Rule 10.
func TestRemovedFindsAMemberGoneThatIsAboutToReturn(t *testing.T) {
	w := newWorld()
	key := w.spawn(1)[0]
	low := w.below(10)
	var seen []string
	low.Events().Subscribe(func(e database.Event) {
		if seen = append(seen, fmt.Sprint(e.Type, " ", low.Contains(key))); e.Type == database.Removing {
			w.score.Set(key, 2)
		}
	})
	w.score.Set(key, 100)
	w.Settle()
	assert.Equal(t, []string{"removing true", "removed false", "added true"}, seen)
}

func TestAMapNeverSeesWhatItsFilterRefuses(t *testing.T) {
	w := newWorld()
	key := w.spawn(1)[0]
	lows := computeds.Count(w.below(10)) // which puts the next filter a level later
	positive := computeds.Filter(w.shown, w.score, func(s Score) bool { return lows.Get() >= 0 && s > 0 })
	shares := computeds.Map(positive, w.score, func(s Score) Score { return 12 / s })
	w.score.Set(key, 0)
	require.NoError(t, w.Guard(w.Settle))
	assert.Zero(t, shares.Count())
}

func TestAMapWaitsForTheGroupsThatItsFunctionReads(t *testing.T) {
	w := newWorld()
	key, lows := w.spawn(100)[0], computeds.Count(w.below(10))
	var seen [][2]int
	computeds.Map(w.shown, w.score, func(s Score) int { seen = append(seen, [2]int{int(s), lows.Get()}); return 0 })
	w.score.Set(key, 5)
	w.Settle()
	assert.Equal(t, [][2]int{{100, 0}, {5, 1}}, seen)
}

func TestAMapWaitsForAComponentThatIsDerivedLater(t *testing.T) {
	w := newWorld()
	key, double := w.spawn(1)[0], database.Register[Double](w.DB)
	var seen [][2]int
	computeds.Map2(w.shown, w.score, double, func(s Score, d Double) int { seen = append(seen, [2]int{int(s), int(d)}); return 0 })
	computeds.Derive(double, computeds.Map(w.shown, w.score, func(s Score) Double { return Double(2 * s) }))
	w.score.Set(key, 5)
	w.Settle()
	assert.Equal(t, [][2]int{{1, 2}, {5, 10}}, seen)
}

func TestALongChainOfFiltersIsNoCascade(t *testing.T) {
	w := newWorld()
	key := w.spawn(100)[0]
	var last database.Members = w.shown
	for range 200 {
		last = computeds.Filter(last, w.score, func(s Score) bool { return s < 10 })
	}
	w.score.Set(key, 1)
	w.Settle()
	assert.True(t, last.Contains(key))
	assert.Empty(t, w.errors)
}

func TestASwapByTwoSubscribersIsNoClash(t *testing.T) {
	w := newWorld()
	keys := w.spawn(1, 2)
	computeds.NewUniqueIndex(w.scores())
	w.score.Changed().Subscribe(func(e database.ValueEvent[Score]) {
		if e.Key == keys[0] {
			w.score.Set(keys[1], 1)
		}
	})
	w.score.Set(keys[0], 2)
	w.Settle()
	assert.Empty(t, w.errors)
}

func TestComputedsMadeInACallbackStartOutTrue(t *testing.T) {
	for _, when := range []database.EventType{database.Added, database.Removing, database.Removed, database.Changed} {
		t.Run(when.String(), func(t *testing.T) {
			w := newWorld()
			keys := w.spawn(1, 2, 3)
			var check func()
			w.score.Events().Subscribe(func(e database.ValueEvent[Score]) {
				if e.Type != when || check != nil {
					return
				}
				w.spawn(4) // which may take the slot of an entity that is being destroyed
				scores, low, count := w.scores(), w.below(100), computeds.Count(w.shown)
				total, order, byScore := computeds.Sum(scores), computeds.Sorted(scores, computeds.Ascending), computeds.CountBy(scores)
				check = func() {
					want := valuesOf(w.All(), w.score)
					assert.Equal(t, want, maps.Collect(scores.All()))
					assert.Equal(t, sum(want), total.Get())
					counts := []int{low.Count(), count.Get(), order.Count(), order.Ranks().Count(), byScore.Count()}
					assert.Equal(t, slices.Repeat([]int{len(want)}, 5), counts)
				}
				check()
			})
			w.spawn(5, 6)
			w.DestroyMany(keys[:2])
			w.score.Set(keys[2], 7)
			w.Settle()
			check()
		})
	}
}

func TestAFilterMadeInALoopIsAsIfMadeOutside(t *testing.T) {
	w := newWorld()
	w.Hold()
	w.spawn(1)
	low := w.below(10)
	w.Release()
	assert.Equal(t, 1, low.Count())
}

func TestClosingInACallbackTellsSubscribersFirst(t *testing.T) {
	w := newWorld()
	w.spawn(1)
	scores, low := w.scores(), w.below(10)
	counts := computeds.CountBy(scores)
	diffs, events, totals := record(scores.Stream()), record(low.Events()), record(counts.Stream())
	w.Hold()
	counts.Close()
	scores.Close()
	low.Close()
	w.Release()
	assert.Equal(t, []int{2, 2, 2}, []int{len(*diffs), len(*events), len(*totals)})
}
