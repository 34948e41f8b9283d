package views_test

import (
	"context"
	"fmt"
	"log"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/views"
)

type (
	Position struct{ X, Y int }
	Marker   struct{ At Position }

	File struct {
		Name string
		Size int
	}
	Row struct{ Text string }

	Player     struct{ Address string }
	Connection struct{ Address string }
)

// Views need only a database.
func Example() {
	db := database.New()
	pos := database.Register[Position](db)

	markers := views.New(groups.New(db, groups.With(pos)), views.Handler[*Marker]{
		Create:  func(core.Key) (*Marker, error) { return new(Marker), nil },
		Update:  func(key core.Key, m *Marker) { m.At, _ = pos.Get(key) },
		Destroy: func(m *Marker) { fmt.Println("last seen at", m.At) },
	}, views.UpdateOn(pos))
	markers.Start()
	defer markers.Stop()

	ship := db.Spawn(pos.Of(Position{1, 1}))
	pos.Set(ship, Position{2, 3})
	db.Settle()
	db.Destroy(ship)
	// Output: last seen at {2 3}
}

// A terminal shows the two largest files. Two rows serve, however many pass
// through them.
func ExampleNewPooled() {
	db := database.New()
	file := database.Register[File](db)
	sizes := computeds.Map(groups.New(db, groups.With(file)), file, func(f File) int { return f.Size })

	pool := views.NewPool(views.Handler[*Row]{
		Create: func(core.Key) (*Row, error) { return new(Row), nil },
		Update: func(key core.Key, row *Row) {
			f, _ := file.Get(key)
			row.Text = fmt.Sprintf("%d %s", f.Size, f.Name)
		},
	})
	rows := views.NewPooled(computeds.Top(sizes, 2, computeds.Descending), pool, views.UpdateOn(file))
	rows.Start()
	defer rows.Stop()

	for _, f := range []File{{"notes", 10}, {"song", 300}, {"photo", 200}, {"film", 900}} {
		db.Spawn(file.Of(f))
		db.Settle()
	}
	for _, row := range rows.All() {
		fmt.Println(row.Text)
	}
	fmt.Println(pool.IdleCount()+pool.TakenCount(), "rows were made")
	// Output:
	// 900 film
	// 300 song
	// 2 rows were made
}

func newConnections(db *database.DB, player *database.Component[Player]) *views.Resolver[*Connection] {
	return views.New(groups.New(db, groups.With(player)), views.Handler[*Connection]{
		Create: func(ship core.Key) (*Connection, error) {
			p, _ := player.Get(ship)
			return &Connection{p.Address}, nil
		},
		Destroy: func(c *Connection) { fmt.Println("closing", c.Address) },
	}, views.DestroyEntity())
}

// A player's connection is a view of their ship, and takes the ship with it.
func ExampleResolver_Drop() {
	var connections *views.Resolver[*Connection]
	room, err := app.Open(context.Background(), app.Manual(),
		app.Provide(newConnections),
		app.System("connections", (*views.Resolver[*Connection]).System),
		fx.Populate(&connections),
	)
	if err != nil {
		log.Fatal(err)
	}
	defer room.Close()
	db := room.DB()
	player := database.Register[Player](db)

	ship := db.Spawn(player.Of(Player{"192.0.2.1"}))
	db.Spawn(player.Of(Player{"192.0.2.2"}))
	if c, ok := connections.View(ship); ok {
		connections.Drop(c)
	}
	fmt.Println("ships left:", db.Count())
	// Output:
	// closing 192.0.2.1
	// ships left: 1
	// closing 192.0.2.2
}
