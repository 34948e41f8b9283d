package space

import (
	"math"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

// Plugin needs a [Field] to be supplied.
var Plugin = app.NewPlugin("space",
	app.Component[Contact](database.Sparse()), // it comes and goes within a tick
	app.System("scatter", scatter, app.In(app.Startup)),
	app.System("move", move),
	app.System("renew", renew, app.After("move")),
	app.System("collide", collide, app.After("renew")),
)

// The least and greatest radius of a body.
const (
	MinRadius = 10
	MaxRadius = 56
)

type (
	// Position is where an entity is. The field's centre is the origin.
	Position struct{ Vec }
	// Velocity is how far an entity moves in a second.
	Velocity struct{ Vec }
	// A Body is a drifting rock. One worn below [MinRadius] is replaced.
	Body struct{ Radius float64 }
	// A Hull makes an entity collide with bodies.
	Hull struct{ Radius float64 }
	// A Contact is the body that a hull touches. Whoever handles it removes it.
	Contact struct{ Body core.Key }
)

// Components are this plugin's handles, for a constructor to ask for at once.
type Components struct {
	fx.In
	Position *database.Component[Position]
	Velocity *database.Component[Velocity]
	Body     *database.Component[Body]
	Hull     *database.Component[Hull]
	Contact  *database.Component[Contact]
}

// Field is the plugin's settings.
type Field struct {
	Seed   uint64
	Bodies int
}

// Radius grows with the number of bodies, so that they lie equally thick.
func (f Field) Radius() float64 { return max(1200, 105*math.Sqrt(float64(f.Bodies))) }

// scatter fills the field, unless the world came with bodies.
func scatter(db *database.DB, c Components, field Field) app.Logic {
	return app.Task(func(step core.Step) {
		dice := field.Dice(step.Tick, core.Key{})
		for range field.Bodies - c.Body.Count() {
			db.Spawn(
				c.Position.Of(Position{dice.Point(field.Radius())}),
				c.Velocity.Of(Velocity{Polar(dice.Angle(), dice.Between(10, 60))}),
				c.Body.Of(newBody(&dice)),
			)
		}
	})
}

// newBody makes small bodies more often than large ones.
func newBody(dice *Dice) Body {
	size := dice.Between(0, 1)
	return Body{Radius: MinRadius + (MaxRadius-MinRadius)*size*size}
}

// move adds velocities to positions, on vector instructions.
func move(c Components) (app.Logic, error) {
	positions, err := batches.Flat[float64, Position]()
	if err != nil {
		return app.Logic{}, err
	}
	velocities, err := batches.Flat[float64, Velocity]()
	if err != nil {
		return app.Logic{}, err
	}
	moving := batches.New2(c.Position, c.Velocity, batches.ReadOnly(c.Velocity))
	return moving.ChunkSystem(func(pass *batches.Pass, chunk batches.Chunk2[Position, Velocity]) {
		p, v := chunk.Columns()
		batches.AddScaled(positions(p), velocities(v), pass.Delta.Seconds())
	}), nil
}

// renew replaces each body that has left the field, or worn away, with one that
// drifts in over the rim. It runs on all cores, and queues its changes.
func renew(c Components, field Field) app.Logic {
	radius := field.Radius()
	return c.bodies().ParallelSystem(func(step core.Step, chunk batches.Chunk2[Position, Body], changes *database.Buffer) {
		positions, bodies := chunk.Columns()
		for i, key := range chunk.Keys() {
			if positions[i].Within(radius+2*MaxRadius, Vec{}) && bodies[i].Radius >= MinRadius {
				continue
			}
			dice := field.Dice(step.Tick, key)
			bearing := dice.Angle()
			changes.Destroy(key)
			changes.Spawn(
				c.Position.Of(Position{Polar(bearing, radius+MaxRadius)}),
				c.Velocity.Of(Velocity{Polar(bearing+dice.Between(-1, 1), -dice.Between(10, 60))}),
				c.Body.Of(newBody(&dice)),
			)
		}
	})
}

// collide puts the few hulls in a grid, and has all cores look up the many bodies
// in it.
func collide(c Components) app.Logic {
	type target struct {
		key core.Key
		Position
		Hull
	}
	grid := NewGrid[target](2 * MaxRadius)
	hulls := batches.New2(c.Position, c.Hull, batches.ReadOnly(c.Position, c.Hull))
	fill := batches.Before(func(*batches.Pass) {
		grid.Clear()
		hulls.Each(func(key core.Key, p *Position, h *Hull) {
			grid.Add(target{key, *p, *h}, p.Vec, h.Radius+MaxRadius)
		})
	})
	return c.bodies().ParallelSystem(func(_ core.Step, chunk batches.Chunk2[Position, Body], changes *database.Buffer) {
		positions, bodies := chunk.Columns()
		for i, key := range chunk.Keys() {
			for _, t := range grid.At(positions[i].Vec) {
				if t.Within(t.Radius+bodies[i].Radius, positions[i].Vec) {
					changes.Edit(t.key, c.Contact.Of(Contact{Body: key}))
				}
			}
		}
	}, fill)
}

func (c Components) bodies() *batches.Batch2[Position, Body] {
	return batches.New2(c.Position, c.Body, batches.ReadOnly(c.Position, c.Body))
}
