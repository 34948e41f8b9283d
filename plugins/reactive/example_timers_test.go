package reactive_test

import (
	"fmt"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

func ExampleTimers() {
	type Lit struct{}
	room, err := app.NewRoom(app.Manual())
	check(err)
	check(room.Start())
	db := room.DB()
	lit := database.Register[Lit](db)
	bombs, bomb := groups.New(db, groups.With(lit)), db.Spawn(lit.Of(Lit{}))
	fuse := reactive.PerMember(func(core.Key) reactive.Trigger[struct{}] { return reactive.Delay(5 * time.Second) })
	explode := func(core.Key) { fmt.Println("boom") }

	var fuses reactive.Timers
	check(room.Add("fuse", reactive.ToEntity(bombs, fuse, explode, reactive.WithTimers(&fuses))))
	check(room.StepBy(2 * time.Second))
	fmt.Println(fuses.Left(bomb)) // 3s true; false once it has fired
	fuses.Restart(bomb)           // calls PerMember's function again, so the wait may differ

	fmt.Println(fuses.Left(bomb))
	check(room.StepBy(5 * time.Second))
	check(room.Close())
	// Output:
	// 3s true
	// 5s true
	// boom
}
