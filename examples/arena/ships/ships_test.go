package ships_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

func open(t *testing.T) (room *apptest.Room, c ships.Components, yard *ships.Yard) {
	t.Helper()
	room = apptest.Start(t, ships.Plugin, fx.Supply(&space.Field{}), fx.Populate(&c, &yard))
	return room, c, yard
}

// fly holds a helm for ten seconds, from the centre of a field with the given
// bodies, and returns how far east the ship got and its last heading.
func fly(t *testing.T, helm ships.Helm, bodies ...space.Vec) (east, heading float64) {
	t.Helper()
	room, c, yard := open(t)
	for _, at := range bodies {
		room.DB().Spawn(c.Position.Of(space.Position{Vec: at}), c.Velocity.Of(space.Velocity{}), c.Body.Of(space.Body{Radius: 50}))
	}
	ship := yard.Build("Ada")
	room.DB().Edit(ship, c.Transform.Of(transforms.Transform2D{}), c.Helm.Of(helm))
	for range 600 {
		room.Tick(1)
		place, _ := c.Transform.Get(ship)
		east, heading = max(east, place.Position.X()), place.Rotation
	}
	return east, heading
}

func TestTurretsRideAimAndGoWithTheirShip(t *testing.T) {
	room, c, yard := open(t)
	db := room.DB()
	ada, bo, target := yard.Build("Ada"), yard.Build("Bo"), space.Vec{150, 300}
	db.Edit(ada, c.Transform.Of(transforms.Transform2D{Position: space.Vec{100, 0}}), c.Helm.Of(ships.Helm{Course: math.Pi / 2}))
	c.Transform.Set(bo, transforms.Transform2D{Position: target})
	room.Tick(60)
	turrets := slices.Collect(relations.HierarchyOf(db).Children(ada))
	require.Len(t, turrets, 2)
	for i, want := range []space.Vec{{113, -6}, {87, -6}} {
		got, _ := transforms.Of2D(db).Kine(turrets[i]).Transform()
		assert.InDelta(t, 0, got.Position.Sub(want).Len(), 1e-9)
		assert.InDelta(t, space.Angle(target.Sub(want)), got.Rotation, 1e-9)
	}
	db.Destroy(ada)
	assert.Equal(t, 2, c.Turret.Count())
	assert.False(t, db.Alive(turrets[0]))
}

func TestShipTurnsToItsCourse(t *testing.T) {
	for _, course := range []float64{1, -3, 100, math.MaxFloat64} {
		east, heading := fly(t, ships.Helm{Course: course})
		assert.Zero(t, east)
		assert.LessOrEqual(t, math.Abs(heading), math.Pi)
		if course <= 100 { // beyond that, floats are too coarse to name a direction
			assert.InDelta(t, 0, ships.Turn(heading, course), 1e-9)
		}
	}
}

func TestRimHoldsAShip(t *testing.T) {
	east, _ := fly(t, ships.Helm{Thrust: true})
	assert.InDelta(t, new(space.Field).Radius()+100, east, 100)
}

func TestBodyStopsAShip(t *testing.T) {
	east, _ := fly(t, ships.Helm{Thrust: true}, space.Vec{300, 0})
	assert.InDelta(t, 300-50-ships.Radius, east, 1e-9)
}
