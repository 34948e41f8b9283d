package timeline_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/plugins/timeline"
)

// number draws in steps of a thousandth, which keeps clear of overflow.
func number(t *rapid.T, limit float64) float64 {
	return float64(rapid.IntRange(-int(limit*1000), int(limit*1000)).Draw(t, "number")) / 1000
}

func moment(t *rapid.T, limit time.Duration) time.Duration {
	return time.Duration(number(t, 1)*float64(limit)) + time.Duration(rapid.IntRange(0, 9).Draw(t, "nanoseconds"))
}

func anyScalar(t *rapid.T) timeline.Scalar {
	x := timeline.Scalar{Base: moment(t, 3*second)}
	for power := range rapid.IntRange(0, timeline.MaxDegree+1).Draw(t, "terms") {
		x.Terms[power] = number(t, 10)
	}
	if rapid.Bool().Draw(t, "exponential") {
		x.Gap, x.Growth = number(t, 10), number(t, 1)
	}
	return x
}

func anyVector(t *rapid.T) timeline.Vector[vec3] {
	v := timeline.Vector[vec3]{Base: moment(t, 3*second)}
	for power := range rapid.IntRange(0, timeline.MaxDegree+1).Draw(t, "terms") {
		v.Terms[power] = vec3{number(t, 3), number(t, 3), number(t, 3)}
	}
	if rapid.Bool().Draw(t, "exponential") {
		v.Gap, v.Growth = vec3{number(t, 3), number(t, 3), number(t, 3)}, number(t, 1)
	}
	return v
}

func near(t require.TestingT, want, got float64) {
	require.InDelta(t, want, got, 1e-9*(1+math.Abs(want)))
}

func TestExponentialsAgreeWithTheStandardLibrary(t *testing.T) {
	for x := -700.0; x < 700; x += 0.37 {
		require.InEpsilon(t, math.Exp(x), timeline.Exponential(0, 1, x).At(second), 1e-15)
	}
	assert.Zero(t, timeline.Exponential(0, 1, -1).At(time.Hour))
	assert.Equal(t, math.Inf(1), timeline.Exponential(0, 1, 1).At(time.Hour))
}

func TestWritesAreContinuous(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x, v, at, n := anyScalar(t), anyVector(t), moment(t, 5*second), number(t, 10)
		near(t, x.At(at), x.WithRate(at, n).At(at))
		near(t, n, x.WithRate(at, n).Rate().At(at))
		near(t, x.At(at), x.Toward(at, n, 2).At(at))
		near(t, n, x.Toward(at, n, 2).At(time.Hour))
		near(t, n, x.With(at, n).At(at))
		if x.Growth == 0 {
			near(t, x.Rate().At(at+second), x.With(at, n).Rate().At(at+second))
		}
		y := timeline.Polynomial(-second, n, 1, 2)
		near(t, x.At(at)+y.At(at), x.Plus(y).At(at))

		to, w := vec3{n, 1, 2}, timeline.Motion(second, vec3{1, 2, 3}, vec3{n, 0, 1})
		for axis := range 3 {
			near(t, v.Axis(axis).At(at), v.At(at)[axis])
			near(t, v.At(at)[axis], v.WithRate(at, to).At(at)[axis])
			near(t, to[axis], v.WithRate(at, to).Rate().At(at)[axis])
			near(t, to[axis], v.With(at, to).At(at)[axis])
			near(t, v.At(at)[axis], v.Toward(at, to, 1).At(at)[axis])
			near(t, v.At(at)[axis]+w.At(at)[axis], v.Plus(w).At(at)[axis])
		}
	})
}

func TestAJumpKeepsAnExponentialsLimit(t *testing.T) {
	shield := timeline.Constant(100).Toward(0, 100, 1).With(second, 40)
	assert.Equal(t, 40.0, shield.At(second))
	near(t, 100-60/math.E, shield.At(2*second))
}

func TestMistakesPanic(t *testing.T) {
	assert.Panics(t, func() { timeline.Polynomial(0, 1, 2, 3, 4, 5, 6) })
	assert.Panics(t, func() { timeline.Exponential(0, 1, 1).Plus(timeline.Exponential(0, 1, 2)) })
	assert.Panics(t, func() {
		timeline.Vector[vec2]{Gap: vec2{1, 0}, Growth: 1}.Plus(timeline.Vector[vec2]{Gap: vec2{0, 1}, Growth: 2})
	})
	assert.Panics(t, func() { timeline.Search(func(time.Duration) bool { return true }, 2, 1) })
}

// agrees checks a prediction that margin is negative, at a sweep of moments and
// on both sides of each edge. Margin also says how large rounding errors can be.
func agrees(t *rapid.T, p timeline.Prediction, margin func(time.Duration) (value, scale float64)) {
	const span = 12 * second
	require.NoError(t, p.Err())
	var moments []time.Duration
	for at := -span; at <= span; at += 37 * millisecond {
		moments = append(moments, at)
	}
	for first, last := range p.And(timeline.During(-span, span)).Runs() {
		moments = append(moments, first-1, first, last, last+1)
	}
	for _, at := range moments {
		if value, scale := margin(at); math.Abs(value) > 1e-10*(1+scale) && value < 0 != p.Holds(at) {
			t.Fatalf("at %v the margin is %g, and the prediction is %v", at, value, p)
		}
	}
}

func TestComparisonsAgreeWithTheValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x, y := anyScalar(t), anyScalar(t)
		agrees(t, x.Below(y), func(at time.Duration) (float64, float64) {
			return x.At(at) - y.At(at), math.Abs(x.At(at)) + math.Abs(y.At(at))
		})
	})
}

func TestDistancesAgreeWithTheValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v, w, distance := anyVector(t), anyVector(t), timeline.Constant(5+number(t, 5))
		if rapid.Bool().Draw(t, "changing") {
			distance = anyScalar(t)
		}
		excess := func(at time.Duration) (float64, float64) {
			a, b := v.At(at), w.At(at)
			apart := math.Hypot(math.Hypot(a[0]-b[0], a[1]-b[1]), a[2]-b[2])
			return apart - distance.At(at), apart
		}
		agrees(t, v.Within(w, distance), excess)
		agrees(t, v.Beyond(w, distance).Not(), excess)
		agrees(t, v.Contact(w, distance), func(at time.Duration) (float64, float64) {
			a, b, da, db := v.At(at), w.At(at), v.Rate().At(at), w.Rate().At(at)
			growth := -distance.At(at) * distance.Rate().At(at)
			for axis := range 3 {
				growth += (a[axis] - b[axis]) * (da[axis] - db[axis])
			}
			value, scale := excess(at)
			return max(value, growth), 1000 * scale
		})
	})
}

func TestAnExponentialCrossesWhereItsLogarithmSays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from, limit, decay := number(t, 100), 101+number(t, 0.5), 1.1+number(t, 1)
		part := 0.5 + number(t, 0.49)
		x := timeline.Constant(from).Toward(second, limit, decay)
		at, ok := x.Above(timeline.Constant(limit + (from-limit)*part)).Next(0)
		require.True(t, ok)
		assert.InDelta(t, 1e9*(1-math.Log(part)/decay), float64(at), 1.1)
		assert.Equal(t, "never", x.Above(timeline.Constant(limit)).String())
		assert.Equal(t, "[-∞, ∞]", x.Below(timeline.Constant(limit)).String())
	})
}

func TestEqualityIsWhereTheSignChanges(t *testing.T) {
	zero := timeline.Constant(0)
	assert.Equal(t, "[2s, 2s]", timeline.Polynomial(0, -2, 1).Meets(zero).String())
	assert.Equal(t, "[333.333334ms, 333.333334ms]", timeline.Polynomial(0, 1, -3).Meets(zero).String())
	assert.Equal(t, "[-∞, ∞]", zero.Meets(timeline.Polynomial(second, 0)).String())
	assert.Equal(t, "never", timeline.Polynomial(0, 1, 0, 1).Meets(zero).String())

	passing, origin := timeline.Motion(0, vec2{-10, 3}, vec2{1, 0}), timeline.Vector[vec2]{}
	assert.Equal(t, "[6s, 6s] [14s, 14s]", passing.AtDistance(origin, timeline.Constant(5)).String())
	assert.Equal(t, "[6s, 9.999999999s]", passing.Contact(origin, timeline.Constant(5)).String())
	assert.Equal(t, "never", passing.Within(origin, timeline.Constant(-5)).String())
}

func TestCombinatorsAgreeWithTheirTruthTables(t *testing.T) {
	const span = 40
	anyPrediction := func(t *rapid.T) (p timeline.Prediction, holds func(time.Duration) bool) {
		on := rapid.SliceOfN(rapid.Bool(), span, span).Draw(t, "on")
		holds = func(at time.Duration) bool { return on[min(max(at, 0), span-1)] }
		for at := range time.Duration(span) {
			if on[at] {
				p = p.Or(timeline.Instant(at))
			}
		}
		if on[0] {
			p = p.Or(timeline.During(math.MinInt64, 0))
		}
		if on[span-1] {
			p = p.Or(timeline.During(span, math.MaxInt64))
		}
		return p, holds
	}
	rapid.Check(t, func(t *rapid.T) {
		p, inP := anyPrediction(t)
		q, inQ := anyPrediction(t)
		delay := time.Duration(rapid.IntRange(-span, span).Draw(t, "delay"))
		check := func(got timeline.Prediction, want func(time.Duration) bool) {
			for at := time.Duration(-2 * span); at < 3*span; at++ {
				if got.Holds(at) != want(at) {
					t.Fatalf("%v is wrong at %v", got, at)
				}
			}
			require.Equal(t, want(timeline.Forever), got.Holds(timeline.Forever))
			require.Equal(t, want(-timeline.Forever), got.Holds(-timeline.Forever))
			runs := runsOf(got)
			for i := 1; i < len(runs); i++ {
				require.Greater(t, runs[i][0], runs[i-1][1]+1, "runs are maximal")
				next, _ := got.Next(runs[i-1][1] + 1)
				require.Equal(t, runs[i][0], next)
			}
		}
		check(p.And(q), func(at time.Duration) bool { return inP(at) && inQ(at) })
		check(p.Or(q), func(at time.Duration) bool { return inP(at) || inQ(at) })
		check(p.Xor(q), func(at time.Duration) bool { return inP(at) != inQ(at) })
		check(p.Not(), func(at time.Duration) bool { return !inP(at) })
		check(p.Shift(delay), func(at time.Duration) bool { return inP(at - delay) })
	})
}

func TestSearchFollowsACurveOfItsOwn(t *testing.T) {
	high := func(at time.Duration) bool { return math.Sin(math.Pi*at.Seconds()/6) > 0.5 }
	runs := runsOf(timeline.Search(high, 2*second, 3*second, 9*second, 15*second))
	require.Len(t, runs, 2)
	for i, want := range []time.Duration{2 * second, 5 * second, 13 * second, 15 * second} {
		assert.InDelta(t, want, runs[i/2][i%2], 1)
	}
	assert.Empty(t, runsOf(timeline.Search(high)))
}

func TestValuesThatAreNotFiniteAreRefused(t *testing.T) {
	for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		scalars := []timeline.Scalar{{Gap: bad}, {Growth: bad}, {Base: math.MinInt64}}
		vectors := []timeline.Vector[vec2]{{Gap: vec2{0, bad}}, {Growth: bad}, {Base: math.MaxInt64}}
		for power := range timeline.MaxDegree + 1 {
			var x timeline.Scalar
			var v timeline.Vector[vec2]
			x.Terms[power], v.Terms[power][1] = bad, bad
			scalars, vectors = append(scalars, x), append(vectors, v)
		}
		var origin timeline.Vector[vec2]
		one := timeline.Constant(1)
		for i, x := range scalars {
			v := vectors[i]
			assert.False(t, x.IsFinite() || v.IsFinite())
			for _, p := range slices.Concat(
				[]timeline.Prediction{x.Below(one), x.Above(one), x.Meets(one), x.Contact(one), origin.Within(origin, x)},
				[]timeline.Prediction{v.Within(origin, one), origin.Beyond(v, one), v.AtDistance(origin, one), v.Contact(origin, one)},
			) {
				p = timeline.Always().Or(p.Not().Shift(1))
				require.ErrorIs(t, p.Err(), timeline.ErrNotFinite, "%v or %v", x, v)
				assert.False(t, p.Holds(0))
			}
		}
	}
}

func TestPredictingDoesNotAllocate(t *testing.T) {
	straight, one := timeline.Motion(0, vec3{-9, 0, 0}, vec3{1, 0, 0}), timeline.Constant(1)
	falling := timeline.Motion(0, vec3{0, 9, 0}, vec3{}, vec3{0, -1.0 / 9, 0})
	var p timeline.Prediction
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		p = straight.Contact(timeline.Vector[vec3]{}, one).And(straight.Within(falling, one)).And(falling.Axis(1).Below(one))
	}))
	assert.True(t, p.Holds(8900*millisecond))
}
