package timeline

import (
	"math"
	"math/bits"
	"time"
)

// A sighting is a body in one of the 27 cells around another's.
type sighting struct {
	id   int32
	cell uint32
}

// stepsTo returns the place of one of those cells on each axis, from 0 to 2.
func stepsTo(cell int) [3]int { return [3]int{cell % 3, cell / 3 % 3, cell / 9} }

// An approach is straight relative motion towards a reach: after s seconds, the
// squared distance exceeds the squared reach by excess + 2·drift·s + speed2·s².
type approach struct{ excess, drift, speed2, reach float64 }

// approachOf errs on the side of meeting.
func approachOf(x, y, z, vx, vy, vz, reach float64) approach {
	return inline(func() approach {
		return approach{
			excess: mul(mul(x, x)+mul(y, y)+mul(z, z), 1-1e-12) - mul(reach, reach),
			drift:  mul(x, vx) + mul(y, vy) + mul(z, vz),
			speed2: mul(vx, vx) + mul(vy, vy) + mul(vz, vz),
			reach:  reach,
		}
	})
}

// inline lets its caller be inlined, as the compiler does not count a function literal against that.
func inline(body func() approach) approach { return body() }

// odds is one if the bodies come within reach, now or later, and else zero.
func (a approach) odds() uint64 {
	misses := oneIf(a.drift >= 0) | oneIf(mul(a.drift, a.drift) < mul(a.excess, a.speed2))
	return 1 ^ misses&oneIf(a.excess > 0)
}

// oneIf compiles to no branch.
func oneIf(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}

// scan looks at the bodies in the cells around one that has just been placed,
// but for the cells that were around the one it came from.
//
// Whether a cell is empty, and whether a neighbour is on course, are as good as
// random. So each stage gathers its answers as bits, without branching, which
// also lets the processor fetch many neighbours at once.
func (g *grid) scan(id int32, from *[3]int64) {
	var hashes [32]uint32
	list := g.sight(g.around(&g.bodies[id].cell, from, &hashes), &hashes)
	var warmth uint32 // see warmer
	for _, s := range list {
		warmth += g.occupants[s.id].hash
	}
	g.rule.warmth += uint64(warmth)
	me := &g.occupants[id]
	for ; len(list) > 0; list = list[min(len(list), 64):] {
		var hits uint64
		for i, s := range list[:min(len(list), 64)] {
			// The neighbour's approach to the body, whose occupant is up to date.
			o, corner := &g.occupants[s.id], &g.corners[s.cell]
			age := mul(float64(me.since-o.since), 1e-9)
			a := approachOf(
				corner[0]+float64(o.position[0]-me.position[0])+mul(o.velocity[0], age),
				corner[1]+float64(o.position[1]-me.position[1])+mul(o.velocity[1], age),
				corner[2]+float64(o.position[2]-me.position[2])+mul(o.velocity[2], age),
				o.velocity[0]-me.velocity[0], o.velocity[1]-me.velocity[1], o.velocity[2]-me.velocity[2],
				g.slack+float64(me.radius+o.radius))
			g.approaches[uint(i)%64] = a
			// Cells with one hash are rare, and only cost a needless prediction.
			hits |= a.odds() & oneIf(o.hash == hashes[s.cell%32]) & oneIf(s.id != id) << (uint(i) % 64)
		}
		for ; hits != 0; hits &= hits - 1 {
			i := bits.TrailingZeros64(hits)
			g.meetSighted(id, list[i], g.approaches[i])
		}
	}
}

// around hashes the cells around one. It returns a bit for each that may have
// bodies, and is not around from.
func (g *grid) around(cell, from *[3]int64, hashes *[32]uint32) (cells uint64) {
	// The cells at step 0 of each axis; a step further is 1, 3 or 9 bits up.
	faces, strides := [3]uint64{0o111111111, 0o007007007, 0o777}, [3]int{1, 3, 9}
	var parts [3][3]uint32 // by axis and step
	var fresh uint64
	for axis := range 3 {
		for step := range 3 {
			parts[axis][step] = g.hash(axis, cell[axis]+int64(step-1))
			if from == nil || uint64(cell[axis]+int64(step)-from[axis]) > 2 {
				fresh |= faces[axis] << (step * strides[axis])
			}
		}
	}
	heads := g.heads
	mask := uint32(len(heads) - 1)
	for z := 3 - g.axes; z < g.axes; z++ {
		for y := range 3 {
			row, first := parts[1][y]+parts[2][z], uint(9*z+3*y)%32
			a, b, c := row+parts[0][0], row+parts[0][1], row+parts[0][2]
			hashes[first], hashes[(first+1)%32], hashes[(first+2)%32] = a, b, c
			cells |= (oneIf(heads[a&mask] != none) | oneIf(heads[b&mask] != none)<<1 | oneIf(heads[c&mask] != none)<<2) << first
		}
	}
	return cells & fresh
}

// sight lists the bodies in some cells' chains, by going down them all in step.
func (g *grid) sight(cells uint64, hashes *[32]uint32) []sighting {
	list, next := g.sightings[:0], g.next
	for ; cells != 0; cells &= cells - 1 {
		cell := bits.TrailingZeros64(cells) % 32
		list = append(list, sighting{*g.head(hashes[cell]), uint32(cell)})
	}
	for done := 0; done < len(list); {
		row := list[done:]
		done = len(list)
		var longer uint64
		for i, s := range row {
			longer |= oneIf(next[s.id] != none) << (uint(i) % 64)
		}
		for ; longer != 0; longer &= longer - 1 {
			s := row[bits.TrailingZeros64(longer)]
			list = append(list, sighting{next[s.id], s.cell})
		}
	}
	g.sightings = list
	return list
}

// meetSighted puts off predicting a pair until it is about to be in reach, as by
// then one of the two has usually changed. That needs the lap on which they meet
// to be the nearest at that time.
func (g *grid) meetSighted(id int32, s sighting, a approach) {
	me, o := &g.occupants[id], &g.occupants[s.id]
	if margin := g.halfLap - a.reach; margin > 0 && mul(a.speed2, 1e-16) < mul(margin, margin) {
		var wait time.Duration
		if a.excess > 0 {
			wait = after(0, a.excess/(math.Sqrt(mul(a.drift, a.drift)-mul(a.excess, a.speed2))-a.drift)) - 1
		}
		g.expectNearing(me, o, wait)
		g.expectNearing(o, me, wait)
		return
	}
	var image [3]float64
	for axis, step := range stepsTo(int(s.cell)) {
		if cells := g.cells[axis]; cells != 0 {
			laps := (g.bodies[id].cell[axis] + int64(step-1) - g.bodies[s.id].cell[axis]) / cells
			image[axis] = mul(float64(laps), g.wrap[axis])
		}
	}
	g.pair(id, s.id, image)
}

func (g *grid) expectNearing(first, second *occupant, wait time.Duration) {
	r := g.rule
	if !r.pairs(first, second) {
		return
	}
	if k := (keys{first.key, second.key}); wait > 0 || r.find(&k, false) == nil {
		r.expect(r.timeline.now+max(wait, 0), nearing, &k)
	}
}

// pair predicts the cases that a and b make, with b moved by image. An active one
// needs it only if space wraps, when this may be a meeting on another lap.
func (g *grid) pair(a, b int32, image [3]float64) {
	r := g.rule
	first, second := &g.occupants[a], &g.occupants[b]
	for range 2 {
		if k := (keys{first.key, second.key}); r.pairs(first, second) && (g.wraps || r.find(&k, false) == nil) {
			r.predictBeginning(&k, image)
		}
		first, second, image = second, first, [3]float64{0 - image[0], 0 - image[1], 0 - image[2]}
	}
}

// pairs reports whether two members, in this order, are a case.
func (r *rule) pairs(first, second *occupant) bool {
	if r.sideOf[1] == 0 {
		return first.key.Bits() < second.key.Bits()
	}
	return first.sides&1 != 0 && second.sides&2 != 0
}
