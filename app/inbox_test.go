package app_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
)

// Rule 7: other goroutines reach the world through a bounded inbox.
func TestInboxIsBoundedAndOrdered(t *testing.T) {
	var j journal
	r := open(t, app.InboxSize(2), system("down", j.task("down"), app.In(app.Shutdown)))
	require.NoError(t, r.Post(j.noting("a")))
	require.NoError(t, r.Post(func() {
		j.note("b")
		assert.NoError(t, r.Post(j.noting("c")))
	}))
	require.ErrorIs(t, r.Post(j.noting("refused")), app.ErrInboxFull)
	_, err := app.Call(t.Context(), r, func() (int, error) { return 1, nil })
	require.ErrorIs(t, err, app.ErrInboxFull)
	step(t, r, 1)
	j.expect(t, "a", "b")

	require.NoError(t, r.Close())
	j.expect(t, "c", "down")
	require.ErrorIs(t, r.Post(j.noting("late")), app.ErrStopped)
	assert.PanicsWithValue(t, "app: Post of a nil function: to make a room tick, use Wake", func() { _ = r.Post(nil) })
}

func TestFailedRoomAcceptsNothing(t *testing.T) {
	r := open(t)
	r.Fail(errors.New("lost"))
	require.ErrorIs(t, r.Post(func() {}), app.ErrStopped)
}

// Rule 7: whatever is accepted runs once, in its sender's order, even as the room
// stops.
func TestNothingAcceptedIsLost(t *testing.T) {
	r := newRoom(t, app.OnDemand(), app.InboxSize(64))
	require.NoError(t, r.Start())
	var accepted, ran [4]int
	var senders sync.WaitGroup
	for sender := range accepted {
		senders.Go(func() {
			for {
				n := accepted[sender]
				switch err := r.Post(func() {
					assert.Equal(t, n, ran[sender])
					if ran[sender]++; n == 200 {
						r.Stop()
					}
				}); {
				case err == nil:
					accepted[sender]++
				case errors.Is(err, app.ErrStopped):
					return
				default:
					runtime.Gosched()
				}
			}
		})
	}
	senders.Wait()
	require.NoError(t, r.Close())
	assert.Equal(t, accepted, ran)
}

func TestCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRoom(t, app.TickRate(1))
		require.NoError(t, r.Start())
		refused := errors.New("refused")
		n, err := app.Call(t.Context(), r, func() (int, error) { return 7, refused })
		assert.Equal(t, 7, n)
		require.ErrorIs(t, err, refused)

		never := func() (int, error) { panic("a cancelled call ran") }
		ctx, cancel := context.WithTimeout(t.Context(), time.Second/2)
		defer cancel()
		for range 2 { // it ends while waiting, and then has ended already
			_, err = app.Call(ctx, r, never)
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}

		ctx, cancel = context.WithCancel(t.Context())
		n, err = app.Call(ctx, r, func() (int, error) {
			cancel()
			time.Sleep(time.Second)
			return 8, nil
		})
		require.NoError(t, err, "a call that has begun is waited for")
		assert.Equal(t, 8, n)

		_, err = app.Call(t.Context(), r, func() (int, error) { panic("boom") })
		require.ErrorIs(t, err, app.ErrStopped)
		require.ErrorContains(t, err, "panic in the inbox: boom")
	})
}

func TestCallToARoomThatNeverStartsReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRoom(t)
		time.AfterFunc(time.Second, func() { assert.NoError(t, r.Close()) })
		_, err := app.Call(t.Context(), r, func() (int, error) { return 1, nil })
		require.ErrorIs(t, err, app.ErrStopped)
	})
}
