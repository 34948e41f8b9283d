package app_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

func TestScheduleIsEditedFromAnywhereOnTheLoop(t *testing.T) {
	for name, within := range map[string]func(r *app.Room, edit func()) error{
		"between ticks": func(_ *app.Room, edit func()) error {
			edit()
			return nil
		},
		"a post":   (*app.Room).Post,
		"a system": func(r *app.Room, edit func()) error { return r.Add("editor", do(edit), app.In(app.Input)) },
		"a loop": func(r *app.Room, edit func()) error {
			return r.Post(func() {
				r.DB().Spawn()
				for range r.DB().All() {
					edit()
				}
			})
		},
		"a callback": func(r *app.Room, edit func()) error {
			health := database.Register[Health](r.DB())
			key := r.DB().Spawn(health.Of(Health{}))
			health.Changed().Subscribe(func(database.ValueEvent[Health]) { edit() })
			return r.Post(func() { health.Set(key, Health{1}) })
		},
		"a Start": func(r *app.Room, edit func()) error {
			return r.Add("editor", app.Logic{Start: func(*app.Scope) error {
				edit()
				return nil
			}})
		},
		"a Stop": func(r *app.Room, edit func()) error {
			return errors.Join(r.Add("editor", app.Logic{Stop: edit}), r.Remove("editor"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			var j journal
			r := open(t, system("a", j.life("a")), system("b", j.life("b")), system("c", j.life("c")), system("d", j.life("d")))
			j.take()
			require.NoError(t, within(r, func() {
				assert.NoError(t, errors.Join(
					r.Remove("a"), r.Replace("b", j.life("b2")), r.SetEnabled("c", false), r.Add("e", j.life("e"), app.Before("d"))))
			}))
			step(t, r, 1)
			j.expect(t, "stop a", "stop b", "start b2", "start e", "b2", "e", "d")
			assert.Contains(t, r.DescribeSystems(), app.SystemInfo{Name: "c", Phase: app.Update})
			require.NoError(t, r.SetEnabled("c", true))
			require.NoError(t, r.RunPhase(app.Update))
			j.expect(t, "b2", "c", "e", "d")
			require.NoError(t, r.Close())
			j.expect(t, "stop e", "stop b2", "stop d", "stop c")
		})
	}
}

func TestEditsWithinThePhaseUnderWay(t *testing.T) {
	var j journal
	r := open(t, system("a", j.task("a")), system("b", j.task("b")), system("c", j.task("c")))
	require.NoError(t, r.Add("once", do(func() {
		assert.NoError(t, errors.Join(r.Remove("once"), r.Remove("a"), r.Replace("b", j.task("b2")), r.Add("d", j.task("d"))))
	}), app.Priority(1)))
	step(t, r, 1)
	j.expect(t, "b2", "c")
	step(t, r, 1)
	j.expect(t, "b2", "c", "d")
}

func TestEditsBeforeAndDuringTheStart(t *testing.T) {
	var j journal
	r := newRoom(t, app.Manual())
	require.NoError(t, r.Add("editor", app.Logic{Start: func(*app.Scope) error {
		return errors.Join(r.Remove("c"), r.Replace("d", j.life("d2")), r.Add("up", j.task("up"), app.In(app.Startup)))
	}}))
	for _, name := range []string{"a", "b", "c", "d"} {
		require.NoError(t, r.Add(name, j.life(name)))
	}
	require.NoError(t, errors.Join(r.Remove("a"), r.Replace("b", j.life("b2")), r.Start(), r.Step(), r.Close()))
	j.expect(t, "start d2", "start b2", "up", "b2", "d2", "stop b2", "stop d2")
}

func TestSystemThatEndsItselfInStartIsStillStopped(t *testing.T) {
	var j journal
	r := open(t)
	ending := func(end func() error) app.Logic {
		logic := j.life("old")
		logic.Start = func(s *app.Scope) error {
			err := end()
			assert.False(t, s.Active())
			s.Defer(j.noting("cleanup"))
			return err
		}
		return logic
	}
	require.NoError(t, r.Add("s", ending(func() error { return r.Remove("s") })))
	j.expect(t, "stop old", "cleanup")
	require.NoError(t, r.Add("s", ending(func() error { return r.Replace("s", j.life("new")) })))
	require.NoError(t, errors.Join(r.Step(), r.Close()))
	j.expect(t, "start new", "stop old", "cleanup", "new", "stop new")
}

func TestStopThatEditsItsOwnSystemLeavesNoOrphan(t *testing.T) {
	var j journal
	r := open(t)
	require.NoError(t, r.Add("s", app.Logic{Stop: func() { assert.Error(t, r.Replace("s", j.life("orphan"))) }}))
	require.NoError(t, r.Remove("s"))

	require.NoError(t, r.Add("s", app.Logic{Stop: func() { assert.NoError(t, r.Remove("s")) }}))
	require.ErrorContains(t, r.Replace("s", j.life("orphan")), "while it stopped")
	assert.Empty(t, r.DescribeSystems())

	require.NoError(t, r.Add("s", app.Logic{Stop: func() { assert.NoError(t, r.Replace("s", j.life("heir"))) }}))
	require.ErrorContains(t, r.Replace("s", j.life("orphan")), "while it stopped")
	require.NoError(t, errors.Join(r.Step(), r.Close()))
	j.expect(t, "start heir", "heir", "stop heir")
}

func TestRefusedEditsChangeNothing(t *testing.T) {
	var j journal
	r := open(t, system("a", j.task("a")), system("b", j.task("b"), app.After("a")))
	before, bad := r.DescribeSystems(), j.life("bad")
	failing := func(start func() error) app.Logic {
		return app.Logic{Run: bad.Run, Stop: bad.Stop, Start: func(*app.Scope) error { return start() }}
	}
	for want, err := range map[string]error{
		`two systems are named "a"`: r.Add("a", bad),
		`cannot name a system`:      r.Add("", bad),
		`no such system`:            r.Add("c", bad, app.After("typo")),
		`wait for each other`:       r.Add("c", bad, app.After("b"), app.Before("a")),
		`is in phase "typo"`:        r.Add("c", bad, app.In("typo")),
		`startup phase is past`:     r.Add("c", bad, app.In(app.Startup)),
		`system "c": no map`:        r.Add("c", failing(func() error { return errors.New("no map") })),
		`panic in c: boom`:          r.Add("c", failing(func() error { panic("boom") })),
		`there is no system "x"`:    r.Remove("x"),
		`there is no system "y"`:    r.Replace("y", bad),
		`there is no system "z"`:    r.SetEnabled("z", true),
	} {
		require.ErrorContains(t, err, want)
	}
	assert.Equal(t, before, r.DescribeSystems())
	step(t, r, 1)
	j.expect(t, "a", "b")

	require.Error(t, r.Replace("a", failing(func() error { return errors.New("no map") })))
	step(t, r, 1)
	j.expect(t, "b")
	require.NoError(t, r.Close())
	require.ErrorIs(t, r.Add("c", bad), app.ErrStopped)
	require.ErrorIs(t, r.Replace("b", bad), app.ErrStopped)
}

func TestScopeEndsInOrder(t *testing.T) {
	var j journal
	var scope *app.Scope
	r := open(t, system("s", app.Logic{
		Start: func(s *app.Scope) error {
			scope = s
			s.Defer(j.noting("first"))
			s.Defer(func() { s.Defer(j.noting("nested")) })
			s.Defer(j.noting("last"))
			return nil
		},
		Stop: func() { j.note("stop") },
	}))
	require.NoError(t, scope.Context().Err())
	assert.True(t, scope.Active())
	require.NoError(t, r.Remove("s"))
	require.Error(t, scope.Context().Err())
	scope.Defer(j.noting("late"))
	j.expect(t, "stop", "last", "nested", "first", "late")
}

func TestFailedStartStopsOnlyWhatHadStarted(t *testing.T) {
	var j journal
	bad := j.life("bad")
	bad.Start = func(s *app.Scope) error {
		s.Defer(j.noting("cleanup"))
		return errors.New("no map")
	}
	_, err := app.Open(t.Context(), quiet(), j.hook("store"),
		system("a", j.life("a")), system("b", j.life("b")), system("bad", bad), system("c", j.life("c")),
		system("up", j.task("up"), app.In(app.Startup)), system("down", j.task("down"), app.In(app.Shutdown)))
	require.ErrorContains(t, err, `system "bad": no map`)
	j.expect(t, "start store", "start a", "start b", "cleanup", "stop b", "stop a", "stop store")
}

func TestStartThatSucceededIsStoppedThoughItsEffectsPanic(t *testing.T) {
	var j journal
	r := open(t)
	bus := app.BusOf[Scored](r.DB())
	bus.Stream().Subscribe(func(Scored) { panic("boom") })
	require.ErrorContains(t, r.Add("s", app.Logic{Stop: j.noting("stop"), Start: func(*app.Scope) error {
		bus.Publish(Scored{})
		return nil
	}}), "boom")
	j.expect(t, "stop")
}

func TestShutdownKeepsEveryError(t *testing.T) {
	var j journal
	err := open(t,
		system("a", j.life("a")),
		system("b", app.Logic{Stop: func() { panic("two") }}),
		system("c", app.Task(func(core.Step) { panic("one") }), app.In(app.Shutdown)),
		system("d", j.task("d"), app.In(app.Shutdown)),
	).Close()
	require.ErrorContains(t, err, "panic in c: one")
	require.ErrorContains(t, err, "panic in b: two")
	j.expect(t, "start a", "d", "stop a")
}
