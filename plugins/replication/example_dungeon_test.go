package replication_test

import (
	"context"
	"fmt"
	"net/http/httptest"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

type (
	MemberOf struct{}
	Wears    struct{ Slot string }
)

var dungeon = replication.Schema{
	replication.Public[Position](),
	replication.OwnerOnly[Purse](),
	replication.Hierarchy(),
	replication.ToOne[MemberOf](),
	replication.ToMany[Wears](relations.DieWithTarget()).OwnerOnly(),
}

func ExampleServer_Share() {
	room, err := app.NewRoom()
	check(err)
	defer room.Close()
	server, err := replication.Attach(room, dungeon, replication.InheritOwner(), replication.InheritVisibility())
	check(err)
	db := room.DB()
	purse, owner := database.Register[Purse](db), database.Register[replication.Owner](db)
	tree, memberOf := relations.HierarchyOf(db), relations.One[MemberOf](db)

	server.Share(purse, func(client replication.ID, key core.Key) bool {
		party, ok := memberOf.Target(key)
		for hero := range server.Owned(client) {
			if ok && memberOf.Has(hero, party) {
				return true
			}
		}
		return false
	})
	party := db.Spawn()
	db.Spawn(purse.Of(Purse{20}), memberOf.To(party, MemberOf{}))
	db.Spawn(purse.Of(Purse{4000})) // a stranger
	app.BusOf[replication.Joined](db).Stream().Subscribe(func(e replication.Joined) {
		hero := db.Spawn(owner.Of(replication.Owner{Client: e.Client}), memberOf.To(party, MemberOf{}))
		db.Spawn(purse.Of(Purse{1}), tree.Under(hero))
	})
	web := httptest.NewServer(server)
	defer web.Close()
	check(room.Start())

	mirror := database.New()
	client, err := replication.Dial(context.Background(), web.URL, dungeon, mirror)
	check(err)
	defer client.Close()
	_, err = client.Next(context.Background())
	check(err)
	for key := range mirror.All() {
		if p, ok := database.Register[Purse](mirror).Get(key); ok {
			_, carried := relations.HierarchyOf(mirror).Parent(key)
			fmt.Println(p.Coins, "coins, carried:", carried)
		}
	}
	// Unordered output:
	// 1 coins, carried: true
	// 20 coins, carried: false
}

type Flight struct {
	X, Y    float64 `replicate:"precision=1/64"`
	Heading float32 `replicate:"precision=0.01"`
}

func ExampleRounded() {
	room, err := app.NewRoom()
	check(err)
	defer room.Close()
	schema := replication.Schema{replication.Public[Flight]()}
	server, err := replication.Attach(room, schema)
	check(err)
	web := httptest.NewServer(server)
	defer web.Close()
	check(room.Start())

	client, err := replication.Dial(context.Background(), web.URL, schema, database.New())
	check(err)
	defer client.Close()
	fmt.Println(replication.Rounded(client, database.Register[Flight](client.DB()), Flight{X: 1.26, Heading: 3.14159}))
	// Output: {1.265625 0 3.14}
}
