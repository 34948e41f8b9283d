package timeline_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/timeline"
)

func TestARuleIsForAtMostFourGroups(t *testing.T) {
	w := newWorld(t)
	a, b, c, d := w.spawn(), w.spawn(), w.spawn(), w.spawn()
	g := w.gauges
	_, err := w.Add(timeline.Rule{Name: "five", For: timeline.Cases(g, g, g, g, g), Predict: always})
	require.ErrorContains(t, err, "it is For 5 groups: want 1 to 4")

	w.add(timeline.Rule{Name: "four", For: timeline.Cases(g, g, g, g), Predict: always})
	assert.Equal(t, []record{event("four", "begin", 0, a, b, c, d)}, w.advance(1))
}

func TestAPolynomialHasAtMostFiveTerms(t *testing.T) {
	assert.InDelta(t, 16, timeline.Polynomial(0, 0, 0, 0, 0, 1).At(2*second), 0)
	assert.PanicsWithValue(t, "timeline: a polynomial of 6 terms: give at most 5, or predict with Search",
		func() { timeline.Polynomial(0, 0, 0, 0, 0, 0, 1) })
}

func TestEachMomentHasABudgetOfItsOwn(t *testing.T) {
	w := newWorld(t)
	w.SetBudget(50)
	rule, brood := w.negative("breed"), 0
	rule.Begin = func(timeline.Event) {
		if brood++; brood%40 != 0 {
			w.spawn(-1)
		}
	}
	w.add(rule)
	for range 5 {
		w.spawn(1, -1)
		assert.Len(t, w.advance(w.Now()+2*second), 40)
	}
}
