package bots

import (
	"fmt"
	"math"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

// Plugin needs a [Count] to be supplied.
var Plugin = app.NewPlugin("bots",
	ships.Plugin,
	app.System("enlist", enlist, app.In(app.Startup)),
	app.System("think", think, app.In(app.Input), app.Every(12)), // about a person's reaction time
)

const (
	standOff  = 200 // nearer than this, a bot veers away
	fireRange = 520
	lead      = 0.35 // how many seconds ahead of its prey a bot aims
	wobble    = 0.3  // how far off its aim may be, in radians
)

// Count is the number of bots.
type Count int

// Bot tags a ship that flies itself.
type Bot struct{}

// enlist builds the bots that the world lacks.
func enlist(yard *ships.Yard, bot *database.Component[Bot], count Count) app.Logic {
	fish := []string{"Herring", "Sprat", "Tetra", "Wrasse", "Minnow", "Capelin", "Smelt", "Goby"}
	return app.Task(func(core.Step) {
		for i := bot.Count(); i < int(count); i++ {
			name := fish[i%len(fish)]
			if i >= len(fish) {
				name = fmt.Sprint(name, " ", i/len(fish)+1)
			}
			yard.Build(name, bot.Of(Bot{}))
		}
	})
}

func think(c ships.Components, bot *database.Component[Bot], field space.Field) app.Logic {
	prey := batches.New2(c.Position, c.Velocity, batches.With(c.Pilot, c.Hull), batches.ReadOnly(c.Position, c.Velocity))
	bots := batches.New3(c.Helm, c.Position, c.Heading, batches.With(bot), batches.ReadOnly(c.Position, c.Heading))
	return bots.System(func(pass *batches.Pass, self core.Key, helm *ships.Helm, at *space.Position, heading *ships.Heading) {
		aim, distance := space.Vec{}, math.Inf(1) // with no prey, circle the centre
		prey.Each(func(other core.Key, p *space.Position, v *space.Velocity) {
			if d := p.Sub(at.Vec).Len(); other != self && d < distance {
				aim, distance = p.Add(v.Scale(lead)), d
			}
		})

		dice := field.Dice(pass.Tick, self)
		course := aim.Sub(at.Vec).Angle() + dice.Between(-wobble, wobble)
		if distance < standOff {
			course += math.Pi / 2
		}
		onCourse := math.Abs(ships.Turn(heading.Angle, course)) < 2*wobble
		*helm = ships.Helm{Course: course, Thrust: dice.Between(0, 1) < 0.7, Fire: onCourse && distance < fireRange}
	})
}
