package database_test

import (
	"fmt"

	"github.com/shoal-ecs/shoal/database"
)

func ExampleDefine() {
	db, names := database.New(), []string{"color", "radius"} // from a file, say

	stats := map[string]*database.Component[int]{}
	for _, name := range names {
		stat, err := database.Define[int](db, name)
		if err != nil {
			panic(err)
		}
		stats[name] = stat
	}
	ball := db.Spawn(stats["color"].Of(0xff0000), stats["radius"].Of(3))

	fmt.Println(stats["radius"].Get(ball))
	// Output: 3 true
}

func ExampleUnsaved() {
	db := database.New()
	db.Spawn()

	unsaved := database.Register[database.Unsaved](db)
	camera := db.Spawn(unsaved.Of(database.Unsaved{}))

	fmt.Println(camera, db.UnsavedKeys())
	// Output: 1-1-0 [1-1-0]
}
