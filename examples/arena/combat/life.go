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
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

const wreckTime = 3 * time.Second

func flying(db *database.DB, c Components) *groups.Group {
	return groups.New(db, groups.With(c.Pilot, c.Hull))
}

// arm readies a ship each time that it is launched.
func arm(db *database.DB, c Components) app.Logic {
	return reactive.Setup(flying(db, c), func(ship core.Key) {
		db.Edit(ship, c.Health.Of(Health{Points: FullHealth}), c.Shield.Of(Shield{timeline.Constant(FullCharge)}))
	})
}

// wound takes a point for each hit that the shield lets through.
func wound(db *database.DB, c Components, line *timeline.Timeline, hits *app.Bus[Hit]) app.Logic {
	struck := reactive.On(hits.Stream()).For(func(hit Hit) core.Key { return hit.Ship })
	return reactive.ToData(flying(db, c), struck, func(ship core.Key, hit Hit) {
		if shield, ok := c.Shield.Ref(ship); !ok || !shield.absorb(line.Now()) {
			health, _ := c.Health.Get(ship)
			c.Health.Set(ship, Health{Points: health.Points - 1, LastHitBy: hit.By})
		}
	})
}

// die makes a wreck of a ship whose health has run out.
func die(db *database.DB, c Components, line *timeline.Timeline, kills *app.Bus[Kill]) app.Logic {
	ranOut := reactive.Values(c.Health).Filter(func(h Health) bool { return h.Points == 0 })
	return reactive.ToData(flying(db, c), ranOut, func(ship core.Key, h Health) {
		db.Edit(ship, c.Hull.Without(), c.Velocity.Of(space.Velocity{}), c.Wreck.Of(Wreck{line.Now() + wreckTime}))
		loser, _ := c.Pilot.Get(ship)
		winner, _ := c.Pilot.Get(h.LastHitBy)
		kills.Publish(Kill{Hit{Ship: ship, By: h.LastHitBy}, loser.Name, winner.Name})
	})
}

// repair rewards a kill with full health.
func repair(db *database.DB, c Components, kills *app.Bus[Kill]) app.Logic {
	won := reactive.On(kills.Stream()).For(func(kill Kill) core.Key { return kill.By })
	return reactive.ToEntity(flying(db, c), won, func(ship core.Key) { c.Health.Set(ship, Health{Points: FullHealth}) })
}

// respawn launches a ship again when it is a wreck no longer.
func respawn(db *database.DB, c Components, yard *ships.Yard) app.Logic {
	grounded := groups.New(db, groups.With(c.Health), groups.Without(c.Hull, c.Wreck))
	return reactive.Setup(grounded, yard.Launch)
}
