package batches_test

import (
	"context"
	"fmt"
	"log"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

type (
	Position struct{ X, Y float64 }
	Velocity struct{ X, Y float64 }
	Frozen   struct{}
)

func Example() {
	db := database.New()
	pos, vel, frozen := database.Register[Position](db), database.Register[Velocity](db), database.Register[Frozen](db)
	db.Spawn(pos.Of(Position{}), vel.Of(Velocity{X: 1}))
	db.Spawn(pos.Of(Position{}), vel.Of(Velocity{X: 1}), frozen.Of(Frozen{}))

	moving := batches.New2(pos, vel, batches.ReadOnly(vel), batches.Without(frozen))
	for p, v := range moving.All() {
		p.X += v.X
	}

	for p := range batches.New1(pos).All() {
		fmt.Println(*p)
	}
	// Output:
	// {1 0}
	// {0 0}
}

func ExampleBatch_Chunks() {
	db := database.New()
	pos, vel := database.Register[Position](db), database.Register[Velocity](db)
	db.SpawnMany(3, pos.Of(Position{}), vel.Of(Velocity{X: 1}))
	db.SpawnMany(2, pos.Of(Position{}))

	for chunk := range batches.New2(pos, vel, batches.Optional(vel)).Chunks() {
		ps, vs := chunk.Columns()
		for i := range vs { // nil where there is no velocity
			ps[i].X += vs[i].X
		}
		fmt.Println(ps)
	}
	// Output:
	// [{1 0} {1 0} {1 0}]
	// [{0 0} {0 0}]
}

func ExampleMarked() {
	db := database.New()
	pos := database.Register[Position](db)
	db.SpawnMany(3, pos.OfEach([]Position{{X: 5}, {X: 120}, {X: 7}}))
	pos.Changed().Subscribe(func(e database.ValueEvent[Position]) { fmt.Println("changed:", e.Value) })

	batches.New1(pos, batches.Marked(pos)).Each(func(key core.Key, p *Position) {
		if p.X > 100 {
			p.X = 100
			pos.Mark(key)
		}
	})
	db.Settle()
	// Output: changed: {100 0}
}

func ExampleBatch2_System() {
	newMove := func(pos *database.Component[Position], vel *database.Component[Velocity]) app.Logic {
		moving := batches.New2(pos, vel, batches.ReadOnly(vel))
		return moving.System(func(pass *batches.Pass, _ core.Key, p *Position, v *Velocity) {
			p.X += v.X * pass.Delta.Seconds()
		}, batches.AfterPass(func(pass *batches.Pass) {
			fmt.Println("tick", pass.Tick, "moved", moving.Group().Count())
		}))
	}
	room, err := app.Open(context.Background(), app.Manual(), app.TickRate(2), app.System("move", newMove))
	if err != nil {
		log.Fatal(err)
	}
	defer room.Close()

	db := room.DB()
	pos, vel := database.Register[Position](db), database.Register[Velocity](db)
	ship := db.Spawn(pos.Of(Position{}), vel.Of(Velocity{X: 10}))
	fmt.Println(room.Step())
	fmt.Println(pos.Get(ship))
	// Output:
	// tick 1 moved 1
	// <nil>
	// {5 0} true
}

func ExampleBatch_Parallel() {
	db := database.New()
	pos, vel := database.Register[Position](db), database.Register[Velocity](db)
	db.SpawnMany(9000, pos.Of(Position{}), vel.Of(Velocity{Y: 1}))
	db.SpawnMany(1000, pos.Of(Position{}), vel.Of(Velocity{Y: -1}))

	batches.New2(pos, vel).Parallel(func(chunk batches.Chunk2[Position, Velocity], changes *database.Buffer) {
		ps, vs := chunk.Columns()
		for i, key := range chunk.Keys() {
			if ps[i].Y += vs[i].Y; ps[i].Y < 0 {
				changes.Destroy(key)
			}
		}
	})
	fmt.Println(db.Count())
	// Output: 9000
}

func ExampleAddScaled() {
	db := database.New()
	pos, vel := database.Register[Position](db), database.Register[Velocity](db)
	ship := db.Spawn(pos.Of(Position{X: 1}), vel.Of(Velocity{X: 2, Y: 4}))

	flatPos, err := batches.Flat[float64, Position]()
	if err != nil {
		log.Fatal(err)
	}
	flatVel, err := batches.Flat[float64, Velocity]()
	if err != nil {
		log.Fatal(err)
	}
	for chunk := range batches.New2(pos, vel, batches.ReadOnly(vel)).Chunks() {
		ps, vs := chunk.Columns()
		batches.AddScaled(flatPos(ps), flatVel(vs), 0.5)
	}
	fmt.Println(pos.Get(ship))
	// Output: {2 2} true
}
