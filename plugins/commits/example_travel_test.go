package commits_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/commits/bolt"
)

// logIn brings a character into a room, or finds it in the room that it is in. It opens that room if need be.
func logIn(ctx context.Context, rooms *app.Rooms, where string, name core.Key) (room *app.Room, err error) {
	for {
		room, open := rooms.Get(where)
		if !open {
			if room, err = rooms.Open(ctx, where); errors.Is(err, app.ErrRoomExists) && ctx.Err() == nil {
				time.Sleep(10 * time.Millisecond) // another log-in is opening the room
				continue
			} else if err != nil {
				return nil, err
			}
		}
		gate, _ := app.ServiceOf[*commits.Gate](room)
		_, err = gate.Bring(ctx, name, func() error {
			db := room.DB()
			db.Spawn(database.Named(name), database.Register[Gold](db).Of(Gold{10}))
			return nil
		})
		elsewhere, ok := errors.AsType[*commits.ElsewhereError](err)
		if !ok {
			return room, err
		}
		where = elsewhere.Room
	}
}

// Ann is created in the town, goes to a cave that is not running, is found there, and logs out.
func ExampleGate() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "game")
	check(err)
	defer os.RemoveAll(folder)

	store := bolt.File(filepath.Join(folder, "game.db"))
	rooms := app.NewRooms(app.OnDemand(), app.Component[Gold](), commits.Plugin(store), commits.Travel)
	defer rooms.Close()

	ann := core.Entity().Forge("ann")
	town, err := logIn(ctx, rooms, "town", ann)
	check(err)
	log, _ := app.ServiceOf[*commits.Log](town)
	gate, _ := app.ServiceOf[*commits.Gate](town)
	check(log.Do(ctx, func() error { return gate.Send(ann, "cave") }))
	fmt.Println(commits.Where(ctx, store, ann))

	cave, err := logIn(ctx, rooms, "town", ann)
	check(err)
	log, _ = app.ServiceOf[*commits.Log](cave)
	gate, _ = app.ServiceOf[*commits.Gate](cave)
	check(log.Do(ctx, func() error { return gate.PutAway(ann) }))
	room, found, err := commits.Where(ctx, store, ann)
	fmt.Printf("%q %v %v\n", room, found, err)
	// Output:
	// cave true <nil>
	// "" true <nil>
}
