package reactive_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/reactivex/rxgo/v2"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

type (
	Pilot  struct{ Name string }
	Health struct{ Points int }
	Shot   struct {
		Target core.Key
		Damage int
	}
)

func newDamage(db *database.DB, health *database.Component[Health], shots *app.Bus[Shot]) app.Logic {
	alive := groups.New(db, groups.With(health))
	hits := reactive.On(shots.Stream()).For(func(s Shot) core.Key { return s.Target })
	return reactive.ToData(alive, hits, func(ship core.Key, s Shot) {
		h, _ := health.Ref(ship)
		h.Points -= s.Damage
	})
}

func newDeath(db *database.DB, health *database.Component[Health]) app.Logic {
	alive := groups.New(db, groups.With(health))
	return reactive.ToData(alive, reactive.Values(health), func(ship core.Key, h Health) {
		if h.Points <= 0 {
			health.Remove(ship)
		}
	})
}

func newRespawn(db *database.DB, pilot *database.Component[Pilot], health *database.Component[Health]) app.Logic {
	dead := groups.New(db, groups.With(pilot), groups.Without(health))
	wait := reactive.PerMember(func(core.Key) reactive.Trigger[struct{}] { return reactive.Delay(3 * time.Second) })
	return reactive.ToEntity(dead, wait, func(ship core.Key) { health.Set(ship, Health{100}) })
}

func newCommentary(room *app.Room, pilot *database.Component[Pilot], health *database.Component[Health]) app.Logic {
	say := func(what string) func(core.Key) {
		return func(ship core.Key) {
			p, _ := pilot.Get(ship)
			fmt.Println(room.Now().Elapsed, p.Name, what)
		}
	}
	flying := groups.New(room.DB(), groups.With(pilot, health))
	return reactive.Lifecycle(flying, say("takes off"), say("is down"))
}

// A game in which nothing polls: a shot lowers health, which brings death, which
// starts the wait for a respawn.
func Example() {
	room, err := app.Open(context.Background(), app.Manual(), app.TickRate(1), reactive.Plugin,
		app.System("damage", newDamage),
		app.System("death", newDeath),
		app.System("respawn", newRespawn),
		app.System("commentary", newCommentary),
	)
	check(err)
	db := room.DB()
	pilot, health := database.Register[Pilot](db), database.Register[Health](db)

	ship := db.Spawn(pilot.Of(Pilot{"red"}), health.Of(Health{100}))
	for range 6 {
		app.BusOf[Shot](db).Publish(Shot{Target: ship, Damage: 60})
		check(room.Step())
	}
	check(room.Close())
	// Output:
	// 0s red takes off
	// 2s red is down
	// 5s red takes off
	// 6s red is down
}

func ExampleWhen() {
	room, db := startRoom()
	defer room.Close()
	health := database.Register[Health](db)
	ships := groups.New(db, groups.With(health))

	critical := func(ship core.Key) bool {
		h, _ := health.Get(ship)
		return h.Points < 20
	}
	alarm := reactive.Setup(ships, func(core.Key) { fmt.Println("mayday") }, reactive.When(critical, health))
	check(room.Add("alarm", alarm))

	ship := db.Spawn(health.Of(Health{100}))
	for _, points := range []int{50, 10, 5} {
		fmt.Println(points)
		health.Set(ship, Health{points})
		check(room.Step())
	}
	// Output:
	// 50
	// 10
	// mayday
	// 5
}

func ExampleKeep() {
	room, db := startRoom()
	defer room.Close()
	pilot := database.Register[Pilot](db)
	players := groups.New(db, groups.With(pilot))

	last := reactive.Keep(pilot)
	farewell := reactive.Teardown(players, func(key core.Key) {
		p, _ := last.Get(key)
		fmt.Println("tick", room.Now().Tick, "goodbye,", p.Name)
	}, reactive.Collect(last))
	check(room.Add("farewell", farewell, app.In(app.Output), app.Every(10)))

	db.Destroy(db.Spawn(pilot.Of(Pilot{"red"})))
	for range 10 {
		check(room.Step())
	}
	// Output: tick 10 goodbye, red
}

func ExampleToGroup() {
	room, db := startRoom()
	defer room.Close()
	health := database.Register[Health](db)
	ships := groups.New(db, groups.With(health))

	repair := reactive.ToGroup(ships, reactive.Interval(2*time.Second), func(ship core.Key, periods int) {
		h, _ := health.Ref(ship)
		h.Points += 5 * periods
	})
	check(room.Add("repair", repair))

	ship := db.Spawn(health.Of(Health{50}))
	for range 5 {
		check(room.Step())
	}
	fmt.Println(health.Get(ship))
	// Output: {60} true
}

func ExampleTrigger_Debounce() {
	room, db := startRoom()
	defer room.Close()
	queries := app.BusOf[string](db)

	settled := reactive.On(queries.Stream()).Debounce(2 * time.Second)
	check(room.Add("search", reactive.ToEvent(settled, func(query string) { fmt.Println("searching for", query) })))

	for _, typed := range []string{"s", "sh", "shoal"} {
		queries.Publish(typed)
		check(room.Step())
	}
	check(room.Step())
	// Output: searching for shoal
}

func ExampleThrough() {
	room, err := app.NewRoom(app.OnDemand())
	check(err)
	shots := app.BusOf[Shot](room.DB())

	salvos := reactive.Through[[]any](shots.Stream(), func(_ context.Context, o rxgo.Observable) rxgo.Observable {
		return o.BufferWithCount(3)
	})
	check(room.Add("salvos", reactive.ToEvent(salvos, func(salvo []any) {
		fmt.Println("a salvo of", len(salvo))
		room.Stop()
	})))

	check(room.Start())
	for range 3 {
		check(room.Post(func() { shots.Publish(Shot{Damage: 1}) }))
	}
	<-room.Done()
	// Output: a salvo of 3
}

// startRoom returns a room in which each step lasts for a second.
func startRoom() (*app.Room, *database.DB) {
	room, err := app.NewRoom(app.Manual(), app.TickRate(1))
	check(err)
	check(room.Start())
	return room, room.DB()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
