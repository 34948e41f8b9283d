package app_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

func TestAManualRoomTellsItsOwnerWhenToStepIt(t *testing.T) {
	r := open(t, app.OnDemand())
	assert.Equal(t, app.Pace{Delta: time.Second/60 + 1, OnDemand: true, Manual: true}, r.Pace())
	assert.Len(t, r.Woken(), 1)
	step(t, r, 1)
	assert.Empty(t, r.Woken())

	require.NoError(t, r.Post(func() { r.WakeAt(time.Hour) }))
	assert.Len(t, r.Woken(), 1)
	require.NoError(t, r.StepBy(time.Minute))
	assert.Empty(t, r.Woken())
	at, ok := r.NextWake()
	assert.True(t, ok)
	assert.Equal(t, time.Hour, at)

	require.NoError(t, r.StepBy(at-r.Now().Elapsed))
	_, ok = r.NextWake()
	assert.False(t, ok)
	r.Stop()
	assert.Len(t, r.Woken(), 1)
	assert.Nil(t, newRoom(t, app.OnDemand()).Woken(), "or a reader could take the loop's wake-up")
}

type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestAWaitForTheLoopThatDoesNotEndIsLogged(t *testing.T) {
	for want, wait := range map[string]func(*app.Room){
		"a call is still waiting":  func(r *app.Room) { _ = r.Do(t.Context(), func() error { return nil }) },
		"Advance is still waiting": func(r *app.Room) { _ = r.Advance(t.Context()) },
		"Close is still waiting":   func(r *app.Room) { _ = r.Close() },
	} {
		log, held, ended := make(lines, 10), make(chan struct{}), make(chan struct{})
		r := newRoom(t, app.OnDemand(), app.Patience(time.Millisecond), app.Logger(slog.New(slog.NewTextHandler(log, nil))))
		require.NoError(t, r.Start())
		require.NoError(t, r.Post(func() {
			close(held)
			for !strings.Contains(<-log, want) {
			}
		}))
		<-held
		go func() {
			defer close(ended)
			wait(r)
		}()
		select {
		case <-ended:
		case <-time.After(time.Minute):
			t.Fatalf("nothing was logged with %q", want)
		}
	}
}

func TestACallThatNobodyStepsSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := open(t).Do(ctx, func() error { return nil })
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, "the room is manual")
	})
}

func TestEveryInventsNoTimeInARoomOnDemand(t *testing.T) {
	r := open(t, app.OnDemand())
	pass := func(lengths ...time.Duration) {
		for _, length := range lengths {
			require.NoError(t, r.StepBy(length))
		}
	}
	var deltas []time.Duration
	pass(1, 2, 4, 8)
	require.NoError(t, r.Add("third", app.Task(func(s core.Step) { deltas = append(deltas, s.Delta) }), app.Every(3)))
	pass(16, 32)
	require.NoError(t, r.SetEnabled("third", false))
	pass(1, 1, 1, 64)
	require.NoError(t, r.SetEnabled("third", true))
	pass(128, 256)
	assert.Equal(t, []time.Duration{16 + 32, 64 + 128 + 256}, deltas)
}
