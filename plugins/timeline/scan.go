package timeline

import (
	"math"
	"time"
)

// A sighting is a body in one of the 27 cells around another's.
type sighting struct {
	id   int32
	cell uint32
	approach
}

// stepsTo returns the place of one of those cells on each axis, from 0 to 2.
func stepsTo(cell int) [3]int { return [3]int{cell % 3, cell / 3 % 3, cell / 9} }

// An approach is straight relative motion towards a reach: after s seconds, the
// squared distance exceeds the squared reach by excess + 2·drift·s + speed2·s².
type approach struct{ excess, drift, speed2, reach float64 }

// approachOf errs on the side of meeting.
func approachOf(x, y, z, vx, vy, vz, reach float64) approach {
	return approach{
		excess: mul(mul(x, x)+mul(y, y)+mul(z, z), 1-1e-12) - mul(reach, reach),
		drift:  mul(x, vx) + mul(y, vy) + mul(z, vz),
		speed2: mul(vx, vx) + mul(vy, vy) + mul(vz, vz),
		reach:  reach,
	}
}

func (a approach) possible() bool { return a.odds() != 0 }

// odds is one if the bodies come within reach, now or later, and else zero.
func (a approach) odds() int {
	misses := oneIf(a.drift >= 0) | oneIf(mul(a.drift, a.drift) < mul(a.excess, a.speed2))
	return 1 ^ misses&oneIf(a.excess > 0)
}

// oneIf compiles to no branch.
func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// scan looks at the bodies in the cells around one that has just been placed,
// but for the cells that were around the one it came from.
//
// Whether a cell is empty, and whether a neighbour is on course, are as good as
// random. So each stage appends without branching, which also lets the processor
// fetch many neighbours at once.
func (g *grid) scan(id int32, from *[3]int64) {
	me := &g.occupants[id]
	var homes [3][3]int32 // by axis and step
	var hashes [3][3]uint32
	var fresh [3][3]int
	for axis := range 3 {
		for step := range 3 {
			home := g.home(axis, int64(me.home[axis])+int64(step-1))
			homes[axis][step], hashes[axis][step] = home, uint32(home)*g.strides[axis]
			fresh[axis][step] = oneIf(from == nil || uint64(g.bodies[id].cell[axis]+int64(step)-from[axis]) > 2)
		}
	}
	list, n, heads := g.sightings, 0, g.heads
	for z := 3 - g.axes; z < g.axes; z++ {
		for y := range 3 {
			row, rowFresh := hashes[1][y]+hashes[2][z], fresh[1][y]|fresh[2][z]
			for x := range 3 {
				head := heads[(row+hashes[0][x])&uint32(len(heads)-1)]
				list[n].id, list[n].cell = head, uint32(9*z+3*y+x)
				n += oneIf(head != none) & (rowFresh | fresh[0][x])
			}
		}
	}
	for i := 0; i < n; i++ {
		if n == len(list) {
			list = append(list, list...)
			g.sightings = list
		}
		next := g.occupants[list[i].id].next
		list[n].id, list[n].cell = next, list[i].cell
		n += oneIf(next != none)
	}
	if !g.exact {
		n = g.atHome(list[:n], &homes)
	}
	for i := range list[:g.onCourse(id, list[:n])] {
		g.meetSighted(id, &list[i])
	}
}

// atHome moves to the front the bodies that do not merely share a cell's chain,
// and counts them.
func (g *grid) atHome(list []sighting, homes *[3][3]int32) (n int) {
	for i := range list {
		id, cell := list[i].id, list[i].cell
		steps := stepsTo(int(cell))
		list[n].id, list[n].cell = id, cell
		n += oneIf(g.occupants[id].home == [3]int32{homes[0][steps[0]], homes[1][steps[1]], homes[2][steps[2]]})
	}
	return n
}

// onCourse moves to the front the bodies that may meet one, and counts them.
func (g *grid) onCourse(id int32, list []sighting) (n int) {
	me := &g.occupants[id]
	x, y, z, reach := float64(me.position[0]), float64(me.position[1]), float64(me.position[2]), float64(me.radius)+g.slack
	for i := range list {
		other, cell := list[i].id, list[i].cell
		o, corner := &g.occupants[other], &g.corners[cell]
		s := mul(float64(me.since-o.since), 1e-9)
		a := approachOf(
			corner[0]-x+float64(o.position[0])+mul(o.velocity[0], s),
			corner[1]-y+float64(o.position[1])+mul(o.velocity[1], s),
			corner[2]-z+float64(o.position[2])+mul(o.velocity[2], s),
			o.velocity[0]-me.velocity[0], o.velocity[1]-me.velocity[1], o.velocity[2]-me.velocity[2],
			reach+float64(o.radius))
		kept := &list[n]
		kept.id, kept.cell = other, cell
		kept.excess, kept.drift, kept.speed2, kept.reach = a.excess, a.drift, a.speed2, a.reach
		n += a.odds() & oneIf(other != id)
	}
	return n
}

// meetSighted puts off predicting a pair until it is about to be in reach, as by
// then one of the two has usually changed. That needs the lap on which they meet
// to be the nearest at that time.
func (g *grid) meetSighted(id int32, s *sighting) {
	r := g.rule
	if margin := g.halfLap - s.reach; margin > 0 && mul(s.speed2, 1e-16) < mul(margin, margin) {
		var wait time.Duration
		if s.excess > 0 {
			wait = after(0, s.excess/(math.Sqrt(mul(s.drift, s.drift)-mul(s.excess, s.speed2))-s.drift)) - 1
		}
		a, b := &r.members[id], &r.members[s.id]
		g.expectNearing(a, b, wait)
		g.expectNearing(b, a, wait)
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

func (g *grid) expectNearing(first, second *member, wait time.Duration) {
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
	first, second := &r.members[a], &r.members[b]
	for range 2 {
		if k := (keys{first.key, second.key}); r.pairs(first, second) && (g.wraps || r.find(&k, false) == nil) {
			r.predictBeginning(&k, image)
		}
		first, second, image = second, first, [3]float64{0 - image[0], 0 - image[1], 0 - image[2]}
	}
}

// pairs reports whether two members, in this order, are a case.
func (r *rule) pairs(first, second *member) bool {
	if r.sideOf[1] == 0 {
		return first.key.Bits() < second.key.Bits()
	}
	return first.sides&1 != 0 && second.sides&2 != 0
}
