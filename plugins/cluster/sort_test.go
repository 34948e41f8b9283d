package cluster_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/plugins/cluster"
)

type (
	Level struct{ Depth int }
	Cave  struct{ Level }
)

var (
	dungeon = app.NewSort("dungeon", func(Level) []fx.Option {
		return []fx.Option{app.Component[Contraband](), app.Service(func(l Level) *Cave { return &Cave{l} })}
	})
	town = app.NewSort[struct{}]("town", nil)
)

func (p *process) rooms() *app.Rooms {
	return app.NewRooms(app.OnDemand(), app.Logger(quiet()), fx.Supply(p.Node), cluster.Plugin(p.roomOptions...), dungeon, town)
}

func TestAHostResumesARoomWithItsSortAndSettings(t *testing.T) {
	h := newHarbour(t)
	victim := h.joinMortal().logging()
	_, err := victim.rooms().Open(t.Context(), "cave", dungeon.With(Level{3}))
	require.NoError(t, err)
	var rooms *app.Rooms
	host := fxtest.New(t, fx.NopLogger, fx.Supply(h.connect(h.server.URL())), cluster.Host(cluster.Lease(shortLease), cluster.Logger(quiet())), fx.Populate(&rooms),
		app.Host(app.Share[*cluster.Node](), app.Logger(quiet()), cluster.Plugin(cluster.Commits()), dungeon)).RequireStart()
	defer host.RequireStop()
	victim.kill()
	h.until("the host has the room", func() bool { return len(rooms.List()) == 1 })
	cave, _ := app.ServiceOf[*Cave](rooms.List()[0])
	assert.Equal(t, &Cave{Level{3}}, cave)
}

func TestARoomKeepsItsSort(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	rooms := p.rooms()
	reopen := func(options ...fx.Option) error {
		room, err := rooms.Open(t.Context(), "cave", options...)
		if err != nil {
			return err
		}
		return room.Close()
	}
	require.NoError(t, reopen())
	failing := app.System("fail", func() app.Logic { return app.Logic{Start: func(*app.Scope) error { return assert.AnError }} })
	require.ErrorIs(t, reopen(town.With(struct{}{}), failing), assert.AnError)
	assert.Zero(t, p.Recipe("cave"), "a start that fails changes nothing")
	assert.Equal(t, 1, h.version("cave"))

	require.NoError(t, reopen(dungeon.With(Level{3})))
	assert.Equal(t, 2, h.version("cave"), "release 1 would resume it without its sort")
	require.ErrorContains(t, reopen(), `the room is of the sort "dungeon"`)
	require.ErrorContains(t, reopen(town.With(struct{}{})), `the room is of the sort "dungeon"`)
	require.NoError(t, reopen(dungeon.With(Level{4})))
	assert.Equal(t, app.Recipe{Sort: "dungeon", Settings: `{"Depth":4}`}, p.Recipe("cave"))

	slow, result := h.join(), make(chan error, 10)
	slow.StandBy(func(ctx context.Context, room string) error {
		_, err := slow.rooms().Open(ctx, room, dungeon.With(Level{3}))
		result <- err
		return nil
	})
	require.ErrorContains(t, next(t, result), "with other settings than it has")
}
