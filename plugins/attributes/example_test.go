package attributes_test

import (
	"fmt"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/attributes"
)

func Example() {
	type (
		Body   struct{}
		Charge int
	)
	db, bodies := database.New(), core.NewKind[Body](2, "body")
	charge, err := attributes.New[Charge](db, "game.charge")
	if err != nil {
		panic(err)
	}
	ship, crate := db.Spawn(), bodies.Forge("crate 7") // the crate is no entity
	charge.Set(ship, 3)
	charge.Set(crate, 1)
	charge.Removed().Subscribe(func(e database.ValueEvent[Charge]) {
		fmt.Println("lost a charge of", e.Value)
	})

	db.Destroy(ship)
	fmt.Println(charge.Get(crate))
	// Output:
	// lost a charge of 3
	// 1 true
}
