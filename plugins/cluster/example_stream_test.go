package cluster_test

import (
	"context"
	"fmt"
	"log"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/cluster"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

type Shout struct{ Text string }

func newMegaphone(node *cluster.Node, shouts *app.Bus[Shout]) app.Logic {
	return cluster.Publisher(node, "chat", shouts.Stream())
}

func ExampleFrom() {
	ctx, heard := context.Background(), make(chan string)
	conn, closeAll := local()
	defer closeAll()
	node, err := cluster.Join(ctx, conn)
	check(err)
	defer node.Close()

	newEar := func(node *cluster.Node) app.Logic {
		return reactive.ToEvent(cluster.From[Shout](node, "chat"), func(shout Shout) {
			heard <- shout.Text
		})
	}
	newCrier := func(shouts *app.Bus[Shout]) app.Logic {
		return app.Task(func(core.Step) { shouts.Publish(Shout{"land ho"}) })
	}
	rooms := app.NewRooms(fx.Supply(node))
	defer rooms.Close()
	_, err = rooms.Open(ctx, "south", app.System("ear", newEar))
	check(err)
	_, err = rooms.Open(ctx, "north", app.System("megaphone", newMegaphone), app.System("crier", newCrier, app.In(app.Startup)))
	check(err)

	fmt.Println(<-heard)
	// Output: land ho
}

func ExampleObserve() {
	ctx, cancel := context.WithCancel(context.Background())
	conn, closeAll := local()
	defer closeAll()
	node, err := cluster.Join(ctx, conn)
	check(err)
	defer node.Close()
	defer cancel()
	db := database.New()
	cargo := database.Register[Cargo](db)

	loads, err := cluster.Observe[database.ValueEvent[Cargo]](ctx, node, "loads",
		cluster.OnGap(func(gap cluster.Gap) { log.Print(gap) }))
	check(err)
	pipeline, err := cluster.Publish(ctx, node, "loads", cargo.Added())
	check(err)

	db.Spawn(cargo.Of(Cargo{Tons: 40}))
	db.Close()
	check(pipeline.Wait())
	first := <-loads.Observe()
	fmt.Println(first.V.(database.ValueEvent[Cargo]).Value.Tons, "tons")
	// Output: 40 tons
}
