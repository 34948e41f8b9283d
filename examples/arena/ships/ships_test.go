package ships_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/examples/arena/space"
)

// fly holds a helm for ten seconds, from the centre of a field with the given
// bodies, and returns how far east the ship got and its last heading.
func fly(t *testing.T, helm ships.Helm, bodies ...space.Vec) (east, heading float64) {
	t.Helper()
	var (
		c    ships.Components
		yard *ships.Yard
	)
	room, err := app.Open(t.Context(), app.Manual(), ships.Plugin, fx.Supply(space.Field{}), fx.Populate(&c, &yard))
	require.NoError(t, err)
	defer room.Close()
	for _, at := range bodies {
		room.DB().Spawn(c.Position.Of(space.Position{Vec: at}), c.Body.Of(space.Body{Radius: 50}))
	}
	ship := yard.Build("Ada")
	room.DB().Edit(ship, c.Position.Of(space.Position{}), c.Heading.Of(ships.Heading{}), c.Helm.Of(helm))
	for range 600 {
		require.NoError(t, room.Step())
		p, _ := c.Position.Get(ship)
		east = max(east, p.X)
	}
	h, _ := c.Heading.Get(ship)
	return east, h.Angle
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
	assert.InDelta(t, space.Field{}.Radius()+100, east, 100)
}

func TestBodyStopsAShip(t *testing.T) {
	east, _ := fly(t, ships.Helm{Thrust: true}, space.Vec{X: 300})
	assert.InDelta(t, 300-50-ships.Radius, east, 1e-9)
}
