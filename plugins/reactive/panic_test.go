package reactive_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

// A brittle value cannot be cloned if it is negative.
type brittle struct{ Points []int }

func (b brittle) Clone() brittle {
	if b.Points[0] < 0 {
		panic("boom")
	}
	return brittle{[]int{b.Points[0]}}
}

func brittleOf(points int) brittle { return brittle{[]int{points}} }

// panics runs fn under a guard of its own, so that the room goes on.
func (w *world) panics(fn func()) {
	require.ErrorContains(w.t, w.db.Guard(func() { fn(); w.db.Settle() }), "boom")
}

func TestAPanicInACollectedHandlerCostsOnlyItsOwnValue(t *testing.T) {
	w := newWorld(t)
	w.add("log", reactive.ToEvent(reactive.On(w.hull.Added()), func(e database.ValueEvent[hull]) {
		if w.note("%d", e.Value); e.Value%2 == 1 {
			panic("boom")
		}
	}, reactive.Collect()))
	for points := range hull(5) {
		w.ship(points)
	}
	require.ErrorContains(t, w.Step(), "boom")
	w.expect("0", "1", "2", "3", "4")
}

func TestATriggerThatPanicsAsItClosesLeavesNothingOpen(t *testing.T) {
	w := newWorld(t)
	jammed := reactive.PerMember(func(core.Key) reactive.Trigger[int] {
		return reactive.NewTrigger(func(*app.Scope, func(int)) (func(), error) {
			return func() { w.note("closed"); panic("boom") }, nil
		}).Debounce(tick)
	})
	w.add("s", reactive.ToEntity(w.ships, jammed, func(core.Key) {}))
	w.ship(1)
	w.ship(2)
	require.NoError(t, w.Remove("s"))
	w.expect("closed", "closed")
	assert.Nil(t, w.stateOf("s"))
}

func TestAConditionThatPanicsIsAskedAgain(t *testing.T) {
	w := newWorld(t)
	w.add("alarm", reactive.Setup(w.ships, w.notes("mayday"), reactive.When(func(key core.Key) bool {
		if points, _ := w.hull.Get(key); points == 0 {
			panic("boom")
		}
		return true
	}, w.hull)))
	var ship core.Key
	w.panics(func() { ship = w.ship(0) })
	w.hull.Set(ship, 1)
	w.step(1)
	w.expect("mayday 1")
}

func TestAKeptValueThatPanicsLeavesEachTeardownItsOwn(t *testing.T) {
	w := newWorld(t)
	load := database.Register[brittle](w.db)
	lastHull, lastLoad := reactive.Keep(w.hull), reactive.Keep(load)
	w.add("wreck", reactive.Teardown(w.ships, func(key core.Key) {
		h, _ := lastHull.Get(key)
		l, _ := lastLoad.Get(key)
		w.note("%d with %v", h, l.Points)
	}, reactive.Collect(lastHull, lastLoad)))
	bad, good := w.db.Spawn(w.hull.Of(1), load.Of(brittleOf(-1))), w.db.Spawn(w.hull.Of(2), load.Of(brittleOf(2)))
	w.panics(func() { w.db.Destroy(bad) })
	w.db.Destroy(good)
	w.step(1)
	w.expect("1 with []", "2 with [2]")
}

func TestADebouncedValueThatPanicsDoesNotWait(t *testing.T) {
	w := newWorld(t)
	values := core.NewSource[brittle](w.db.Hub(), "values")
	w.add("s", reactive.ToEvent(reactive.On(values.Stream()).Debounce(tick), func(b brittle) { w.note("%v", b.Points) }))
	w.panics(func() { values.Publish(brittleOf(-1)) })
	w.save()()
	w.step(2)
	w.expect()
}

func TestAPassThatPanicsEndsAndLeavesTheOuterPassItsValue(t *testing.T) {
	w := newWorld(t)
	values := core.NewSource[int](w.db.Hub(), "values")
	w.add("s", reactive.ToGroup(w.ships, reactive.On(values.Stream()), func(_ core.Key, value int) {
		if value < 0 {
			panic("boom")
		}
		w.note("%d", value)
		values.Publish(-1)
	}, reactive.BeforePass(func() { w.note("(") }), reactive.AfterPass(func() { w.note(")") })))
	w.ship(1)
	w.ship(2)
	w.panics(func() { values.Publish(7) })
	w.expect("(", "7", "(", ")", "7", "(", ")", ")")
}

func TestAnOwnTriggerThatPanicsInARestoreLeavesTheOthersTheirTimers(t *testing.T) {
	w := newWorld(t)
	opened := 0
	w.add("fuse", reactive.ToEntity(w.ships, reactive.PerMember(func(core.Key) reactive.Trigger[struct{}] {
		if opened++; opened == 10 { // five spawns, four members restored, and the first that is put back in its order
			panic("boom")
		}
		return reactive.Delay(2 * tick).Filter(func(struct{}) bool { return true }) // a plain timer has no order to put back
	}), w.notes("boom")))
	first, _, _, _ := w.ship(1), w.ship(2), w.ship(3), w.ship(4)
	w.db.Destroy(first) // the last takes its row, and so is restored out of turn
	w.ship(5)
	w.step(1)
	w.panics(w.save())
	w.step(1)
	w.expect("boom 2", "boom 3", "boom 5")
}
