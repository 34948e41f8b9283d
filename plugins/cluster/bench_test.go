package cluster_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/cluster"
	"github.com/shoal-ecs/shoal/plugins/cluster/embedded"
	"github.com/shoal-ecs/shoal/plugins/commits"
)

// One ship goes to and fro between two on-demand rooms of n entities each, through the embedded server.
func BenchmarkHandOff(b *testing.B) {
	for _, way := range []struct {
		name   string
		plugin fx.Option
	}{
		{"log", cluster.Plugin(cluster.Commits())},
		{"entry", app.NewPlugin("both", cluster.Plugin(cluster.Commits()), commits.Travel)},
		{"snapshots", cluster.Plugin()},
	} {
		for _, n := range []int{1000, 1_000_000} {
			b.Run(fmt.Sprintf("%s/n=%d", way.name, n), func(b *testing.B) { benchmarkHandOff(b, way.plugin, n) })
		}
	}
}

func benchmarkHandOff(b *testing.B, plugin fx.Option, n int) {
	conn, closeAll, err := embedded.Connect("", b.TempDir())
	require.NoError(b, err)
	defer closeAll()
	node, err := cluster.Join(b.Context(), conn, cluster.Logger(quiet()))
	require.NoError(b, err)
	defer node.Close()
	ark, arrivals := ships.Forge("ark"), make(chan cluster.Arrived, 1)
	var rooms [2]*app.Room
	var gates [2]*cluster.Gate
	for i := range rooms {
		populate := app.System("populate", func(db *database.DB, cargo *database.Component[Cargo], bus *app.Bus[cluster.Arrived]) app.Logic {
			bus.Stream().Subscribe(func(a cluster.Arrived) { arrivals <- a })
			return app.Task(func(core.Step) {
				if db.SpawnMany(n, cargo.Of(Cargo{Tons: 1})); i == 0 {
					db.Spawn(database.Named(ark), cargo.Of(Cargo{Tons: 40}))
				}
			})
		}, app.In(app.Startup))
		rooms[i], err = app.Open(b.Context(), app.Name(fmt.Sprint(i)), app.OnDemand(), app.Logger(quiet()), app.Kinds(ships.Kind),
			fx.Supply(node), plugin, populate, fx.Populate(&gates[i]))
		require.NoError(b, err)
	}
	at := 0
	cross := func() {
		require.NoError(b, rooms[at].Do(b.Context(), func() error { return gates[at].Send(ark, rooms[1-at].Name()) }))
		require.Equal(b, rooms[at].Name(), next(b, arrivals).From)
		at = 1 - at
	}
	for range 4 { // in which each room's storage grows
		cross()
	}
	for b.Loop() {
		cross()
	}
}
