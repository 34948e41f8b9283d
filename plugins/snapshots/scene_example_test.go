package snapshots_test

import (
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

type (
	Item struct {
		Title string
		Power int
	}
	Price  int
	Wields struct{ Hand string }
	Drop   struct {
		Prefab snapshots.PrefabName
		Chance float64
	}
	Loot struct {
		Drops   []Drop
		Respawn Cooldown
	}
	Cooldown time.Duration
)

func (Cooldown) SceneDuration() {}

func (l Loot) Clone() Loot { return Loot{slices.Clone(l.Drops), l.Respawn} }

func ExampleReadSceneFS() {
	room, err := app.NewRoom(app.Manual())
	check(err)
	db := room.DB()
	item, price := database.Register[Item](db), database.Register[Price](db)
	database.Register[Loot](db)
	relations.HierarchyOf(db)
	wields := relations.One[Wields](db)

	scene, err := snapshots.ReadSceneFS(db, os.DirFS("testdata/data"), "levels/cave.json")
	check(err)
	keys, err := scene.Spawn()
	check(err)
	fmt.Println(item.Get(keys["chief/weapon"]))

	prefab, err := scene.Prefab("orc")
	check(err)
	orc := db.Spawn(prefab.Value())
	weapon, _ := wields.Target(orc)
	fmt.Println(item.Get(weapon))

	for _, name := range scene.Prefabs() {
		if cost, ok := snapshots.PrefabValue(scene, name, price); ok {
			fmt.Println(name, "costs", cost)
		}
	}

	check(room.Add("reload", scene.Watch(time.Second, nil)))
	check(room.Start())
	check(room.Close())

	file := io.Discard
	check(snapshots.WriteSceneSchema(file, db))
	// Output:
	// {axe 8} true
	// {sword 5} true
	// axe costs 45
	// sword costs 30
}
