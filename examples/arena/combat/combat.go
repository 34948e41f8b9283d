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

	app.System("expire-reload", expire[Reload]),
	app.System("expire-fuse", expire[Fuse]),
	app.System("expire-wreck", expire[Wreck]),

	app.System("shoot", shoot),
	app.System("strike", strike),
	app.System("fizzle", fizzle),

	app.System("arm", arm),
	app.System("wound", wound),
	app.System("die", die),
	app.System("repair", repair),
	app.System("respawn", respawn),
)

// FullHealth is the number of hits that bring a ship down, once its shield is spent.
const FullHealth = 5

type (
	// A Shot is in flight, along its track.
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
