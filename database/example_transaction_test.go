package database_test

import (
	"errors"
	"fmt"

	"github.com/shoal-ecs/shoal/database"
)

func ExampleDB_Transact() {
	type Gold struct{ Coins int }
	db := database.New()
	gold := database.Register[Gold](db)
	buyer, stall := db.Spawn(gold.Of(Gold{10})), db.Spawn()

	err := db.Transact(func() error {
		gold.Set(buyer, Gold{3})
		db.Destroy(stall)
		return errors.New("the bag is full")
	})

	left, _ := gold.Get(buyer)
	fmt.Println(err, left, db.Alive(stall))
	// Output: the bag is full {10} true
}
