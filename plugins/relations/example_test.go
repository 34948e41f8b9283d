package relations_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

func Example() {
	db := database.New()
	aims := relations.One[Aims](db) // type Aims struct{}
	turret, rock := db.Spawn(), db.Spawn()

	aims.Link(turret, rock, Aims{})
	fmt.Println(aims.SourceCount(rock), "aiming at the rock")

	db.Destroy(rock)
	_, ok := aims.Target(turret)
	fmt.Println("still aiming:", ok)
	// Output:
	// 1 aiming at the rock
	// still aiming: false
}

func ExampleMany() {
	db := database.New()
	cat, fish, milk := db.Spawn(), db.Spawn(), db.Spawn()

	likes := relations.Many[Likes](db) // type Likes struct{ Much int }
	likes.Link(cat, milk, Likes{Much: 3})
	likes.Link(cat, fish, Likes{Much: 9})
	for food := range likes.Targets(cat) {
		liking, _ := likes.Get(cat, food)
		fmt.Println(food == fish, liking.Much)
	}
	// Output:
	// false 3
	// true 9
}

func ExampleRelation_Unlinked() {
	db := database.New()
	aims, hull := relations.One[Aims](db), database.Register[Hull](db)

	idle := groups.New(db, groups.With(hull), groups.Without(aims.Component()))
	aims.Unlinked().Subscribe(func(e relations.Event[Aims]) {
		fmt.Println(e.Source, "has lost", e.Target)
	})

	rock := db.Spawn()
	db.Spawn(hull.Of(10), aims.To(rock, Aims{}))
	fmt.Println(idle.Count(), "idle")
	db.Destroy(rock)
	fmt.Println(idle.Count(), "idle")
	// Output:
	// 0 idle
	// 1-1-0 has lost 1-0-0
	// 1 idle
}

func ExampleHierarchy_Destroy() {
	db := database.New()
	tree := relations.HierarchyOf(db)
	ship := db.Spawn()
	turret := db.Spawn(tree.Under(ship))

	deleted, err := db.Export(slices.Collect(tree.Subtree(turret)), database.SameWorld())
	if err != nil {
		panic(err)
	}
	tree.Destroy(turret)

	restored, err := db.Import(deleted)
	if err != nil {
		panic(err)
	}
	parent, _ := tree.Parent(restored[0])
	fmt.Println(db.Alive(turret), parent == ship)
	// Output: false true
}

func ExampleAcyclic() {
	db := database.New(database.OnError(func(err error) { fmt.Println(err) }))
	server, log := db.Spawn(), db.Spawn()

	imports := relations.Many[Imports](db, relations.Acyclic())
	imports.Link(server, log, Imports{})
	fmt.Println(imports.Link(log, server, Imports{}))
	// Output:
	// relations: an entity cannot be its own ancestor: a link of relations_test.Imports would close the cycle 1-1-0 -> 1-0-0 -> 1-1-0
	// false
}

func ExampleHierarchy() {
	db := database.New()
	tree := relations.HierarchyOf(db)
	ship := db.Spawn()
	turret := db.Spawn(tree.Under(ship))
	barrel := db.Spawn(tree.Under(turret))

	err := tree.SetParent(ship, barrel)
	fmt.Println(errors.Is(err, relations.ErrCycle))

	db.Destroy(ship)
	fmt.Println(db.Count(), "left")
	// Output:
	// true
	// 0 left
}

func ExampleHierarchy_WithChildren() {
	db := database.New()
	tree, hull := relations.HierarchyOf(db), database.Register[Hull](db)

	turret, err := db.NewPrefab(hull.Of(10))
	if err != nil {
		log.Fatal(err)
	}
	frigate, err := db.NewPrefab(hull.Of(100), tree.WithChildren(turret, turret))
	if err != nil {
		log.Fatal(err)
	}
	ship := db.Spawn(frigate.Value())
	fmt.Println(tree.ChildCount(ship), "turrets")
	// Output: 2 turrets
}

func ExampleHierarchy_Subtree() {
	db, zone := database.New(), database.New()
	tree, zoneTree := relations.HierarchyOf(db), relations.HierarchyOf(zone)
	ship := db.Spawn()
	db.SpawnMany(3, tree.Under(ship))

	parcel, err := db.Export(slices.Collect(tree.Subtree(ship)))
	if err != nil {
		log.Fatal(err)
	}
	arrived, err := zone.Import(parcel)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(zoneTree.ChildCount(arrived[0]), "children came along")
	// Output: 3 children came along
}

func Example_app() {
	gunnery := app.NewPlugin("gunnery",
		relations.Plugin,
		app.Provide(relations.One[Aims]),
		app.System("gunnery.aim", func(db *database.DB, tree *relations.Hierarchy, aims *relations.Relation[Aims]) app.Logic {
			ship, rock := db.Spawn(), db.Spawn()
			db.SpawnMany(2, tree.Under(ship))
			return app.Task(func(core.Step) {
				for turret := range tree.Children(ship) {
					aims.Link(turret, rock, Aims{})
				}
				fmt.Println(aims.SourceCount(rock), "turrets aim at the rock")
			})
		}),
	)
	room, err := app.Open(context.Background(), app.Manual(), gunnery)
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(room.Step(), room.Close()); err != nil {
		log.Fatal(err)
	}
	// Output: 2 turrets aim at the rock
}
