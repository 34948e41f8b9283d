package wisps

import (
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/blink"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// Plugin provides the [Swarm].
var Plugin = app.NewPlugin("wisps",
	blink.Plugin,
	app.Kinds(Kind),
	app.Provide(newSwarm),
	app.System("hatch", hatch, app.In(app.Startup)),
	app.System("wander", wander),
)

// Kind is that of a wisp's key.
var Kind = core.NewKind[Swarm](2, "wisp").Kind

// Count is the number of wisps.
const Count = 20

const (
	habitat  = 1100 // the radius that they keep within
	speed    = 45   // units a second
	whim     = 8    // the fastest that they turn, in radians a second
	shyRange = 130
)

// A Swarm is all the wisps. It is for the loop's goroutine.
type Swarm = *transforms.Swarm[transforms.Transform2D]

func newSwarm(plane *transforms.Space2D) (Swarm, error) { return plane.NewSwarm(Kind) }

func hatch(db *database.DB, swarm Swarm, table *blink.Table, field *space.Field) app.Logic {
	return app.Task(func(step core.Step) {
		dice := field.Dice(step.Tick, Kind.Forge("hatch"))
		for range Count {
			wisp := swarm.Add(transforms.Transform2D{Position: dice.Point(habitat), Rotation: dice.Angle()})
			table.Set(wisp, blink.Ability{Range: 180, Wait: time.Second})
		}
	}).If(snapshots.Fresh(db))
}

func wander(swarm Swarm, table *blink.Table, radar *ships.Radar, field *space.Field) app.Logic {
	return app.Task(func(step core.Step) {
		dt := step.Delta.Seconds()
		for wisp, t := range swarm.All() {
			dice := field.Dice(step.Tick, wisp)
			t.Rotation += float64(dice.Between(-whim, whim) * dt)
			if space.Length(t.Position) > habitat {
				*t = t.LookAt(space.Vec{})
			}
			t.Position = t.Position.Add(space.Polar(t.Rotation, speed*dt))
			if ship, ok := radar.Nearest(t.Position, wisp); ok && ship.Distance < shyRange {
				table.Use(wisp)
			}
		}
	})
}
