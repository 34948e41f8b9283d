package batches_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/batches"
)

func TestFlatViewsWithoutCopying(t *testing.T) {
	type metres float32
	type body struct {
		At   struct{ X, Y metres }
		spin [2]float32
	}
	flat, err := batches.Flat[float32, body]()
	require.NoError(t, err)
	bodies := []body{{}, {spin: [2]float32{3, 4}}, {}}
	bodies[1].At.Y = 2
	view := flat(bodies[:2])
	assert.Equal(t, []float32{0, 0, 0, 0, 0, 2, 3, 4}, view)
	assert.Equal(t, len(view), cap(view))
	view[0] = 9
	assert.EqualValues(t, 9, bodies[0].At.X)
	assert.Nil(t, flat(nil))
	assert.Zero(t, testing.AllocsPerRun(10, func() { view = flat(bodies) }))
}

func refusal[T any]() error {
	_, err := batches.Flat[float64, T]()
	return err
}

func TestFlatRefusesAnythingButFloats(t *testing.T) {
	type mixed struct {
		X    float64
		Path [2]struct{ Y float32 }
	}
	type padded struct {
		X   float64
		End struct{}
	}
	for want, err := range map[string]error{
		"batches_test.mixed.Path[i].Y is a float32": refusal[mixed](),
		"padded is empty or has padding":            refusal[padded](),
		"Tag is empty":                              refusal[Tag](),
		".N is a int":                               refusal[A](),
		"is a *float64":                             refusal[*float64](),
		"is a []float64":                            refusal[[]float64](),
	} {
		require.ErrorContains(t, err, want)
	}
}

// The lengths and offsets cover each tail and alignment of the vector code.
func TestAddScaledEqualsTheScalarLoop(t *testing.T) {
	for length := range 20 {
		for offset := range 2 {
			dst, src, want := make([]float64, 24), make([]float64, 24), make([]float64, 24)
			for i := range dst {
				dst[i], src[i] = 1/float64(i+3), float64(i)*1.1
				if want[i] = dst[i]; i >= offset && i < offset+length {
					want[i] += src[i] * 0.25 // exact, so fused or not it is the same
				}
			}
			batches.AddScaled(dst[offset:][:length], src[offset:][:length], 0.25)
			require.Equal(t, want, dst)
		}
	}
	batches.AddScaled(nil, nil, 1)
	assert.PanicsWithValue(t, "batches: AddScaled of 1 floats to 0: the two components must have as many fields",
		func() { batches.AddScaled(nil, []float64{1}, 1) })
}
