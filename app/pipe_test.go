package app_test

import (
	"errors"
	"testing"
	"testing/synctest"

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
