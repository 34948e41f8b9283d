package ships

import (
	"math"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

// Plugin provides the *[Yard].
var Plugin = app.NewPlugin("ships",
	space.Plugin,
	app.Provide(newYard),
	app.System("steer", steer, app.Before("move")),
	app.System("bounce", bounce, app.After("collide")),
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
	// Heading is where a ship points, in radians.
	Heading struct{ Angle float64 }
	// A Helm is what the pilot wants.
	Helm struct {
		Course       float64 // the heading to turn to
		Thrust, Fire bool
	}
)

// Components are this plugin's handles, and those of the space that it flies in.
type Components struct {
	fx.In
	space.Components
	Pilot   *database.Component[Pilot]
	Heading *database.Component[Heading]
	Helm    *database.Component[Helm]
}

// Turn returns the shorter turn from one heading to another.
func Turn(from, to float64) float64 { return math.Remainder(to-from, 2*math.Pi) }

func steer(c Components, field space.Field) app.Logic {
	rim := field.Radius()
	flying := batches.New4(c.Helm, c.Position, c.Heading, c.Velocity, batches.With(c.Hull), batches.ReadOnly(c.Helm, c.Position))
	return flying.System(func(pass *batches.Pass, _ core.Key, helm *Helm, p *space.Position, h *Heading, v *space.Velocity) {
		dt := pass.Delta.Seconds()
		turn := min(max(Turn(h.Angle, helm.Course), -turnRate*dt), turnRate*dt)
		h.Angle = Turn(0, h.Angle+turn)

		force := v.Scale(-drag)
		if helm.Thrust {
			force = force.Add(space.Polar(h.Angle, thrust))
		}
		if past := p.Len() - rim; past > 0 {
			force = force.Sub(space.Polar(p.Angle(), past*rimSpring))
		}
		v.Vec = v.Add(force.Scale(dt))
	})
}

// bounce moves a ship out of the body that it has hit, and turns it away.
func bounce(c Components) app.Logic {
	touching := batches.New3(c.Contact, c.Position, c.Velocity, batches.With(c.Pilot))
	return touching.System(func(_ *batches.Pass, ship core.Key, contact *space.Contact, p *space.Position, v *space.Velocity) {
		centre, _ := c.Position.Get(contact.Body)
		drift, _ := c.Velocity.Get(contact.Body)
		body, _ := c.Body.Get(contact.Body)

		out := space.Polar(p.Sub(centre.Vec).Angle(), 1)
		p.Vec = centre.Add(out.Scale(body.Radius + Radius))
		if closing := drift.Sub(v.Vec).Dot(out); closing > 0 {
			v.Vec = v.Add(out.Scale(closing * (1 + bounciness)))
		}
		c.Contact.Remove(ship)
	})
}
