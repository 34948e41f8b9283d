package cluster_test

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/cluster"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/replay"
)

// customs writes down all that it hears, and sends every ship back where it came from.
func customs(logged bool) *app.Plugin {
	return app.NewPlugin("customs",
		app.System("return", func(db *database.DB, gate *cluster.Gate, cargo *database.Component[Cargo]) app.Logic {
			return reactive.ToEvent(reactive.On(app.BusOf[cluster.Arrived](db).Stream()), func(a cluster.Arrived) {
				db.Spawn(cargo.Of(Cargo{Notes: "arrived"}))
				if err := gate.Send(a.Key, a.From); err != nil {
					db.Report(err)
				}
			})
		}),
		app.System("listen", func(db *database.DB, node *cluster.Node, cargo *database.Component[Cargo]) app.Logic {
			return reactive.ToEvent(cluster.From[Line](node, "radio"), func(line Line) { db.Spawn(cargo.Of(Cargo{Notes: line.Text})) })
		}),
		app.System("report", func(db *database.DB, node *cluster.Node) app.Logic {
			return cluster.Publisher(node, "reports", app.BusOf[cluster.Arrived](db).Stream())
		}),
		fx.Invoke(func(db *database.DB, gate *cluster.Gate, cargo *database.Component[Cargo]) {
			if logged {
				durable, _ := commits.Durable(gate.Log(), app.BusOf[cluster.Arrived](db).Stream())
				durable.Subscribe(func(cluster.Arrived) { db.Spawn(cargo.Of(Cargo{Notes: "durable"})) })
				app.BusOf[commits.Departed](db).Stream().Subscribe(func(commits.Departed) { db.Spawn(cargo.Of(Cargo{Notes: "departed"})) })
			}
		}),
	)
}

func TestARoomOfAClusterIsReplayedWithoutIt(t *testing.T) {
	for name, logged := range map[string]bool{"snapshots": false, "travel": true} {
		t.Run(name, func(t *testing.T) {
			p, file := newHarbour(t).join(), filepath.Join(t.TempDir(), "south.rec")
			var travel []fx.Option
			want := []string{"arrived", "ahoy"}
			if logged {
				p, travel, want = p.logging(), []fx.Option{commits.Travel}, append(want, "durable", "departed")
			}
			north, south := p.open("north", travel...), p.open("south", append(travel, customs(logged), replay.Record(file))...)
			radio := broadcast[Line](p, "radio")
			radio.tick(Line{Text: "ahoy"})
			north.spawn("ark", 40)
			require.NoError(t, north.send("ark", "south"))
			north.await("ark")
			p.until("south has heard everything", func() bool { return south.count() == len(want) })
			require.NoError(t, errors.Join(south.room.Close(), north.room.Close(), radio.finish()))

			room := apptest.Replay(t, replay.File(file), append(travel,
				app.Kinds(ships.Kind), app.Component[Cargo](), fx.Supply((*cluster.Node)(nil)), cluster.Plugin(p.roomOptions...), customs(logged))...)
			var notes []string
			for key := range room.DB().All() {
				notes = append(notes, notesOf(room.DB(), key))
			}
			assert.ElementsMatch(t, want, notes)
		})
	}
}

func notesOf(db *database.DB, key core.Key) string {
	cargo, _ := database.Register[Cargo](db).Get(key)
	return cargo.Notes
}
