package wisps_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/examples/arena/blink"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/examples/arena/wisps"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

func TestShipAndWispBlinkFromOneTable(t *testing.T) {
	var (
		c     ships.Components
		yard  *ships.Yard
		table *blink.Table
		swarm wisps.Swarm
	)
	room := apptest.Start(t, wisps.Plugin, fx.Supply(&space.Field{}), fx.Populate(&c, &yard, &table, &swarm))
	db := room.DB()
	ship, wisp := yard.Build("Ada"), slices.Collect(swarm.Keys())[0]
	require.False(t, db.Alive(wisp), "a wisp is no entity")
	require.NotEqual(t, ship.KindNumber(), wisp.KindNumber())
	eastAfter := func(ticks int, key core.Key) float64 {
		room.Tick(ticks)
		at, _ := transforms.Of2D(db).Kine(key).Position()
		return at.X()
	}

	db.Edit(ship, c.Transform.Of(transforms.Transform2D{}), c.Helm.Of(ships.Helm{Blink: true}))
	swarm.SetTransform(wisp, transforms.Transform2D{Position: space.Vec{500, 0}})
	assert.Equal(t, 260.0, eastAfter(1, ship))
	assert.InDelta(t, 500, eastAfter(1, wisp), 2, "no ship is near")
	swarm.SetTransform(wisp, transforms.Transform2D{Position: space.Vec{300, 0}})
	assert.InDelta(t, 480, eastAfter(1, wisp), 3)
	assert.Equal(t, 260.0, eastAfter(170, ship), "it has to wait")
	assert.Equal(t, 520.0, eastAfter(20, ship))

	db.Destroy(ship)
	_, ok := table.Get(ship)
	assert.False(t, ok)
}
