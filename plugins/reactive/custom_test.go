package reactive_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

func TestNewTriggerIsOpenFromStartToStop(t *testing.T) {
	w := newWorld(t)
	var ring func(int)
	bell := reactive.NewTrigger(func(_ *app.Scope, fire func(int)) (func(), error) {
		ring = fire
		w.note("open")
		return func() { w.note("closed") }, nil
	})
	logic := reactive.ToEvent(bell, func(n int) {
		w.note("%d after %d", n, w.ships.Count())
		w.ship(1)
	})
	w.expect()
	w.add("listener", logic)
	w.add("ringer", app.Task(func(core.Step) { ring(1); ring(2) }))
	w.step(1)
	require.NoError(t, w.Remove("listener"))
	w.expect("open", "1 after 0", "2 after 1", "closed")
}

func TestNewTriggerThatCannotOpenFailsTheStart(t *testing.T) {
	w, jammed := newWorld(t), errors.New("jammed")
	bell := reactive.NewTrigger(func(*app.Scope, func(int)) (func(), error) { return nil, jammed })
	require.ErrorIs(t, w.Add("jammed", reactive.ToEvent(bell, func(int) {})), jammed)
	require.ErrorContains(t, w.Add("nil", reactive.ToEvent(reactive.NewTrigger[int](nil), func(int) {})), "nil function")
}
