package app_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

type definedStats struct {
	fx.In
	Color  *database.Component[int] `name:"color"`
	Radius *database.Component[int] `name:"radius"`
}

func TestConstructorsAskForDefinedComponentsByName(t *testing.T) {
	var stats definedStats
	options := []fx.Option{app.System("paint", func(db *database.DB, s definedStats) app.Logic {
		stats = s
		return app.Task(func(core.Step) { db.Spawn(s.Color.Of(1)) })
	})}
	for _, name := range []string{"color", "radius"} {
		options = append(options, app.Define[int](name))
	}
	room := apptest.Start(t, append(options, app.Define[int]("radius", database.Sparse()))...)
	room.Tick(1)

	var names []string
	for c := range room.DB().Components() {
		names = append(names, c.Name())
	}
	assert.Equal(t, []string{"color", "radius"}, names)
	assert.Equal(t, []int{1, 0}, []int{stats.Color.Count(), stats.Radius.Count()})
	assert.True(t, stats.Radius.IsSparse(), "the options add up")
}

func TestABadDefinitionStopsTheStart(t *testing.T) {
	for want, options := range map[string][]fx.Option{
		`cannot define "color" as string: it is already defined as int`: {app.Define[int]("color"), app.Define[string]("color")},
		`cannot define "" as int: a name begins with a letter`:          {app.Define[int]("")},
		`name="radius"`: {app.Define[int]("color"), app.System("paint", func(definedStats) app.Logic { return app.Logic{} })},
	} {
		_, err := app.Open(t.Context(), append(options, app.Manual())...)
		require.ErrorContains(t, err, want)
	}
}

func TestAPluginOwnsTheDefinedComponentsThatItAsksFor(t *testing.T) {
	room := apptest.Start(t,
		app.Define[int]("radius"),
		app.NewPlugin("paint", app.Define[int]("color")),
		app.NewPlugin("count", app.Component[int]()),
		app.NewPlugin("draw", app.System("draw", func(definedStats) app.Logic { return app.Task(func(core.Step) {}) })),
	)
	owned := map[string][]string{}
	for _, plugin := range app.DescribePlugins(room.DB()) {
		owned[plugin.Name] = plugin.Components
	}
	assert.Subset(t, owned, map[string][]string{"paint": {"color"}, "count": {"int"}, "draw": {"color", "radius"}})
}
