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

// t stands for the parameter of your test: each example is the body of one.
var t *testing.T

// An example has no test of its own to fail, so each is run here with a real one.
func TestExamples(test *testing.T) {
	for name, example := range map[string]func(){
		"Start": ExampleStart, "Pass": ExampleRoom_Pass, "Record": ExampleRecord,
		"Collect": ExampleCollect, "Agree": ExampleAgree, "CheckLeaks": ExampleCheckLeaks,
	} {
		test.Run(name, func(subtest *testing.T) {
			t = subtest
			example()
		})
	}
}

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

func ExampleStart() {
	room := apptest.Start(t, Poison)
	victim := room.DB().Spawn(database.Register[Health](room.DB()).Of(2))

	room.Tick(1)
	require.True(t, room.DB().Alive(victim))
	room.Tick(1)
	require.False(t, room.DB().Alive(victim))
}

func ExampleRoom_Pass() {
	room := apptest.Start(t, app.TickRate(10))
	room.Pass(time.Minute) // at once
	require.EqualValues(t, 600, room.Now().Tick)
}

func ExampleRecord() {
	room := apptest.Start(t)
	words := app.BusOf[string](room.DB())
	heard := apptest.Record(t, words.Stream())

	words.Publish("one")
	words.Publish("two")
	heard.Expect("one", "two")
	heard.Expect() // nothing since
}

func ExampleCheckLeaks() {
	apptest.CheckLeaks(t) // first, so that it looks after the room has closed
	room := apptest.Start(t, Poison)
	app.BusOf[Died](room.DB()).Stream().Observe(t.Context()) // has a goroutine, which must end
}

// In a bubble, the clock of RxGo's operators moves with the room's.
func ExampleCollect() {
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

// Two runs of the same plugins agree unless map order or timing reaches them.
func ExampleAgree() {
	crowd := fx.Invoke(func(db *database.DB, health *database.Component[Health]) {
		db.SpawnMany(3, health.OfEach([]Health{10, 50, 200}))
	})
	apptest.Agree(apptest.Start(t, Poison, crowd), apptest.Start(t, Poison, crowd), 100)
}

func TestARoomSleepsUntilItIsDue(t *testing.T) {
	hourly := func(room *app.Room) app.Logic {
		return app.Task(func(step core.Step) { room.WakeAt(step.Elapsed + time.Hour) })
	}
	room := apptest.Start(t, app.OnDemand(), app.System("hourly", hourly))
	room.Pass(24 * time.Hour)
	require.EqualValues(t, 25, room.Now().Tick) // the first, and one an hour
}
