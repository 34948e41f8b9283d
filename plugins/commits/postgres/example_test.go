package postgres_test

import (
	"context"
	"log"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/commits/postgres"
)

func Example() {
	ctx := context.Background()
	store, err := postgres.Connect(ctx, "postgres://game@localhost/game?search_path=shoal")
	if err != nil {
		log.Print(err)
		return
	}
	defer store.Close()
	rooms := app.NewRooms(commits.Plugin(store), commits.Travel)
	defer rooms.Close()

	if _, err := rooms.Open(ctx, "town"); err != nil {
		log.Print(err) // such as snapshots.ErrLocked, if another process is running the town
	}
}
