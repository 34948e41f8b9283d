package app_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reactivex/rxgo/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
)

// piping opens a room whose one system has been sent an event for its sink.
func piping(t *testing.T, sink func(*app.Scope) error) (r *app.Room, reported *journal) {
	reported = new(journal)
	logic := app.Logic{Start: func(s *app.Scope) error {
		app.Pipe(s, s.Room().DB().Added(), nil, func(database.Event) error { return sink(s) })
		return nil
	}}
	r = open(t, system("piped", logic), app.OnError(func(err error) { reported.note(err.Error()) }))
	r.DB().Spawn()
	step(t, r, 1)
	synctest.Wait()
	return r, reported
}

func TestPipeEndsWithItsSystem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		returned := false
		r, reported := piping(t, func(s *app.Scope) error {
			<-s.Context().Done()
			returned = true
			return s.Context().Err()
		})
		require.NoError(t, r.Remove("piped"))
		assert.True(t, returned)
		reported.expect(t)
	})
}

func TestPipeReportsItsFailureOnce(t *testing.T) {
	for _, ticks := range []int{0, 1} {
		synctest.Test(t, func(t *testing.T) {
			r, reported := piping(t, func(*app.Scope) error { return errors.New("clogged") })
			if step(t, r, ticks); ticks == 0 {
				require.NoError(t, r.Close())
			}
			reported.expect(t, `app: system "piped": clogged`)
			require.NoError(t, r.Close())
			reported.expect(t)
		})
	}
}

func TestPipeDeliversTheLastEventsAndWhatItsOperatorsHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []any
		r := open(t, system("piped", app.Logic{Start: func(s *app.Scope) error {
			buffer := func(_ context.Context, o rxgo.Observable) rxgo.Observable { return o.BufferWithCount(100) }
			app.Pipe(s, app.BusOf[int](s.Room().DB()).Stream(), buffer, func(batch []any) error {
				got = batch
				assert.NoError(t, s.Context().Err())
				return nil
			})
			return nil
		}}))
		bus := app.BusOf[int](r.DB())
		bus.Publish(1)
		step(t, r, 1)
		require.NoError(t, r.Post(func() { bus.Publish(2) }))
		require.NoError(t, r.Close())
		assert.Equal(t, []any{1, 2}, got)
	})
}

func TestPipesThatNeverCompleteHoldUpOnlyAStopAndOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		endless := app.Logic{Start: func(s *app.Scope) error {
			app.Pipe(s, s.Room().DB().Added(), func(ctx context.Context, _ rxgo.Observable) rxgo.Observable {
				items := make(chan rxgo.Item)
				context.AfterFunc(ctx, func() { close(items) })
				return rxgo.FromChannel(items)
			}, func(any) error { return nil })
			return nil
		}}
		var log strings.Builder
		r := open(t, system("a", endless), system("b", endless), system("c", endless), app.Logger(slog.New(slog.NewTextHandler(&log, nil))))
		began := time.Now()
		require.NoError(t, r.Remove("a"))
		assert.Zero(t, time.Since(began))
		require.NoError(t, r.Close())
		assert.Equal(t, time.Second, time.Since(began))
		assert.Equal(t, 2, strings.Count(log.String(), "cancelled unfinished"))
	})
}

func TestASinkThatTheStoppingRoomRefusesIsNoError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, reported := piping(t, func(s *app.Scope) error { return s.Room().Post(func() {}) })
		r.DB().Spawn()
		require.NoError(t, r.Close())
		reported.expect(t)
	})
}
