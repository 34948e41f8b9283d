package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/gas/box"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

type Fuel struct{ Left timeline.Scalar }

func BenchmarkTimeline(b *testing.B) {
	for _, n := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprintf("idle/n=%d", n), func(b *testing.B) { timelineIdle(b, n) })
	}
	for _, n := range []int{10976, 109760} {
		b.Run(fmt.Sprintf("gas/n=%d", n), func(b *testing.B) { timelineGas(b, n) })
	}
}

// timelineIdle ticks while n tanks drain, of which none runs dry for ten years.
func timelineIdle(b *testing.B, n int) {
	const tenYears = 10 * 365 * 24 * 3600
	db := database.New()
	line, fuel := timeline.Of(db), database.Register[Fuel](db)
	for i := range n {
		db.Spawn(fuel.Of(Fuel{timeline.Polynomial(0, float64(tenYears+i), -1)}))
	}
	dry := 0
	_, err := line.Add(timeline.Rule{
		Name: "dry",
		For:  timeline.Cases(groups.New(db, groups.With(fuel))),
		Predict: func(c *timeline.Case) timeline.Prediction {
			f, _ := timeline.Read(c, 0, fuel)
			return f.Left.Below(timeline.Constant(0))
		},
		Begin: func(timeline.Event) { dry++ },
	})
	require.NoError(b, err)
	require.NoError(b, line.AdvanceTo(0))
	b.ReportAllocs()
	for b.Loop() {
		if err := line.AdvanceTo(line.Now() + time.Second/60); err != nil {
			b.Fatal(err)
		}
	}
	require.Zero(b, dry)
	require.NoError(b, line.AdvanceTo(timeline.Forever))
	require.Equal(b, n, dry)
}

// timelineGas runs the gas example, once its lattice has melted.
func timelineGas(b *testing.B, n int) {
	const carnahanStarling = 3.974
	now := 2 * time.Second
	gas, err := box.New[[3]float64](box.Settings{Particles: n, Packing: 0.3, Seed: 1, WarmUp: now})
	require.NoError(b, err)
	require.NoError(b, gas.Advance(now))
	before := gas.Collisions()
	b.ReportAllocs()
	for b.Loop() {
		now += 10_000 * time.Second / time.Duration(n) // about 50,000 collisions
		if err := gas.Advance(now); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(gas.Collisions()-before)/b.Elapsed().Seconds(), "collisions/s")
	require.InEpsilon(b, carnahanStarling, gas.Compressibility(), 0.03)
	require.Less(b, gas.EnergyDrift(), 1e-9)
}
