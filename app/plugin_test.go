package app_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

func TestPluginListedTwiceIsIncludedOnce(t *testing.T) {
	var j journal
	base := app.NewPlugin("base", fx.Supply(42), fx.Invoke(j.noting("invoked")), system("base", j.task("base")))
	left, right := app.NewPlugin("left", base), app.NewPlugin("right", base, app.Needs("base"))
	step(t, open(t, base, left, base, right, left), 1)
	j.expect(t, "invoked", "base")
}

func TestPluginComesAfterThoseItNeeds(t *testing.T) {
	var j journal
	brought := app.NewPlugin("brought", system("brought", j.task("brought")))
	named := app.NewPlugin("named", system("named", j.task("named")))
	game := app.NewPlugin("game", system("game", j.task("game")), app.Needs("named"), brought)
	step(t, open(t, system("first", j.task("first")), game, system("last", j.task("last")), named), 1)
	j.expect(t, "first", "named", "brought", "game", "last")
}

func TestStartUpErrorsSayWhichAndWhatToDo(t *testing.T) {
	var idle app.Logic
	type unprovided struct{}
	for want, options := range map[string][]fx.Option{
		`plugin "a" needs plugin "b": add it to the room's plugins`:  {app.NewPlugin("a", app.Needs("b"))},
		`the program needs plugin "b": add it to the room's plugins`: {app.Needs("b")},
		`plugins need each other: "b" needs "c" needs "b": move what they share into a third`: {
			app.NewPlugin("a", app.Needs("b")), app.NewPlugin("b", app.Needs("c")), app.NewPlugin("c", app.Needs("b")),
		},
		`plugins need each other: "a" needs "a"`: {app.NewPlugin("a", app.Needs("a"))},
		`two different plugins are named "a": list only one`: {
			app.NewPlugin("a"), app.NewPlugin("b", app.NewPlugin("a")),
		},
		`two systems are named "s", in "a" and in "b": rename one`: {
			app.NewPlugin("a", system("s", idle)), app.NewPlugin("b", system("s", idle)),
		},
		`an option or plugin is nil`:  {(*app.Plugin)(nil)},
		`option or plugin is nil`:     {app.NewPlugin("a", nil)},
		`"" cannot name a plugin`:     {app.NewPlugin("")},
		`"a\nb" cannot name a system`: {system("a\nb", idle)},

		`system "s" was given to fx: list it directly in app.New`: {fx.Module("m", system("s", idle))},
		`plugin "a" was given to fx`:                              {fx.Options(app.NewPlugin("a"))},
		`app.TickRate was given to fx`:                            {app.NewPlugin("a", fx.Options(app.TickRate(1)))},
		`app.Share belongs directly in app.Host`:                  {app.Share[int]()},

		`constructor of system "s" has type app.Logic: pass a func that returns it`: {app.System("s", idle)},
		`constructor of system "s" has type <nil>`:                                  {app.System("s", nil)},
		`constructor of system "s" has type func() int`:                             {app.System("s", func() int { return 0 })},
		`app_test.unprovided`: {app.System("s", func(unprovided) app.Logic { return idle })},
		`has type func(core.Step): pass a func that returns app.Task`: {app.System("s", func(core.Step) {})},
		`Service has type func() error`:                               {app.Service(func() error { return nil })},
		`no map`:                                                      {app.System("s", func() (app.Logic, error) { return idle, errors.New("no map") })},

		`system "s" is ordered against "typo", but there is no such system`: {system("s", idle, app.After("typo"))},
		`"a" runs after "b" runs after "a": drop one Before or After`: {
			system("a", idle, app.After("b")), system("b", idle, app.After("a")),
		},
		`system "a" must run before "b", but its phase "output" comes after "update"`: {
			system("a", idle, app.In(app.Output), app.Before("b")), system("b", idle),
		},
		`system "s" is in phase "physics", which is not one of`: {system("s", idle, app.In("physics"))},
		`system "s" runs Every(0) ticks`:                        {system("s", idle, app.Every(0))},

		`there is a phase "update" already`: {app.PhaseAfter(app.Update, app.Input)},
		`there is a phase "draw" already`:   {app.PhaseByHand(app.Draw)},
		`phase "draw" is not in the tick`:   {app.PhaseAfter("physics", app.Draw)},
		`TickRate: 0 is not from 1 to`:      {app.TickRate(0)},
		`CatchUp: -1 is not from 0 to`:      {app.CatchUp(-1)},
		`InboxSize: 0 is not from 1 to`:     {app.InboxSize(0)},
		`CascadeLimit: 0 is not from 1 to`:  {app.CascadeLimit(0)},
		`Logger: it is nil`:                 {app.Logger(nil)},
		`"rock"`: {
			app.Kinds(core.NewKind[Position](2, "ship").Kind), app.NewPlugin("a", app.Kinds(core.NewKind[Health](2, "rock").Kind)),
		},
	} {
		options = append([]fx.Option{quiet()}, options...)
		require.ErrorContains(t, fx.New(app.New(options...)).Err(), want)
		_, err := app.Open(t.Context(), options...)
		require.ErrorContains(t, err, want)
	}
}

func TestDeclarationOutsideAppNewIsAnError(t *testing.T) {
	err := fx.New(app.New(quiet()), app.NewPlugin("stray")).Err()
	require.ErrorContains(t, err, `plugin "stray" was given to fx: list it directly in app.New`)
}
