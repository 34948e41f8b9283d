package app_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"sync/atomic"

	"github.com/reactivex/rxgo/v2"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

var Healing = app.NewPlugin("healing", app.System("heal", newHeal))

func newHeal(health *database.Component[Health]) app.Logic {
	return app.Task(func(core.Step) {
		for _, column := range health.Columns() {
			for i := range column {
				column[i].Points++
			}
		}
	})
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A server runs until it gets SIGINT or SIGTERM, or its room stops.
func Example() {
	quit := app.System("quit", func(room *app.Room) app.Logic {
		return app.Task(func(step core.Step) {
			fmt.Println("stopping in tick", step.Tick)
			room.Stop()
		})
	}, app.Every(3))

	fx.New(app.New(app.TickRate(60), Healing, quit)).Run()
	// Output: stopping in tick 3
}

// A test, or an engine that owns the loop, steps a room by hand.
func ExampleManual() {
	ctx := context.Background()
	room, err := app.Open(ctx, app.Manual(), Healing)
	check(err)
	defer room.Close()

	health := database.Register[Health](room.DB())
	hero := room.DB().Spawn(health.Of(Health{Points: 10}))
	check(room.Step())
	check(room.RunPhase(app.Draw))
	fmt.Println(health.Get(hero))
	// Output: {11} true
}

func ExampleRoom_Add() {
	say := func(text string) app.Logic {
		return app.Task(func(step core.Step) { fmt.Println(step.Tick, text) })
	}
	const Physics app.Phase = "physics"
	room, err := app.NewRoom(app.Manual(), app.PhaseAfter(Physics, app.Update))
	check(err)
	defer room.Close()

	check(room.Add("collide", say("collide"), app.In(Physics), app.After("move")))
	check(room.Add("move", say("move"), app.In(Physics)))
	check(room.Add("think", say("think"), app.Every(2)))
	check(room.Start())
	check(room.Step())
	check(room.Replace("collide", say("bounce")))
	check(room.Step())
	// Output:
	// 1 move
	// 1 collide
	// 2 think
	// 2 move
	// 2 bounce
}

func ExampleBus() {
	newScoreboard := func(scores *app.Bus[Scored]) app.Logic {
		total := 0
		return app.Logic{
			Start: func(s *app.Scope) error {
				app.Subscribe(s, scores.Stream(), func(e Scored) { total += e.Points })
				return nil
			},
			Stop: func() { fmt.Println("total:", total) },
		}
	}
	newStriker := func(scores *app.Bus[Scored]) app.Logic {
		return app.Task(func(core.Step) { scores.Publish(Scored{Points: 3}) })
	}
	room, err := app.Open(context.Background(), app.Manual(), app.System("scoreboard", newScoreboard), app.System("striker", newStriker))
	check(err)
	check(errors.Join(room.Step(), room.Step(), room.Close()))
	// Output: total: 6
}

func ExampleCall() {
	ctx := context.Background()
	room, err := app.Open(ctx, app.OnDemand())
	check(err)
	defer room.Close()

	check(room.Post(func() { room.DB().Spawn() }))
	count, err := app.Call(ctx, room, func() (int, error) {
		return room.DB().Count(), nil
	})
	fmt.Println(count, err)
	// Output: 1 <nil>
}

func ExampleDrive() {
	commands := rxgo.Just("north", "east", "quit")()
	newConsole := func(room *app.Room) app.Logic {
		return app.Drive(commands, func(command string) {
			if fmt.Println(command); command == "quit" {
				room.Stop()
			}
		})
	}
	room, err := app.Open(context.Background(), app.OnDemand(), app.System("console", newConsole))
	check(err)
	<-room.Done()
	// Output:
	// north
	// east
	// quit
}

func ExampleHost() {
	type Stats struct{ Matches atomic.Int64 }
	game := app.NewPlugin("game", fx.Invoke(func(stats *Stats) { stats.Matches.Add(1) }))
	ctx, stats, logger := context.Background(), new(Stats), slog.New(slog.DiscardHandler)

	var rooms *app.Rooms
	host := fx.New(
		fx.Supply(stats),
		app.Host(app.Share[*Stats](), app.Logger(logger), game),
		fx.Populate(&rooms),
	)
	check(host.Start(ctx))
	_, err := rooms.Open(ctx, "lobby", app.OnDemand())
	check(err)
	duel, err := rooms.Open(ctx, "duel", app.TickRate(120))
	check(err)

	duel.Fail(errors.New("both players left"))
	<-duel.Done()
	fmt.Println(duel.Err())
	fmt.Println(stats.Matches.Load(), "opened,", len(rooms.List()), "still open")
	check(host.Stop(ctx))
	// Output:
	// app: room "duel": both players left
	// 2 opened, 1 still open
}
