package combat

import (
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/timeline"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

const (
	reloadTime = 280 * time.Millisecond
	fuseTime   = 750 * time.Millisecond
	shotSpeed  = 950 // units a second
	shotRadius = 7
	chipDepth  = 3 // what a shot takes off a body's radius
)

// shoot fires every turret of a loaded ship as soon as its trigger is held.
func shoot(db *database.DB, c Components, line *timeline.Timeline, tree *relations.Hierarchy, plane *transforms.Space2D) app.Logic {
	loaded := groups.New(db, groups.With(c.Helm, c.Hull), groups.Without(c.Reload))
	firing := func(ship core.Key) bool {
		helm, _ := c.Helm.Get(ship)
		return helm.Fire
	}
	return reactive.Setup(loaded, func(ship core.Key) {
		now := line.Now()
		c.Reload.Set(ship, Reload{now + reloadTime})
		for turret := range tree.Children(ship) {
			muzzle, _ := plane.Kine(turret).Transform()
			db.Spawn(
				c.Shot.Of(Shot{By: ship}),
				c.Fuse.Of(Fuse{now + fuseTime}),
				c.Track.Of(space.NewTrack(now, muzzle.Position, muzzle.Direction().Mul(shotSpeed))),
			)
		}
	}, reactive.When(firing, c.Helm))
}

// strike predicts when each shot reaches a ship or a body. The first to be reached
// destroys it, which calls off the others.
func strike(db *database.DB, c Components, hits *app.Bus[Hit]) app.Logic {
	shots := groups.New(db, groups.With(c.Shot, c.Track))
	targets := groups.New(db, groups.With(c.Track), groups.WithAny(c.Hull, c.Body))
	return timeline.System(timeline.Rule{
		Name: "strike",
		For:  timeline.Cases(shots, targets),
		Near: timeline.Grid[space.Vec]{
			Cell: 4 * space.MaxRadius,
			Body: func(one *timeline.Case) (timeline.Vector[space.Vec], float64) { return c.disc(one, 0) },
		},
		Predict: func(pair *timeline.Case) timeline.Prediction {
			if shot, _ := timeline.Read(pair, 0, c.Shot); shot.By == pair.Key(1) {
				return timeline.Prediction{}
			}
			shot, _ := timeline.Read(pair, 0, c.Track)
			target, radius := c.disc(pair, 1)
			return shot.Within(target, timeline.Constant(shotRadius+radius))
		},
		Begin: func(e timeline.Event) {
			shot, _ := c.Shot.Get(e.Key(0))
			db.Destroy(e.Key(0))
			if body, ok := c.Body.Ref(e.Key(1)); ok {
				body.Radius = max(body.Radius-chipDepth, 0)
			} else {
				hits.Publish(Hit{Ship: e.Key(1), By: shot.By})
			}
		},
	})
}

// disc returns the motion and the radius of a body, a ship or a shot.
func (c *Components) disc(of *timeline.Case, member int) (timeline.Vector[space.Vec], float64) {
	track, _ := timeline.Read(of, member, c.Track)
	if body, ok := timeline.Read(of, member, c.Body); ok {
		return track.Vector, body.Radius
	}
	if hull, ok := timeline.Read(of, member, c.Hull); ok {
		return track.Vector, hull.Radius
	}
	return track.Vector, shotRadius
}

// fizzle ends a shot that has hit nothing.
func fizzle(db *database.DB, c Components) app.Logic {
	spent := groups.New(db, groups.With(c.Shot), groups.Without(c.Fuse))
	return reactive.Setup(spent, func(shot core.Key) { db.Destroy(shot) })
}
