package reactive_test

import (
	"fmt"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func ExampleBackfill() {
	// An earlier release, which has no insurance, saves a ship.
	earlier := database.New()
	earlier.Spawn(database.Register[hull](earlier).Of(100))
	save, err := snapshots.Marshal(earlier)
	check(err)

	for start := range 2 {
		room, err := app.NewRoom(app.Manual())
		check(err)
		db := room.DB()
		ships := groups.New(db, groups.With(database.Register[hull](db)))
		insure := func(core.Key) { fmt.Println("insured at start", start) }
		check(room.Add("insure", reactive.Setup(ships, insure, reactive.Backfill())))
		check(room.Start())
		check(snapshots.Unmarshal(db, save))
		check(room.Step())
		save, err = snapshots.Marshal(db)
		check(err)
		check(room.Close())
	}
	// Output: insured at start 0
}
