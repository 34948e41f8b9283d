package apptest_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reactivex/rxgo/v2"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// The examples are tests, since the kit needs a test to fail.

type (
	Health float64
	Died   struct{ Victim core.Key }
)

// Poison takes a point from everybody in each tick.
var Poison = app.NewPlugin("poison", app.System("poison", newPoison))

func newPoison(db *database.DB, health *database.Component[Health], deaths *app.Bus[Died]) app.Logic {
	return app.Task(func(core.Step) {
		for key := range db.All() {
			if h, _ := health.Get(key); h > 1 {
				health.Set(key, h-1)
			} else {
				db.Destroy(key)
				deaths.Publish(Died{key})
			}
		}
	})
}

func TestPoisonKills(t *testing.T) {
	apptest.CheckLeaks(t)
	var health *database.Component[Health]
	room := apptest.Start(t, Poison, fx.Populate(&health))
	deaths := apptest.Record(t, app.BusOf[Died](room.DB()).Stream())

	victim := room.DB().Spawn(health.Of(3))
	room.Tick(2)
	deaths.Expect()
	room.Tick(1)
	deaths.Expect(Died{victim})
}

func TestDeathsAreCountedByTheMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, room := t.Context(), apptest.Start(t, Poison)
		tolls := apptest.Collect[int](t, app.BusOf[Died](room.DB()).Stream().Observe(ctx).
			BufferWithTime(rxgo.WithDuration(time.Minute), rxgo.WithContext(ctx)).
			Map(func(_ context.Context, deaths any) (any, error) { return len(deaths.([]any)), nil }))

		room.DB().SpawnMany(3)
		room.Pass(59 * time.Second)
		tolls.Expect()
		room.Pass(time.Second)
		tolls.Expect(3)
	})
}

func TestPoisonIsDeterministic(t *testing.T) {
	crowd := fx.Invoke(func(db *database.DB, health *database.Component[Health]) {
		db.SpawnMany(3, health.OfEach([]Health{10, 50, 200}))
	})
	apptest.Agree(apptest.Start(t, Poison, crowd), apptest.Start(t, Poison, crowd), 100)
}

func TestARoomSleepsUntilItIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hourly := func(room *app.Room) app.Logic {
			return app.Task(func(step core.Step) { room.WakeAt(step.Elapsed + time.Hour) })
		}
		room, err := app.Open(t.Context(), app.OnDemand(), app.System("hourly", hourly))
		require.NoError(t, err)
		defer room.Close()

		time.Sleep(24*time.Hour + time.Minute)
		ticks, err := app.Call(t.Context(), room, func() (uint64, error) { return room.Now().Tick, nil })
		require.NoError(t, err)
		require.EqualValues(t, 26, ticks) // the first, one an hour, and that of the call
	})
}
