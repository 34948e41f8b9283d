package timeline_test

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

type Ball[V timeline.Vec] struct {
	Path   timeline.Vector[V]
	Radius float64
}

// A layout is all that two crowds need to share to behave alike.
type layout struct {
	Seed     uint64
	Balls    int
	Cell     float64
	Wraps    [3]bool
	Across   bool // pairs are a tagged ball and any other
	Bouncing bool
	Odd      bool // some balls are huge, fast or curving
}

const side = 8.0

// A crowd is a world of balls that meet.
type crowd[V timeline.Vec] struct {
	*world
	layout
	ball   *database.Component[Ball[V]]
	tag    *database.Component[Tag]
	balls  *groups.Group
	grid   timeline.Grid[V]
	random *rand.Rand
}

// newCrowd uses a grid, or else tests every pair on every lap.
func newCrowd[V timeline.Vec](t require.TestingT, l layout, gridded bool) *crowd[V] {
	c := &crowd[V]{world: newWorld(t), layout: l, random: rand.New(rand.NewPCG(l.Seed, 0))}
	c.ball, c.tag = database.Register[Ball[V]](c.DB), database.Register[Tag](c.DB)
	c.balls = groups.New(c.DB, groups.With(c.ball))
	c.grid = timeline.Grid[V]{Cell: l.Cell, Body: func(k *timeline.Case) (timeline.Vector[V], float64) {
		b, _ := timeline.Read(k, 0, c.ball)
		return b.Path, b.Radius
	}}
	for axis := range len(c.grid.Wrap) {
		if l.Wraps[axis] {
			c.grid.Wrap[axis] = side
		}
	}
	rule := timeline.Rule{Name: "meet", For: timeline.Cases(c.balls, c.balls), Predict: c.onEveryLap}
	if gridded {
		rule.Near, rule.Predict = c.grid, func(k *timeline.Case) timeline.Prediction {
			a, _ := timeline.Read(k, 0, c.ball)
			b, _ := timeline.Read(k, 1, c.ball)
			return c.meeting(a, c.grid.Image(k, b.Path), b.Radius)
		}
	}
	if l.Across {
		rule.For[0] = groups.New(c.DB, groups.With(c.ball, c.tag))
	}
	if l.Bouncing {
		rule.Begin, rule.Repeat, rule.RepeatWithin = c.bounce, c.coast, 50*millisecond
	}
	c.add(rule)
	for range l.Balls {
		c.Spawn(c.ball.Of(c.anyBall()), c.anyTag())
	}
	return c
}

func (c *crowd[V]) meeting(a Ball[V], b timeline.Vector[V], radius float64) timeline.Prediction {
	if c.Bouncing {
		return a.Path.Contact(b, timeline.Constant(a.Radius+radius))
	}
	return a.Path.Within(b, timeline.Constant(a.Radius+radius))
}

// horizon is as far as onEveryLap looks.
const horizon = 2 * second

func (c *crowd[V]) onEveryLap(k *timeline.Case) (p timeline.Prediction) {
	a, _ := timeline.Read(k, 0, c.ball)
	b, _ := timeline.Read(k, 1, c.ball)
	var first, last [3]float64
	for axis := range len(c.grid.Wrap) {
		if !c.Wraps[axis] {
			continue
		}
		first[axis], last[axis] = math.Inf(1), math.Inf(-1)
		for at := max(a.Path.Base, b.Path.Base); at <= horizon+50*millisecond; at += 50 * millisecond {
			laps := (a.Path.At(at)[axis] - b.Path.At(at)[axis]) / side
			first[axis], last[axis] = min(first[axis], math.Round(laps-0.01)), max(last[axis], math.Round(laps+0.01))
		}
	}
	for x := first[0]; x <= last[0]; x++ {
		for y := first[1]; y <= last[1]; y++ {
			for z := first[2]; z <= last[2]; z++ {
				image, laps := b.Path, [3]float64{x, y, z}
				for axis := range len(c.grid.Wrap) {
					image.Terms[0][axis] += laps[axis] * side
				}
				p = p.Or(c.meeting(a, image, b.Radius))
			}
		}
	}
	return p
}

// bounce swaps the balls' velocities along the line between them.
func (c *crowd[V]) bounce(e timeline.Event) {
	a, _ := c.ball.Ref(e.Key(0))
	b, _ := c.ball.Ref(e.Key(1))
	line, va, vb := c.grid.Between(a.Path.At(e.At), b.Path.At(e.At)), a.Path.Rate().At(e.At), b.Path.Rate().At(e.At)
	var closing, squared float64
	for axis := range len(line) {
		closing, squared = closing+(va[axis]-vb[axis])*line[axis], squared+line[axis]*line[axis]
	}
	for axis := range len(line) {
		va[axis] -= closing / squared * line[axis]
		vb[axis] += closing / squared * line[axis]
	}
	a.Path, b.Path = a.Path.WithRate(e.At, va), b.Path.WithRate(e.At, vb)
}

// coast ends the acceleration that presses two balls together.
func (c *crowd[V]) coast(e timeline.Event) {
	for _, key := range []core.Key{e.Key(0), e.Key(1)} {
		b, _ := c.ball.Ref(key)
		b.Path = timeline.Motion(e.At, b.Path.At(e.At), b.Path.Rate().At(e.At))
	}
	c.bounce(e)
}

func (c *crowd[V]) anyVec(limit float64) (v V) {
	for axis := range len(v) {
		v[axis] = limit * (2*c.random.Float64() - 1)
	}
	return v
}

func (c *crowd[V]) anyBall() Ball[V] {
	b := Ball[V]{timeline.Motion(c.Now(), c.anyVec(side/2), c.anyVec(3)), 0.2 + 0.3*c.random.Float64()}
	if !c.Odd {
		return b
	}
	switch c.random.IntN(12) {
	case 0:
		b.Radius = 1.95
	case 1:
		b.Path.Terms[1] = c.anyVec(25)
	case 2:
		b.Path.Terms[2] = c.anyVec(2)
	case 3:
		b.Path = b.Path.Toward(c.Now(), c.anyVec(side), 1)
	case 4:
		b.Path.Terms[1] = *new(V)
	}
	return b
}

func (c *crowd[V]) anyTag() database.Value {
	if c.random.IntN(2) == 0 {
		return c.tag.Without()
	}
	return c.tag.Of(Tag{})
}

// meddle makes one change from outside, which the seed and the world decide.
func (c *crowd[V]) meddle(seed uint64) {
	c.random = rand.New(rand.NewPCG(seed, 1))
	var key core.Key
	if all := c.members(); len(all) > 0 {
		key = all[c.random.IntN(len(all))]
	}
	switch c.random.IntN(4) {
	case 0:
		c.Spawn(c.ball.Of(c.anyBall()), c.anyTag())
	case 1:
		c.Destroy(key)
	case 2:
		c.ball.Set(key, c.anyBall())
	case 3:
		c.Edit(key, c.anyTag())
	}
}

func (c *crowd[V]) members() (keys []core.Key) {
	for key := range c.balls.All() {
		keys = append(keys, key)
	}
	return keys
}

// play meddles now and then, on the way to the horizon. Balls that were placed
// overlapping can jam in a ring around the space, and then the play ends there.
func (c *crowd[V]) play(steps int) {
	const acts = 10
	c.SetBudget(100)
	for act := range time.Duration(acts) {
		for step := range time.Duration(steps) {
			if err := c.AdvanceTo(act*horizon/acts + (step+1)*horizon/acts/time.Duration(steps)); err != nil {
				require.ErrorIs(c.t, err, timeline.ErrBudget)
				return
			}
		}
		c.meddle(c.Seed + uint64(act))
	}
}

func (c *crowd[V]) image() (image database.Image) {
	require.NoError(c.t, c.Capture(&image))
	return image
}

// values returns the balls, in the order of their rows.
func (c *crowd[V]) values() (balls []Ball[V]) {
	for _, key := range c.members() {
		b, _ := c.ball.Get(key)
		balls = append(balls, b)
	}
	return balls
}
