package box

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/shoal-ecs/shoal/plugins/timeline"
)

// lattice returns positions that do not overlap, and the side of their box. They
// are the sites of a rectangular lattice whose coordinates have an even sum: a
// face-centred cube, or nearly hexagons.
func lattice[V timeline.Vec](n int, packing float64) (positions []V, side float64, err error) {
	var zero V
	var sites [3]int
	if len(zero) == 2 {
		side = math.Sqrt(float64(n) * math.Pi / 4 / packing)
		columns := int(math.Ceil(math.Sqrt(float64(n) * math.Sqrt(3) / 2)))
		sites = [3]int{2 * columns, 2 * ((n + 2*columns - 1) / (2 * columns)), 1}
	} else {
		side = math.Cbrt(float64(n) * math.Pi / 6 / packing)
		for sites[0]*sites[1]*sites[2] < 2*n {
			sites = [3]int{sites[0] + 2, sites[1] + 2, sites[2] + 2}
		}
	}
	dx, dy := side/float64(sites[0]), side/float64(sites[1])
	if min(2*dx, 2*dy, math.Hypot(dx, dy)) <= diameter || side <= 2.01*diameter {
		return nil, 0, fmt.Errorf("%d particles do not fit at a packing of %g: lower it, or change their number", n, packing)
	}
	var all []V
	for i := range sites[0] * sites[1] * sites[2] {
		site := [3]int{i % sites[0], i / sites[0] % sites[1], i / sites[0] / sites[1]}
		if (site[0]+site[1]+site[2])%2 == 0 {
			var position V
			for axis := range len(position) {
				position[axis] = side * float64(site[axis]) / float64(sites[axis])
			}
			all = append(all, position)
		}
	}
	for i := range n { // which spreads out the sites that are left over
		positions = append(positions, all[int64(i)*int64(len(all))/int64(n)])
	}
	return positions, side, nil
}

// velocities returns n with no net momentum, and a mean square of 1 on each axis.
func velocities[V timeline.Vec](n int, random *rand.Rand) []V {
	all := make([]V, n)
	var zero, momentum V
	for i := range all {
		for axis := range len(zero) {
			all[i][axis] = random.NormFloat64()
		}
		momentum = add(momentum, 1, all[i])
	}
	squares := 0.0
	for i := range all {
		all[i] = add(all[i], -1/float64(n), momentum)
		squares += dot(all[i], all[i])
	}
	for i := range all {
		all[i] = add(zero, math.Sqrt(float64(n*len(zero))/squares), all[i])
	}
	return all
}
