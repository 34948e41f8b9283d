// Hello is the smallest Shoal program: a database and a batch, with no app.
package main

import (
	"fmt"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

type Position struct{ X, Y float64 }
type Velocity struct{ X, Y float64 }

func main() {
	db := database.New()
	pos, vel := database.Register[Position](db), database.Register[Velocity](db)
	db.Spawn(pos.Of(Position{}), vel.Of(Velocity{X: 1}))

	for p, v := range batches.New2(pos, vel).All() {
		p.X += v.X
		fmt.Println(*p)
	}
}
