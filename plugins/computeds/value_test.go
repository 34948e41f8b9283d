package computeds_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reactivex/rxgo/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/computeds"
)

// drain returns what an observer got from a world that has closed.
func drain[T any](items <-chan rxgo.Item) (values []T) {
	for item := range items {
		values = append(values, item.V.(T))
	}
	return values
}

// sends returns how often a property's subscriber is told of the writes.
func sends[T any](initial T, writes ...T) int {
	db := database.New()
	p := computeds.NewProperty(db, initial)
	got := record(p.Stream())
	for _, value := range writes {
		p.Set(value)
		db.Settle()
	}
	return len(*got) - 1
}

func TestPropertyGreetsAndSkipsEqualWrites(t *testing.T) {
	w := newWorld()
	p := computeds.NewProperty(w.DB, 1)
	early := record(p.Stream())
	p.Set(2)
	assert.Equal(t, 2, p.Get())
	late := record(p.Stream())
	w.Settle()
	for _, writes := range [][]int{{2}, {3, 2}, {4, 5}} {
		for _, value := range writes {
			p.Set(value)
		}
		w.Settle()
	}
	assert.Equal(t, []int{1, 2, 5}, *early)
	assert.Equal(t, []int{2, 5}, *late)
}

func TestEquality(t *testing.T) {
	type boxed struct{ V any }
	noon := time.Unix(43200, 0)
	assert.Equal(t, 1, sends(math.NaN(), math.NaN(), 1))
	assert.Equal(t, 1, sends(Weight(0), 0, Weight(math.Copysign(0, -1))))
	assert.Equal(t, 1, sends([]int{1}, []int{1}, []int{2}))
	assert.Equal(t, 1, sends(boxed{[]int{1}}, boxed{[]int{1}}, boxed{2}))
	assert.Equal(t, 1, sends(noon, noon.UTC(), noon.Add(1)))
	assert.Equal(t, 2, sends(nil, new(1), new(1)), "pointers go by identity")
	assert.Equal(t, 1, sends[error](nil, nil, context.Canceled))
}

func TestLazyWithoutSubscriberAndPushedWithOne(t *testing.T) {
	w := newWorld()
	p, runs := computeds.NewProperty(w.DB, 1), 0
	v := computeds.New(w.DB, func() int { runs++; return p.Get() * 10 })
	set := func(value int) int {
		p.Set(value)
		w.Settle()
		return runs
	}
	assert.Zero(t, set(2))
	assert.Equal(t, []int{20, 20, 1}, []int{v.Get(), v.Get(), runs})
	unsubscribe := v.Stream().Subscribe(func(int) {})
	assert.Equal(t, 2, set(3))
	unsubscribe()
	assert.Equal(t, 2, set(4))
	assert.Equal(t, 40, v.Get())
}

func TestEqualResultsAreNotSentOn(t *testing.T) {
	w := newWorld()
	p, runs := computeds.NewProperty(w.DB, 1), 0
	odd := computeds.New(w.DB, func() bool { return p.Get()%2 == 1 })
	got := record(computeds.New(w.DB, func() bool { runs++; return !odd.Get() }).Stream())
	for _, value := range []int{3, 5, 6} {
		p.Set(value)
		w.Settle()
	}
	assert.Equal(t, []bool{false, true}, *got)
	assert.Equal(t, 2, runs)
}

// In a random graph whose edges depend on its values, every function runs at most
// once in a settling, and reads only final results.
func TestGraphsAreGlitchFree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const properties = 3
		w := newWorld()
		var (
			inputs   []*computeds.Property[int]
			values   []*computeds.Value[int]
			expected []func() int
			checks   []func()
		)
		state, runs := make([]int, properties), map[int]int{}
		for i := range properties {
			inputs = append(inputs, computeds.NewProperty(w.DB, 0))
			values, expected = append(values, inputs[i].Value), append(expected, func() int { return state[i] })
		}
		for i := properties; i < 12; i++ {
			from := rapid.SliceOfN(rapid.IntRange(0, i-1), 3, 3).Draw(t, "inputs")
			formula := func(get func(int) int) int {
				first := get(from[0])
				return (first + get(from[1+first%2])) % 5
			}
			expected = append(expected, func() int { return formula(func(j int) int { return expected[j]() }) })
			values = append(values, computeds.New(w.DB, func() int {
				runs[i]++
				return formula(func(j int) int {
					require.Equal(t, expected[j](), values[j].Get())
					return values[j].Get()
				})
			}))
			if rapid.Bool().Draw(t, "subscribed") {
				last := pushed(t, values[i])
				checks = append(checks, func() { require.Equal(t, expected[i](), last()) })
			}
		}
		for range 10 {
			clear(runs)
			for i, p := range inputs {
				if rapid.Bool().Draw(t, "write") {
					state[i] = rapid.IntRange(0, 4).Draw(t, "value")
					p.Set(state[i])
				}
			}
			w.Settle()
			for _, check := range checks {
				check()
			}
			i := rapid.IntRange(0, len(values)-1).Draw(t, "read")
			require.Equal(t, expected[i](), values[i].Get())
			for _, count := range runs {
				require.Equal(t, 1, count)
			}
		}
	})
}

func TestDiamondThroughGroupsAndDerivedComponentsRunsOnce(t *testing.T) {
	w := newWorld()
	double, triple := database.Register[Double](w.DB), database.Register[Triple](w.DB)
	key := w.spawn(1)[0]
	computeds.Derive(double, computeds.Map(w.shown, w.score, func(s Score) Double { return Double(2 * s) }))
	computeds.Derive(triple, computeds.Map(w.shown, double, func(d Double) Triple { return Triple(d / 2 * 3) }))
	var seen [][2]int
	both := computeds.Map2(w.shown, w.score, triple, func(s Score, t Triple) int {
		seen = append(seen, [2]int{int(s), int(t)})
		return int(s) + int(t)
	})
	near := computeds.Sum(w.scores())
	far := computeds.Sum(computeds.Map(computeds.Top(both, 1, computeds.Descending), triple, same))
	record(computeds.New(w.DB, func() int {
		seen = append(seen, [2]int{-int(near.Get()), -int(far.Get())})
		return 0
	}).Stream())

	seen = nil
	w.score.Set(key, 5)
	w.Settle()
	assert.Equal(t, [][2]int{{5, 15}, {-5, -15}}, seen)
}

func TestCycleIsShownAndCanEnd(t *testing.T) {
	w := newWorld()
	closed := computeds.NewProperty(w.DB, false)
	var a, b, c *computeds.Value[int]
	a = computeds.New(w.DB, func() int { return b.Get() + 1 }, computeds.Name("a"))
	b = computeds.New(w.DB, func() int { return c.Get() + 1 }, computeds.Name("b"))
	c = computeds.New(w.DB, func() int {
		if closed.Get() {
			return a.Get()
		}
		return 0
	})
	got := record(a.Stream())
	closed.Set(true)
	w.Settle()
	require.Len(t, w.errors, 1)
	require.ErrorIs(t, w.errors[0], computeds.ErrCycle)
	assert.Regexp(t, `a -> b -> value_test.go:\d+ -> a`, w.errors[0].Error())

	closed.Set(false)
	w.Settle()
	assert.Equal(t, []int{2, 4, 2}, *got)
	assert.Len(t, w.errors, 1)
}

func TestFeedbackMeetsTheCascadeLimit(t *testing.T) {
	for name, loop := range map[string]func(*world){
		"subscriber": func(w *world) {
			p := computeds.NewProperty(w.DB, 0)
			p.Stream().Subscribe(func(n int) { p.Set(n + 1) })
		},
		"map": func(w *world) {
			var total *computeds.Value[Score]
			total = computeds.Sum(computeds.Map(w.shown, w.score, func(Score) Score { return total.Get() + 1 }))
			w.spawn(1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			loop(w)
			w.Settle()
			require.Len(t, w.errors, 1)
			assert.ErrorIs(t, w.errors[0], database.ErrCascade)
		})
	}
}

func TestRefreshTrigger(t *testing.T) {
	w := newWorld()
	trigger, data := core.NewSource[string](w.Hub(), "trigger"), 1
	v := computeds.New(w.DB, func() int { return data }, computeds.RefreshOn(trigger.Stream()))
	assert.Equal(t, 1, v.Get())
	data = 2
	assert.Equal(t, 1, v.Get())
	trigger.Publish("now")
	assert.Equal(t, 2, v.Get())
	data = 3
	v.Refresh()
	assert.Equal(t, 3, v.Get())

	v.Close()
	data = 4
	v.Refresh()
	assert.Equal(t, 3, v.Get())
	assert.False(t, trigger.Subscribed())
}

func TestFromStream(t *testing.T) {
	w := newWorld()
	lost := computeds.FromStream(w.DB, w.score.Removed(), 0,
		func(total Score, e database.ValueEvent[Score]) Score { return total + e.Value })
	w.DestroyMany(w.spawn(1, 2, 4)[1:])
	assert.Equal(t, Score(6), lost.Get())
}

func TestFromObservable(t *testing.T) {
	broken := errors.New("broken")
	for name, last := range map[string]rxgo.Item{"broken": rxgo.Error(broken), "string": rxgo.Of("three")} {
		synctest.Test(t, func(t *testing.T) {
			w, items := newWorld(), make(chan rxgo.Item)
			got := record(computeds.FromObservable(t.Context(), w.DB, rxgo.FromChannel(items), 0).Stream())
			items <- rxgo.Of(1)
			items <- rxgo.Of(2)
			items <- last
			close(items)
			synctest.Wait()
			w.Settle()
			assert.Equal(t, []int{0, 2}, *got)
			require.Len(t, w.errors, 1)
			assert.ErrorContains(t, w.errors[0], name)
		})
	}
}

func TestClosingEndsAnObservable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which fails if a goroutine is left
		w, items := newWorld(), make(chan rxgo.Item)
		v := computeds.FromObservable(context.Background(), w.DB, rxgo.FromChannel(items), 7)
		v.Close()
		close(items)
		synctest.Wait()
		w.Settle()
		assert.Equal(t, 7, v.Get())
		assert.Empty(t, w.errors)
	})
}

func TestFromGroup(t *testing.T) {
	w := newWorld()
	keys := w.spawn(1, 2)
	v := computeds.FromMembers(w.shown, slices.Collect)
	assert.Equal(t, keys, v.Get())
	w.hidden.Set(keys[0], Hidden{})
	assert.Equal(t, keys[1:], v.Get())
}

func TestEveryComputedIsObservable(t *testing.T) {
	w := newWorld()
	key, scores := w.spawn(1)[0], w.scores()
	total, top := computeds.Sum(scores), computeds.Top(scores, 1, computeds.Descending)
	doubled := computeds.New(w.DB, func() Score { return 2 * total.Get() }).Stream().Observe(t.Context()).Observe()
	lists := top.List().Stream().Observe(t.Context()).Observe()
	members := top.Replay().Observe(t.Context()).Observe()
	diffs := computeds.NewIndex(scores).Stream().Observe(t.Context()).Observe()
	totals := computeds.SumBy(scores, scores).Stream().Observe(t.Context()).Observe()
	w.Settle()
	for _, score := range []Score{2, 2, 3} {
		w.score.Set(key, score)
		w.Settle()
	}
	w.Close()
	assert.Equal(t, []Score{2, 4, 6}, drain[Score](doubled))
	assert.Equal(t, []computeds.List[Score]{{{key, 1}}, {{key, 2}}, {{key, 3}}}, drain[computeds.List[Score]](lists))
	assert.Len(t, drain[database.Event](members), 1)
	assert.Len(t, drain[computeds.Diff[core.Key, Score]](diffs), 3)
	assert.Len(t, drain[computeds.Diff[Score, Score]](totals), 5)
}

// A function that reads outside data shows exactly when it was run.
func TestObserversDoNotAlterWhatIsRead(t *testing.T) {
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		script := rapid.SliceOfN(rapid.IntRange(0, 7), 30, 60).Draw(t, "script")
		play := func(observe bool) (reads []int) {
			w, now := newWorld(), 0
			defer w.Close()
			p := computeds.NewProperty(w.DB, 0)
			stamp := computeds.New(w.DB, func() int { return 10*now + p.Get() })
			outer := computeds.New(w.DB, func() int { return 1000*now + stamp.Get() })
			steps := []func(){
				w.Settle, stamp.Refresh, func() { p.Set(0) }, func() { p.Set(1) },
				func() { reads = append(reads, stamp.Get()) },
				func() { reads = append(reads, outer.Get()) },
				func() { w.AtSettle("read", func() { reads = append(reads, outer.Get()) }) },
				func() {
					if observe {
						outer.Stream().Observe(ctx)
					}
				},
			}
			for _, step := range script {
				now++
				steps[step]()
			}
			return reads
		}
		require.Equal(t, play(false), play(true))
	})
}

func TestObserversFollowWhoeverElseReads(t *testing.T) {
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld()
		p := computeds.NewProperty(w.DB, 0)
		inner := computeds.New(w.DB, func() int { return p.Get() + 1 })
		outer := computeds.New(w.DB, func() int { return inner.Get() + p.Get() })
		items := outer.Stream().Observe(ctx).Observe()
		w.Settle()
		want, latest, unsubscribe := []int{1}, 0, func() {}
		steps := []func(){
			func() { w.Settle(); want = append(want, 2*latest+1) },
			func() { latest = rapid.IntRange(0, 2).Draw(t, "value"); p.Set(latest) },
			func() { inner.Get() },
			func() { outer.Get() },
			func() { unsubscribe = inner.Stream().Subscribe(func(int) {}) },
			func() { unsubscribe() },
		}
		for _, step := range rapid.SliceOfN(rapid.IntRange(0, len(steps)-1), 30, 60).Draw(t, "script") {
			steps[step]()
		}
		w.Close()
		require.Equal(t, slices.Compact(want), drain[int](items))
	})
}

func TestPanicsLeaveComputedsUsable(t *testing.T) {
	w := newWorld()
	keys := w.spawn(1, 1)
	shares := computeds.Sum(computeds.Map(w.shown, w.score, func(s Score) Score { return 12 / s }))
	p := computeds.NewProperty(w.DB, 1)
	quotients, plain := record(computeds.New(w.DB, func() int { return 12 / p.Get() }).Stream()), record(shares.Stream())

	p.Set(0)
	w.score.Set(keys[0], 0)
	w.score.Set(keys[1], 2)
	require.ErrorContains(t, w.Guard(w.Settle), "divide by zero")
	p.Set(4)
	w.score.Set(keys[0], 3)
	w.Settle()
	assert.Equal(t, []int{12, 3}, *quotients)
	assert.Equal(t, []Score{24, 18, 10}, *plain)
}

func TestMistakesPanicWithTheRemedy(t *testing.T) {
	w, other := newWorld(), newWorld()
	double := database.Register[Double](w.DB)
	computeds.Derive(double, computeds.Map(w.shown, w.score, func(s Score) Double { return Double(s) }))
	p := computeds.NewProperty(w.DB, 0)
	lists := computeds.Map(w.shown, w.score, func(Score) []int { return nil })
	for _, mistake := range []struct {
		want string
		make func()
	}{
		{"nil function", func() { computeds.New[int](w.DB, nil) }},
		{"in a subscriber", func() { computeds.New(w.DB, func() int { p.Set(1); return 0 }).Get() }},
		{"must not be negative", func() { computeds.Top(w.scores(), -1, computeds.Ascending) }},
		{"different worlds", func() { computeds.Map(w.shown, other.score, same) }},
		{"different worlds", func() { computeds.SumBy(w.scores(), other.scores()) }},
		{"different worlds", func() { computeds.Derive(w.score, other.scores()) }},
		{"derived already", func() { computeds.Derive(double, computeds.Map(w.shown, double, same)) }},
		{"Clone()", func() { computeds.Sorted(lists, slices.Compare).List() }},
		{"cycle: computeds_test.Score -> computeds_test.Double -> computeds_test.Score", func() {
			computeds.Derive(w.score, computeds.Map(w.shown, double, func(d Double) Score { return Score(d) }))
		}},
	} {
		assert.ErrorContains(t, w.Guard(mistake.make), mistake.want)
	}
}
