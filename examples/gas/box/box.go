// Package box is a gas of hard disks or spheres, of diameter 1, mass 1 and
// kT = 1, in a box that wraps around. All of its physics is one rule.
package box

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"time"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

const diameter = 1

// A Particle is a disk or a sphere.
type Particle[V timeline.Vec] struct{ Path timeline.Vector[V] }

// Settings describe a gas.
type Settings struct {
	Particles int
	Packing   float64 // the fraction of the box that they fill
	Seed      uint64
	WarmUp    time.Duration // before the pressure is measured
}

// A Box holds a gas.
type Box[V timeline.Vec] struct {
	settings  Settings
	timeline  *timeline.Timeline
	particle  *database.Component[Particle[V]]
	particles *groups.Group
	grid      timeline.Grid[V]

	collisions  int
	virial      float64
	firstEnergy float64
}

// New fills a box from a lattice. It fails if the particles do not fit.
func New[V timeline.Vec](settings Settings) (*Box[V], error) {
	positions, side, err := lattice[V](settings.Particles, settings.Packing)
	if err != nil {
		return nil, err
	}
	db := database.New()
	b := &Box[V]{settings: settings, timeline: timeline.Of(db), particle: database.Register[Particle[V]](db)}
	b.particles = groups.New(db, groups.With(b.particle))
	for i, velocity := range velocities[V](len(positions), rand.New(rand.NewPCG(settings.Seed, 0))) {
		db.Spawn(b.particle.Of(Particle[V]{timeline.Motion(0, positions[i], velocity)}))
	}
	b.firstEnergy = b.energy()

	// A thin gas does better with about one particle to a cell.
	spacing := side / math.Pow(float64(len(positions)), 1/float64(len(b.grid.Wrap)))
	b.grid = timeline.Grid[V]{Body: b.body, Cell: max(diameter, 0.8*spacing)}
	for axis := range len(b.grid.Wrap) {
		b.grid.Wrap[axis] = side
	}
	_, err = b.timeline.Add(timeline.Rule{
		Name:    "collide",
		For:     timeline.Cases(b.particles, b.particles),
		Near:    b.grid,
		Predict: b.predict,
		Begin:   b.collide,
	})
	return b, err
}

func (b *Box[V]) body(c *timeline.Case) (timeline.Vector[V], float64) {
	p, _ := timeline.Read(c, 0, b.particle)
	return p.Path, diameter / 2.0
}

func (b *Box[V]) predict(c *timeline.Case) timeline.Prediction {
	p, _ := timeline.Read(c, 0, b.particle)
	q, _ := timeline.Read(c, 1, b.particle)
	return p.Path.Contact(b.grid.Image(c, q.Path), timeline.Constant(diameter))
}

// collide exchanges two particles' velocities along the line between them.
func (b *Box[V]) collide(e timeline.Event) {
	p, _ := b.particle.Ref(e.Key(0))
	q, _ := b.particle.Ref(e.Key(1))
	line := b.grid.Between(p.Path.At(e.At), q.Path.At(e.At))
	u, v := p.Path.Terms[1], q.Path.Terms[1]
	closing := dot(add(u, -1, v), line)
	push := closing / dot(line, line)
	p.Path = p.Path.WithRate(e.At, add(u, -push, line))
	q.Path = q.Path.WithRate(e.At, add(v, +push, line))

	if b.collisions++; e.At > b.settings.WarmUp {
		b.virial += closing
	}
}

// Advance runs the gas up to a moment.
func (b *Box[V]) Advance(to time.Duration) error { return b.timeline.AdvanceTo(to) }

// Collisions returns how many there have been.
func (b *Box[V]) Collisions() int { return b.collisions }

// Compressibility returns Z = PV/NkT, averaged since the warm-up.
func (b *Box[V]) Compressibility() float64 {
	return 1 + b.virial/(2*b.firstEnergy*(b.timeline.Now()-b.settings.WarmUp).Seconds())
}

// EnergyDrift returns the relative change in the energy, which rounding alone causes.
func (b *Box[V]) EnergyDrift() float64 { return math.Abs(b.energy()/b.firstEnergy - 1) }

func (b *Box[V]) energy() (sum float64) {
	for key := range b.particles.All() {
		p, _ := b.particle.Get(key)
		sum += dot(p.Path.Terms[1], p.Path.Terms[1])
	}
	return sum / 2
}

// State returns a digest of every bit of every particle.
func (b *Box[V]) State() ([]byte, error) {
	digest := sha256.New()
	for key := range b.particles.All() {
		p, _ := b.particle.Get(key)
		if err := binary.Write(digest, binary.LittleEndian, &p); err != nil {
			return nil, err
		}
	}
	return digest.Sum(nil)[:16], nil
}

// Products are converted, here and in add, so that no processor fuses them with
// the sums: a gas magnifies the last bit within seconds.
func dot[V timeline.Vec](a, b V) (sum float64) {
	for axis := range len(a) {
		sum += float64(a[axis] * b[axis])
	}
	return sum
}

// add returns a + factor·b.
func add[V timeline.Vec](a V, factor float64, b V) V {
	for axis := range len(a) {
		a[axis] += float64(factor * b[axis])
	}
	return a
}
