package combined

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/replication"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
	"github.com/shoal-ecs/shoal/plugins/timeline"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// The order is that of the table in docs/app.md.
func TestThePluginsSystemsKeepTheirOrderHoweverTheyAreListed(t *testing.T) {
	idle := func(name string, options ...app.SystemOption) fx.Option {
		return app.System(name, func() app.Logic { return app.Logic{} }, options...)
	}
	input, output := app.In(app.Input), app.In(app.Output)
	options := []fx.Option{
		idle("highest", input, app.Priority(math.MaxInt)),
		idle("first", input, app.First()),
		idle("before", input, app.Before("replication.receive")),
		transforms.Plugin2D, snapshots.Plugin(snapshots.Dir(t.TempDir())), timeline.Plugin,
		reactive.Plugin, replication.Plugin(nil),
		idle("after", output, app.After("snapshots.save")),
		idle("last", output, app.Last()),
		idle("lowest", output, app.Priority(math.MinInt)),
	}
	for range 2 {
		room := apptest.Start(t, options...)
		var names []string
		for _, system := range room.DescribeSystems() {
			names = append(names, system.Name)
		}
		assert.Equal(t, []string{
			"snapshots.load", "snapshots.check",
			"timeline.advance",
			"before", "replication.receive", "transforms.2d", "first", "highest",
			"lowest", "last", "replication.send", "reactive.clock", "timeline.wake", "snapshots.save", "after",
			"replication.final", "snapshots.final",
		}, names)
		require.NoError(t, room.Close())
		slices.Reverse(options)
	}
}
