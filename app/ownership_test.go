package app_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
)

func addState(db *database.DB, name string) error {
	_, err := db.AddState(name, codec.State(new(int)))
	return err
}

func keeping(name string) app.Logic {
	return app.Logic{Start: func(s *app.Scope) error { return addState(s.Room().DB(), name) }}
}

type (
	scoreboard struct{}
	atlas      struct{}
)

func attachScoreboard(r *app.Room) (*scoreboard, error) {
	database.Register[Scored](r.DB())
	return new(scoreboard), r.Add("count", keeping("count"))
}

func TestAPluginOwnsWhatItAsksForAndWhatItRegisters(t *testing.T) {
	motion := app.NewPlugin("motion", app.Component[Velocity](),
		app.System("move", func(*database.Component[Position]) app.Logic { return keeping("moved") }),
		fx.Module("inner", fx.Invoke(func(db *database.DB) error { return addState(db, "invoked") })))
	maps := app.NewPlugin("maps", app.Provide(func(db *database.DB) (*atlas, error) { return new(atlas), addState(db, "atlas") }))
	sight := app.NewPlugin("sight", motion, maps, app.System("look", func(*database.Component[Position], *atlas) app.Logic { return app.Logic{} }))
	var db *database.DB
	fxtest.New(t,
		fx.Module("outside", fx.Invoke(func(*scoreboard) {})), // has its constructor run before any plugin's turn
		app.New(quiet(), app.Manual(), sight, app.NewPlugin("score", app.Service(attachScoreboard)),
			app.System("own", func(*database.Component[Health]) app.Logic { return keeping("own") })),
		fx.Populate(&db),
	).RequireStart().RequireStop()
	assert.Equal(t, []app.PluginInfo{
		{Name: "motion", Components: []string{"app_test.Position", "app_test.Velocity"}, States: []string{"invoked", "moved"}},
		{Name: "maps", Components: []string{}, States: []string{"atlas"}},
		{Name: "sight", Components: []string{"app_test.Position"}, States: []string{"atlas"}},
		{Name: "score", Components: []string{"app_test.Scored"}, States: []string{"count"}},
	}, app.DescribePlugins(db))
	assert.Empty(t, app.DescribePlugins(newRoom(t).DB()))

	r := open(t, app.NewPlugin("brief", fx.Invoke(func(db *database.DB) {
		remove, _ := db.AddState("gone", codec.State(new(int)))
		remove()
	})))
	assert.Empty(t, app.DescribePlugins(r.DB())[0].States)
}

func (*atlas) attach(db *database.DB) (*scoreboard, error) {
	return new(scoreboard), addState(db, "count")
}

func TestAConstructorOfAnySortIsFoundToBeItsPlugins(t *testing.T) {
	for name, constructor := range map[string]any{
		"annotated": fx.Annotate(attachScoreboard, fx.ParamTags(`optional:"true"`)),
		"method":    new(atlas).attach,
		"literal":   func(db *database.DB) (*scoreboard, error) { return new(scoreboard), addState(db, "count") },
	} {
		r := open(t, app.NewPlugin("early", fx.Invoke(func(*scoreboard) {})), app.NewPlugin("score", app.Service(constructor)))
		plugins := app.DescribePlugins(r.DB())
		assert.Empty(t, plugins[0].States, name)
		assert.Equal(t, []string{"count"}, plugins[1].States, name)
	}
}

func TestAnOptionalPluginComesFirstIfItIsThere(t *testing.T) {
	var found []bool
	user := app.NewPlugin("user", app.NeedsOptional("score"), fx.Invoke(func(r *app.Room) {
		_, ok := app.ServiceOf[*scoreboard](r)
		found = append(found, ok)
	}))
	open(t, user)
	open(t, user, app.NewPlugin("score", app.Service(attachScoreboard)))
	assert.Equal(t, []bool{false, true}, found)
}

func TestOptionalConstraintsHoldWhileTheOtherSystemExists(t *testing.T) {
	expectOrders(t, map[string]placements{
		"d a b c e": {"d": {app.BeforeOptional("absent", "a")}},
		"b c d a e": {"a": {app.AfterOptional("d", "absent")}},
	})
	var j journal
	r := open(t, system("a", j.task("a"), app.AfterOptional("late")))
	require.NoError(t, r.Add("late", j.task("late")))
	step(t, r, 1)
	j.expect(t, "late", "a")
	require.ErrorContains(t, r.Add("b", app.Logic{}, app.AfterOptional("x"), app.After("x")), "use BeforeOptional or AfterOptional")
}
