package unfused_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/go-gl/mathgl/mgl64"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/transforms/internal/unfused"
)

func TestAnglesAgreeWithPackageMath(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		x := math.Ldexp(random.Float64()-0.5, random.IntN(40)-19)
		y := math.Ldexp(random.Float64()-0.5, random.IntN(40)-19)
		sin, cos := unfused.Sincos(x)
		require.InDelta(t, math.Sin(x), sin, 3e-16*min(1, math.Abs(x)*2), "sin %v", x)
		require.InDelta(t, math.Cos(x), cos, 3e-16, "cos %v", x)
		require.InEpsilon(t, math.Atan2(y, x), unfused.Atan2(y, x), 7e-16, "atan2 %v %v", y, x)
		require.InEpsilon(t, math.Hypot(x, y), unfused.Len2(mgl64.Vec2{x, y}), 5e-16)
	}
	sin, _ := unfused.Sincos(1e9)
	assert.InDelta(t, math.Sin(1e9), sin, 1e-7)
}

func TestSpecialAngles(t *testing.T) {
	special := []float64{0, math.Copysign(0, -1), 1, -1, math.Inf(1), math.Inf(-1)}
	for _, y := range special {
		for _, x := range special {
			assert.Equal(t, math.Float64bits(math.Atan2(y, x)), math.Float64bits(unfused.Atan2(y, x)), "atan2 %v %v", y, x)
		}
		assert.True(t, math.IsNaN(unfused.Atan2(y, math.NaN())))
	}
	for _, x := range []float64{math.NaN(), math.Inf(1)} {
		sin, cos := unfused.Sincos(x)
		assert.True(t, math.IsNaN(sin) && math.IsNaN(cos))
	}
}

func TestRotationsAgreeWithMathgl(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	roll := func() mgl64.Quat {
		return mgl64.Quat{W: random.NormFloat64(), V: mgl64.Vec3{random.NormFloat64(), random.NormFloat64(), random.NormFloat64()}}
	}
	for range 1000 {
		raw, q := roll(), roll().Normalize()
		p := unfused.Normalize(raw)
		require.Less(t, p.Sub(raw.Normalize()).Len(), 1e-15)
		require.Less(t, unfused.Compose(p, q).Sub(p.Mul(q)).Len(), 1e-15)
		require.Less(t, unfused.FromAxes(unfused.Axes(p)).Sub(mgl64.Mat4ToQuat(p.Mat4())).Len(), 1e-14)
		a, b := mgl64.Mat3FromCols(unfused.Axes(p)), q.Mat4().Mat3()
		want, got := p.Mat4().Mat3().Mul3(b), unfused.Product(&a, &b)
		require.InDeltaSlice(t, want[:], got[:], 1e-14)
		require.Less(t, unfused.Apply(&a, q.V).Sub(p.Rotate(q.V)).Len(), 1e-14)
	}
}

var sink float64

func BenchmarkAngles(b *testing.B) {
	for name, fn := range map[string]func(float64) (float64, float64){
		"Sincos":      unfused.Sincos,
		"math.Sincos": math.Sincos,
		"Atan2":       func(x float64) (float64, float64) { return unfused.Atan2(x, 1.5), 0 },
		"math.Atan2":  func(x float64) (float64, float64) { return math.Atan2(x, 1.5), 0 },
	} {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				sink, _ = fn(float64(i%1000)/100 - 5)
			}
		})
	}
}
