package reactive_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

func (w *world) lifecycle(options ...reactive.Option) app.Logic {
	return reactive.Lifecycle(w.ships, w.notes("setup"), w.notes("teardown"), options...)
}

func TestSetupRunsOncePerJoining(t *testing.T) {
	w := newWorld(t)
	first := w.ship(1)
	w.add("setup", reactive.Setup(w.ships, w.notes("setup")))
	w.expect("setup 1")
	w.ship(2)
	w.expect("setup 2")
	w.hull.Set(first, 3)
	w.shield.Set(first, 1)
	w.step(1)
	w.expect()
	w.hull.Remove(first)
	w.hull.Set(first, 4)
	w.expect("setup 4")
}

func TestTeardownCanReadHoweverItComes(t *testing.T) {
	for name, end := range map[string]func(*world, core.Key){
		"component removed": func(w *world, key core.Key) { w.hull.Remove(key) },
		"entity destroyed":  func(w *world, key core.Key) { w.db.Destroy(key) },
		"world cleared":     func(w *world, _ core.Key) { w.db.Clear() },
		"system removed":    func(w *world, _ core.Key) { require.NoError(w.t, w.Remove("teardown")) },
		"system replaced":   func(w *world, _ core.Key) { require.NoError(w.t, w.Replace("teardown", app.Logic{})) },
		"room stopped":      func(w *world, _ core.Key) { require.NoError(w.t, w.Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.add("teardown", reactive.Teardown(w.ships, w.notes("teardown")))
			end(w, w.ship(7))
			w.expect("teardown 7")
			require.NoError(t, w.Close())
			w.expect()
		})
	}
}

func TestTeardownsAtStopDoNotSpoilEachOther(t *testing.T) {
	w := newWorld(t)
	w.add("teardown", reactive.Teardown(w.ships, func(key core.Key) {
		w.notes("teardown")(key)
		w.db.Clear()
		panic("boom")
	}))
	w.ship(1)
	w.ship(2)
	require.ErrorContains(t, w.Close(), "panic in teardown: boom")
	w.expect("teardown 1", "teardown 2")
}

func TestASetupThatPanicsIsOwedNoTeardown(t *testing.T) {
	w := newWorld(t)
	w.ship(1)
	bad := w.ship(2)
	err := w.Add("life", reactive.Lifecycle(w.ships, func(key core.Key) {
		if key == bad {
			panic("boom")
		}
	}, w.notes("teardown")))
	require.ErrorContains(t, err, "boom")
	w.expect("teardown 1")
	w.db.Destroy(w.ship(3))
	w.expect()
}

func TestASetupMayRemoveItsOwnSystem(t *testing.T) {
	w := newWorld(t)
	w.ship(1)
	w.ship(2)
	w.add("life", reactive.Lifecycle(w.ships, func(key core.Key) {
		require.NoError(t, w.Remove("life"))
		w.notes("setup")(key)
	}, w.notes("teardown")))
	w.ship(3)
	w.expect("setup 1", "teardown 1")
}

func TestWhenWaitsWithoutPolling(t *testing.T) {
	w := newWorld(t)
	asked := 0
	w.add("life", w.lifecycle(reactive.When(func(key core.Key) bool {
		asked++
		points, _ := w.hull.Get(key)
		return points > 5 && !w.shield.Has(key)
	}, w.hull, w.shield)))
	weak, never := w.ship(1), w.ship(2)
	w.step(10)
	require.Equal(t, 2, asked)

	w.hull.Set(weak, 6)
	w.step(1)
	w.expect("setup 6")
	w.hull.Set(weak, 0)
	w.step(1)
	w.hull.Set(weak, 9)
	w.step(1)
	require.Equal(t, 3, asked)

	w.shield.Remove(w.db.Spawn(w.hull.Of(8), w.shield.Of(1)))
	w.expect("setup 8")
	w.db.Destroy(never)
	w.db.Destroy(weak)
	w.expect("teardown 9")
}

func TestADisabledLifecyclePutsOffSetupsButNotTeardowns(t *testing.T) {
	w := newWorld(t)
	w.add("life", w.lifecycle())
	early := w.ship(1)
	require.NoError(t, w.SetEnabled("life", false))
	w.ship(2)
	w.db.Destroy(w.ship(3))
	w.db.Destroy(early)
	w.step(1)
	w.expect("setup 1", "teardown 1")
	require.NoError(t, w.SetEnabled("life", true))
	w.step(1)
	w.expect("setup 2")
}

func TestACollectingTeardownReadsWhatWasRemoved(t *testing.T) {
	w := newWorld(t)
	hold := database.Register[cargo](w.db)
	points, goods := reactive.Keep(w.hull), reactive.Keep(hold)
	w.add("salvage", reactive.Teardown(w.ships, func(key core.Key) {
		h, _ := points.Get(key)
		c, ok := goods.Get(key)
		w.note("%d %v %v", h, c.Items, ok)
	}, reactive.Collect(points, goods)), app.Every(10))

	items := []string{"ore"}
	key := w.db.Spawn(w.hull.Of(1), hold.Of(cargo{items}))
	w.hull.Remove(key)
	items[0] = "overwritten"
	w.step(3)
	w.db.Edit(key, w.hull.Of(2), hold.Without())
	w.db.Destroy(key)
	w.step(6)
	w.expect()
	w.step(1)
	w.expect("1 [ore] true", "2 [] false")
	_, ok := points.Get(key)
	require.False(t, ok)

	w.db.Destroy(w.ship(3))
	w.ship(4)
	require.NoError(t, w.Close())
	w.expect("3 [] false", "4 [] false")
}

func TestACollectedSetupIsCancelledByLeaving(t *testing.T) {
	w := newWorld(t)
	w.add("life", w.lifecycle(reactive.Collect()))
	w.db.Destroy(w.ship(1))
	w.ship(2)
	w.expect()
	w.step(1)
	w.expect("setup 2")
}

func TestLaterSystemsSkipWhatAnEarlierOneDestroyed(t *testing.T) {
	w := newWorld(t)
	w.add("life", w.lifecycle())
	w.add("collects", w.lifecycle(reactive.Collect()))
	w.add("teardown", reactive.Teardown(w.ships, w.notes("teardown")))
	w.add("own", reactive.ToEntity(w.ships, reactive.PerMember(func(key core.Key) reactive.Trigger[int] {
		w.notes("subscribe")(key)
		return reactive.Interval(tick)
	}), w.notes("interval")))
	w.add("bouncer", reactive.Setup(w.ships, func(key core.Key) { w.db.Destroy(key) }), app.Priority(1))
	w.ship(1)
	w.step(2)
	require.NoError(t, w.Close())
	w.expect()
}

func TestSystemsOfEveryKindRunInTheAppsOrder(t *testing.T) {
	w := newWorld(t)
	w.add("c", reactive.Setup(w.ships, w.notes("c")), app.In(app.Output))
	w.add("b", reactive.ToEvent(reactive.On(w.hull.Added()), func(e database.ValueEvent[hull]) { w.notes("b")(e.Key) }))
	w.step(1)
	w.add("a", reactive.Setup(w.ships, w.notes("a")), app.Before("b"))
	w.ship(1)
	w.expect("a 1", "b 1", "c 1")
}

func TestLifecyclesSkipOtherOriginsUnlessAsked(t *testing.T) {
	for _, origin := range []database.Origin{database.Restored, database.Rewound, database.Arrived} {
		t.Run(origin.String(), func(t *testing.T) {
			w := newWorld(t)
			w.add("live", w.lifecycle())
			w.add("all", reactive.Lifecycle(w.ships, w.notes("open"), w.notes("close"), reactive.AllOrigins()))
			var stays core.Key
			w.db.WithOrigin(origin, func() {
				w.db.Destroy(w.ship(1))
				stays = w.ship(2)
			})
			w.expect("open 1", "close 1", "open 2")
			w.db.Destroy(stays)
			w.expect("teardown 2", "close 2")
		})
	}
}

func TestAManualSystemStartsAndStops(t *testing.T) {
	w := newWorld(t)
	w.add("manual", app.Logic{
		Start: func(*app.Scope) error { w.note("start"); return nil },
		Stop:  func() { w.note("stop") },
	})
	w.step(2)
	require.NoError(t, w.Close())
	w.expect("start", "stop")
}

func TestNoMemberSlipsAwayWhileItsSystemStops(t *testing.T) {
	w := newWorld(t)
	w.add("teardown", reactive.Teardown(w.ships, w.notes("teardown")))
	w.add("death", reactive.ToEntity(w.ships, reactive.Changes(w.hull), func(key core.Key) { w.db.Destroy(key) }))
	w.hull.Set(w.ship(1), 0) // delivered by the settling that removing a system does
	require.NoError(t, w.Remove("teardown"))
	w.expect("teardown 0")
}

func TestWorkThatIsPutOffKeepsItsOrigin(t *testing.T) {
	w := newWorld(t)
	origin := func(core.Key) { w.note("%v", w.db.Origin()) }
	w.add("life", reactive.Lifecycle(w.ships, origin, origin, reactive.AllOrigins(), reactive.Collect()))
	w.add("collect", reactive.ToEntity(w.ships, reactive.Changes(w.hull), origin, reactive.AllOrigins(), reactive.Collect()))
	w.add("debounce", reactive.ToEntity(w.ships, reactive.Changes(w.hull).Debounce(0), origin, reactive.AllOrigins()))
	w.db.WithOrigin(database.Restored, func() { w.hull.Set(w.ship(1), 2) })
	w.step(1)
	w.db.WithOrigin(database.Rewound, w.db.Clear)
	w.step(1)
	w.expect("restored", "restored", "restored", "rewound")
}
