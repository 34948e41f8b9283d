package replication_test

import (
	"context"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

// Controls is what a player holds down.
type Controls struct {
	X, Y float64
	Fire bool
}

var duelSchema = replication.Schema{
	replication.Public[Position]().Precision(0.01).Predicted().Interpolated(50),
	replication.Input[Controls]().EachTick(),
}

var Walking = app.NewPlugin("walking", app.System("walk", newWalk))

func newWalk(room *app.Room, pos *database.Component[Position], controls *app.Bus[replication.From[Controls]]) app.Logic {
	const speed = 60
	return app.Logic{Start: func(scope *app.Scope) error {
		app.Subscribe(scope, controls.Stream(), func(e replication.From[Controls]) {
			reach := speed * room.Now().Delta.Seconds()
			for hero := range replication.Owned(room.DB(), e.Client) {
				if p, ok := pos.Ref(hero); ok {
					p.X += reach * min(max(e.Input.X, -1), 1)
					p.Y += reach * min(max(e.Input.Y, -1), 1)
				}
			}
		})
		return nil
	}}
}

func ExamplePredict() {
	ctx, mirror := context.Background(), database.New()
	readControls, draw := func() Controls { return Controls{X: 1} }, func(*database.DB) {}

	client, err := replication.Dial(ctx, "ws://127.0.0.1:8080/play", duelSchema, mirror)
	check(err)
	predictor, err := replication.Predict[Controls](ctx, client, Walking)
	check(err)
	for range time.Tick(predictor.Delta()) {
		check(predictor.Step(readControls()))
		draw(mirror)
	}
}

func ExampleHistory() {
	_ = func(server *replication.Server, targets *groups.Group, pos *database.Component[Position], hit func(core.Key)) func(replication.From[Controls]) {
		past := replication.NewHistory(server, targets, pos, func(p Position) (x, y float64) { return p.X, p.Y })
		shoot := func(e replication.From[Controls]) {
			for target := range past.Within(e.Client, e.Input.X, e.Input.Y, 5) {
				hit(target)
			}
		}
		return shoot
	}
}
