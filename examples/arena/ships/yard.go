package ships

import (
	"math"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/timeline"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// A Yard builds ships. It is for the loop's goroutine.
type Yard struct {
	c     Components
	room  *app.Room
	tree  *relations.Hierarchy
	line  *timeline.Timeline
	field *space.Field
}

func newYard(c Components, room *app.Room, tree *relations.Hierarchy, line *timeline.Timeline, field *space.Field) *Yard {
	return &Yard{c, room, tree, line, field}
}

// Build spawns a ship with its turrets and any further values, and launches it.
func (y *Yard) Build(name string, values ...database.Value) core.Key {
	db := y.room.DB()
	ship := db.Spawn(append(values, y.c.Pilot.Of(Pilot{name}))...)
	y.Launch(ship)
	for _, mount := range mounts {
		db.Spawn(y.tree.Under(ship), y.c.Turret.Of(Turret{ship}), y.c.Transform.Of(transforms.Transform2D{Position: mount}))
	}
	return ship
}

// Launch puts a ship at rest somewhere new, facing the centre.
func (y *Yard) Launch(ship core.Key) {
	dice := y.field.Dice(y.room.Now().Tick, ship)
	place := transforms.Transform2D{Position: dice.Point(y.homeRadius())}.LookAt(space.Vec{})
	y.room.DB().Edit(ship,
		y.c.Transform.Of(place),
		y.c.Velocity.Of(space.Velocity{}),
		y.c.Track.Of(space.NewTrack(y.line.Now(), place.Position, space.Vec{})),
		y.c.Helm.Of(Helm{Course: place.Rotation}),
		y.c.Hull.Of(space.Hull{Radius: Radius}),
	)
}

// homeRadius keeps launches near the centre, so that ships meet in any field, and
// gives a crowd more room.
func (y *Yard) homeRadius() float64 {
	return min(max(900, 300*math.Sqrt(float64(y.c.Pilot.Count()))), y.field.Radius())
}
