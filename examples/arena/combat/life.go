package combat

import (
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

const (
	shieldTime = 3 * time.Second
	wreckTime  = 3 * time.Second
)

func flying(db *database.DB, c Components) *groups.Group {
	return groups.New(db, groups.All(c.Pilot, c.Hull))
}

// arm readies a ship each time that it is launched.
func arm(db *database.DB, c Components) app.Logic {
	return reactive.Setup(flying(db, c), func(ship core.Key) {
		db.Edit(ship, c.Health.Of(Health{Points: FullHealth}), c.Shield.Of(Shield{shieldTime}))
	})
}

// wound takes a point for each hit. Hits on a ship that has none left do not
// take the credit from the one that brought it down.
func wound(db *database.DB, c Components, hits *app.Bus[Hit]) app.Logic {
	exposed := groups.New(db, groups.All(c.Health), groups.None(c.Shield))
	struck := reactive.On(hits.Stream()).For(func(hit Hit) core.Key { return hit.Ship })
	return reactive.ToData(exposed, struck, func(ship core.Key, hit Hit) {
		if health, _ := c.Health.Get(ship); health.Points > 0 {
			c.Health.Set(ship, Health{Points: health.Points - 1, LastHitBy: hit.By})
		}
	})
}

// die makes a wreck of a ship whose health has run out.
func die(db *database.DB, c Components, kills *app.Bus[Kill]) app.Logic {
	ranOut := reactive.Values(c.Health).Filter(func(h Health) bool { return h.Points == 0 })
	return reactive.ToData(flying(db, c), ranOut, func(ship core.Key, h Health) {
		db.Edit(ship, c.Hull.Without(), c.Velocity.Of(space.Velocity{}), c.Wreck.Of(Wreck{wreckTime}))
		loser, _ := c.Pilot.Get(ship)
		winner, _ := c.Pilot.Get(h.LastHitBy)
		kills.Publish(Kill{Hit{Ship: ship, By: h.LastHitBy}, loser.Name, winner.Name})
	})
}

// repair rewards a kill with full health.
func repair(db *database.DB, c Components, kills *app.Bus[Kill]) app.Logic {
	won := reactive.On(kills.Stream()).For(func(kill Kill) core.Key { return kill.By })
	return reactive.ToEntity(flying(db, c), won, func(ship core.Key) {
		if health, _ := c.Health.Get(ship); health.Points > 0 { // unless the two shot each other down
			c.Health.Set(ship, Health{Points: FullHealth})
		}
	})
}

// respawn launches a ship again when it is a wreck no longer.
func respawn(db *database.DB, c Components, yard *ships.Yard) app.Logic {
	grounded := groups.New(db, groups.All(c.Health), groups.None(c.Hull, c.Wreck))
	return reactive.Setup(grounded, yard.Launch)
}
