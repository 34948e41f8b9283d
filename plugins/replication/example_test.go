package replication_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"net/http"
	"net/http/httptest"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

type (
	Position struct{ X, Y float64 }
	Purse    struct{ Coins int }
	Move     struct{ X, Y float64 }
)

var game = replication.Schema{
	replication.Public[Position](),
	replication.OwnerOnly[Purse](),
	replication.Input[Move](),
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	room, err := app.NewRoom()
	check(err)
	defer room.Close()
	room.DB().Spawn(database.Register[Position](room.DB()).Of(Position{3, 4}))

	server, err := replication.Attach(room, game)
	check(err)
	web := httptest.NewServer(server)
	defer web.Close()
	check(room.Start())

	ctx := context.Background()
	mirror := database.New()
	database.Register[Position](mirror).Added().Subscribe(func(e database.ValueEvent[Position]) {
		fmt.Println("something is at", e.Value)
	})
	client, err := replication.Dial(ctx, web.URL, game, mirror)
	check(err)
	defer client.Close()
	_, err = client.Next(ctx)
	check(err)
	// Output: something is at {3 4}
}

// players gives each client a ship, shows it what is near that, and lets it move.
func players(server *replication.Server, db *database.DB) app.Logic {
	pos, purse := database.Register[Position](db), database.Register[Purse](db)
	owner := database.Register[replication.Owner](db)
	server.Show(replication.Near(pos, 100, func(p Position) (x, y float64) { return p.X, p.Y }))

	return app.Logic{Start: func(*app.Scope) error {
		app.BusOf[replication.Joined](db).Stream().Subscribe(func(e replication.Joined) {
			db.Spawn(pos.Of(Position{}), purse.Of(Purse{10}), owner.Of(replication.Owner{Client: e.Client}))
		})
		app.BusOf[replication.From[Move]](db).Stream().Subscribe(func(e replication.From[Move]) {
			for ship := range server.Owned(e.Client) {
				pos.Set(ship, Position(e.Input))
			}
		})
		app.BusOf[replication.Left](db).Stream().Subscribe(func(e replication.Left) {
			for ship := range server.Owned(e.Client) {
				db.Destroy(ship)
			}
		})
		return nil
	}}
}

func ExamplePlugin() {
	ctx, mux := context.Background(), http.NewServeMux()
	room, err := app.Open(ctx,
		replication.Plugin(game, replication.SendRate(30)),
		app.System("players", players),
		fx.Invoke(func(server *replication.Server) { mux.Handle("/play", server) }),
		fx.Invoke(func(db *database.DB) { db.Spawn(database.Register[Position](db).Of(Position{X: 500})) }),
	)
	check(err)
	defer room.Close()
	web := httptest.NewServer(mux)
	defer web.Close()

	mirror := database.New()
	client, err := replication.Dial(ctx, web.URL+"/play", game, mirror)
	check(err)
	defer client.Close()
	pos := database.Register[Position](mirror)
	others := groups.New(mirror, groups.With(pos), groups.Without(database.Register[replication.Owner](mirror)))

	check(replication.Send(ctx, client, Move{X: 450}))
	for others.Count() == 0 {
		_, err := client.Next(ctx)
		check(err)
	}
	for key := range others.All() {
		p, _ := pos.Get(key)
		fmt.Println("came into view at", p)
	}
	// Output: came into view at {500 0}
}

func ExampleAuthenticate() {
	accounts := map[string]string{"open sesame": "admin"}
	room, err := app.NewRoom()
	check(err)
	defer room.Close()
	server, err := replication.Attach(room, game,
		replication.Origins("*.example.com"),
		replication.Authenticate(func(_ *http.Request, ticket string) (string, error) {
			if user, ok := accounts[ticket]; ok {
				return user, nil
			}
			return "", errors.New("unknown ticket")
		}),
	)
	check(err)
	web := httptest.NewServer(server)
	defer web.Close()
	check(room.Start())

	_, err = replication.Dial(context.Background(), web.URL, game, database.New(), replication.Credentials("open barley"))
	fmt.Println(errors.Is(err, replication.ErrDenied), err)
	// Output: true replication: denied: unknown ticket
}

func ExampleServer_Prioritize() {
	room, err := app.NewRoom()
	check(err)
	defer room.Close()
	pos := database.Register[Position](room.DB())

	server, err := replication.Attach(room, game, replication.Budget(20_000)) // bytes a second, for each client
	check(err)
	server.Prioritize(func(client replication.ID, key core.Key) float64 {
		for ship := range server.Owned(client) {
			here, _ := pos.Get(ship)
			there, _ := pos.Get(key)
			return 1 / (1 + math.Hypot(there.X-here.X, there.Y-here.Y))
		}
		return 1
	})
}
