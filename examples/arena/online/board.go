package online

import (
	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/blink"
	"github.com/shoal-ecs/shoal/examples/arena/feed"
	"github.com/shoal-ecs/shoal/examples/arena/scores"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/examples/arena/wisps"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// Only components are replicated. These carry what is kept in some other way.
type (
	// Arena is the size of the field.
	Arena struct{ Rim float64 }
	// Leaders is the leaderboard.
	Leaders struct {
		Best computeds.List[scores.Standing]
	}
	// Wisps is where each wisp is.
	Wisps struct{ At [wisps.Count][2]float32 }
	// News is the feed's latest lines.
	News struct{ Lines []feed.Line }
	// A Gauge tells a player when their ship can next blink.
	Gauge struct{ Blink blink.Ability }
)

// Transient keeps the news out of saves: it arrives in real time.
func (News) Transient() {}

// Board names the one entity that every player sees.
var Board = core.Entity().Forge("board")

func hangBoard(db *database.DB, arena *database.Component[Arena], field *space.Field) app.Logic {
	return app.Task(func(core.Step) {
		db.Bind(Board, db.Spawn(arena.Of(Arena{Rim: field.Radius()})))
	}).If(snapshots.Fresh(db))
}

func updateBoard(ranking scores.Leaderboard, swarm wisps.Swarm, leaders *database.Component[Leaders], lights *database.Component[Wisps]) app.Logic {
	return app.Task(func(core.Step) {
		var seen Wisps
		for wisp, t := range swarm.All() {
			seen.At[wisp.Slot()] = [2]float32{float32(t.Position[0]), float32(t.Position[1])}
		}
		lights.Set(Board, seen)
		leaders.Set(Board, Leaders{ranking.List().Get()})
	})
}

func updateGauges(roster *Roster, table *blink.Table, gauge *database.Component[Gauge]) app.Logic {
	return app.Task(func(core.Step) {
		for ship := range roster.All() {
			ability, _ := table.Get(ship)
			gauge.Set(ship, Gauge{ability})
		}
	})
}
