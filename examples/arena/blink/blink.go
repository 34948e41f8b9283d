package blink

import (
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/batches"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

// Plugin provides the *[Table], and gives every ship the ability.
var Plugin = app.NewPlugin("blink",
	ships.Plugin,
	app.Provide(newTable),
	app.System("equip", equip),
	app.System("jump", jump, app.Before("steer")),
)

// ShipAbility is what each ship gets.
var ShipAbility = Ability{Range: 260, Wait: 3 * time.Second}

func equip(db *database.DB, c ships.Components, table *Table) app.Logic {
	attach := func(ship core.Key) { table.Set(ship, ShipAbility) }
	detach := func(ship core.Key) { table.Remove(ship) }
	return reactive.Lifecycle(groups.New(db, groups.With(c.Pilot)), attach, detach)
}

func jump(c ships.Components, table *Table) app.Logic {
	flying := batches.New1(c.Helm, batches.With(c.Hull), batches.ReadOnly(c.Helm))
	return flying.System(func(_ *batches.Pass, ship core.Key, helm *ships.Helm) {
		if helm.Blink {
			table.Use(ship)
		}
	})
}
