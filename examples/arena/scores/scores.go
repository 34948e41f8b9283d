package scores

import (
	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/combat"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

// Plugin provides the [Leaderboard].
var Plugin = app.NewPlugin("scores",
	combat.Plugin,
	app.Provide(newLeaderboard),
	app.System("enrol", enrol),
	app.System("tally", tally),
)

// Places is the length of the leaderboard.
const Places = 8

// Score is how many ships a pilot has shot down.
type Score struct{ Points int }

// A Standing is a row of the leaderboard.
type Standing struct {
	Name   string
	Points int
}

// A Leaderboard is the best pilots, in order. It is for the loop's goroutine.
type Leaderboard = *computeds.Ranking[Standing]

func newLeaderboard(db *database.DB, pilot *database.Component[ships.Pilot], score *database.Component[Score]) Leaderboard {
	pilots := groups.New(db, groups.With(pilot, score))
	standings := computeds.Map2(pilots, pilot, score, func(p ships.Pilot, s Score) Standing {
		return Standing{p.Name, s.Points}
	}, computeds.Name("standings"))
	return computeds.Top(standings, Places, func(a, b Standing) int { return b.Points - a.Points }, computeds.Name("leaderboard"))
}

func enrol(db *database.DB, pilot *database.Component[ships.Pilot], score *database.Component[Score]) app.Logic {
	newcomers := groups.New(db, groups.With(pilot), groups.Without(score))
	return reactive.Setup(newcomers, func(ship core.Key) { score.Set(ship, Score{}) })
}

func tally(score *database.Component[Score], kills *app.Bus[combat.Kill]) app.Logic {
	return reactive.ToEvent(reactive.On(kills.Stream()), func(kill combat.Kill) {
		if s, ok := score.Ref(kill.By); ok {
			s.Points++
		}
	})
}
