package app_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reactivex/rxgo/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
)

// feed returns an observable that has the items ready, and never completes.
func feed(items ...rxgo.Item) (chan rxgo.Item, rxgo.Observable) {
	ch := make(chan rxgo.Item, len(items))
	for _, item := range items {
		ch <- item
	}
	return ch, rxgo.FromChannel(ch)
}

// Rule 18: items run on the loop, in order, in their system's turn.
func TestDriveDeliversInTheSystemsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		driven := app.Drive(rxgo.Just("x", "y")(), j.note)
		driven.Run = j.task("run").Run
		r := open(t, system("before", j.task("before")), system("driven", driven), system("after", j.task("after")))
		synctest.Wait()
		require.NoError(t, r.SetEnabled("driven", false))
		step(t, r, 1)
		j.expect(t, "before", "after")
		require.NoError(t, r.SetEnabled("driven", true))
		step(t, r, 1)
		j.expect(t, "before", "x", "y", "run", "after")
	})
}

// Rule 18: a fast observable waits for the loop, and loses nothing.
func TestDrivePushesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const total, limit = 10_000, 4096
		ch, observable := feed()
		var sent atomic.Int64
		go func() {
			for i := range total {
				ch <- rxgo.Of(i)
				sent.Add(1)
			}
		}()
		next := 0
		r := open(t, system("driven", app.Drive(observable, func(i int) {
			assert.Equal(t, next, i)
			next++
		})))
		synctest.Wait()
		assert.EqualValues(t, limit+1, sent.Load(), "one more is in hand")
		for _, want := range []int{limit, 2 * limit, total} {
			step(t, r, 1)
			assert.Equal(t, want, next)
			synctest.Wait()
		}
	})
}

func TestBadItemIsReportedAfterTheGoodOnes(t *testing.T) {
	for want, bad := range map[string]rxgo.Item{
		`app: system "driven": hung up`: rxgo.Error(errors.New("hung up")),
		`app: system "driven": core: the observable gave an item of type int, but the sink takes string`: rxgo.Of(1),
	} {
		synctest.Test(t, func(t *testing.T) {
			var j journal
			_, observable := feed(rxgo.Of("good"), bad, rxgo.Of("unread"))
			r := open(t, app.OnError(func(err error) { j.note(err.Error()) }), system("driven", app.Drive(observable, j.note)))
			synctest.Wait()
			step(t, r, 2)
			j.expect(t, "good", want)
		})
	}
}

func TestReceiveEndsAtOnce(t *testing.T) {
	for _, removed := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var j journal
			_, observable := feed(rxgo.Of("a"), rxgo.Of("b"))
			r := open(t, system("driven", app.Logic{Start: func(s *app.Scope) error {
				var stop func()
				stop = app.Receive(s, observable, func(item string) {
					if j.note(item); removed {
						assert.NoError(t, s.Room().Remove("driven"))
					} else {
						stop()
					}
				})
				return nil
			}}))
			synctest.Wait()
			step(t, r, 2)
			j.expect(t, "a")
		})
	}
}

func TestItemsWakeARoomOnDemand(t *testing.T) {
	for _, every := range []int{1, 5} {
		synctest.Test(t, func(t *testing.T) {
			var j journal
			ch, observable := feed()
			r := newRoom(t, app.OnDemand())
			require.NoError(t, r.Add("driven", app.Drive(observable, j.note), app.Every(every)))
			require.NoError(t, r.Start())
			pass(time.Hour)
			ch <- rxgo.Of("a")
			pass(time.Hour)
			j.expect(t, "a")
			require.NoError(t, r.Close())
			assert.EqualValues(t, max(every, 2)+1, r.Now().Tick, "the last covers the sleep")
		})
	}
}
