package bots

import (
	"fmt"
	"math"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/plugins/batches"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
	"github.com/shoal-ecs/shoal/plugins/transforms"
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
	farAway   = 800                    // it blinks to catch up from further than this, and to veer away
	lead      = 350 * time.Millisecond // how far ahead of its prey a bot aims
	wobble    = 0.3                    // how far off its aim may be, in radians
)

// Count is the number of bots.
type Count int

// Bot tags a ship that flies itself.
type Bot struct{}

// enlist builds the bots of a new world.
func enlist(db *database.DB, yard *ships.Yard, bot *database.Component[Bot], count Count) app.Logic {
	fish := []string{"Herring", "Sprat", "Tetra", "Wrasse", "Minnow", "Capelin", "Smelt", "Goby"}
	return app.Task(func(core.Step) {
		for i := range int(count) {
			name := fish[i%len(fish)]
			if i >= len(fish) {
				name = fmt.Sprint(name, " ", i/len(fish)+1)
			}
			yard.Build(name, bot.Of(Bot{}))
		}
	}).If(snapshots.Fresh(db))
}

func think(c ships.Components, bot *database.Component[Bot], radar *ships.Radar, field *space.Field) app.Logic {
	all := batches.New2(c.Helm, c.Transform, batches.With(bot), batches.ReadOnly(c.Transform))
	return all.System(func(pass *batches.Pass, self core.Key, helm *ships.Helm, t *transforms.Transform2D) {
		aim, distance := space.Vec{}, math.Inf(1) // with no prey, circle the centre
		if prey, ok := radar.Nearest(t.Position, self); ok {
			track, _ := c.Track.Get(prey.Key)
			aim, distance = track.At(pass.Elapsed+lead), prey.Distance
		}

		dice := field.Dice(pass.Tick, self)
		course := t.LookAt(aim).Rotation + dice.Between(-wobble, wobble)
		if distance < standOff {
			course += math.Pi / 2
		}
		onCourse := math.Abs(ships.Turn(t.Rotation, course)) < 2*wobble
		*helm = ships.Helm{
			Course: course,
			Thrust: dice.Between(0, 1) < 0.7,
			Fire:   onCourse && distance < fireRange,
			Blink:  onCourse && (distance < standOff || distance > farAway),
		}
	})
}
