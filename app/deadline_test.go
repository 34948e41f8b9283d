package app_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
)

// stopInTime stops a program as Run does.
func stopInTime(t *testing.T, program *fx.App) error {
	ctx, cancel := context.WithTimeout(t.Context(), fx.DefaultTimeout)
	defer cancel()
	return program.Stop(ctx)
}

func started(t *testing.T, options ...fx.Option) *fx.App {
	program := fx.New(append(options, fx.NopLogger)...)
	require.NoError(t, program.Start(t.Context()))
	return program
}

func onShutdown(fn func()) fx.Option { return system("save", do(fn), app.In(app.Shutdown)) }

func stopHook(fn func()) fx.Option {
	return fx.Invoke(func(lifecycle fx.Lifecycle) { lifecycle.Append(fx.StopHook(fn)) })
}

// The rooms of these tests are manual: a loop would wait for a lock while its room stops, and
// that keeps the clock of a synctest bubble from moving.
func TestSlowRoomsStopTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var rooms *app.Rooms
		var saved atomic.Int32
		program := started(t, fx.Populate(&rooms), app.Host(quiet(), app.Manual(), onShutdown(func() {
			time.Sleep(5 * time.Second)
			saved.Add(1)
		})))
		for i := range 50 {
			openIn(t, rooms, fmt.Sprint(i))
		}
		require.NoError(t, stopInTime(t, program))
		assert.EqualValues(t, 50, saved.Load())
	})
}

func TestAHungRoomIsNamedAndHoldsUpNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		var rooms *app.Rooms
		release := make(chan struct{})
		defer close(release)
		hang := func() { <-release }
		program := started(t, j.hook("store"), fx.Populate(&rooms), app.Host(quiet(), app.Manual()))
		openIn(t, rooms, "old", onShutdown(j.noting("save old")))
		openIn(t, rooms, "hung", onShutdown(hang))
		openIn(t, rooms, "new", onShutdown(j.noting("save new")))
		go func() {
			_, err := rooms.Open(context.Background(), "opening", fx.Invoke(hang))
			assert.ErrorIs(t, err, app.ErrStopped)
		}()
		synctest.Wait()
		require.EqualError(t, stopInTime(t, program),
			`app: room "hung": it has not finished stopping: context deadline exceeded`+"\n"+
				`app: room "opening": it was being opened, and has not finished stopping: context deadline exceeded`)
		j.expect(t, "start store", "save new", "save old", "stop store")

		program = started(t, app.New(quiet(), app.Manual(), j.hook("store"), onShutdown(hang)))
		require.ErrorContains(t, stopInTime(t, program), `room "main": it has not finished stopping`)
		j.expect(t, "start store", "stop store")
	})
}

func TestAStopHookThatHangsSkipsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		release := make(chan struct{})
		defer close(release)
		hang := stopHook(func() { <-release })
		options := []fx.Option{quiet(), app.Manual(), fx.Invoke(func(lifecycle fx.Lifecycle) {
			lifecycle.Append(fx.StopHook(func(ctx context.Context) { j.note(fmt.Sprint(ctx.Err())) }))
		}), hang, hang}
		for _, err := range []error{
			open(t, options...).Close(),
			stopInTime(t, started(t, app.New(options...))),
		} {
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.ErrorContains(t, err, "the stop hook added at deadline_test.go")
		}
		j.expect(t, "<nil>", "<nil>")
	})
}

// The server stands for one that drains a stream of events, which ends only with its room.
func TestASlowDrainDoesNotKeepRoomsFromSaving(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		var r *app.Room
		lost := errors.New("disk full")
		room := []fx.Option{quiet(), app.Manual(), j.hook("store"), fx.Populate(&r), onShutdown(func() {
			j.note("save")
			r.Fail(lost)
		})}
		server := stopHook(func() { <-r.Done() })
		require.ErrorIs(t, stopInTime(t, started(t, app.New(room...), server)), lost)
		j.expect(t, "start store", "save", "stop store")

		var rooms *app.Rooms
		program := started(t, app.Host(room...), fx.Populate(&rooms), server)
		openIn(t, rooms, "lobby")
		require.ErrorIs(t, stopInTime(t, program), lost)
		j.expect(t, "start store", "save", "stop store")
	})
}

func TestADrainThatNeverEndsSkipsNoHookOfTheRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		release := make(chan struct{})
		defer close(release)
		program := started(t, app.New(quiet(), app.Manual(), j.hook("store"), j.hook("cache"), onShutdown(j.noting("save"))),
			stopHook(func() { <-release }))
		require.ErrorIs(t, stopInTime(t, program), context.DeadlineExceeded)
		j.expect(t, "start store", "start cache", "save", "stop cache", "stop store")
	})
}
