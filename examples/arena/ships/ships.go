package ships

import (
	"math"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/plugins/batches"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// Plugin provides the *[Yard] and the *[Radar].
var Plugin = app.NewPlugin("ships",
	space.Plugin,
	app.Provide(newYard, newRadar),
	app.System("steer", steer, app.Before("move")),
	app.System("bounce", bounce, app.After("collide")),
	app.System("plot", plot, app.After("bounce")),
	app.System("aim", aim, app.After("bounce")),
)

// Radius is that of a ship's hull.
const Radius = 16

const (
	turnRate   = 5.5 // radians a second
	thrust     = 620 // units a second, each second
	drag       = 1.5 // the share of its speed that a ship loses in a second
	rimSpring  = 12  // the push back, for each unit past the rim
	bounciness = 0.6
)

type (
	// A Pilot is who flies a ship.
	Pilot struct{ Name string }
	// A Helm is what the pilot wants.
	Helm struct {
		Course              float64 // the heading to turn to
		Thrust, Fire, Blink bool
	}
)

// Components are this plugin's handles, and those of the space that it flies in.
type Components struct {
	fx.In
	space.Components
	Pilot  *database.Component[Pilot]
	Turret *database.Component[Turret]
	Helm   *database.Component[Helm]
}

// Turn returns the shorter turn from one heading to another.
func Turn(from, to float64) float64 { return math.Remainder(to-from, 2*math.Pi) }

func steer(c Components, field *space.Field) app.Logic {
	flying := batches.New3(c.Helm, c.Transform, c.Velocity, batches.With(c.Hull), batches.ReadOnly(c.Helm))
	return flying.System(func(pass *batches.Pass, _ core.Key, helm *Helm, t *transforms.Transform2D, v *space.Velocity) {
		dt := pass.Delta.Seconds()
		t.Rotation = turnTowards(t.Rotation, helm.Course, turnRate*dt)

		force := space.Scale(v.Vec, -drag)
		if helm.Thrust {
			force = force.Add(space.Scale(t.Direction(), thrust))
		}
		if past := space.Length(t.Position) - field.Radius(); past > 0 {
			force = force.Sub(space.Polar(space.Angle(t.Position), past*rimSpring))
		}
		v.Vec = v.Add(space.Scale(force, dt))
		t.Position = t.Position.Add(space.Scale(v.Vec, dt))
	})
}

func turnTowards(from, to, most float64) float64 {
	return Turn(0, from+min(max(Turn(from, to), -most), most))
}

// bounce moves a ship out of the body that it has hit, and turns it away.
func bounce(c Components) app.Logic {
	touching := batches.New3(c.Contact, c.Transform, c.Velocity, batches.With(c.Pilot))
	return touching.System(func(_ *batches.Pass, ship core.Key, contact *space.Contact, t *transforms.Transform2D, v *space.Velocity) {
		centre, _ := c.Position.Get(contact.Body)
		drift, _ := c.Velocity.Get(contact.Body)
		body, _ := c.Body.Get(contact.Body)

		out := space.Polar(space.Angle(t.Position.Sub(centre.Vec)), 1)
		t.Position = centre.Add(space.Scale(out, body.Radius+Radius))
		if closing := space.Dot(drift.Sub(v.Vec), out); closing > 0 {
			v.Vec = v.Add(space.Scale(out, closing*(1+bounciness)))
		}
		c.Contact.Remove(ship)
	})
}

// plot says where each ship will be until the next tick. Writing a track is all
// it takes to have the hits on that ship predicted again.
func plot(c Components) app.Logic {
	all := batches.New3(c.Transform, c.Velocity, c.Track, batches.ReadOnly(c.Transform, c.Velocity))
	return all.System(func(pass *batches.Pass, _ core.Key, t *transforms.Transform2D, v *space.Velocity, track *space.Track) {
		*track = space.NewTrack(pass.Elapsed, t.Position, v.Vec)
	})
}
