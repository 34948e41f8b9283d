package snapshots_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

type (
	Position struct{ X, Y float64 }
	Health   struct{ Points, Most int }
	Guard    struct{ Post core.Key }
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func temporaryFolder() (path string, remove func()) {
	path, err := os.MkdirTemp("", "saves")
	check(err)
	return path, func() { check(os.RemoveAll(path)) }
}

var forest = app.NewPlugin("forest", app.System("plant", newPlant, app.In(app.Startup)))

func newPlant(db *database.DB, pos *database.Component[Position]) app.Logic {
	return app.Task(func(core.Step) {
		db.SpawnMany(100, pos.Of(Position{}))
	}).If(snapshots.Fresh(db))
}

// The second run goes on from the first, and plants no second forest.
func ExamplePlugin() {
	folder, remove := temporaryFolder()
	defer remove()
	ctx := context.Background()

	for range 2 {
		room, err := app.Open(ctx, app.Manual(), forest, snapshots.Plugin(snapshots.Dir(folder)))
		check(err)
		check(room.Step())
		fmt.Println("tick", room.Now().Tick, "trees", room.DB().Count())
		check(room.Close())
	}
	// Output:
	// tick 1 trees 100
	// tick 2 trees 100
}

func ExampleAttach() {
	folder, remove := temporaryFolder()
	defer remove()

	for range 2 {
		room, err := app.NewRoom(app.Manual())
		check(err)
		_, err = snapshots.Attach(room, snapshots.Dir(folder))
		check(err)
		check(room.Start())
		check(room.Step())
		fmt.Println("tick", room.Now().Tick)
		check(room.Close())
	}
	// Output:
	// tick 1
	// tick 2
}

func ExampleNew() {
	folder, remove := temporaryFolder()
	defer remove()
	ctx := context.Background()

	for range 2 {
		db := database.New()
		pos := database.Register[Position](db)
		saver := snapshots.New(db, snapshots.Dir(folder))
		found, err := saver.Load(ctx)
		check(err)
		db.Spawn(pos.Of(Position{X: 1}))
		check(saver.Save(ctx))
		fmt.Println(found, db.Count())
	}
	// Output:
	// false 1
	// true 2
}

func ExampleMigrate() {
	type healthV1 struct{ Percent float64 }
	old := database.New()
	knight := old.Spawn(database.Register[healthV1](old, database.Name("health")).Of(healthV1{50}))
	saved, err := snapshots.Marshal(old)
	check(err)

	db := database.New()
	health := database.Register[Health](db, database.Name("health"))
	upgrade := snapshots.Migrate(1, func(old healthV1) (Health, error) {
		return Health{Points: int(old.Percent * 2), Most: 200}, nil
	})
	check(snapshots.Unmarshal(db, saved, upgrade))
	fmt.Println(health.Get(knight))
	// Output: {100 200} true
}

const camp = `{
  "prefabs": {
    "orc":  {"components": {"Health": {"points": 10, "most": 10}}},
    "boss": {"prefab": "orc", "components": {"Health": {"most": 50}}}
  },
  "entities": [
    {"id": "gate", "components": {"Position": {"x": 4}}},
    {"id": "chief", "prefab": "boss", "components": {"Guard": {"post": "gate"}}}
  ]
}`

func ExampleReadScene() {
	db := database.New()
	pos, health, guard := database.Register[Position](db), database.Register[Health](db), database.Register[Guard](db)

	scene, err := snapshots.ReadScene(db, strings.NewReader(camp))
	check(err)
	keys, err := scene.Spawn()
	check(err)
	orc, err := scene.Prefab("orc")
	check(err)
	db.SpawnMany(20, orc.Value(), pos.Of(Position{}))

	duty, _ := guard.Get(keys["chief"])
	fmt.Println(health.Get(keys["chief"]))
	fmt.Println(pos.Get(duty.Post))
	// Output:
	// {10 50} true
	// {4 0} true
}

func ExampleWriteScene() {
	db := database.New()
	pos := database.Register[Position](db, database.Name("position"))
	db.Spawn(pos.Of(Position{X: 1.5}))
	check(snapshots.WriteScene(os.Stdout, db))
	// Output:
	// {"entities": [
	//   {"id": "1-0-0", "components": {"position": {"X": 1.5, "Y": 0}}}
	// ]}
}
