package combat

import (
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
)

// Plugin arms every ship, and publishes each [Kill].
var Plugin = app.NewPlugin("combat",
	ships.Plugin,
	app.Component[Reload](database.Sparse()), // it comes and goes several times a second

	app.System("count-reload", countDown[Reload]),
	app.System("count-fuse", countDown[Fuse]),
	app.System("count-shield", countDown[Shield]),
	app.System("count-wreck", countDown[Wreck]),

	app.System("shoot", shoot),
	app.System("strike", strike, app.After("move")),
	app.System("chip", chip),
	app.System("fizzle", fizzle),

	app.System("arm", arm),
	app.System("wound", wound),
	app.System("die", die),
	app.System("repair", repair),
	app.System("respawn", respawn),
)

// FullHealth is the number of hits that bring a ship down.
const FullHealth = 5

type (
	// A Shot is in flight.
	Shot struct{ By core.Key }
	// Health is how many more hits a ship can take.
	Health struct {
		Points    int
		LastHitBy core.Key
	}

	// Reload keeps a ship from shooting.
	Reload Timer
	// Fuse keeps a shot in flight.
	Fuse Timer
	// Shield keeps a new ship from harm.
	Shield Timer
	// Wreck keeps a ship that was shot down out of the game.
	Wreck Timer
)

// A Hit is the event of a shot reaching a ship.
type Hit struct{ Ship, By core.Key }

// A Kill is the event of a ship being shot down. It carries the names for those
// who hear of it off the loop. Winner is empty if that pilot has left.
type Kill struct {
	Hit
	Loser, Winner string
}

// Components are this plugin's handles, and those of the ships that it arms.
type Components struct {
	fx.In
	ships.Components
	Shot   *database.Component[Shot]
	Health *database.Component[Health]
	Reload *database.Component[Reload]
	Fuse   *database.Component[Fuse]
	Shield *database.Component[Shield]
	Wreck  *database.Component[Wreck]
}
