package combat

import (
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/batches"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

const (
	reloadTime = 170 * time.Millisecond
	fuseTime   = 750 * time.Millisecond
	shotSpeed  = 950 // units a second
	shotRadius = 7
	chipDepth  = 3 // what a shot takes off a body's radius
)

// shoot fires a loaded gun as soon as its trigger is held.
func shoot(db *database.DB, c Components) app.Logic {
	loaded := groups.New(db, groups.All(c.Helm, c.Hull), groups.None(c.Reload))
	firing := func(ship core.Key) bool {
		helm, _ := c.Helm.Get(ship)
		return helm.Fire
	}
	return reactive.Setup(loaded, func(ship core.Key) {
		p, _ := c.Position.Get(ship)
		heading, _ := c.Heading.Get(ship)
		c.Reload.Set(ship, Reload{reloadTime})
		db.Spawn(
			c.Shot.Of(Shot{By: ship}),
			c.Fuse.Of(Fuse{fuseTime}),
			c.Hull.Of(space.Hull{Radius: shotRadius}),
			c.Position.Of(space.Position{Vec: p.Add(space.Polar(heading.Angle, ships.Radius))}),
			c.Velocity.Of(space.Velocity{Vec: space.Polar(heading.Angle, shotSpeed)}),
		)
	}, reactive.When(firing, c.Helm))
}

// strike finds the shots that have reached a ship. That is geometry, so it is a
// loop rather than a reaction.
func strike(db *database.DB, c Components, hits *app.Bus[Hit]) app.Logic {
	targets := batches.New1(c.Position, batches.With(c.Pilot, c.Hull), batches.ReadOnly(c.Position))
	shots := batches.New2(c.Shot, c.Position, batches.ReadOnly(c.Shot, c.Position))
	return shots.System(func(_ *batches.Pass, key core.Key, shot *Shot, at *space.Position) {
		targets.Each(func(ship core.Key, p *space.Position) {
			if ship != shot.By && at.Within(ships.Radius+shotRadius, p.Vec) && db.Destroy(key) {
				hits.Publish(Hit{Ship: ship, By: shot.By})
			}
		})
	})
}

// chip spends a shot on the body that it touches.
func chip(db *database.DB, c Components) app.Logic {
	return reactive.Setup(groups.New(db, groups.All(c.Shot, c.Contact)), func(shot core.Key) {
		contact, _ := c.Contact.Get(shot)
		if body, ok := c.Body.Ref(contact.Body); ok {
			body.Radius = max(body.Radius-chipDepth, 0)
		}
		db.Destroy(shot)
	})
}

// fizzle ends a shot that has hit nothing.
func fizzle(db *database.DB, c Components) app.Logic {
	spent := groups.New(db, groups.All(c.Shot), groups.None(c.Fuse))
	return reactive.Setup(spent, func(shot core.Key) { db.Destroy(shot) })
}
