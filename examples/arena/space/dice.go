package space

import (
	"math"
	"math/rand/v2"

	"github.com/shoal-ecs/shoal/core"
)

// Dice are random numbers that follow from the seed, a tick and a key alone.
// So there is no generator to save, or to share between cores.
type Dice struct{ pcg rand.PCG }

// Dice returns an entity's dice for one tick.
func (f *Field) Dice(tick uint64, key core.Key) Dice {
	const spread = 0x9e3779b97f4a7c15 // odd, so that multiplying loses no bits
	var d Dice
	d.pcg.Seed(f.Seed*spread+tick, key.Bits()*spread)
	return d
}

// Between returns a number from low up to high.
func (d *Dice) Between(low, high float64) float64 {
	return low + float64((high-low)*float64(d.pcg.Uint64()>>11)/(1<<53))
}

// Angle returns a direction, in radians.
func (d *Dice) Angle() float64 { return d.Between(-math.Pi, math.Pi) }

// Point returns a point less than radius from the origin.
func (d *Dice) Point(radius float64) Vec {
	return Polar(d.Angle(), radius*math.Sqrt(d.Between(0, 1)))
}
