package app_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
)

func openIn(t *testing.T, rooms *app.Rooms, name string, options ...fx.Option) *app.Room {
	t.Helper()
	r, err := rooms.Open(t.Context(), name, options...)
	require.NoError(t, err)
	return r
}

// Rule 12: a panic stops its own room alone.
func TestRoomsAreIsolated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		rooms := app.NewRooms(quiet(), app.TickRate(1), app.System("grow", func(db *database.DB) app.Logic {
			return do(func() { db.Spawn() })
		}))
		old := openIn(t, rooms, "old")
		pass(2 * time.Second)
		young := openIn(t, rooms, "young")
		bad := openIn(t, rooms, "bad", j.hook("store"), system("culprit", do(func() { panic("boom") })))
		assert.Equal(t, []*app.Room{old, young, bad}, rooms.List())
		_, err := rooms.Open(t.Context(), "bad")
		require.ErrorIs(t, err, app.ErrRoomExists)

		<-bad.Done()
		require.ErrorContains(t, bad.Err(), `room "bad": panic in culprit: boom`)
		j.expect(t, "start store", "stop store")
		_, ok := rooms.Get("bad")
		assert.False(t, ok)
		again := openIn(t, rooms, "bad")
		got, _ := rooms.Get("bad")
		assert.Same(t, again, got)
		assert.Equal(t, []*app.Room{old, young, again}, rooms.List())

		pass(2 * time.Second)
		require.NoError(t, rooms.Close())
		assert.Equal(t, []int{5, 3, 2}, []int{old.DB().Count(), young.DB().Count(), again.DB().Count()})
		_, err = rooms.Open(t.Context(), "late")
		require.ErrorIs(t, err, app.ErrStopped)
	})
}

func TestHostSharesServicesAndOutlivesItsRooms(t *testing.T) {
	var j journal
	var rooms *app.Rooms
	program := fxtest.New(t,
		fx.Provide(func(lifecycle fx.Lifecycle) io.Writer {
			j.note("new service")
			lifecycle.Append(fx.StopHook(j.noting("stop service")))
			return &j
		}),
		app.Host(quiet(), app.Share[io.Writer](), app.Share[io.Writer](),
			app.System("part", func(w io.Writer, r *app.Room) app.Logic {
				return app.Logic{Stop: func() { fmt.Fprint(w, "stop ", r.Name()) }}
			})),
		fx.Populate(&rooms),
	).RequireStart()
	for _, name := range []string{"b", "c", "a"} {
		openIn(t, rooms, name)
	}
	program.RequireStop()
	j.expect(t, "new service", "stop a", "stop c", "stop b", "stop service")
}

func TestClosingRoomsKeepsEveryError(t *testing.T) {
	rooms := app.NewRooms(quiet(), fx.Invoke(func(lifecycle fx.Lifecycle) {
		lifecycle.Append(fx.StopHook(func() error { return errors.New("disk full") }))
	}))
	openIn(t, rooms, "a")
	openIn(t, rooms, "b")
	require.EqualError(t, rooms.Close(), "app: room \"b\": disk full\napp: room \"a\": disk full")
}

// Rule 17: a room that fails to open leaves no goroutine, which synctest would
// report, and frees its name.
func TestFailedOpenLeaksNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failure := func() error { return errors.New("boom") }
		rooms := app.NewRooms(quiet(), fx.Invoke(func(r *app.Room) { r.Overruns().Observe(context.Background()) }))
		for _, bad := range []fx.Option{
			fx.Invoke(failure),
			fx.Invoke(func(lifecycle fx.Lifecycle) { lifecycle.Append(fx.StartHook(failure)) }),
			system("s", app.Logic{Start: func(*app.Scope) error { return failure() }}),
			system("s", do(func() { panic("boom") }), app.In(app.Startup)),
		} {
			_, err := rooms.Open(t.Context(), "room", bad)
			require.ErrorContains(t, err, "boom")
		}
		assert.Panics(t, func() { openIn(t, rooms, "room", fx.Invoke(func() { panic("boom") })) })
		_, err := rooms.Open(t.Context(), "\x1b[2J")
		require.ErrorContains(t, err, `"\x1b[2J" cannot name a room`)
		assert.Empty(t, rooms.List())
		openIn(t, rooms, "room")
		require.NoError(t, rooms.Close())
	})
}

func TestStartThatTimesOutStopsWhatHadStarted(t *testing.T) {
	for _, heeds := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			var j journal
			slow := fx.Invoke(func(lifecycle fx.Lifecycle) {
				lifecycle.Append(fx.StartStopHook(func(ctx context.Context) error {
					if heeds {
						<-ctx.Done()
						return ctx.Err()
					}
					time.Sleep(time.Minute)
					return nil
				}, j.noting("stop slow")))
			})
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			began := time.Now()
			_, err := app.Open(ctx, quiet(), j.hook("store"), slow, j.hook("later"), system("s", j.life("s")))
			require.ErrorIs(t, err, context.DeadlineExceeded)
			assert.Equal(t, time.Second, time.Since(began))
			j.expect(t, "start store", "stop store")
			if pass(time.Hour); heeds {
				j.expect(t)
			} else {
				j.expect(t, "stop slow")
			}
		})
	}
}

func TestContextLimitsOnlyTheStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		r, err := app.Open(ctx, quiet(), app.TickRate(1), fx.StopTimeout(time.Second), fx.Invoke(func(lifecycle fx.Lifecycle) {
			lifecycle.Append(fx.StopHook(func(ctx context.Context) error {
				<-ctx.Done()
				return ctx.Err()
			}))
		}))
		require.NoError(t, err)
		cancel()
		pass(time.Minute)
		require.ErrorIs(t, r.Close(), context.DeadlineExceeded)
		assert.EqualValues(t, 60, r.Now().Tick)

		_, err = app.Open(ctx, quiet())
		require.ErrorIs(t, err, context.Canceled)
	})
}

func TestRoomsOpenAndCloseConcurrently(t *testing.T) {
	var started, stopped atomic.Int64
	enough := make(chan struct{})
	rooms := app.NewRooms(quiet(), app.TickRate(1000), system("count", app.Logic{
		Start: func(*app.Scope) error {
			if started.Add(1) == 60 {
				close(enough)
			}
			return nil
		},
		Stop: func() { stopped.Add(1) },
	}))
	var users sync.WaitGroup
	for user := range 6 {
		users.Go(func() {
			for name := fmt.Sprint(user % 3); ; {
				_, err := rooms.Open(t.Context(), name)
				if err != nil && !errors.Is(err, app.ErrRoomExists) {
					assert.ErrorIs(t, err, app.ErrStopped)
					return
				}
				if r, ok := rooms.Get(name); ok {
					assert.NoError(t, r.Close())
				}
				runtime.Gosched()
			}
		})
	}
	<-enough
	require.NoError(t, rooms.Close())
	assert.Equal(t, started.Load(), stopped.Load())
	assert.Empty(t, rooms.List())
	users.Wait()
}

func TestOpenGivesUpOnASystemThatWaitsToStart(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	_, err := app.Open(ctx, app.System("load", func() app.Logic {
		return app.Logic{Start: func(s *app.Scope) error {
			cancel()
			<-s.Context().Done()
			return s.Context().Err()
		}}
	}))
	require.ErrorIs(t, err, context.Canceled)
}

func TestARoomsNameIsText(t *testing.T) {
	_, err := app.NewRoom(app.Name("caf\xe9"))
	require.ErrorContains(t, err, "printable text")
}

func TestAHostedRoomMayAskForItsHostsRooms(t *testing.T) {
	var rooms, asked *app.Rooms
	host := fx.New(app.Host(quiet(), app.Manual(), app.Share[*app.Rooms]()), fx.Populate(&rooms))
	require.NoError(t, host.Start(t.Context()))
	_, err := rooms.Open(t.Context(), "lobby", fx.Populate(&asked))
	require.NoError(t, err)
	assert.Same(t, rooms, asked)
	require.NoError(t, host.Stop(t.Context()))
}
