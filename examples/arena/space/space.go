package space

import (
	"time"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/batches"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
	"github.com/shoal-ecs/shoal/plugins/timeline"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// Plugin needs a *[Field] to be supplied.
var Plugin = app.NewPlugin("space",
	timeline.Plugin,
	transforms.Plugin2D,
	fx.Invoke(saveField),
	app.Component[Contact](database.Sparse()), // it comes and goes within a tick
	app.System("scatter", scatter, app.In(app.Startup)),
	app.System("move", move),
	app.System("renew", renew, app.After("move")),
	app.System("spot", spot, app.After("renew")),
	app.System("collide", collide, app.After("spot")),
)

// The least and greatest radius of a body.
const (
	MinRadius = 10
	MaxRadius = 56
)

// Sight is how far from a hull every body has a [Track]. Nothing that a ship sees
// or shoots at may be further away.
const Sight = 1100

type (
	// Position is where a body is. The field's centre is the origin.
	Position struct{ Vec }
	// Velocity is how far an entity moves in a second.
	Velocity struct{ Vec }
	// A Track is where an entity is at any moment, if it keeps its velocity.
	Track struct{ timeline.Vector[Vec] }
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
	Position  *database.Component[Position]
	Velocity  *database.Component[Velocity]
	Transform *database.Component[transforms.Transform2D]
	Track     *database.Component[Track]
	Body      *database.Component[Body]
	Hull      *database.Component[Hull]
	Contact   *database.Component[Contact]
}

// NewTrack returns the track of something that is somewhere at a moment.
func NewTrack(moment time.Duration, at, velocity Vec) Track {
	return Track{timeline.Motion(moment, at, velocity)}
}

// scatter fills the field of a new world.
func scatter(db *database.DB, c Components, field *Field) app.Logic {
	return app.Task(func(step core.Step) {
		dice := field.Dice(step.Tick, core.Key{})
		for range field.Bodies {
			db.Spawn(
				c.Position.Of(Position{dice.Point(field.Radius())}),
				c.Velocity.Of(Velocity{Polar(dice.Angle(), dice.Between(10, 60))}),
				c.Body.Of(newBody(&dice)),
			)
		}
	}).If(snapshots.Fresh(db))
}

// newBody makes small bodies more often than large ones.
func newBody(dice *Dice) Body {
	size := dice.Between(0, 1)
	return Body{Radius: MinRadius + float64((MaxRadius-MinRadius)*size*size)}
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
func renew(c Components, field *Field) app.Logic {
	all := batches.New2(c.Position, c.Body, batches.ReadOnly(c.Position, c.Body))
	return all.ParallelSystem(func(step core.Step, chunk batches.Chunk2[Position, Body], changes *database.Buffer) {
		radius := field.Radius()
		positions, bodies := chunk.Columns()
		for i, key := range chunk.Keys() {
			if Within(radius+2*MaxRadius, positions[i].Vec, Vec{}) && bodies[i].Radius >= MinRadius {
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
