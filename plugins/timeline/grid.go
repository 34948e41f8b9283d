package timeline

import (
	"errors"
	"math"
	"time"

	"github.com/shoal-ecs/shoal/core"
)

const (
	// pad is the fraction of a cell by which a body may stray out of it. It covers
	// rounding, and keeps a body on a boundary from crossing back and forth.
	pad = 0x1p-10
	// farthest is the number of cells out to which pad does cover rounding.
	farthest = 0x1p36
	none     = -1
)

var (
	errRadius  = errors.New("its radius is negative")
	errTooFar  = errors.New("it is too many laps from the origin: set its position to one inside the space")
	errTooWide = errors.New("the two radii reach half way round the space")
)

// A grid keeps each body in a cell, and sees to it that every two bodies in
// adjacent cells have been looked at. Bodies that do not suit that are loose.
//
// Cells share the chains of a hash table, so space needs no bounds.
type grid struct {
	rule *rule
	read func(*Case, *path) (radius float64)
	path path // what read last gave

	axes      int
	size      [3]float64 // of a cell
	perSize   [3]float64
	wrap      [3]float64
	cells     [3]int64 // in a lap; zero on an open axis
	wraps     bool
	maxRadius float64

	slack   float64        // by which a reach is widened, for rounding
	halfLap float64        // a little under half the shortest wrap
	corners [27][3]float64 // of the cells around one, from its own

	sightings  []sighting   // scratch
	approaches [64]approach // scratch: those of the sightings that scan is looking at
	heads      []int32
	next       []int32 // by member, in its chain
	strides    [3]uint32
	placed     int

	occupants []occupant // by member
	bodies    []body     // by member
	loose     []looseBody
}

// An occupant is what a scan needs of a body, in one cache line.
type occupant struct {
	key      core.Key
	velocity [3]float64
	since    time.Duration
	position [3]float32 // at since, from the corner of its cell
	radius   float32    // infinite if the motion is not straight, so that it is never ruled out
	sides    uint8
	hash     uint32 // of its cell
}

type body struct {
	cell      [3]int64
	crossings int32 // since it was last changed
	place     int32 // absent, inCell, or the index in loose plus one
}

const (
	absent = 0
	inCell = -1
)

func (g *grid) divide(axis int, cell, wrap float64) {
	size := mul(cell, 1+4*pad)
	if wrap != 0 {
		cells := min(max(math.Floor(wrap/size), 1), 1<<30)
		size, g.cells[axis], g.wrap[axis], g.wraps = wrap/cells, int64(cells), wrap, true
		g.maxRadius, g.halfLap = min(g.maxRadius, mul(wrap, 0.25-pad)), min(g.halfLap, mul(wrap, 0.5-2*pad))
	}
	g.size[axis], g.maxRadius = size, min(g.maxRadius, mul(size, 0.5-1.5*pad))
	g.perSize[axis], g.slack = 1/size, max(g.slack, mul(size, pad))
	for cell := range g.corners {
		g.corners[cell][axis] = mul(float64(stepsTo(cell)[axis]-1), size)
	}
}

func (g *grid) empty() {
	g.heads, g.placed, g.occupants, g.bodies, g.loose = nil, 0, g.occupants[:0], g.bodies[:0], g.loose[:0]
}

// locate reads a member's motion into g.path.
func (g *grid) locate(id int32) (radius float64) {
	r := g.rule
	r.subject.keys, r.subject.image = keys{r.members[id].key}, [3]float64{}
	return g.read(&r.subject, &g.path)
}

func (g *grid) refuse(id int32, err error) { g.rule.refuse(&keys{g.rule.members[id].key}, err) }

// insert places a body that has joined or changed, and predicts its pairs.
func (g *grid) insert(id int32) {
	if int(id) >= len(g.bodies) {
		g.next, g.occupants, g.bodies = grown(g.next, int(id)), grown(g.occupants, int(id)), grown(g.bodies, int(id))
	}
	g.bodies[id].crossings = 0
	switch radius := g.locate(id); {
	case !g.path.finite() || !finite(radius):
		g.refuse(id, ErrNotFinite)
	case radius < 0:
		g.refuse(id, errRadius)
	case g.place(id, radius):
		g.scan(id, nil)
		g.meetLoose(id)
	}
}

// cross moves a body on, and predicts the pairs that it has come near.
func (g *grid) cross(id int32) {
	was := g.bodies[id]
	g.remove(id)
	g.bodies[id].crossings++
	if !g.place(id, g.locate(id)) {
		return
	}
	if was.place == inCell {
		g.scan(id, &was.cell)
	} else {
		g.scan(id, nil)
	}
	if g.wraps {
		g.meetLoose(id)
	}
}

// place reports whether the body whose motion is in g.path went into a cell.
func (g *grid) place(id int32, radius float64) bool {
	now, b := g.rule.timeline.now, &g.bodies[id]
	// In open space, a body that has cost more in crossings than testing it against
	// everything would is fast, or on its way out for ever.
	loose := radius > g.maxRadius || !g.wraps && int(b.crossings) > g.placed+16
	m, o := &g.rule.members[id], &g.occupants[id]
	*o = occupant{key: m.key, sides: m.sides, since: now, radius: float32(radius)}
	var position, low, high [3]float64
	for axis := range g.axes {
		position[axis], o.velocity[axis] = g.path[axis].at(now), g.path[axis].Terms[1]
		cell := math.Floor(position[axis] * g.perSize[axis])
		if !(math.Abs(cell) < farthest) {
			if loose = true; g.cells[axis] != 0 {
				g.refuse(id, errTooFar)
				return false
			}
			continue
		}
		corner := mul(cell, g.size[axis])
		b.cell[axis], o.position[axis] = int64(cell), float32(position[axis]-corner)
		low[axis], high[axis] = corner-mul(g.size[axis], pad/2), corner+mul(g.size[axis], 1+pad/2)
	}
	if loose {
		g.loosen(id, position, radius)
		return false
	}
	if !g.path.straight() {
		o.velocity, o.radius = [3]float64{}, float32(math.Inf(1))
	}
	if g.placed++; 2*g.placed > len(g.heads) {
		g.growTable()
	}
	b.place = inCell
	g.chain(id)
	g.expectCrossing(id, &position, &low, &high)
	return true
}

// expectCrossing predicts when the motion in g.path leaves a box.
func (g *grid) expectCrossing(id int32, position, low, high *[3]float64) {
	now, exit := g.rule.timeline.now, never
	for axis := range g.axes {
		switch x := &g.path[axis]; {
		case math.IsInf(high[axis], 1):
		case !x.straight():
			outside := x.Below(Constant(low[axis])).Or(x.Above(Constant(high[axis])))
			exit = min(exit, outside.next(now, true))
		case x.Terms[1] != 0:
			walls := [2]float64{low[axis], high[axis]} // a branch on the direction would be mispredicted
			wait := (walls[oneIf(x.Terms[1] > 0)&1] - position[axis]) / x.Terms[1]
			exit = min(exit, after(now, wait)+1)
		}
	}
	g.rule.expect(max(exit, now+1), crossing, &keys{g.rule.members[id].key})
}

// hash returns one axis's part of a cell's hash, which is the same on every lap.
func (g *grid) hash(axis int, cell int64) uint32 {
	if cells := g.cells[axis]; cells != 0 && uint64(cell) >= uint64(cells) {
		if cell %= cells; cell < 0 {
			cell += cells
		}
	}
	return uint32(cell) * g.strides[axis]
}

func (g *grid) head(hash uint32) *int32 { return &g.heads[hash&uint32(len(g.heads)-1)] }

func (g *grid) chain(id int32) {
	o, cell := &g.occupants[id], &g.bodies[id].cell
	o.hash = g.hash(0, cell[0]) + g.hash(1, cell[1]) + g.hash(2, cell[2])
	head := g.head(o.hash)
	g.next[id], *head = *head, id
}

func (g *grid) growTable() {
	g.heads = make([]int32, max(2*len(g.heads), 64))
	for i := range g.heads {
		g.heads[i] = none
	}
	g.strides = [3]uint32{1, 0x9e3779b1, 0x85ebca6b}
	// A closed space that fits has a chain for each cell.
	x, y, z := g.cells[0], g.cells[1], g.cells[2]+int64(3-g.axes)
	if all := mul(mul(float64(x), float64(y)), float64(z)); all > 0 && all <= float64(len(g.heads)) {
		g.strides = [3]uint32{1, uint32(x), uint32(x * y)}
	}
	for id := range g.bodies {
		if g.bodies[id].place == inCell {
			g.chain(int32(id))
		}
	}
}

func (g *grid) remove(id int32) {
	if int(id) >= len(g.bodies) {
		return
	}
	b := &g.bodies[id]
	if b.place == inCell {
		link := g.head(g.occupants[id].hash)
		for *link != id {
			link = &g.next[*link]
		}
		*link = g.next[id]
		g.placed--
	} else if b.place != absent {
		last := g.loose[len(g.loose)-1]
		g.loose[b.place-1], g.bodies[last.id].place = last, b.place
		g.loose = g.loose[:len(g.loose)-1]
	}
	b.place = absent
}

// nearestImage returns the laps that bring b closest to a.
func (g *grid) nearestImage(a, b int32) (image [3]float64) {
	if g.onOneLap(&g.bodies[a], &g.bodies[b]) {
		return image
	}
	from, to := g.position(a), g.position(b)
	for axis, wrap := range g.wrap {
		if wrap != 0 {
			image[axis] = mul(math.RoundToEven((from[axis]-to[axis])/wrap), wrap)
		}
	}
	return image
}

// onOneLap is the fast path for nearestImage: it reports whether the cells alone show that two bodies
// are less than half a lap apart.
func (g *grid) onOneLap(a, b *body) bool {
	for axis, cells := range &g.cells {
		if apart := a.cell[axis] - b.cell[axis]; cells != 0 && max(apart, -apart)+2 > cells>>1 {
			return false
		}
	}
	return a.place == inCell && b.place == inCell
}

// position returns where a body is now, to within the padding.
func (g *grid) position(id int32) (position [3]float64) {
	now := g.rule.timeline.now
	if o, b := &g.occupants[id], &g.bodies[id]; b.place == inCell && o.radius <= math.MaxFloat32 {
		s := seconds(now - o.since)
		for axis := range position {
			position[axis] = mul(float64(b.cell[axis]), g.size[axis]) + float64(o.position[axis]) + mul(o.velocity[axis], s)
		}
		return position
	}
	g.locate(id)
	return [3]float64{g.path[0].at(now), g.path[1].at(now), g.path[2].at(now)}
}
