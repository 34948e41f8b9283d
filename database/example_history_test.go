package database_test

import (
	"fmt"
	"log"

	"github.com/shoal-ecs/shoal/database"
)

func ExampleJournal() {
	db := database.New()
	health := database.Register[Health](db)
	key := db.Spawn(health.Of(10))

	journal, err := db.NewJournal()
	if err != nil {
		log.Fatal(err)
	}
	if err := journal.Include(health); err != nil {
		log.Fatal(err)
	}
	before := journal.Checkpoint()
	health.Set(key, 3)
	db.Destroy(key)

	fmt.Println(health.Past(key, before))
	fmt.Println(journal.Rewind(before), db.Alive(key))
	// Output:
	// 10 true
	// <nil> true
}
