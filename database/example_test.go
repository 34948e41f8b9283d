package database_test

import (
	"fmt"
	"log"

	"github.com/shoal-ecs/shoal/database"
)

func Example() {
	db := database.New()
	pos, health := database.Register[Position](db), database.Register[Health](db)

	key := db.Spawn(pos.Of(Position{X: 1}), health.Of(10))
	if h, ok := health.Ref(key); ok {
		*h -= 3
	}
	fmt.Println(health.Get(key))
	// Output: 7 true
}

func ExampleDB_NewPrefab() {
	db := database.New()
	pos, health := database.Register[Position](db), database.Register[Health](db)

	orc, err := db.NewPrefab(pos.Of(Position{}), health.Of(10))
	if err != nil {
		log.Fatal(err)
	}
	db.SpawnMany(100, orc.Value())
	boss := db.Spawn(orc.Value(), health.Of(500))

	fmt.Println(health.Get(boss))
	// Output: 500 true
}

func ExampleComponent_Changed() {
	db := database.New()
	health := database.Register[Health](db)
	key := db.Spawn(health.Of(10))

	health.Changed().Subscribe(func(e database.ValueEvent[Health]) {
		if e.Value <= 0 {
			db.Destroy(e.Key)
		}
	})
	health.Set(key, 0)
	db.Settle()

	fmt.Println(db.Alive(key))
	// Output: false
}

func ExampleNamed() {
	db := database.New()
	health := database.Register[Health](db)

	name := ships.Forge("account 7")
	db.Spawn(database.Named(name), health.Of(10))
	fmt.Println(health.Get(name))
	// Output: 10 true
}
