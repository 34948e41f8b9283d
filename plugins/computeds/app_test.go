package computeds_test

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/reactivex/rxgo/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/views"
)

type Leaderboard struct{ *computeds.Ranking[Score] }

func NewLeaderboard(db *database.DB, score *database.Component[Score]) Leaderboard {
	points := computeds.Map(groups.New(db), score, func(s Score) Score { return s })
	return Leaderboard{computeds.Top(points, 2, computeds.Descending)}
}

func TestRankingDrivesSystemsInAnApp(t *testing.T) {
	var log []string
	room, err := app.Open(t.Context(), app.Manual(),
		app.Provide(NewLeaderboard),
		app.System("play", func(db *database.DB, score *database.Component[Score]) app.Logic {
			return app.Task(func(step core.Step) { db.Spawn(score.Of(Score(step.Tick))) })
		}),
		app.System("medals", func(board Leaderboard, score *database.Component[Score]) app.Logic {
			note := func(what string) func(core.Key) {
				return func(key core.Key) {
					s, _ := score.Get(key)
					log = append(log, fmt.Sprint(what, " ", s))
				}
			}
			return reactive.Lifecycle(board, note("+"), note("-"))
		}),
		app.System("show", func(board Leaderboard) app.Logic {
			return app.Task(func(core.Step) {
				first, _ := board.At(0)
				log = append(log, fmt.Sprint("= ", first.Value))
			})
		}))
	require.NoError(t, err)
	for range 3 {
		require.NoError(t, room.Step())
	}
	assert.Equal(t, []string{"+ 1", "= 1", "+ 2", "= 2", "- 1", "+ 3", "= 3"}, log)
	require.NoError(t, room.Close())
}

func TestValuesOverAFilter(t *testing.T) {
	room, err := app.NewRoom(app.Manual())
	require.NoError(t, err)
	db := room.DB()
	score := database.Register[Score](db)
	low := computeds.Filter(groups.New(db), score, func(s Score) bool { return s < 10 })
	var got []Score
	require.NoError(t, room.Add("warn", reactive.ToData(low, reactive.Values(score), func(_ core.Key, s Score) { got = append(got, s) })))
	require.NoError(t, room.Start())
	key := db.Spawn(score.Of(100))
	for _, s := range []Score{5, 100} {
		score.Set(key, s)
		require.NoError(t, room.Step())
	}
	assert.Equal(t, []Score{5}, got)
	require.NoError(t, room.Close())
}

func TestObservablesWakeARoomWithoutFx(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room, err := app.NewRoom(app.OnDemand())
		require.NoError(t, err)
		db, volumes, gains := room.DB(), make(chan rxgo.Item), make(chan rxgo.Item)
		volume := computeds.NewProperty(db, 0)
		err = room.Add("volume", app.Drive(rxgo.FromChannel(volumes), volume.Set))
		require.NoError(t, err)
		gain := computeds.FromObservable(t.Context(), db, rxgo.FromChannel(gains), 1)
		loudness := computeds.New(db, func() int { return volume.Get() * gain.Get() })
		require.NoError(t, room.Start())

		results := loudness.Stream().Observe(t.Context()).Observe()
		assert.Equal(t, 0, (<-results).V)
		volumes <- rxgo.Of(3)
		assert.Equal(t, 3, (<-results).V)
		gains <- rxgo.Of(2)
		assert.Equal(t, 6, (<-results).V)
		close(volumes)
		close(gains)
		require.NoError(t, room.Close())
	})
}

// Rows that are views, and know their rank.
func ExampleRanking_Ranks() {
	type Row struct{ Text string }
	db := database.New()
	file, place := database.Register[File](db), database.Register[Place](db)
	sizes := computeds.Map(groups.New(db), file, func(f File) int64 { return f.Size })
	largest := computeds.Top(sizes, 2, computeds.Descending)

	computeds.Derive(place, computeds.Convert(largest.Ranks(), func(rank int) Place { return Place(rank + 1) }))
	rows := views.New(largest, views.Handler[*Row]{
		Create: func(core.Key) (*Row, error) { return new(Row), nil },
		Update: func(key core.Key, row *Row) {
			f, _ := file.Get(key)
			p, _ := place.Get(key)
			row.Text = fmt.Sprintf("%d. %s", p, f.Path)
		},
	}, views.UpdateOn(file, place))

	rows.Start()
	for _, f := range []File{{"a.go", 100}, {"b.go", 200}, {"c.go", 300}} {
		db.Spawn(file.Of(f))
		db.Settle()
	}
	for _, row := range rows.All() {
		fmt.Println(row.Text)
	}
	// Output:
	// 1. c.go
	// 2. b.go
}
