package app_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"go.uber.org/fx/fxevent"
	"go.uber.org/fx/fxtest"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
)

// fxEvents is an app's own logger.
type fxEvents struct{ journal }

func (l *fxEvents) LogEvent(event fxevent.Event) {
	if provided, ok := event.(*fxevent.Provided); ok {
		l.note(strings.Join(provided.OutputTypeNames, " "))
	} else {
		l.note(fmt.Sprintf("%T", event))
	}
}

func startAndStop(t *testing.T, options ...fx.Option) {
	t.Helper()
	program := fx.New(options...)
	require.NoError(t, program.Start(t.Context()))
	require.NoError(t, program.Stop(t.Context()))
}

func TestTheAppsOwnFxLoggerGetsEveryEvent(t *testing.T) {
	for provided, shoal := range map[string]fx.Option{"*app.Room": app.New(quiet()), "*app.Rooms": app.Host(quiet())} {
		for _, shoal := range []fx.Option{shoal, fx.Module("m", shoal)} {
			log := new(fxEvents)
			own := fx.WithLogger(func() fxevent.Logger { return log })
			for _, options := range [][]fx.Option{{own, shoal}, {shoal, own}} {
				startAndStop(t, options...)
				assert.Subset(t, log.take(), []string{provided, "*fxevent.Started", "*fxevent.Stopped"})
			}
		}
	}
}

func TestAnAppWithoutAnFxLoggerIsSilent(t *testing.T) {
	file, err := os.Create(t.TempDir() + "/stderr")
	require.NoError(t, err)
	defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
	os.Stderr = file
	startAndStop(t, app.New())
	startAndStop(t, app.Host())
	require.NoError(t, file.Close())
	written, err := os.ReadFile(file.Name())
	require.NoError(t, err)
	assert.Empty(t, string(written))
}

func (j *journal) hookInto(lifecycle fx.Lifecycle, name string) {
	lifecycle.Append(fx.StartStopHook(j.noting("start "+name), j.noting("stop "+name)))
}

// expectNested expects the names to have started in order, and to have stopped in reverse.
func (j *journal) expectNested(t *testing.T, names ...string) {
	t.Helper()
	var want []string
	for _, name := range slices.Backward(names) {
		want = slices.Concat([]string{"start " + name}, want, []string{"stop " + name})
	}
	j.expect(t, want...)
}

func TestDependentsFindTheRoomRunning(t *testing.T) {
	type (
		pool   struct{}
		game   struct{}
		route  struct{}
		server struct{}
	)
	var j journal
	room := app.New(quiet(), app.Manual(), app.NewPlugin("game",
		app.Service(func(*app.Room, *pool) *game { return new(game) }),
		fx.Provide(fx.Annotate(func(*game) route { return route{} }, fx.ResultTags(`group:"routes"`))),
		j.hook("plugin"), system("room", j.life("room")),
	))
	newPool := fx.Provide(func(l fx.Lifecycle) *pool { j.hookInto(l, "pool"); return new(pool) })
	for name, web := range map[string]fx.Option{
		"the room":  fx.Invoke(func(l fx.Lifecycle, _ *app.Room) { j.hookInto(l, "web") }),
		"a bus":     fx.Invoke(func(l fx.Lifecycle, _ *app.Bus[Scored]) { j.hookInto(l, "web") }),
		"a service": fx.Invoke(func(l fx.Lifecycle, _ *game) { j.hookInto(l, "web") }),
		"a group": fx.Options(fx.Invoke(func(*server) {}), fx.Provide(fx.Annotate(
			func([]route) *server { return new(server) },
			fx.ParamTags(`group:"routes"`), fx.OnStart(j.noting("start web")), fx.OnStop(j.noting("stop web")),
		))),
	} {
		for _, web := range []fx.Option{web, fx.Module("web", web)} {
			for _, room := range []fx.Option{room, fx.Module("m", room)} {
				t.Run(name, func(t *testing.T) {
					for _, options := range [][]fx.Option{{room, web}, {web, room}} {
						startAndStop(t, fx.NopLogger, newPool, fx.Options(options...))
						j.expectNested(t, "pool", "plugin", "room", "web")
					}
				})
			}
		}
	}
}

func TestWhatDoesNotDependOnTheRoomKeepsItsPlace(t *testing.T) {
	type needed struct{}
	var j journal
	startAndStop(t, fx.NopLogger,
		fx.Module("earlier", j.hook("earlier")),
		j.hook("root"),
		fx.Provide(func(l fx.Lifecycle, _ *app.Room) needed { j.hookInto(l, "needed"); return needed{} }),
		app.New(quiet(), app.Manual(), app.System("room", func(needed) app.Logic { return j.life("room") })),
		fx.Module("later", j.hook("later")),
		j.hook("last"),
	)
	j.expectNested(t, "earlier", "needed", "later", "root", "room", "last")
}

func TestAnOutsideModuleMayAskForAnyHandle(t *testing.T) {
	var (
		db     *database.DB
		bus    *app.Bus[Scored]
		health *database.Component[Health]
		pos    *database.Component[Position]
		own    *app.Bus[int]
	)
	options := fx.Options(fx.NopLogger,
		fx.Module("earlier", fx.Populate(&bus, &health)),
		app.New(quiet(), app.System("s", func(*database.Component[Health]) app.Logic { return app.Logic{} })),
		fx.Module("later", fx.Populate(&pos, &bus)),
		fx.Provide(app.BusOf[int]), fx.Populate(&db, &own),
	)
	require.NoError(t, fx.ValidateApp(options))
	startAndStop(t, options)
	assert.Same(t, app.BusOf[Scored](db), bus)
	assert.Same(t, app.BusOf[int](db), own)
	assert.Same(t, database.Register[Health](db), health)
	assert.Same(t, database.Register[Position](db), pos)
}

func TestSettingsComeFromTheContainer(t *testing.T) {
	type config struct{ rate int }
	rate := app.Configure(func(c config) app.Option { return app.TickRate(c.rate) })
	for want, options := range map[int][]fx.Option{
		20: {app.TickRate(1), rate, app.NewPlugin("p", app.TickRate(2))},
		5:  {rate, app.TickRate(5)},
		4:  {app.TickRate(4), app.NewPlugin("p", rate)},
	} {
		assert.Equal(t, time.Second/time.Duration(want), open(t, append(options, fx.Supply(config{20}))...).Pace().Delta)
	}

	r := open(t, fx.Supply(app.Phase("first")),
		app.Configure(func(p app.Phase) app.Option { return app.PhaseAfter(p, app.Output) }), app.PhaseAfter("second", "first"))
	assert.Equal(t, []app.Phase{"first", "second"}, r.Phases()[5:])

	for want, option := range map[string]fx.Option{
		"TickRate: 0 is not from 1":               fx.Supply(config{}),
		"asks for app_test.config, which nothing": fx.Options(),
		"the room is made from its settings":      app.Configure(func(*app.Room) app.Option { return app.Option{} }),
		"Configure was given a nil":               app.Configure[int](nil),
	} {
		_, err := app.Open(t.Context(), quiet(), rate, option)
		assert.ErrorContains(t, err, want)
	}
}

func TestARoomLogsToTheContainersLogger(t *testing.T) {
	var log journal
	var rooms *app.Rooms
	logger := fx.Supply(slog.New(slog.NewTextHandler(&log, nil)))
	program := fx.New(logger, app.New(app.Configure(app.Logger), fx.Invoke(func(r *app.Room) error {
		r.Logger().Info("hello")
		return errors.New("boom")
	})))
	require.Error(t, program.Start(t.Context()))
	assert.Regexp(t, `msg=hello room=main .* msg="start failed"`, strings.Join(log.take(), " "))

	defer fxtest.New(t, logger, app.Host(app.Share[*slog.Logger](), app.Configure(app.Logger)), fx.Populate(&rooms)).RequireStart().RequireStop()
	openIn(t, rooms, "hosted", app.Manual()).Logger().Info("hello")
	assert.Contains(t, log.take()[0], "msg=hello room=hosted")
}

func TestConstructorsMayBeAnnotated(t *testing.T) {
	var j journal
	r := open(t,
		app.Provide(
			fx.Annotate(func(*database.Component[Health]) int { return 7 }, fx.ResultTags(`name:"n"`)),
			fx.Annotated{Name: "m", Target: func(*app.Bus[int]) int { return 8 }},
		),
		app.System("s", fx.Annotate(
			func(n, m int, absent string, _ *app.Bus[Scored]) app.Logic { return j.task(fmt.Sprint(n, m, absent)) },
			fx.ParamTags(`name:"n"`, `name:"m"`, `optional:"true"`), fx.OnStart(j.noting("hook")),
		)),
		app.Service(fx.Annotate(func(*database.Component[Position]) *journal { return &j }, fx.As(new(io.Writer)), fx.As(fx.Self()))),
		app.Service(fx.Annotate(func() bool { return true }, fx.ResultTags(`name:"b"`))),
		app.Service(fx.Annotate(func() string { j.note("member"); return "" }, fx.ResultTags(`group:"g"`))),
	)
	step(t, r, 1)
	j.expect(t, "member", "hook", "7 8")
	writer, _ := app.ServiceOf[io.Writer](r)
	self, _ := app.ServiceOf[*journal](r)
	named, _ := app.ServiceOf[bool](r)
	assert.Equal(t, []any{&j, &j, true}, []any{writer, self, named})

	idle := func() app.Logic { return app.Logic{} }
	for want, option := range map[string]fx.Option{
		"only the room takes its result": app.System("s", fx.Annotate(idle, fx.ResultTags(`name:"n"`))),
		"has type func() int":            app.System("s", fx.Annotate(func() int { return 0 }, fx.ParamTags())),
		`system "s": `:                   app.System("s", fx.Annotate(func(int) app.Logic { return idle() }, fx.ParamTags(`name:"n"`))),
	} {
		_, err := app.Open(t.Context(), quiet(), option)
		assert.ErrorContains(t, err, want)
	}
}

func TestValidateAppChecksRooms(t *testing.T) {
	never := func(*board, *app.Bus[Scored]) app.Logic { panic("it ran") }
	game := app.NewPlugin("game", app.System("s", never), app.Configure(app.Logger))
	logger, service := fx.Supply(slog.Default()), app.Service(func() *board { panic("it ran") })
	shared := app.Share[*slog.Logger]()
	for _, program := range []fx.Option{
		app.New(game, service), app.Host(shared, game, service), app.Host(shared, game, app.ValidateWith(service)),
	} {
		require.NoError(t, fx.ValidateApp(logger, program))
		require.ErrorContains(t, fx.ValidateApp(program), "*slog.Logger")
	}
	for want, program := range map[string]fx.Option{
		"missing type: *app_test.board":        app.New(game),
		`system "s": the function at program_`: app.Host(shared, game),
		"ValidateWith number 2":                app.Host(shared, game, app.ValidateWith(service), app.ValidateWith()),
		`needs plugin "absent"`:                app.Host(app.Needs("absent")),
	} {
		require.ErrorContains(t, fx.ValidateApp(logger, program), want)
	}
	startAndStop(t, logger, app.Host(shared, game)) // Rooms.Open may yet be given the service
}

func TestAShutdownerStopsAnOpenedRoomCleanly(t *testing.T) {
	for code, want := range []string{"<nil>", `app: room "main": it was shut down with exit code 1`} {
		var (
			shutdowner fx.Shutdowner
			r          *app.Room
			clean      bool
		)
		r, err := app.Open(t.Context(), quiet(), app.OnDemand(), fx.Populate(&shutdowner),
			system("save", do(func() { clean = r.Err() == nil }), app.In(app.Shutdown)))
		require.NoError(t, err)
		require.NoError(t, shutdowner.Shutdown(fx.ExitCode(code)))
		<-r.Done()
		assert.True(t, clean)
		assert.Equal(t, want, fmt.Sprint(r.Err()))
	}
}

func TestAHostedRoomStopsTheProgramOnlyWithASharedShutdowner(t *testing.T) {
	var rooms *app.Rooms
	quit := fx.Invoke(func(s fx.Shutdowner) error { return s.Shutdown(fx.ExitCode(3)) })
	program := fxtest.New(t, app.Host(quiet()), fx.Populate(&rooms)).RequireStart()
	<-openIn(t, rooms, "a", quit).Done()
	assert.Empty(t, program.Wait())
	require.NoError(t, program.Stop(context.Background()))

	program = fxtest.New(t, app.Host(quiet(), app.Share[fx.Shutdowner]()), fx.Populate(&rooms)).RequireStart()
	openIn(t, rooms, "a", quit)
	assert.Equal(t, 3, (<-program.Wait()).ExitCode)
	program.RequireStop()
}

func TestASecondRoomIsRefusedWithTheRemedy(t *testing.T) {
	room := func() fx.Option { return app.New(app.Manual()) }
	for name, options := range map[string]fx.Option{
		"side by side":  fx.Options(room(), room()),
		"in modules":    fx.Options(fx.Module("a", room()), fx.Module("b", room())),
		"in one module": fx.Module("a", room(), fx.Module("b", room())),
	} {
		require.ErrorContains(t, fx.New(fx.NopLogger, options).Err(), "lists app.New twice", name)
	}
}

func TestACallBeforeTheStartSaysWhyItTimedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := fx.New(fx.NopLogger, app.New(), fx.Invoke(func(r *app.Room) error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			return r.Do(ctx, func() error { return nil })
		})).Err()
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "the room has not started")
	})
}
