package scores_test

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/examples/arena/bots"
	"github.com/shoal-ecs/shoal/examples/arena/combat"
	"github.com/shoal-ecs/shoal/examples/arena/scores"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/plugins/batches"
	"github.com/shoal-ecs/shoal/plugins/computeds"
)

func TestLeaderboardEqualsSortingTheKillsOfABrawl(t *testing.T) {
	var (
		board scores.Leaderboard
		c     ships.Components
	)
	room := apptest.Start(t, scores.Plugin, bots.Plugin,
		fx.Supply(&space.Field{Bodies: 100}, bots.Count(20)), fx.Populate(&board, &c))
	kills := map[core.Key]int{}
	app.BusOf[combat.Kill](room.DB()).Stream().Subscribe(func(kill combat.Kill) { kills[kill.By]++ })

	var want computeds.List[scores.Standing]
	for tick := 1; tick <= 3600; tick++ {
		if tick%1000 == 0 {
			room.DB().Destroy(want[0].Key) // the leader leaves
		}
		room.Tick(1)
		want = nil
		batches.New1(c.Pilot, batches.ReadOnly(c.Pilot)).Each(func(key core.Key, pilot *ships.Pilot) {
			want = append(want, computeds.Entry[scores.Standing]{Key: key, Value: scores.Standing{Name: pilot.Name, Points: kills[key]}})
		})
		slices.SortFunc(want, func(a, b computeds.Entry[scores.Standing]) int {
			return cmp.Or(b.Value.Points-a.Value.Points, a.Key.Compare(b.Key))
		})
		require.Equal(t, want[:scores.Places], board.List().Get(), "tick %d", tick)
	}
	assert.Positive(t, want[scores.Places-1].Value.Points, "the bots fight")
}
