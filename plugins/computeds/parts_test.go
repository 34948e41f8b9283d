package computeds_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/computeds"
)

func TestAReaderOfOnePartRunsOnlyWhenThatChanges(t *testing.T) {
	w := newWorld()
	keys, scores, low := w.spawn(1, 2, 30), w.scores(), w.below(10)
	index, counts, top := computeds.NewIndex(scores), computeds.CountBy(scores), computeds.Top(scores, 2, computeds.Ascending)
	number := map[bool]int{true: 1}
	var ran map[string]int
	for name, read := range map[string]func() int{
		"element": func() int { s, _ := scores.Get(keys[0]); return int(s) },
		"low":     func() int { return number[low.Contains(keys[0])] },
		"top":     func() int { return number[top.Contains(keys[0])] },
		"rank":    func() int { rank, _ := top.Rank(keys[0]); return rank },
		"index":   func() int { return index.Count(1) },
		"total":   func() int { n, _ := counts.Get(1); return n },
	} {
		ran = map[string]int{}
		computeds.New(w.DB, func() int { ran[name] = read(); return 0 }).Stream().Subscribe(func(int) {})
	}
	after := func(change func()) map[string]int {
		clear(ran)
		change()
		w.Settle()
		return ran
	}
	assert.Equal(t, map[string]int{"rank": 1}, after(func() { w.score.Set(keys[2], 0) }))
	assert.Equal(t, map[string]int{"element": 50, "low": 0, "top": 0, "rank": 0, "index": 0, "total": 0}, after(func() { w.score.Set(keys[0], 50) }))
	assert.Equal(t, map[string]int{"rank": 0, "index": 1, "total": 1}, after(func() { w.score.Set(keys[1], 1) }))
	assert.Equal(t, map[string]int{"element": 0}, after(func() { w.hidden.Set(keys[0], Hidden{}) }))
	assert.Equal(t, map[string]int{"element": 50}, after(func() { w.hidden.Remove(keys[0]) }))
	assert.Equal(t, map[string]int{"index": 0}, after(index.Close))
}

func TestReadingOtherElementsEachTimeAllocatesNothing(t *testing.T) {
	w := newWorld()
	keys, scores, chosen := w.crowd(500), w.scores(), computeds.NewProperty(w.DB, 0)
	score := computeds.New(w.DB, func() Score { s, _ := scores.Get(keys[chosen.Get()]); return s })
	assert.Zero(t, testing.AllocsPerRun(400, func() { chosen.Set(int(score.Get()) + 1) }))
	assert.Equal(t, Score(401), score.Get())
}

func TestFunctionsThatSeeTheKey(t *testing.T) {
	w := newWorld()
	keys, scores := w.crowd(300), w.scores()
	mirror := func(key core.Key) core.Key { return keys[len(keys)-1-slices.Index(keys, key)] }
	gaps := computeds.MapWithKey(w.shown, w.score, func(key core.Key, s Score) Score { other, _ := scores.Get(mirror(key)); return s - other })
	own := computeds.FilterWithKey(w.shown, w.score, func(key core.Key, s Score) bool { return keys[s] == key })
	assert.Equal(t, 300, own.Count())

	w.score.Set(keys[0], 9) // which is read after the function has its fill of inputs
	w.Settle()
	all := maps.Collect(gaps.All())
	assert.Equal(t, []Score{-290, -297, 290}, []Score{all[keys[0]], all[keys[1]], all[keys[299]]})
	assert.Equal(t, keys[1:], slices.Collect(own.All()))
}
