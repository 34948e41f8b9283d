package commits_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/commits/bolt"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// The second room finds both the sale and its answer.
func Example() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "shop")
	check(err)
	defer os.RemoveAll(folder)

	for range 2 {
		store := bolt.File(filepath.Join(folder, "shop.db"))
		room, err := app.Open(ctx, app.OnDemand(), app.Component[Gold](), commits.Plugin(store))
		check(err)
		log, _ := app.ServiceOf[*commits.Log](room)

		db := room.DB()
		sales, err := commits.Request(ctx, log, "ann/order 17", func() (int, error) {
			db.Spawn(database.Register[Gold](db).Of(Gold{5}))
			return db.Count(), nil
		})
		fmt.Println(sales, err)
		check(room.Close())
	}
	// Output:
	// 1 <nil>
	// 1 <nil>
}
