package app_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/reactivex/rxgo/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A clumsy world has callbacks that panic inside a loop, and recover by themselves.
type clumsy struct {
	*app.Room
	journal
	t      *testing.T
	health *database.Component[Health]
}

func newClumsy(t *testing.T) *clumsy {
	c := &clumsy{t: t}
	c.Room = open(t, app.OnError(func(error) { c.stumble() }))
	c.health = database.Register[Health](c.DB())
	c.DB().Spawn(c.health.Of(Health{}))
	c.health.Changed().Subscribe(func(database.ValueEvent[Health]) { c.note("changed") })
	c.DB().Added().Subscribe(func(database.Event) { c.note("spawned") })
	return c
}

func (c *clumsy) stumble() {
	defer func() { _ = recover() }()
	for key := range c.DB().All() {
		c.health.Set(key, Health{1})
		c.DB().Spawn()
		panic("a bug")
	}
}

// look is the code that runs next.
func (c *clumsy) look() {
	assert.False(c.t, c.DB().Held())
	c.note("next")
}

// Rule 12.
func TestTheWorldSettlesAfterLogicThatRecoversInsideALoop(t *testing.T) {
	for name, add := range map[string]func(*clumsy) error{
		"run":  func(c *clumsy) error { return c.Add("clumsy", do(c.stumble)) },
		"post": func(c *clumsy) error { return c.Post(c.stumble) },
		"start": func(c *clumsy) error {
			return c.Add("clumsy", app.Logic{Start: func(*app.Scope) error { c.stumble(); return nil }})
		},
		"stop": func(c *clumsy) error {
			return errors.Join(c.Add("clumsy", app.Logic{Stop: c.stumble}), c.Remove("clumsy"))
		},
		"cleanup": func(c *clumsy) error {
			return errors.Join(
				c.Add("clumsy", app.Logic{Start: func(s *app.Scope) error { s.Defer(c.look); s.Defer(c.stumble); return nil }}),
				c.Remove("clumsy"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newClumsy(t)
			require.NoError(t, add(c))
			require.NoError(t, c.Add("next", do(c.look)))
			step(t, c.Room, 1)
			assert.Equal(t, []string{"spawned", "changed", "next"}, c.take()[:3])
		})
	}
}

// Rule 12.
func TestACallbackThatRecoversInsideALoopDoesNotHoldTheWorldForTheNext(t *testing.T) {
	for name, logic := range map[string]func(*clumsy) app.Logic{
		"condition": func(c *clumsy) app.Logic {
			return do(c.look).If(func(core.Step) bool { c.stumble(); return true })
		},
		"OnError": func(c *clumsy) app.Logic {
			return do(func() { c.DB().Report(errors.New("minor")); c.look() })
		},
		"timings": func(c *clumsy) app.Logic {
			c.Timings().Subscribe(func(app.Timing) { c.stumble() })
			c.Timings().Subscribe(func(app.Timing) { c.look() })
			return app.Logic{}
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newClumsy(t)
			require.NoError(t, c.Add("clumsy", logic(c)))
			step(t, c.Room, 1)
			assert.Equal(t, []string{"spawned", "next"}, c.take()[:2])
		})
	}
}

// receive has a system's turn in the next tick receive all the items, and call each.
func receive(t *testing.T, r *app.Room, logic app.Logic, items ...func()) {
	t.Helper()
	source := make(chan rxgo.Item)
	logic.Start = app.Drive(rxgo.FromChannel(source), func(item func()) { item() }).Start
	require.NoError(t, r.Add("receiver", logic))
	for _, item := range items {
		source <- rxgo.Of(item)
	}
	synctest.Wait()
}

func TestAReceiverThatRecoversInsideALoopDoesNotHoldTheWorldForTheNextItem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClumsy(t)
		receive(t, c.Room, do(c.look), c.stumble, c.look, c.stumble)
		step(t, c.Room, 1)
		c.expect(t, "spawned", "next", "spawned", "next", "changed")
	})
}

func TestAPanicEndsTheSystemsTurn(t *testing.T) {
	boom := func() { panic("boom") }
	for name, prepare := range map[string]func(*testing.T, *app.Room, *journal){
		"receiver": func(t *testing.T, r *app.Room, j *journal) { receive(t, r, j.task("run"), boom, j.noting("item")) },
		"condition": func(t *testing.T, r *app.Room, j *journal) {
			receive(t, r, j.task("run").If(func(core.Step) bool { boom(); return true }), j.noting("item"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, j := open(t), new(journal)
				prepare(t, r, j)
				require.ErrorContains(t, r.Step(), "panic in receiver: boom")
				j.expect(t)
			})
		})
	}
}

// The hub runs posted tasks, such as the replay for a new observer, whenever it
// flushes. That can be after the last system has settled.
func TestAPanicInATaskOfTheHubStopsOnlyTheRoom(t *testing.T) {
	for name, run := range map[string]func(*app.Room) error{
		"tick":  (*app.Room).Step,
		"phase": func(r *app.Room) error { return r.RunPhase(app.Draw) },
		"close": (*app.Room).Close,
	} {
		for flushes := range 5 { // the task posts itself again, to reach each flush in turn
			r := open(t)
			hub, left := r.DB().Hub(), flushes
			var task func()
			task = func() {
				if left--; left < 0 {
					panic("boom")
				}
				hub.Post(task)
			}
			hub.Post(task)
			observer := r.Timings().Observe(t.Context()).Observe()
			require.NotPanics(t, func() { _, _ = run(r), r.Close() }, name)
			if left < 0 {
				require.ErrorContains(t, r.Err(), "boom", name)
			}
			for range observer { // it is completed all the same
			}
		}
	}
}

func TestAPanicInOnErrorOrInATimingSubscriberStopsTheRoomInOrder(t *testing.T) {
	for name, prepare := range map[string]func(*app.Room) error{
		"OnError": func(r *app.Room) error { return r.Post(func() { r.DB().Report(errors.New("minor")) }) },
		"timings": func(r *app.Room) error {
			r.Timings().Subscribe(func(app.Timing) {
				for range r.DB().All() {
					panic("boom")
				}
			})
			return nil
		},
	} {
		var j journal
		r := open(t, app.OnError(func(error) { panic("boom") }), system("a", app.Logic{Stop: j.noting("stop")}))
		r.DB().Spawn()
		require.NoError(t, prepare(r))
		require.ErrorContains(t, r.Step(), "boom", name)
		assert.False(t, r.DB().Held(), name)
		j.expect(t, "stop")
	}
}
