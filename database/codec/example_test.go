package codec_test

import (
	"fmt"
	"log"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
)

func ExampleState() {
	db := database.New()
	score := map[string]int{"ada": 3}
	state := codec.State(&score)
	if _, err := db.AddState("game.score", state); err != nil {
		log.Fatal(err)
	}

	// This is what saving and loading the world do with it.
	saved, err := state.MarshalBinary()
	score["bob"] = 1
	fmt.Println(err, state.UnmarshalBinary(saved[:len(saved)-1]), score)
	fmt.Println(state.UnmarshalBinary(saved), score)
	// Output:
	// <nil> codec: the data is malformed map[ada:3 bob:1]
	// <nil> map[ada:3]
}
