package groups_test

import (
	"context"
	"fmt"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

type (
	Health   int
	Shielded struct{}
)

func Example() {
	db := database.New()
	health, shielded := database.Register[Health](db), database.Register[Shielded](db)
	key := db.Spawn(health.Of(10))

	targets := groups.New(db, groups.With(health), groups.Without(shielded))
	targets.Replay().Subscribe(func(e database.Event) { fmt.Println(e.Key, e.Type) })
	shielded.Set(key, Shielded{})
	// Output:
	// 1-0-0 added
	// 1-0-0 removing
	// 1-0-0 removed
}

func ExampleMirror() {
	ctx, db := context.Background(), database.New()
	defer db.Close()
	health := database.Register[Health](db)

	living := groups.NewMirror(ctx, db, groups.With(health))
	updated := living.Updated()
	db.SpawnMany(2, health.Of(10))
	db.Settle()

	<-updated // on any goroutine
	fmt.Println(living.Keys())
	// Output: [1-0-0 1-1-0]
}
