package timeline_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

func (w *world) field() *timeline.Field[timeline.Scalar] {
	field, err := timeline.NewField("level", w.gauge, func(g *Gauge) *timeline.Scalar { return &g.Level })
	require.NoError(w.t, err)
	return field
}

func TestEachCouplingPassesOnItsPartOfAWrite(t *testing.T) {
	// The source is 10 + 2s for a second, and then jumps to 20 and falls by 1.
	for coupling, want := range map[timeline.Coupling][2]float64{
		timeline.InValue: {106, 100 + 3*(19-10)},
		timeline.InRate:  {106, 100 + 3*(2-1)},
		timeline.AsRate:  {133, 100 + 3*(11+19.5)},
	} {
		w := newWorld(t)
		level, source, follower := w.field(), w.spawn(10, 2), w.spawn(100)
		require.NoError(t, level.Follow(follower, level.Of(source), coupling, 3))
		w.advance(second)
		w.set(source, 20, -1)
		assert.Equal(t, want[0], w.level(follower).At(second))
		w.advance(2 * second)
		assert.Equal(t, want[1], w.level(follower).At(2*second))
		w.Destroy(source)
		assert.Equal(t, timeline.Polynomial(2*second, want[1]), w.level(follower))
	}
}

func TestWritingASourceMovesItsFollowersEvents(t *testing.T) {
	w := newWorld(t)
	level, source, follower := w.field(), w.spawn(1000, -1), w.spawn(10)
	w.add(w.negative("dry"))
	require.NoError(t, level.Follow(follower, level.Of(source), timeline.InRate, 1))
	assert.Empty(t, w.advance(2*second))
	w.set(source, 1000, -4)
	assert.Equal(t, []record{event("dry", "begin", 4*second+1, follower)}, w.advance(time.Minute))
}

func TestOneWindCarriesVectors(t *testing.T) {
	c := newCrowd[vec2](t, layout{Cell: 1}, true)
	path, err := timeline.NewField("path", c.ball, func(b *Ball[vec2]) *timeline.Vector[vec2] { return &b.Path })
	require.NoError(t, err)
	wind, leaf := c.place(0, vec2{0, 2}), c.place(0, vec2{5, 5}, vec2{1, 0})
	require.NoError(t, path.Follow(leaf, path.Of(wind), timeline.AsRate, 0.5))
	c.advance(second)
	b, _ := c.ball.Ref(wind)
	b.Path = b.Path.Toward(second, vec2{}, 1) // it dies down, and has 2 left to blow
	c.advance(time.Minute)
	carried, _ := c.ball.Get(leaf)
	near(t, 65, carried.Path.At(time.Minute)[0])
	near(t, 7, carried.Path.At(time.Minute)[1])
}

func TestAChainMayBeDeeperThanACascade(t *testing.T) {
	w := newWorld(t)
	level, first := w.field(), w.spawn()
	last := first
	for range 5000 {
		next := w.spawn()
		require.NoError(t, level.Follow(next, level.Of(last), timeline.InValue, 1))
		last = next
	}
	require.ErrorIs(t, level.Follow(first, level.Of(last), timeline.InValue, 1), timeline.ErrCycle)
	w.set(first, 7, 1)
	w.advance(second)
	assert.Equal(t, 8.0, w.level(last).At(second))
	assert.Empty(t, w.reported)
}

func TestBadLinksAreRefused(t *testing.T) {
	w := newWorld(t)
	level, key, quartic := w.field(), w.spawn(), w.spawn(0, 0, 0, 0, 1)
	slow, fast := w.Spawn(w.gauge.Of(Gauge{timeline.Exponential(0, 1, 1)})), w.Spawn(w.gauge.Of(Gauge{timeline.Exponential(0, 1, 2)}))
	require.ErrorIs(t, level.Follow(key, level.Of(key), timeline.InValue, 1), timeline.ErrCycle)
	require.ErrorIs(t, level.Follow(key, level.Of(slow), timeline.InValue, math.NaN()), timeline.ErrNotFinite)
	require.ErrorIs(t, level.Follow(key, level.Of(quartic), timeline.AsRate, 1), timeline.ErrTooComplex)
	require.ErrorIs(t, level.Follow(slow, level.Of(fast), timeline.InRate, 1), timeline.ErrTooComplex)
	require.ErrorContains(t, level.Follow(key, level.Of(core.Key{}), timeline.InValue, 1), "absent")
	require.ErrorContains(t, level.Follow(key, newWorld(t).field().Of(key), timeline.InValue, 1), "another world")
	assert.False(t, level.Unfollow(key, level.Of(quartic)))
	assert.Equal(t, timeline.Scalar{}, w.level(key))
	_, err := timeline.NewField("level", w.gauge, func(g *Gauge) *timeline.Scalar { return &g.Level })
	require.Error(t, err)

	source := w.spawn(1)
	require.NoError(t, level.Follow(key, level.Of(source), timeline.AsRate, 1))
	w.set(source, math.Inf(1))
	w.advance(second)
	w.set(source, 0, 0, 0, 0, 1)
	w.advance(2 * second)
	require.Len(t, w.reported, 2)
	require.ErrorIs(t, w.reported[0], timeline.ErrNotFinite)
	require.ErrorIs(t, w.reported[1], timeline.ErrTooComplex)
	assert.Equal(t, timeline.Polynomial(second, 1), w.level(key))
}

// A value's rate is its own and its sources', and only time moves it.
func TestLinksKeepValuesContinuousAndRatesSummed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const n = 5
		w := newWorld(t)
		level := w.field()
		var keys [n]core.Key
		var own [n]float64
		var weights [n][n]float64 // by follower and source
		for i := range keys {
			keys[i] = w.spawn()
		}
		var rate func(i int) float64
		rate = func(i int) float64 {
			sum := own[i]
			for j, weight := range weights[i] {
				if weight != 0 {
					sum += weight * rate(j)
				}
			}
			return sum
		}
		for range 40 {
			w.advance(w.Now() + moment(t, second).Abs())
			var before [n]float64
			for i, key := range keys {
				before[i] = w.level(key).At(w.Now())
			}
			i, j, x := rapid.IntRange(0, n-1).Draw(t, "i"), rapid.IntRange(0, n-1).Draw(t, "j"), number(t, 2)
			switch rapid.IntRange(0, 4).Draw(t, "action") {
			case 0, 1:
				coupling := rapid.SampledFrom([]timeline.Coupling{timeline.InValue, timeline.InRate}).Draw(t, "coupling")
				if err := level.Follow(keys[i], level.Of(keys[j]), coupling, x); err == nil {
					weights[i][j] = x
				} else {
					require.ErrorIs(t, err, timeline.ErrCycle)
				}
			case 2:
				level.Unfollow(keys[i], level.Of(keys[j]))
				weights[i][j] = 0
			case 3:
				w.gauge.Set(keys[i], Gauge{w.level(keys[i]).Plus(timeline.Polynomial(w.Now(), 0, x))})
				own[i] += x
			case 4:
				w.Destroy(keys[i])
				keys[i], own[i], weights[i] = w.spawn(before[i]), 0, [n]float64{}
				for follower := range weights {
					weights[follower][i] = 0
				}
			}
			w.Settle()
			for i, key := range keys {
				near(t, before[i], w.level(key).At(w.Now()))
				near(t, rate(i), w.level(key).Rate().At(w.Now()))
			}
		}
		require.Empty(t, w.reported)
	})
}
