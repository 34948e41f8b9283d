package transforms_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/go-gl/mathgl/mgl64"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

func Example() {
	db := database.New()
	space, tree := transforms.Of2D(db), relations.HierarchyOf(db)
	local := space.Local()

	ship := db.Spawn(local.Of(transforms.Transform2D{Position: mgl64.Vec2{10, 0}}))
	turret := db.Spawn(local.Of(transforms.Transform2D{Position: mgl64.Vec2{2, 0}}), tree.Under(ship))

	space.Kine(ship).SetRotation(math.Pi / 2)
	db.Settle()

	w, _ := space.World().Get(turret)
	fmt.Printf("turret at %.0f, muzzle at %.0f\n", w.Position, w.ToWorld(mgl64.Vec2{1, 0}))
	// Output: turret at [10 2], muzzle at [10 3]
}

func ExampleTransform3D_LookAt() {
	camera := transforms.Transform3D{Position: mgl64.Vec3{0, 3, 0}}
	camera = camera.LookAt(mgl64.Vec3{4, 0, 1}, mgl64.Vec3{0, 1, 0})
	fmt.Printf("%.2f\n", camera.Direction())
	// Output: [0.78 -0.59 0.20]
}

func ExampleSpace_Reparent() {
	db := database.New()
	space := transforms.Of2D(db)
	ship := db.Spawn(space.Local().Of(transforms.Transform2D{Position: mgl64.Vec2{10, 0}}))
	crate := db.Spawn(space.Local().Of(transforms.Transform2D{Position: mgl64.Vec2{13, 1}}))

	if err := space.Reparent(crate, ship); err != nil {
		log.Fatal(err)
	}
	aboard, _ := space.Local().Get(crate)
	inWorld, _ := space.Kine(crate).Position()
	fmt.Println(aboard.Position, inWorld)
	// Output: [3 1] [13 1]
}

// One ability, attached by key to a ship and to something that is no entity.
func ExampleKine() {
	db := database.New()
	space := transforms.Of2D(db)
	sparks, err := space.NewSwarm(Sparks.Kind)
	if err != nil {
		log.Fatal(err)
	}

	ship := db.Spawn(space.Local().Of(transforms.Transform2D{}))
	spark := sparks.Add(transforms.Transform2D{Position: mgl64.Vec2{0, 5}})
	blink := map[core.Key]float64{ship: 10, spark: 1} // how far each can jump

	use := func(key core.Key) {
		kine := space.Kine(key)
		if t, ok := kine.Transform(); ok {
			kine.SetPosition(t.Position.Add(t.Direction().Mul(blink[key])))
		}
		fmt.Println(kine.Position())
	}
	use(ship)
	use(spark)
	sparks.Remove(spark)
	use(spark)
	// Output:
	// [10 0] true
	// [1 5] true
	// [0 0] false
}

func ExampleSwarm() {
	space := transforms.Of2D(database.New())
	sparks, err := space.NewSwarm(Sparks.Kind)
	if err != nil {
		log.Fatal(err)
	}
	for height := range 5 {
		sparks.Add(transforms.Transform2D{Position: mgl64.Vec2{0, float64(height)}})
	}

	for key, t := range sparks.All() {
		if t.Position[1] -= 2; t.Position[1] < 0 {
			sparks.Remove(key)
		}
	}
	fmt.Println(sparks.Count())
	// Output: 3
}

func ExampleSpace_Own() {
	space, engine := transforms.Of2D(database.New()), physics{}

	release, err := space.Own(Bodies.Kind, engine)
	if err != nil {
		log.Fatal(err)
	}
	defer release()

	crate := Bodies.Forge("crate")
	engine[crate] = transforms.Transform2D{}
	space.Refresh(crate)

	space.Kine(crate).SetPosition(mgl64.Vec2{4, 2})
	fmt.Println(engine[crate].Position)
	// Output: [4 2]
}

func ExampleIndex() {
	db := database.New()
	space := transforms.Of2D(db)
	index := space.NewIndex(10)
	for _, x := range []float64{30, 4, 9} {
		db.Spawn(space.Local().Of(transforms.Transform2D{Position: mgl64.Vec2{x, 0}}))
	}
	db.Settle()

	var hits []transforms.Hit
	hits = index.AppendWithin(hits[:0], mgl64.Vec2{0, 0}, 10)
	for _, hit := range hits {
		fmt.Println(hit.Key, hit.Distance)
	}
	// Output:
	// 1-1-0 4
	// 1-2-0 9
}

func ExampleQueue() {
	var (
		queue *transforms.Queue[transforms.Transform2D]
		ship  core.Key
	)
	newWatch := func(db *database.DB, space *transforms.Space2D) app.Logic {
		queue, ship = space.Queue(), db.Spawn(space.Local().Of(transforms.Transform2D{}))
		return app.Task(func(core.Step) { fmt.Println(space.Kine(ship).Position()) })
	}
	room, err := app.Open(context.Background(), app.Manual(), transforms.Plugin2D, app.System("watch", newWatch))
	if err != nil {
		log.Fatal(err)
	}

	pushed := make(chan error)
	go func() { pushed <- queue.Push(ship, 7, transforms.Transform2D{Position: mgl64.Vec2{70, 0}}) }()
	fmt.Println(<-pushed)
	fmt.Println(queue.Push(ship, 6, transforms.Transform2D{Position: mgl64.Vec2{60, 0}})) // it comes too late

	if err := room.Step(); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", queue.Stats())
	room.Close()
	<-room.Done()
	// Output:
	// <nil>
	// <nil>
	// [70 0] true
	// {Applied:1 Stale:1 Unknown:0 Refused:0}
}
