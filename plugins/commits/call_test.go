package commits_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/commits"
)

// The tests in this file run in a bubble, so a sleep takes no real time, and Wait says when nothing more can happen.

// later starts a sale, and returns where its error will be.
func (s *shop) later(ctx context.Context) chan error {
	result := make(chan error, 1)
	go func() {
		_, err := commits.Call(ctx, s.log, s.sell)
		result <- err
	}()
	synctest.Wait()
	return result
}

func (s *shop) liveCoins() int {
	coins, err := app.Call(s.t.Context(), s.Room, func() (int, error) { return s.coins(), nil })
	require.NoError(s.t, err)
	return coins
}

func TestCallsReturnOnlyOnceDurableAndShareASync(t *testing.T) {
	for _, paused := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			d := new(disk)
			s := openShop(t, app.OnDemand(), commits.Plugin(d))
			if synctest.Wait(); paused {
				require.NoError(t, s.Pause())
			}
			release, before := d.slow(), d.crash().writes
			var results []chan error
			for range 10 {
				results = append(results, s.later(t.Context()))
			}
			for _, result := range results {
				require.Empty(t, result)
			}
			release()
			for _, result := range results {
				require.NoError(t, <-result)
			}
			assert.Equal(t, before+2, d.crash().writes)
			assert.Equal(t, 10, reopen(t, d).coins())
		})
	}
}

func TestASlowStoreMakesCallersWaitAndMergesTicks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := new(disk)
		s := openShop(t, commits.Plugin(d, commits.Backlog(1000)), lamps())
		release := d.slow()
		time.Sleep(10 * time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		impatient, patient := s.later(ctx), s.later(t.Context())
		assert.Equal(t, context.DeadlineExceeded, <-impatient)
		assert.Zero(t, s.liveCoins(), "neither has run, though the room ticks")
		release()
		require.NoError(t, <-patient)
		assert.Less(t, len(d.crash().records), 10, "after 660 ticks")
		assert.Equal(t, 1, openShop(t, app.Manual(), lamps(), commits.Plugin(d.crash())).coins())
	})
}

func TestAFullStoreAcknowledgesNothingAndTheRoomGoesOn(t *testing.T) {
	for _, backlog := range []int{1, 1 << 20} {
		synctest.Test(t, func(t *testing.T) {
			d := new(disk)
			var reported atomic.Int32
			s := openShop(t, app.OnDemand(), commits.Plugin(d, commits.Backlog(backlog)), app.OnError(func(err error) {
				reported.Add(1)
				assert.ErrorIs(t, err, syscall.ENOSPC)
			}))
			synctest.Wait()
			d.fail(syscall.ENOSPC)
			_, err := commits.Request(t.Context(), s.log, "a", s.sell)
			require.ErrorIs(t, err, commits.ErrUncertain)
			require.ErrorIs(t, err, syscall.ENOSPC)
			time.Sleep(time.Minute)
			err = <-s.later(t.Context())
			require.ErrorIs(t, err, commits.ErrUnavailable)
			require.ErrorIs(t, err, syscall.ENOSPC)
			require.NoError(t, s.Do(t.Context(), func() error { _, err := s.sell(); return err }))
			assert.Zero(t, reopen(t, d).coins())

			d.fail(nil)
			time.Sleep(2 * time.Second)
			assert.Equal(t, 2, reopen(t, d).coins(), "the room has caught up unasked")
			coins, err := commits.Request(t.Context(), s.log, "a", s.sell)
			require.NoError(t, err)
			assert.Equal(t, 1, coins)
			assert.EqualValues(t, 1, reported.Load())
		})
	}
}

func TestARoomThatIsFencedOrCannotFinishFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := new(disk)
		s := openShop(t, app.OnDemand(), commits.Plugin(d))
		synctest.Wait()
		d.fail(commits.ErrFenced)
		require.ErrorIs(t, <-s.later(t.Context()), commits.ErrUncertain)
		<-s.Done()
		require.ErrorIs(t, s.Err(), commits.ErrFenced)

		d = new(disk)
		s = openShop(t, app.OnDemand(), commits.Plugin(d))
		d.fail(syscall.EIO)
		require.ErrorIs(t, s.Close(), syscall.EIO)
	})
}

func TestATickThatPanicsIsNotLogged(t *testing.T) {
	for _, paused := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			d := new(disk)
			s := openShop(t, app.OnDemand(), commits.Plugin(d))
			if require.NoError(t, <-s.later(t.Context())); paused {
				require.NoError(t, s.Pause())
			}
			err := s.log.Do(t.Context(), func() error {
				s.gold.ChangedKeys().Subscribe(func(database.Event) { panic("half way") })
				_, err := s.sell()
				return err
			})
			require.ErrorIs(t, err, commits.ErrUncertain)
			require.ErrorContains(t, err, "half way")
			<-s.Done()
			assert.Equal(t, 1, reopen(t, d).coins())
		})
	}
}

func TestCallsThatWereAcceptedAreDurableAtShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := new(disk)
		s := openShop(t, app.Manual(), commits.Plugin(d))
		ctx, cancel := context.WithCancel(t.Context())
		withdrawn, accepted := s.later(ctx), s.later(t.Context())
		cancel()
		assert.Equal(t, context.Canceled, <-withdrawn)
		require.NoError(t, s.Close())
		require.NoError(t, <-accepted)
		require.ErrorIs(t, <-s.later(t.Context()), app.ErrStopped)
		assert.Equal(t, 1, reopen(t, d).coins())
	})
}

func TestARetryGetsTheFirstAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := new(disk)
		s := openShop(t, app.OnDemand(), commits.Plugin(d))
		soldOut := errors.New("sold out")
		release := d.slow()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := commits.Request(ctx, s.log, "a", s.sell)
		require.ErrorIs(t, err, commits.ErrUncertain)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		release()
		_, err = commits.Request(t.Context(), s.log, "\xff", func() (int, error) { return 0, soldOut })
		require.ErrorIs(t, err, soldOut)
		for range 3 { // the same room, one from records, and one from a snapshot
			var retries sync.WaitGroup
			for range 3 {
				retries.Go(func() {
					coins, err := commits.Request(t.Context(), s.log, "a", s.sell)
					assert.Equal(t, 1, coins)
					assert.NoError(t, err)
				})
			}
			retries.Wait()
			_, err = commits.Request(t.Context(), s.log, "\xff", s.sell)
			require.EqualError(t, err, "sold out")
			assert.Equal(t, 1, s.liveCoins())
			d = d.crash()
			s = openShop(t, app.OnDemand(), commits.Plugin(d))
		}
	})
}

func TestTheLimitsOfRequests(t *testing.T) {
	s := openShop(t, app.OnDemand(), commits.Plugin(new(disk), commits.Remember(2)))
	var results []int
	for _, id := range []int{1, 2, 3, 2, 1} {
		coins, err := commits.Request(t.Context(), s.log, fmt.Sprint(id), s.sell)
		require.NoError(t, err)
		results = append(results, coins)
	}
	assert.Equal(t, []int{1, 2, 3, 2, 4}, results)
	for _, id := range []string{"", strings.Repeat("x", 257)} {
		_, err := commits.Request(t.Context(), s.log, id, s.sell)
		require.ErrorContains(t, err, "want 1 to 256")
	}
	_, err := commits.Request(t.Context(), s.log, "f", func() (func(), error) { panic("it must not run") })
	require.ErrorContains(t, err, "cannot be stored")
	_, err = commits.Request(t.Context(), s.log, "1", func() (string, error) { panic("it must not run") })
	require.ErrorContains(t, err, "another type")
	for _, text := range []string{strings.Repeat("x", 20_000), "short"} {
		_, err = commits.Request(t.Context(), s.log, "long", func() (string, error) { return text, nil })
		require.ErrorContains(t, err, "has run, but its result cannot be stored")
	}
}

func TestSystemsAndObserversHearOnlyOfWhatIsDurable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := new(disk)
		var sales *core.Stream[database.Event]
		var heard atomic.Uint64
		s := openShop(t, app.OnDemand(), commits.Plugin(d),
			app.System("listen", func(log *commits.Log, gold *database.Component[Gold]) app.Logic {
				sales, _ = commits.Durable(log, gold.ChangedKeys())
				log.Commits().Subscribe(func(c commits.Commit) { heard.Store(c.Tick) })
				return app.Task(func(core.Step) {})
			}))
		var observed atomic.Int32
		core.Consume(t.Context(), sales.Observe(t.Context()), func(database.Event) error { observed.Add(1); return nil })
		synctest.Wait()
		release := d.slow()
		tick, err := app.Call(t.Context(), s.Room, func() (uint64, error) { _, err := s.sell(); return s.Now().Tick, err })
		require.NoError(t, err)
		s.liveCoins()
		synctest.Wait()
		assert.Zero(t, observed.Load())
		assert.Less(t, heard.Load(), tick)
		release()
		synctest.Wait() // it would never return if each record woke the room for another
		assert.EqualValues(t, 1, observed.Load())
		assert.GreaterOrEqual(t, heard.Load(), tick)
	})
}

func TestAnIdleRoomSyncsOnceASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := new(disk)
		s := openShop(t, commits.Plugin(d))
		time.Sleep(10 * time.Second)
		assert.InDelta(t, 10, d.crash().writes, 1)
		assert.Greater(t, s.log.DurableTick(), uint64(530))
	})
}

func TestEveryCallThatWasBegunIsAnsweredWhenTheRoomFails(t *testing.T) {
	s := openShop(t, app.Manual(), commits.Plugin(new(disk)))
	sell := func() error { _, err := s.sell(); return err }
	ran, failed, dropped := s.log.Begin(t.Context(), sell), s.log.Begin(t.Context(), func() error { panic("boom") }), s.log.Begin(t.Context(), sell)
	require.ErrorContains(t, s.Step(), "boom")
	require.ErrorIs(t, <-ran, commits.ErrUncertain)
	require.ErrorIs(t, <-failed, commits.ErrUncertain)
	err := <-dropped
	require.ErrorIs(t, err, app.ErrStopped)
	require.NotErrorIs(t, err, commits.ErrUncertain)

	unstarted, err := app.NewRoom()
	require.NoError(t, err)
	log, err := commits.Attach(unstarted, new(disk))
	require.NoError(t, errors.Join(err, unstarted.Close()))
	require.ErrorIs(t, log.Do(t.Context(), sell), app.ErrStopped)
}
