// First is the tutorial's first program: a pile of sticks that dwindles.
package main

import (
	"fmt"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Sticks is a component, as any Go type can be.
type Sticks int

func main() {
	fx.New(app.New(app.TickRate(10), app.System("take", newTake))).Run()
}

func newTake(room *app.Room, sticks *database.Component[Sticks]) app.Logic {
	pile := room.DB().Spawn(sticks.Of(9))
	return app.Task(func(step core.Step) {
		if left, _ := sticks.Get(pile); left > 0 {
			sticks.Set(pile, left-3)
			fmt.Println("tick", step.Tick, "leaves", left-3)
		} else {
			room.Stop()
		}
	})
}
