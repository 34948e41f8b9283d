package cluster_test

import (
	"context"
	"fmt"
	"os"

	"github.com/nats-io/nats.go"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/cluster"
	"github.com/shoal-ecs/shoal/plugins/cluster/embedded"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// local returns a connection to a server in a temporary folder.
func local() (*nats.Conn, func()) {
	folder, err := os.MkdirTemp("", "shoal")
	check(err)
	conn, closeAll, err := embedded.Connect("", folder)
	check(err)
	return conn, func() { closeAll(); check(os.RemoveAll(folder)) }
}

func newVoyage(db *database.DB, gate *cluster.Gate, cargo *database.Component[Cargo]) app.Logic {
	return app.Task(func(core.Step) {
		ship := db.Spawn(database.Named(ships.Forge("ark")), cargo.Of(Cargo{Tons: 40}))
		check(gate.Send(ship, "south"))
	})
}

// The two rooms are on one node here, and could be on any two.
func Example() {
	ctx, landed := context.Background(), make(chan string)
	conn, closeAll := local()
	defer closeAll()
	node, err := cluster.Join(ctx, conn, cluster.Address("10.0.0.7:8080"))
	check(err)
	defer node.Close()

	newCustoms := func(arrivals *app.Bus[cluster.Arrived], cargo *database.Component[Cargo]) app.Logic {
		return reactive.ToEvent(reactive.On(arrivals.Stream()), func(ship cluster.Arrived) {
			load, _ := cargo.Get(ship.Key)
			landed <- fmt.Sprint(load.Tons, " tons from ", ship.From)
		})
	}
	rooms := app.NewRooms(fx.Supply(node), cluster.Plugin())
	_, err = rooms.Open(ctx, "north", app.System("voyage", newVoyage, app.In(app.Startup)))
	check(err)
	_, err = rooms.Open(ctx, "south", app.System("customs", newCustoms))
	check(err)

	fmt.Println(<-landed)
	at, _ := node.Locate("south")
	fmt.Println(at.Address)
	// Output:
	// 40 tons from north
	// 10.0.0.7:8080
}

func ExampleNode_StandBy() {
	ctx, resumed := context.Background(), make(chan *app.Room)
	conn, closeAll := local()
	defer closeAll()
	first, err := cluster.Join(ctx, conn)
	check(err)
	_, err = app.Open(ctx, app.Name("north"), fx.Supply(first), cluster.Plugin())
	check(err)

	node, err := cluster.Join(ctx, conn)
	check(err)
	defer node.Close()
	rooms := app.NewRooms(fx.Supply(node), cluster.Plugin())
	node.StandBy(func(ctx context.Context, name string) error {
		room, err := rooms.Open(ctx, name)
		if err == nil {
			resumed <- room
		}
		return err
	})

	check(first.Close())
	fmt.Println((<-resumed).Name())
	// Output: north
}

func ExampleHost() {
	conn, closeAll := local()
	defer closeAll()
	game := app.Component[Cargo]()

	server := fx.New(
		fx.Supply(conn),
		cluster.Host(cluster.Address("10.0.0.7:8080")),
		app.Host(app.Share[*cluster.Node](), cluster.Plugin(), game),
		fx.Invoke(func(rooms *app.Rooms, node *cluster.Node) error {
			_, err := rooms.Open(context.Background(), "north")
			fmt.Println(node.Locations())
			return err
		}),
		fx.NopLogger,
	)
	check(server.Start(context.Background()))
	check(server.Stop(context.Background()))
	// Output: [{north 10.0.0.7:8080 1}]
}

func ExampleCommits() {
	folder, err := os.MkdirTemp("", "shoal")
	check(err)
	defer os.RemoveAll(folder)
	conn, closeAll, err := embedded.Connect("", folder)
	check(err)
	defer closeAll()
	ctx := context.Background()
	node, err := cluster.Join(ctx, conn)
	check(err)
	defer node.Close()

	rooms := app.NewRooms(fx.Supply(node), app.Component[Cargo](), cluster.Plugin(cluster.Commits()))
	room, err := rooms.Open(ctx, "north")
	check(err)
	log, _ := app.ServiceOf[*commits.Log](room)
	err = log.Do(ctx, func() error {
		room.DB().Spawn(database.Register[Cargo](room.DB()).Of(Cargo{Tons: 40}))
		return nil
	})
	fmt.Println("durable:", err == nil)
	// Output: durable: true
}
