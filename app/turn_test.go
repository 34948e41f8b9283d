package app_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
)

// places are the ways to have a function run on the loop of a room that is yet to start.
var places = map[string]func(r *app.Room, fn func()) error{
	"system": func(r *app.Room, fn func()) error { return r.Add("culprit", do(fn)) },
	"post":   (*app.Room).Post,
	"start": func(r *app.Room, fn func()) error {
		return r.Add("culprit", app.Logic{Start: func(*app.Scope) error { fn(); return nil }})
	},
	"callback": func(r *app.Room, fn func()) error {
		r.DB().Added().Subscribe(func(database.Event) { fn() })
		return r.Post(func() { r.DB().Spawn() })
	},
	"timings": func(r *app.Room, fn func()) error {
		r.Timings().Subscribe(func(app.Timing) { fn() })
		return nil
	},
}

func TestWaitingForTheLoopOnTheLoopIsNamed(t *testing.T) {
	never := func() (int, error) { return 0, errors.New("it ran") }
	for want, wait := range map[string]func(*app.Room){
		"Close":      func(r *app.Room) { _ = r.Close() },
		"Do or Call": func(r *app.Room) { _, _ = app.Call(t.Context(), r, never) },
		"Advance":    func(r *app.Room) { _ = r.Advance(t.Context()) },
	} {
		for place, put := range places {
			for pace, option := range map[string]app.Option{"manual": app.Manual(), "fixed": {}, "on demand": app.OnDemand()} {
				if want == "Advance" && pace == "manual" {
					continue // it fails for that reason
				}
				t.Run(want+"/"+place+"/"+pace, func(t *testing.T) {
					r := newRoom(t, option, app.Debug(true))
					require.NoError(t, put(r, func() { wait(r) }))
					if r.Start() == nil && pace == "manual" {
						require.Error(t, r.Step())
					}
					<-r.Done()
					require.ErrorContains(t, r.Err(), want+` on the loop of room "main" would wait for itself`)
				})
			}
		}
	}
}

func TestCloseInAStopIsNamedButACallThereIsOnlyRefused(t *testing.T) {
	r := open(t, app.Debug(true))
	require.NoError(t, r.Add("culprit", app.Logic{Stop: func() {
		assert.ErrorIs(t, r.Do(t.Context(), func() error { return nil }), app.ErrStopped)
		_ = r.Close()
	}}))
	require.ErrorContains(t, r.Close(), "panic in culprit: app: Close on the loop")
}

func TestACallThatPanickedNeverRuns(t *testing.T) {
	r, j := open(t, app.Debug(true)), new(journal)
	require.NoError(t, r.Post(func() {
		assert.Panics(t, func() { _ = r.Do(t.Context(), func() error { j.note("ran"); return nil }) })
	}))
	step(t, r, 2)
	j.expect(t)
}

func TestASystemMayWaitForAnotherRoom(t *testing.T) {
	r, stepped, looping := open(t, app.Debug(true)), open(t, app.Debug(true)), newRoom(t, app.Debug(true))
	require.NoError(t, looping.Start())
	require.NoError(t, r.Post(func() {
		assert.NoError(t, errors.Join(
			stepped.Step(), stepped.Close(),
			looping.Do(t.Context(), func() error { return nil }), looping.Advance(t.Context()), looping.Close()))
	}))
	step(t, r, 1)
	assert.True(t, isDone(stepped) && isDone(looping))
}

func TestAnotherGoroutineMayWaitWhileTheLoopIsInATick(t *testing.T) {
	r := open(t, app.Debug(true))
	require.NoError(t, r.Post(func() {
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error)
		go func() { result <- r.Do(ctx, func() error { return nil }) }()
		for r.InboxDepth() == 0 {
			runtime.Gosched()
		}
		cancel()
		assert.ErrorIs(t, <-result, context.Canceled)
	}))
	step(t, r, 1)
}

func TestATickAllocatesNothingWhenDebugging(t *testing.T) {
	r := open(t, app.Debug(true), system("idle", do(func() {})))
	assert.Zero(t, testing.AllocsPerRun(10, func() { _ = r.Step() }))
}

// A new goroutine often gets the stack of one that has ended.
func TestEachGoroutineThatStepsARoomIsToldFromTheLast(t *testing.T) {
	r := open(t, app.Debug(true))
	for range 50 {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second) // reached only if the call does not panic
		require.NoError(t, r.Post(func() {
			assert.Panics(t, func() { _ = r.Do(ctx, func() error { return nil }) })
		}))
		stepped := make(chan error)
		go func() { stepped <- r.Step() }()
		require.NoError(t, <-stepped)
		if cancel(); t.Failed() {
			return
		}
	}
}
