package replication_test

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

type (
	Buy     struct{ Price int }
	Receipt struct {
		Item core.Key
		Left int
	}
	Notice struct{ Text string }
	Hit    struct{ Who core.Key }
)

var ErrPoor = errors.New("not enough gold")

var shopSchema = replication.Schema{
	replication.Public[Position](),
	replication.OwnerOnly[Purse](),
	replication.Event[Notice](),
	replication.Request[Buy, Receipt](ErrPoor),
}

func newShop(db *database.DB, server *replication.Server) app.Logic {
	pos, purse := database.Register[Position](db), database.Register[Purse](db)
	owner := database.Register[replication.Owner](db)
	app.BusOf[replication.Joined](db).Stream().Subscribe(func(e replication.Joined) {
		db.Spawn(purse.Of(Purse{10}), owner.Of(replication.Owner{Client: e.Client}))
	})

	notices := replication.EmitterOf[Notice](server)
	stop := replication.Handle(server, func(call replication.From[Buy]) (Receipt, error) {
		for hero := range server.Owned(call.Client) {
			if p, _ := purse.Get(hero); call.Input.Price >= 0 && p.Coins >= call.Input.Price {
				p.Coins -= call.Input.Price
				purse.Set(hero, p)
				notices.ToAll(Notice{"sold"})
				return Receipt{Item: db.Spawn(pos.Of(Position{})), Left: p.Coins}, nil
			}
		}
		return Receipt{}, fmt.Errorf("%w: it costs %d", ErrPoor, call.Input.Price)
	})
	return app.Logic{Stop: stop}
}

func TestAShop(t *testing.T) {
	room := apptest.Start(t, replication.Plugin(shopSchema), app.System("shop", newShop))
	server, _ := app.ServiceOf[*replication.Server](room.Room)
	ann, bob := apptest.Join(room, server), apptest.Join(room, server)

	var heard []Notice
	app.BusOf[Notice](bob.DB()).Stream().Subscribe(func(n Notice) { heard = append(heard, n) })

	receipt, err := replication.Call[Receipt](t.Context(), ann, Buy{Price: 7})
	require.NoError(t, err)
	require.Equal(t, 3, receipt.Left)
	require.True(t, database.Register[Position](ann.DB()).Has(receipt.Item))

	_, err = replication.Call[Receipt](t.Context(), ann, Buy{Price: 7})
	require.ErrorIs(t, err, ErrPoor)
	require.EqualError(t, err, "not enough gold: it costs 7")

	room.Tick(3)
	require.Equal(t, []Notice{{"sold"}}, heard)
}

func ExampleSchema_TypeScript() {
	declarations, err := shopSchema.TypeScript()
	check(err)
	check(os.WriteFile("play.d.ts", []byte(declarations), 0o644))
}

func ExampleAlsoAccept() {
	first := replication.Schema{replication.Public[Position](), replication.Input[Move]()}
	second := append(replication.Schema{replication.OwnerOnly[Purse](), replication.Event[Notice]()}, first...)
	plugin := replication.Plugin(second, replication.AlsoAccept(first))
	_ = plugin
}
