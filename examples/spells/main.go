// Spells runs a wizard, who carries on after a restart. Its two plugins are the
// subject of docs/plugins.md.
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/spells/casting"
	"github.com/shoal-ecs/shoal/examples/spells/cooldown"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func main() {
	dir := flag.String("dir", "saves", "where to save")
	flag.Parse()
	fx.New(app.New(game(*dir, os.Stdout))).Run()
}

func game(dir string, out io.Writer) *app.Plugin {
	announce := func(room *app.Room, casts *app.Bus[casting.Cast]) app.Logic {
		return reactive.ToEvent(reactive.On(casts.Stream()), func(c casting.Cast) {
			fmt.Fprintln(out, room.Now().Elapsed.Round(time.Second/10), c.Ability)
		})
	}
	return app.NewPlugin("game",
		app.OnDemand(),
		cooldown.Plugin(cooldown.Scale(0.5)),
		casting.Plugin,
		snapshots.Plugin(snapshots.Dir(dir)),
		app.System("populate", populate, app.In(app.Startup)),
		app.System("announce", announce),
	)
}

func populate(db *database.DB, caster *database.Component[casting.Caster]) app.Logic {
	return app.Task(func(core.Step) {
		db.Spawn(caster.Of(casting.Caster{Spell: "fireball", Period: 4 * time.Second}))
	}).If(snapshots.Fresh(db))
}
