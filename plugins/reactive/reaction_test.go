package reactive_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

type hit struct {
	Target core.Key
	Damage int
}

func (h hit) target() core.Key { return h.Target }

func TestChangesFiresOnceForAMember(t *testing.T) {
	w := newWorld(t)
	w.add("react", reactive.ToEntity(w.ships, reactive.Changes(w.hull, w.shield), w.notes("changed")))
	ship, station := w.db.Spawn(w.hull.Of(1), w.shield.Of(1)), w.db.Spawn(w.shield.Of(1))
	w.step(1)
	w.expect()
	for points := range hull(2) {
		w.hull.Set(ship, 9)
		w.hull.Set(ship, points)
		w.shield.Set(ship, 2)
		w.shield.Set(station, 2)
		w.step(1)
	}
	w.expect("changed 0", "changed 1")
}

func TestChangesSeesWhatItsHandlerWrites(t *testing.T) {
	w := newWorld(t)
	w.add("decay", reactive.ToEntity(w.ships, reactive.Changes(w.hull, w.shield), func(key core.Key) {
		w.notes("changed")(key)
		if points, _ := w.hull.Get(key); points > 0 {
			w.hull.Set(key, points-1)
		}
	}))
	w.hull.Set(w.ship(9), 2)
	w.step(1)
	w.expect("changed 2", "changed 1", "changed 0")
}

func TestManyMembersCostNoGoroutineAndNoVisit(t *testing.T) {
	w := newWorld(t)
	keys := make([]core.Key, 100_000)
	w.db.SpawnInto(keys, w.hull.Of(1))
	goroutines, asked := runtime.NumGoroutine(), 0
	w.add("react", reactive.ToEntity(w.ships, reactive.Changes(w.hull).Debounce(tick), w.notes("changed"),
		reactive.When(func(core.Key) bool { asked++; return true })))
	w.hull.Set(keys[54_321], 2)
	w.step(5)
	w.expect("changed 2")
	require.Equal(t, 1, asked)
	require.LessOrEqual(t, runtime.NumGoroutine(), goroutines)
}

func TestReactionsSkipADoomedMember(t *testing.T) {
	w := newWorld(t)
	w.add("death", reactive.ToEntity(w.ships, reactive.Values(w.hull), func(key core.Key) { w.db.Destroy(key) }))
	w.add("now", reactive.ToEntity(w.ships, reactive.Changes(w.hull), w.notes("now")))
	w.add("later", reactive.ToEntity(w.ships, reactive.Changes(w.hull), w.notes("later"), reactive.Collect()))
	w.add("pass", reactive.ToGroup(w.ships, reactive.Changes(w.hull), func(key core.Key, _ struct{}) { w.notes("pass")(key) }))
	w.ship(5)
	w.hull.Set(w.ship(1), 0)
	w.step(1)
	w.expect("pass 5")
}

func TestOwnTriggersEndWhenTheMemberLeaves(t *testing.T) {
	w := newWorld(t)
	radios := map[core.Key]*core.Source[string]{}
	first := w.ship(1)
	w.add("radio", reactive.ToData(w.ships, reactive.PerMember(func(key core.Key) reactive.Trigger[string] {
		radios[key] = core.NewSource[string](w.db.Hub(), "radio")
		return reactive.On(radios[key].Stream())
	}), func(key core.Key, call string) { w.notes(call)(key) }))
	second := w.ship(2)
	radios[second].Publish("mayday")
	radios[first].Publish("hello")
	w.expect("mayday 2", "hello 1")

	w.hull.Remove(first)
	require.False(t, radios[first].Subscribed())
	require.True(t, radios[second].Subscribed())
	require.NoError(t, w.Remove("radio"))
	require.False(t, radios[second].Subscribed())
}

func TestForRoutesValuesToMembers(t *testing.T) {
	w := newWorld(t)
	hits, name := app.BusOf[hit](w.db), core.Entity().Forge("flagship")
	flagship := w.db.Spawn(database.Named(name), w.hull.Of(1))
	w.add("damage", reactive.ToData(w.ships, reactive.On(hits.Stream()).For(hit.target), func(key core.Key, h hit) {
		w.note("%v %d", key == flagship, h.Damage)
	}))
	for damage, target := range []core.Key{flagship, name, {}, w.db.Spawn(), core.KeyFromBits(1<<63 + 12345)} {
		hits.Publish(hit{target, damage})
	}
	w.expect("true 0", "true 1")
}

func TestCollectingByMember(t *testing.T) {
	w := newWorld(t)
	w.add("entity", reactive.ToEntity(w.ships, reactive.Values(w.hull), w.notes("entity"), reactive.Collect()), app.Every(3))
	w.add("data", reactive.ToData(w.ships, reactive.Values(w.hull), func(_ core.Key, h hull) { w.note("data %d", h) },
		reactive.Collect()), app.Every(3))
	stays, rejoins := w.ship(0), w.ship(0)
	for points := range hull(2) {
		w.hull.Set(stays, 1+points)
		w.hull.Set(rejoins, 8)
		w.step(1)
	}
	w.hull.Remove(rejoins)
	w.hull.Set(rejoins, 9)
	w.step(1)
	w.expect("entity 2", "data 1", "data 2")
}

func TestToGroupMakesAPassPerValue(t *testing.T) {
	w := newWorld(t)
	waves := app.BusOf[string](w.db)
	w.ship(1)
	w.db.Spawn(w.hull.Of(2), w.shield.Of(1))
	w.ship(3)
	w.add("wave", reactive.ToGroup(w.ships, reactive.On(waves.Stream()),
		func(key core.Key, wave string) { w.notes(wave)(key) },
		reactive.When(func(key core.Key) bool { return !w.shield.Has(key) }),
		reactive.BeforePass(func() { w.note("before") }), reactive.AfterPass(func() { w.note("after") })))
	waves.Publish("heat")
	w.expect("before", "heat 1", "heat 3", "after")
	w.db.Clear()
	waves.Publish("cold")
	w.expect("before", "after")
}

func TestOnlyACollectingSystemHearsWhileDisabled(t *testing.T) {
	w := newWorld(t)
	bus := app.BusOf[int](w.db)
	on := reactive.On(bus.Stream()).Filter(func(n int) bool { return n > 0 })
	w.add("now", reactive.ToEvent(on, func(n int) { w.note("now %d", n) }))
	w.add("later", reactive.ToEvent(on, func(n int) { w.note("later %d", n) }, reactive.Collect()))
	for n, enabled := range []bool{true, false, true} {
		require.NoError(t, w.SetEnabled("now", enabled))
		require.NoError(t, w.SetEnabled("later", enabled))
		bus.Publish(n)
		w.step(1)
		w.note("tick")
	}
	w.expect("tick", "tick", "now 2", "later 1", "later 2", "tick")
}

func TestACollectingSystemMissesNoRemoval(t *testing.T) {
	w := newWorld(t)
	hold := database.Register[cargo](w.db)
	w.add("audit", reactive.ToEvent(reactive.On(hold.Removed()), func(e database.ValueEvent[cargo]) {
		w.note("%v", e.Value.Items)
	}, reactive.Collect()), app.Every(10))
	items := []string{""}
	for _, item := range []string{"ore", "ice", "gas"} {
		items[0] = item
		w.db.Destroy(w.db.Spawn(hold.Of(cargo{items})))
		w.step(5)
	}
	w.expect("[ore]", "[ice]")
	require.NoError(t, w.Close())
	w.expect("[gas]")
}

func TestTheWorldSettlesBetweenCollectedHandlers(t *testing.T) {
	w := newWorld(t)
	bus, ship := app.BusOf[hull](w.db), w.ship(0)
	w.add("write", reactive.ToEvent(reactive.On(bus.Stream()), func(points hull) {
		w.hull.Set(ship, points)
		if points == 1 {
			bus.Publish(3)
		}
	}, reactive.Collect()))
	w.add("read", reactive.ToEntity(w.ships, reactive.Changes(w.hull), w.notes("changed")))
	bus.Publish(1)
	bus.Publish(2)
	w.step(1)
	w.expect("changed 1", "changed 2")
	w.step(1)
	w.expect("changed 3")
}

func TestReactionsSkipOtherOriginsUnlessAsked(t *testing.T) {
	w := newWorld(t)
	for name, options := range map[string][]reactive.Option{"live": nil, "all": {reactive.AllOrigins()}} {
		w.add(name+" changes", reactive.ToEntity(w.ships, reactive.Changes(w.hull), w.notes(name), options...))
		w.add(name+" values", reactive.ToEntity(w.ships, reactive.Values(w.hull), w.notes(name), options...))
		w.add(name+" added", reactive.ToEvent(reactive.On(w.ships.Added()), func(e database.Event) { w.notes(name)(e.Key) }, options...))
	}
	w.db.WithOrigin(database.Rewound, func() { w.hull.Set(w.ship(1), 2) })
	w.step(1)
	w.expect("all 1", "all 2", "all 2")
}

func TestLogicCanStartAgainButNotTwice(t *testing.T) {
	w := newWorld(t)
	logic := w.lifecycle()
	w.ship(1)
	w.add("life", logic)
	require.ErrorContains(t, w.Add("twin", logic), "running already")
	require.NoError(t, w.Replace("life", logic))
	w.expect("setup 1", "teardown 1", "setup 1")
}

func TestMistakesAreErrorsAtTheStart(t *testing.T) {
	w := newWorld(t)
	elsewhere := database.New()
	foreign := database.Register[hull](elsewhere)
	leaks := reactive.On(app.BusOf[leaky](w.db).Stream())
	every, handle, count := reactive.Interval(tick), func(core.Key) {}, func(int) {}
	always := reactive.When(func(core.Key) bool { return true })
	for _, c := range []struct {
		want  string
		logic app.Logic
	}{
		{"use Trigger.Filter", reactive.ToEvent(every, count, always)},
		{"the components that it reads", reactive.Setup(w.ships, handle, always)},
		{"no teardown", reactive.Setup(w.ships, handle, reactive.Collect(reactive.Keep(w.hull)))},
		{"makes no passes", reactive.ToEvent(every, count, reactive.AfterPass(func() {}))},
		{"which member", reactive.ToEntity(w.ships, every, handle)},
		{"zero Trigger", reactive.ToEvent(reactive.Trigger[int]{}, count)},
		{"nil stream", reactive.ToEvent(reactive.On[int](nil), count)},
		{"nil stream", reactive.ToEvent(reactive.Through[int, int](nil, nil), count)},
		{"nil observable", reactive.ToEvent(reactive.From[int](nil), count)},
		{"no components", reactive.ToEntity(w.ships, reactive.Changes(), handle)},
		{"Interval(0s)", reactive.ToEvent(reactive.Interval(0), count)},
		{"Throttle(-1ns)", reactive.ToEvent(every.Throttle(-1), count)},
		{"Debounce(-1ns)", reactive.ToEvent(every.Debounce(-1), count)},
		{"PerMember has no members", reactive.ToEvent(reactive.PerMember(func(core.Key) reactive.Trigger[int] { return every }), count)},
		{"another world", reactive.Setup(groups.New(elsewhere), handle)},
		{"another world", reactive.ToEntity(w.ships, reactive.Changes(foreign), handle)},
		{"another world", reactive.ToEntity(w.ships, reactive.Values(foreign), handle)},
		{"another world", reactive.Teardown(w.ships, handle, reactive.Collect(reactive.Keep(foreign)))},
		{"leaky.Items", reactive.ToEvent(leaks, func(leaky) {}, reactive.Collect())},
		{"leaky.Items", reactive.ToEvent(leaks.Debounce(tick), func(leaky) {})},
		{"leaky.Items", reactive.Teardown(w.ships, handle, reactive.Collect(reactive.Keep(database.Register[leaky](w.db))))},
	} {
		err := w.Add("mistake", c.logic)
		require.ErrorContains(t, err, c.want)
		require.ErrorContains(t, err, `system "mistake"`)
	}
	require.PanicsWithValue(t, "reactive: Setup with a nil function", func() { reactive.Setup(w.ships, nil) })
	require.Panics(t, func() { reactive.Setup(nil, handle) })
	w.step(2)
}

func TestABadOwnTriggerIsReported(t *testing.T) {
	w := newWorld(t)
	w.add("own", reactive.ToEntity(w.ships, reactive.PerMember(func(key core.Key) reactive.Trigger[struct{}] {
		if w.shield.Has(key) {
			return reactive.Changes(w.shield)
		}
		return reactive.Delay(0).Throttle(-1)
	}), w.notes("fired")))
	w.ship(1)
	w.db.Spawn(w.hull.Of(1), w.shield.Of(1))
	w.db.Clear()
	require.Len(t, w.errs, 2)
	require.ErrorContains(t, w.errs[0], "Throttle(-1ns)")
	require.ErrorContains(t, w.errs[1], "in place of PerMember")
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	w := newWorld(t)
	hits, calls := app.BusOf[hit](w.db), map[string]int{}
	counts := func(name string) func(core.Key) { return func(core.Key) { calls[name]++ } }
	onHit := reactive.On(hits.Stream())
	for mode, options := range map[string][]reactive.Option{"now": nil, "later": {reactive.Collect()}} {
		w.add(mode+" life", reactive.Lifecycle(w.ships, counts(mode+" setup"), counts(mode+" teardown"), options...))
		w.add(mode+" changes", reactive.ToEntity(w.ships, reactive.Changes(w.hull, w.shield), counts(mode+" changes"), options...))
		w.add(mode+" debounce", reactive.ToEntity(w.ships, reactive.Values(w.hull).Debounce(0), counts(mode+" debounce"), options...))
		w.add(mode+" throttle", reactive.ToEntity(w.ships, onHit.For(hit.target).Throttle(tick), counts(mode+" throttle"), options...))
		event, pass := counts(mode+" event"), counts(mode+" pass")
		w.add(mode+" event", reactive.ToEvent(onHit, func(h hit) { event(h.Target) }, options...))
		w.add(mode+" pass", reactive.ToGroup(w.ships, reactive.Interval(tick), func(key core.Key, _ int) { pass(key) }, options...))
	}
	w.add("kept", reactive.Teardown(w.ships, counts("kept"), reactive.Collect(reactive.Keep(w.hull))))
	var err error
	require.Zero(t, testing.AllocsPerRun(100, func() {
		key := w.ship(1)
		w.hull.Set(key, 2)
		hits.Publish(hit{key, 1})
		err = w.Step()
		w.db.Destroy(key)
	}))
	require.NoError(t, err)
	require.Len(t, calls, 15)
	for name, n := range calls {
		require.GreaterOrEqual(t, n, 100, name)
	}
}
