package core_test

import (
	"context"
	"fmt"

	"github.com/reactivex/rxgo/v2"

	"github.com/shoal-ecs/shoal/core"
)

func ExampleTypedKind_Narrow() {
	ships := core.NewKind[Ship](2, "ship")
	key, err := core.ParseKey("2-42-0")
	ship, ok := ships.Narrow(key)
	fmt.Println(ship, ok, err)
	// Output: 2-42-0 true <nil>
}

func ExamplePipe() {
	ctx, hub := context.Background(), core.NewHub(nil)
	scores := core.NewSource[int](hub, "scores")

	pipe := core.Pipe(ctx, scores.Stream(),
		func(_ context.Context, all rxgo.Observable) rxgo.Observable {
			return all.Filter(func(score any) bool { return score.(int) >= 100 })
		},
		func(score int) error {
			_, err := fmt.Println("high score:", score)
			return err
		})

	scores.Publish(20)
	scores.Publish(120)
	hub.Close()
	fmt.Println(pipe.Wait())
	// Output:
	// high score: 120
	// <nil>
}
