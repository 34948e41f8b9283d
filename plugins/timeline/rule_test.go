package timeline_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

type Tag struct{}

func always(*timeline.Case) timeline.Prediction { return timeline.Always() }

func TestHandlersRunAtTheirOwnMoments(t *testing.T) {
	w := newWorld(t)
	key := w.spawn(2, -3, 1) // negative between 1 and 2 seconds
	rule := w.negative("low")
	rule.Begin = func(e timeline.Event) { assert.Equal(t, e.At, w.Now()) }
	w.add(rule)
	assert.Empty(t, w.advance(second))
	assert.Equal(t, []record{event("low", "begin", second+1, key), event("low", "end", 2*second, key)}, w.advance(time.Hour))
	assert.Equal(t, time.Hour, w.Now())
	_, pending := w.Next()
	assert.False(t, pending)
	require.Error(t, w.AdvanceTo(second))
	require.Error(t, w.AdvanceTo(timeline.Forever+1))
	assert.Empty(t, w.advance(timeline.Forever))
}

func TestOrderIsTimeThenEndsThenRuleThenKeys(t *testing.T) {
	w := newWorld(t)
	a, b := w.spawn(), w.spawn()
	during := func(name string, first, last time.Duration) {
		w.add(timeline.Rule{Name: name, For: timeline.Cases(w.gauges), Predict: func(*timeline.Case) timeline.Prediction {
			return timeline.During(first, last)
		}})
	}
	during("z", 5, 9)
	during("y", 5, 9)
	during("x", 1, 4)
	assert.Equal(t, []record{
		event("x", "begin", 1, a), event("x", "begin", 1, b), event("x", "end", 5, a), event("x", "end", 5, b),
		event("z", "begin", 5, a), event("z", "begin", 5, b), event("y", "begin", 5, a), event("y", "begin", 5, b),
	}, w.advance(5))
}

func TestAChangePredictsOnlyItsOwnCases(t *testing.T) {
	w := newWorld(t)
	var keys []core.Key
	for range 10 {
		keys = append(keys, w.spawn(1))
	}
	calls := 0
	w.add(timeline.Rule{Name: "meet", For: timeline.Cases(w.gauges, w.gauges), Predict: func(c *timeline.Case) timeline.Prediction {
		calls++
		a, _ := timeline.Read(c, 0, w.gauge)
		b, _ := timeline.Read(c, 1, w.gauge)
		return a.Level.Below(b.Level)
	}})
	w.advance(second)
	assert.Equal(t, 45, calls)
	w.advance(time.Hour)
	assert.Equal(t, 45, calls, "waiting costs nothing")
	w.set(keys[0], 2)
	w.set(keys[0], 3)
	w.advance(2 * time.Hour)
	assert.Equal(t, 45+9, calls)
}

func TestAComponentThatComesAndGoesIsAChange(t *testing.T) {
	w := newWorld(t)
	tag, key := database.Register[Tag](w.DB), w.spawn()
	w.add(timeline.Rule{Name: "tagged", For: timeline.Cases(w.gauges), Predict: func(c *timeline.Case) (p timeline.Prediction) {
		if _, ok := timeline.Read(c, 0, tag); ok {
			return timeline.Always()
		}
		return p
	}})
	w.advance(1)
	tag.Set(key, Tag{})
	assert.Equal(t, []record{event("tagged", "begin", 1, key)}, w.advance(2))
	tag.Remove(key)
	assert.Equal(t, []record{event("tagged", "end", 2, key)}, w.advance(3))
}

func TestCombinations(t *testing.T) {
	w := newWorld(t)
	tag := database.Register[Tag](w.DB)
	tagged := groups.New(w.DB, groups.With(tag))
	a, b, c := w.spawn(), w.spawn(), w.spawn()
	tag.Set(b, Tag{})
	w.add(timeline.Rule{Name: "trio", For: timeline.Cases(w.gauges, tagged, w.gauges), Predict: always})
	assert.Equal(t, []record{event("trio", "begin", 0, a, b, c)}, w.advance(1))
	tag.Set(c, Tag{})
	tag.Remove(b)
	assert.Equal(t, []record{left(event("trio", "end", 1, a, b, c)), event("trio", "begin", 1, a, c, b)}, w.advance(2))
}

func TestAShotDestroyedByItsFirstHitHasNoSecond(t *testing.T) {
	w := newWorld(t)
	tag := database.Register[Tag](w.DB)
	shot, ship := w.Spawn(tag.Of(Tag{})), w.spawn()
	w.spawn()
	w.add(timeline.Rule{
		Name: "hit", For: timeline.Cases(groups.New(w.DB, groups.With(tag)), w.gauges),
		Predict: func(*timeline.Case) timeline.Prediction { return timeline.During(7, 9) },
		Begin:   func(e timeline.Event) { w.Destroy(e.Key(0)) },
	})
	assert.Equal(t, []record{event("hit", "begin", 7, shot, ship), left(event("hit", "end", 7, shot, ship))}, w.advance(second))
}

func TestLeavingAndComingBackEndsAndBeginsAgain(t *testing.T) {
	w := newWorld(t)
	key := w.spawn(-1)
	remove := w.add(w.negative("low"))
	w.advance(1)
	w.set(key, -2)
	assert.Empty(t, w.advance(2), "it still holds")
	w.gauge.Remove(key)
	w.set(key, -3)
	assert.Equal(t, []record{left(event("low", "end", 2, key)), event("low", "begin", 2, key)}, w.advance(3))
	w.Destroy(key)
	heir := w.spawn(-1)
	require.Equal(t, key.Slot(), heir.Slot())
	assert.Equal(t, []record{left(event("low", "end", 3, key)), event("low", "begin", 3, heir)}, w.advance(4))
	remove()
	w.set(heir, 1)
	assert.Empty(t, w.advance(5))
	assert.False(t, w.gauge.Tracked())
}

func TestABallComesToRest(t *testing.T) {
	for _, restitution := range []float64{0, 0.5, 0.95} {
		w := newWorld(t)
		ball := w.spawn(5, 0, -5)
		w.add(timeline.Rule{
			Name: "bounce", For: timeline.Cases(w.gauges),
			Predict: func(c *timeline.Case) timeline.Prediction {
				g, _ := timeline.Read(c, 0, w.gauge)
				return g.Level.Contact(timeline.Constant(0))
			},
			Begin: func(e timeline.Event) {
				y := w.level(ball)
				w.gauge.Set(ball, Gauge{y.WithRate(e.At, -restitution*y.Rate().At(e.At))})
			},
			Repeat: func(timeline.Event) { w.set(ball, 0) },
		})
		log := w.advance(time.Hour)
		rest := log[len(log)-2]
		assert.Equal(t, "repeat", rest.handler)
		assert.InDelta(t, (1+restitution)/(1-restitution), rest.At.Seconds(), 1e-4)
		assert.Zero(t, w.level(ball).At(time.Hour))
	}
}

func TestALoopAtOneMomentHitsTheBudget(t *testing.T) {
	for name, loop := range map[string]func(*world, *timeline.Rule){
		"toggling": func(w *world, r *timeline.Rule) {
			r.Begin = func(e timeline.Event) { w.set(e.Key(0), 1) }
			r.End = func(e timeline.Event) { w.set(e.Key(0), -1) }
		},
		"spawning": func(w *world, r *timeline.Rule) { r.Begin = func(timeline.Event) { w.spawn(-1) } },
	} {
		w := newWorld(t)
		w.SetBudget(50)
		w.spawn(1, -1)
		rule := w.negative(name)
		loop(w, &rule)
		remove := w.add(rule)
		err := w.AdvanceTo(time.Hour)
		require.ErrorIs(t, err, timeline.ErrBudget)
		require.ErrorContains(t, err, name)
		assert.Equal(t, second+1, w.Now())
		require.ErrorIs(t, w.AdvanceTo(time.Hour), timeline.ErrBudget)
		remove()
		w.advance(time.Hour)
	}
}

func TestACrowdAtOneMomentIsNoLoop(t *testing.T) {
	w := newWorld(t)
	w.SetBudget(1)
	for range 100 {
		w.spawn()
	}
	w.add(timeline.Rule{Name: "all", For: timeline.Cases(w.gauges, w.gauges), Predict: always})
	assert.Len(t, w.advance(1), 4950)
}

func TestAValueThatIsNotFiniteSpoilsOnlyItsOwnCase(t *testing.T) {
	w := newWorld(t)
	bad, good := w.spawn(math.NaN()), w.spawn(1, -1)
	w.add(w.negative("low"))
	err := w.AdvanceTo(time.Hour)
	require.ErrorIs(t, err, timeline.ErrNotFinite)
	require.ErrorContains(t, err, `rule "low" for [`+bad.String()+"]")
	assert.Equal(t, []record{event("low", "begin", second+1, good)}, w.log)
	w.set(bad, -1)
	assert.Len(t, w.advance(time.Hour), 1)
}

func TestTheTimelineSurvivesAGuardedPanic(t *testing.T) {
	w := newWorld(t)
	key := w.spawn(2, -3, 1)
	rule := w.negative("low")
	rule.Begin = func(timeline.Event) { _ = w.AdvanceTo(time.Hour) }
	w.add(rule)
	err := w.Guard(func() { _ = w.AdvanceTo(time.Hour) })
	require.ErrorContains(t, err, `panic in rule "low": timeline: AdvanceTo inside a handler`)
	assert.Equal(t, []record{event("low", "end", 2*second, key)}, w.advance(time.Hour))
}

func TestBadRulesAreRefused(t *testing.T) {
	w := newWorld(t)
	w.add(w.negative("taken"))
	body := func(*timeline.Case) (v timeline.Vector[vec2], radius float64) { return v, 1 }
	pairs := timeline.Cases(w.gauges, w.gauges)
	for want, spoil := range map[string]func(*timeline.Rule){
		"no Name":        func(r *timeline.Rule) { r.Name = "" },
		"that name":      func(r *timeline.Rule) { r.Name = "taken" },
		"For 0 groups":   func(r *timeline.Rule) { r.For = nil },
		"another world":  func(r *timeline.Rule) { r.For = timeline.Cases(newWorld(t).gauges) },
		"no Predict":     func(r *timeline.Rule) { r.Predict = nil },
		"no handler":     func(r *timeline.Rule) { r.Begin = nil },
		"RepeatWithin":   func(r *timeline.Rule) { r.RepeatWithin = -1 },
		"only for pairs": func(r *timeline.Rule) { r.Near = timeline.Grid[vec2]{Body: body, Cell: 1} },
		"no Body":        func(r *timeline.Rule) { r.For, r.Near = pairs, timeline.Grid[vec2]{Cell: 1} },
		"Cell is NaN":    func(r *timeline.Rule) { r.For, r.Near = pairs, timeline.Grid[vec2]{Body: body, Cell: math.NaN()} },
		"Wrap is": func(r *timeline.Rule) {
			r.For, r.Near = pairs, timeline.Grid[vec2]{Body: body, Cell: 1, Wrap: vec2{-1}}
		},
	} {
		rule := w.negative("new")
		rule.Begin = func(timeline.Event) {}
		spoil(&rule)
		_, err := w.Add(rule)
		require.ErrorContains(t, err, want)
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestSupersededPredictionsDoNotPileUp(t *testing.T) {
	w := newWorld(t)
	key := w.spawn()
	w.add(w.negative("low"))
	before := liveBytes()
	for range 100_000 {
		w.set(key, 3600, -1)
		w.advance(w.Now() + millisecond)
	}
	assert.Less(t, liveBytes()-before, int64(1<<20))
	assert.Len(t, w.advance(2*time.Hour), 1)
}

func TestEventsComeInOrderAtEveryScale(t *testing.T) {
	w := newWorld(t)
	random := rand.New(rand.NewPCG(1, 1))
	due := map[core.Key]time.Duration{}
	w.add(timeline.Rule{Name: "due", For: timeline.Cases(w.gauges), Predict: func(c *timeline.Case) timeline.Prediction {
		g, _ := timeline.Read(c, 0, w.gauge)
		return timeline.During(g.Level.Base, timeline.Forever)
	}})
	for range 50 {
		for range 200 {
			at := w.Now() + 1 + time.Duration(random.Int64N(1<<random.IntN(62)))
			due[w.Spawn(w.gauge.Of(Gauge{timeline.Polynomial(at)}))] = at
		}
		next, _ := w.Next()
		assert.GreaterOrEqual(t, w.advance(w.Now() + 1 + time.Duration(random.Int64N(1<<random.IntN(50))))[0].At, next)
	}
	w.advance(timeline.Forever)
	var want []record
	for key, at := range due {
		want = append(want, event("due", "begin", at, key))
	}
	slices.SortFunc(want, func(a, b record) int { return cmp.Or(cmp.Compare(a.At, b.At), a.Key(0).Compare(b.Key(0))) })
	assert.Equal(t, want, w.log)
}

func TestAnEventHasOnlyItsRulesMembers(t *testing.T) {
	key := database.New().Spawn()
	e := timeline.EventOf(0, key)
	assert.Equal(t, key, e.Key(0))
	for _, member := range []int{-1, 1, 4} {
		assert.PanicsWithValue(t, fmt.Sprintf("timeline: the event has no member %d: count its rule's groups from 0", member), func() { e.Key(member) })
	}
}
