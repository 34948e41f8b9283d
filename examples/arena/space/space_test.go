package space_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"go.uber.org/goleak"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/plugins/batches"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, field *space.Field) (*apptest.Room, space.Components) {
	t.Helper()
	var c space.Components
	room := apptest.Start(t, app.TickRate(1), space.Plugin, fx.Supply(field), fx.Populate(&c))
	return room, c
}

func TestBodiesThatLeaveAreReplaced(t *testing.T) {
	field := &space.Field{Bodies: 5000}
	room, c := open(t, field)
	replaced := 0
	c.Body.Added().Subscribe(func(database.ValueEvent[space.Body]) { replaced++ })
	room.Tick(100)
	assert.Greater(t, replaced, 100)
	assert.Equal(t, field.Bodies, room.DB().Count())
	for p := range batches.New1(c.Position).All() {
		require.Less(t, p.Len(), field.Radius()+2*space.MaxRadius)
	}
}

func TestContactsEqualThoseOfComparingEveryPair(t *testing.T) {
	field := &space.Field{Bodies: 5000} // wide enough for the grid's cells to repeat
	room, c := open(t, field)
	dice := field.Dice(99, core.Key{})
	hulls := map[core.Key]space.Vec{}
	for range 400 {
		at := dice.Point(field.Radius())
		hulls[room.DB().Spawn(c.Transform.Of(transforms.Transform2D{Position: at}), c.Hull.Of(space.Hull{Radius: 30}))] = at
	}
	room.Tick(1)

	for hull, at := range hulls {
		var touched []core.Key
		batches.New2(c.Position, c.Body).Each(func(key core.Key, p *space.Position, body *space.Body) {
			if p.Sub(at).Len() < body.Radius+30 {
				touched = append(touched, key)
			}
		})
		if contact, ok := c.Contact.Get(hull); ok {
			assert.Contains(t, touched, contact.Body)
		} else {
			assert.Empty(t, touched)
		}
	}
	assert.Greater(t, c.Contact.Count(), 50)
}

func TestOnlyBodiesInSightAreTracked(t *testing.T) {
	room, c := open(t, &space.Field{Bodies: 5000})
	room.DB().Spawn(c.Transform.Of(transforms.Transform2D{}), c.Hull.Of(space.Hull{Radius: 30}))
	room.Tick(5)
	batches.New1(c.Position).Each(func(key core.Key, p *space.Position) {
		if track, ok := c.Track.Get(key); ok {
			assert.Less(t, p.Len(), space.Sight+5*60.0)
			assert.InDelta(t, 0, track.At(room.Now().Elapsed).Sub(p.Vec).Len(), 1e-9)
		} else {
			assert.GreaterOrEqual(t, p.Len(), float64(space.Sight))
		}
	})
	assert.Greater(t, c.Track.Count(), 50)
}
