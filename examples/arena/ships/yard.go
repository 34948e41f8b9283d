package ships

import (
	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/space"
)

// homeRadius keeps launches near the centre, so that ships meet in any field.
const homeRadius = 900

// A Yard builds ships. It is for the loop's goroutine.
type Yard struct {
	c     Components
	room  *app.Room
	field space.Field
}

func newYard(c Components, room *app.Room, field space.Field) *Yard { return &Yard{c, room, field} }

// Build spawns a ship with any further values, and launches it.
func (y *Yard) Build(name string, values ...database.Value) core.Key {
	ship := y.room.DB().Spawn(append(values, y.c.Pilot.Of(Pilot{name}))...)
	y.Launch(ship)
	return ship
}

// Launch puts a ship at rest somewhere new, facing the centre.
func (y *Yard) Launch(ship core.Key) {
	dice := y.field.Dice(y.room.Now().Tick, ship)
	at := dice.Point(homeRadius)
	inward := at.Scale(-1).Angle()
	y.room.DB().Edit(ship,
		y.c.Position.Of(space.Position{Vec: at}),
		y.c.Velocity.Of(space.Velocity{}),
		y.c.Heading.Of(Heading{inward}),
		y.c.Helm.Of(Helm{Course: inward}),
		y.c.Hull.Of(space.Hull{Radius: Radius}),
	)
}
