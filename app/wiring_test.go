package app_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

func TestHandlesAndBusesAreInjected(t *testing.T) {
	type parameters struct {
		fx.In
		Health *database.Component[Health]
	}
	type service struct{ vel *database.Component[Velocity] }
	var got []any
	r := open(t,
		app.Provide(func(vel *database.Component[Velocity]) service { return service{vel} }),
		app.NewPlugin("a", app.System("a", func(pos *database.Component[Position], bus *app.Bus[Scored], p parameters) app.Logic {
			got = append(got, pos, bus, p.Health)
			return app.Logic{}
		})),
		app.NewPlugin("b", app.System("b", func(pos *database.Component[Position], s service, db *database.DB, r *app.Room) app.Logic {
			got = append(got, pos, s.vel, db, r)
			return app.Logic{}
		})),
	)
	db := r.DB()
	pos := database.Register[Position](db)
	want := []any{pos, app.BusOf[Scored](db), database.Register[Health](db), pos, database.Register[Velocity](db), db, r}
	require.Len(t, got, len(want))
	for i := range want {
		assert.Same(t, want[i], got[i])
	}
}

func TestComponentOptionsAddUpBeforeAnyConstructorRuns(t *testing.T) {
	var health *database.Component[Health]
	open(t,
		fx.Invoke(func(db *database.DB) { database.Register[Health](db) }),
		fx.Populate(&health),
		app.NewPlugin("a", app.Component[Health](database.Sparse())),
		app.NewPlugin("b", app.Component[Health](database.Name("hp"))),
	)
	assert.True(t, health.IsSparse())
	assert.Equal(t, "hp", health.Name())

	_, err := app.Open(t.Context(), quiet(), app.Component[Health](database.Name("x")), app.Component[Position](database.Name("x")))
	require.ErrorContains(t, err, `cannot name app_test.Position "x"`)
}

func TestOptionsThatComeTooLateForAnInjectedComponentAreRefusedWithTheRemedy(t *testing.T) {
	options := []database.ComponentOption{database.Name("hp"), database.Sparse()}
	owner := app.Service(func(db *database.DB) int { return database.Register[Health](db, options...).ID() })
	var health *database.Component[Health]
	user := app.System("heal", func(c *database.Component[Health]) app.Logic {
		health = c
		return app.Logic{}
	})
	for _, program := range [][]fx.Option{{owner, user}, {user, owner}} {
		assert.PanicsWithValue(t, "database: app_test.Health is already registered with other options: "+
			"a constructor asks for its handle, so it was registered with none before any constructor ran: "+
			`list app.Component[app_test.Health](database.Name("hp"), database.Sparse()) in the plugin or the program`,
			func() { open(t, program...) })

		open(t, append(program, app.Component[Health](options...))...)
		assert.Equal(t, "hp", health.Name())
		assert.True(t, health.IsSparse())
	}
}

// Rule 14: fx shuffles value groups, which must reach neither ids nor systems.
func TestIDsAndOrderDoNotDependOnFx(t *testing.T) {
	type members struct {
		fx.In
		IDs []int `group:"ids"`
	}
	type member struct {
		fx.Out
		ID int `group:"ids"`
	}
	for range 20 {
		var j journal
		r := open(t,
			app.Provide(
				func(c *database.Component[Velocity]) member { return member{ID: c.ID()} },
				func(c *database.Component[Health]) member { return member{ID: c.ID()} },
			),
			app.NewPlugin("p", app.System("c", func(*database.Component[Position], members) app.Logic { return j.task("c") })),
			system("a", j.task("a")),
			app.NewPlugin("q", system("d", j.task("d")), system("b", j.task("b"))),
		)
		db := r.DB()
		ids := []int{database.Register[Velocity](db).ID(), database.Register[Health](db).ID(), database.Register[Position](db).ID()}
		require.Equal(t, []int{0, 1, 2}, ids)
		step(t, r, 1)
		j.expect(t, "c", "a", "d", "b")
	}
}

func TestPlainFxOptionsFitBesidePlugins(t *testing.T) {
	var j journal
	reader := app.NewPlugin("reader", fx.Supply("real"), app.System("read", func(s string, n int, f float64, b bool) app.Logic {
		j.note(fmt.Sprint(s, " ", n, f, b))
		return app.Logic{}
	}))
	open(t,
		fx.Invoke(j.noting("before")),
		fx.Module("numbers", fx.Supply(20), fx.Invoke(j.noting("module"))),
		reader,
		fx.Replace("fake"),
		fx.Options(fx.Decorate(func(n int) int { return n + 1 }), fx.Supply(0.5), fx.Invoke(j.noting("after"))),
		fx.Provide(fx.Private, func() bool { return true }),
		fx.StartTimeout(time.Minute), fx.StopTimeout(time.Minute), fx.RecoverFromPanics(),
		app.Option{},
	)
	j.expect(t, "before", "module", "fake 21 0.5 true", "after")
}

func TestRoomLivesWithinTheHooksOfItsApp(t *testing.T) {
	var j journal
	program := fxtest.New(t, app.New(quiet(), app.Manual(),
		j.hook("store"),
		system("a", j.life("a"), app.In(app.Output)), system("b", j.life("b")),
		system("up", j.task("up"), app.In(app.Startup)), system("down", j.task("down"), app.In(app.Shutdown)),
		j.hook("cache"),
	), j.hook("server"))
	program.RequireStart()
	j.expect(t, "start store", "start cache", "start b", "start a", "up", "start server")
	program.RequireStop()
	j.expect(t, "stop server", "down", "stop a", "stop b", "stop cache", "stop store")
}

// Rule 17: an app that fails to start leaves no observer behind.
func TestFailedHookClosesTheRoom(t *testing.T) {
	var r *app.Room
	program := fx.New(app.New(quiet(), fx.Populate(&r), fx.Invoke(func(lifecycle fx.Lifecycle) {
		lifecycle.Append(fx.StartHook(func() error { return errors.New("port taken") }))
	})))
	items := r.Overruns().Observe(t.Context()).Observe()
	require.ErrorContains(t, program.Start(t.Context()), "port taken")
	require.True(t, isDone(r))
	_, more := <-items
	assert.False(t, more)
}

func TestRoomThatStopsShutsItsAppDown(t *testing.T) {
	for code, err := range []error{nil, errors.New("lost")} {
		var r *app.Room
		program := fx.New(app.New(quiet(), app.OnDemand()), fx.Populate(&r))
		require.NoError(t, program.Start(t.Context()))
		shutdown := program.Wait()
		r.Fail(err)
		r.Stop()
		assert.Equal(t, code, (<-shutdown).ExitCode)
		require.ErrorIs(t, program.Stop(t.Context()), err)
	}
}

func TestLogsAreSilentOnSuccessAndNameTheRoomOnFailure(t *testing.T) {
	var log journal
	r := open(t, log.logger(), app.Name("lobby"), system("mail", app.Logic{Start: func(s *app.Scope) error {
		return s.Room().Post(func() { s.Report(errors.New("bounced\nagain")) })
	}}))
	log.expect(t)
	assert.Equal(t, "lobby", r.Name())

	step(t, r, 1)
	log.expect(t, `level=ERROR msg="system error" room=lobby error="app: system \"mail\": bounced\nagain"`)
	r.Logger().Info("hello")
	r.Fail(errors.New("lost"))
	require.Error(t, r.Close())
	log.expect(t, `level=INFO msg=hello room=lobby`, `level=ERROR msg="room stopped" room=lobby error="app: room \"lobby\": lost"`)
}

func TestWiringErrorGoesToTheGivenLogger(t *testing.T) {
	var log journal
	require.Error(t, fx.New(app.New(log.logger(), app.Needs("absent"))).Start(t.Context()))
	assert.Contains(t, strings.Join(log.take(), "\n"), `needs plugin \"absent\"`)
}

func TestKindsAreDeclared(t *testing.T) {
	ships := core.NewKind[Position](7, "ship").Kind
	kind, _ := open(t, app.Kinds(ships), app.NewPlugin("again", app.Kinds(ships))).DB().Kind(7)
	assert.Equal(t, ships, kind)
}

func TestAPluginsSettingsAreOnlyDefaults(t *testing.T) {
	bossy := app.NewPlugin("bossy", app.Name("theirs"), app.TickRate(10), app.PhaseAfter("second", "first"))
	r := open(t, app.Name("mine"), app.PhaseAfter("first", app.Output), bossy, app.PhaseAfter("third", "second"))
	assert.Equal(t, "mine", r.Name())
	assert.Equal(t, time.Second/10, r.Pace().Delta)
	assert.Equal(t, []app.Phase{"first", "second", "third"}, r.Phases()[5:])
}
