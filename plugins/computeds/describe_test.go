package computeds_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/computeds"
)

func TestDescribeShowsInputs(t *testing.T) {
	w := newWorld()
	score, shown := w.score.Name(), w.shown.Name()
	mapped := score + " of " + shown
	scores := w.scores()
	total, count, top := computeds.Sum(scores), computeds.Count(w.shown), computeds.Top(scores, 1, computeds.Descending)
	runs := 0
	mean := computeds.New(w.DB, func() Score {
		runs++
		return total.Get() / Score(max(count.Get(), 1))
	}, computeds.Name("mean"), computeds.RefreshOn(w.Added()))

	assert.Contains(t, computeds.Describe(w.DB), computeds.Info{Name: "mean", Inputs: []string{"entity added"}})
	assert.Zero(t, runs)
	mean.Get()
	assert.Equal(t, []computeds.Info{
		{Name: mapped, Inputs: []string{score, shown}},
		{Name: "sum of " + mapped, Inputs: []string{mapped}},
		{Name: "count of " + shown, Inputs: []string{shown}},
		{Name: "top 1 of " + mapped, Inputs: []string{mapped}},
		{Name: "mean", Inputs: []string{"count of " + shown, "entity added", "sum of " + mapped}},
	}, computeds.Describe(w.DB))

	for _, computed := range []interface{ Close() }{mean, top, count, total, scores} {
		computed.Close()
	}
	computeds.NewProperty(w.DB, 0)
	runtime.GC()
	assert.Empty(t, computeds.Describe(w.DB), "neither the closed nor the dropped")
}

func TestDescribeShowsDerivedComponents(t *testing.T) {
	w := newWorld()
	stop := computeds.Derive(w.weight, computeds.Map(w.shown, w.score, func(s Score) Weight { return Weight(s) }))
	derived := computeds.Info{Name: w.weight.Name(), Inputs: []string{w.score.Name() + " of " + w.shown.Name()}}
	assert.Contains(t, computeds.Describe(w.DB), derived)
	stop()
	assert.NotContains(t, computeds.Describe(w.DB), derived)
}

func TestATraceLeadsThroughComputeds(t *testing.T) {
	w := newWorld()
	key := w.spawn(1)[0]
	total := computeds.Sum(w.scores())
	record(total.Stream())
	w.Settle()

	spans := map[core.SpanID]core.Span{}
	var last core.Span
	w.Hub().Trace(func(span core.Span) { spans[span.ID], last = span, span })
	w.Hub().NewActor("writer").Run(func() { w.score.Set(key, 2) })
	w.Settle()

	require.Equal(t, total.Stream().Name(), last.Name)
	for last.Cause != 0 {
		last = spans[last.Cause]
	}
	assert.Equal(t, "writer", last.Name)
}

func TestClosingTwiceIsHarmless(t *testing.T) {
	w := newWorld()
	w.spawn(1, 2)
	scores := w.scores()
	sum, top := computeds.Sum(scores), computeds.Top(scores, 1, computeds.Descending)
	top.Ranks()
	for _, c := range []interface{ Close() }{
		top, computeds.NewIndex(scores), computeds.SumBy(scores, scores), w.scores(), computeds.Count(w.shown),
		computeds.Filter(w.shown, w.score, func(Score) bool { return true }),
	} {
		w.Settle()
		c.Close()
		c.Close()
	}
	w.spawn(3)
	w.Settle()
	assert.EqualValues(t, 6, sum.Get())
	assert.Empty(t, w.errors)
}

func TestEverySortOfComputedTakesAName(t *testing.T) {
	w := newWorld()
	scores, same := w.scores(), func(s Score) Score { return s }
	add := func(a, b Score) Score { return a + b }
	type option = computeds.Option
	for name, create := range map[string]func(option) any{
		"map": func(o option) any { return computeds.Map(w.shown, w.score, same, o) },
		"map2": func(o option) any {
			return computeds.Map2(w.shown, w.score, w.score, func(a, _ Score) Score { return a }, o)
		},
		"convert": func(o option) any { return computeds.Convert(scores, same, o) },
		"fold":    func(o option) any { return computeds.Fold(scores, 0, add, add, o) },
		"sum":     func(o option) any { return computeds.Sum(scores, o) },
		"min":     func(o option) any { return computeds.Min(scores, o) },
		"max":     func(o option) any { return computeds.Max(scores, o) },
		"filter":  func(o option) any { return computeds.Filter(w.shown, w.score, func(Score) bool { return true }, o) },
		"sorted":  func(o option) any { return computeds.Sorted(scores, computeds.Ascending, o) },
		"top":     func(o option) any { return computeds.Top(scores, 1, computeds.Ascending, o) },
		"sum by":  func(o option) any { return computeds.SumBy(scores, scores, o) },
		"counts":  func(o option) any { return computeds.CountBy(scores, o) },
		"count":   func(o option) any { return computeds.Count(w.shown, o) },
		"stream": func(o option) any {
			return computeds.FromStream(w.DB, w.Added(), 0, func(n int, _ database.Event) int { return n + 1 }, o)
		},
	} {
		made := create(computeds.Name(name))
		assert.True(t, slices.ContainsFunc(computeds.Describe(w.DB), func(i computeds.Info) bool { return i.Name == name }), name)
		runtime.KeepAlive(made)
	}

	computeds.NewUniqueIndex(scores, computeds.Name("seats"))
	w.spawn(1, 1)
	w.Settle()
	require.Len(t, w.errors, 1)
	require.ErrorContains(t, w.errors[0], "seats")
	assert.Panics(t, func() { computeds.Sum(scores, computeds.RefreshOn(w.Added())) })
}
