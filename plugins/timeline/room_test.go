package timeline_test

import (
	"log/slog"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

// newRoom returns a room that has not started, with a system that calls begin as
// a gauge falls below zero.
func newRoom(t *testing.T, begin func(*world, timeline.Event), options ...app.Option) (*app.Room, *world) {
	room, err := app.NewRoom(append(options, app.Logger(slog.New(slog.DiscardHandler)))...)
	require.NoError(t, err)
	db := room.DB()
	w := &world{t: t, DB: db, Timeline: timeline.Of(db), gauge: database.Register[Gauge](db)}
	w.gauges = groups.New(db, groups.With(w.gauge))
	rule := w.negative("low")
	rule.Begin = func(e timeline.Event) { begin(w, e) }
	require.NoError(t, room.Add("watch", timeline.System(rule)))
	t.Cleanup(func() { _ = room.Close() })
	return room, w
}

func TestARoomOnDemandSleepsUntilTheNextEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, fired := time.Now(), make(chan time.Duration, 1)
		room, w := newRoom(t, func(_ *world, e timeline.Event) { fired <- e.At }, app.OnDemand())
		require.NoError(t, room.Start())
		time.Sleep(time.Minute)
		_, err := app.Call(t.Context(), room, func() (core.Key, error) { return w.spawn(3600, -1), nil })
		require.NoError(t, err)
		assert.Equal(t, time.Minute+time.Hour+1, <-fired, "the inbox finds the timeline at the present")
		assert.Equal(t, time.Minute+time.Hour+1, time.Since(began))
		require.NoError(t, room.Close())
		assert.LessOrEqual(t, room.Now().Tick, uint64(4))
	})
}

func TestRewindingARoomTakesItsClockBack(t *testing.T) {
	var events []time.Duration
	room, w := newRoom(t, func(w *world, e timeline.Event) {
		events = append(events, e.At)
		w.set(e.Key(0), 0.25, -1)
	}, app.Manual(), app.TickRate(10))
	require.NoError(t, w.Remember(time.Minute))
	require.NoError(t, room.Start())
	w.spawn(0.25, -1)
	steps := []core.Step{room.Now()}
	for range 12 {
		require.NoError(t, room.Step())
		steps = append(steps, room.Now())
	}
	first := events
	for _, tick := range []int{7, 3, 0} {
		require.NoError(t, w.Rewind(steps[tick].Elapsed))
		assert.Equal(t, steps[tick], room.Now())
		events = nil
		for range 12 - tick {
			require.NoError(t, room.Step())
		}
		assert.Equal(t, first[tick*2/5:], events)
	}
	require.NoError(t, w.Rewind(first[0]))
	assert.Equal(t, steps[2], room.Now(), "the last tick that had ended")
}

func TestOnlyALoopStopsARoom(t *testing.T) {
	var reported error
	room, w := newRoom(t, func(w *world, _ timeline.Event) { w.spawn(-1) }, app.Manual(), app.OnError(func(err error) { reported = err }))
	w.SetBudget(10)
	require.NoError(t, room.Start())
	w.spawn(math.NaN())
	require.NoError(t, room.Step())
	require.ErrorIs(t, reported, timeline.ErrNotFinite)
	w.spawn(-1)
	require.ErrorIs(t, room.Step(), timeline.ErrBudget)
}

func TestARoomsRulesStopWithTheirSystem(t *testing.T) {
	begun := 0
	room, w := newRoom(t, func(*world, timeline.Event) { begun++ }, app.Manual())
	require.NoError(t, room.Start())
	require.NoError(t, room.Add("drain", app.Task(func(core.Step) { w.spawn(-1) })))
	require.NoError(t, room.Step())
	assert.Equal(t, 1, begun, "what a tick makes due runs in that tick")
	require.NoError(t, room.Remove("watch"))
	require.NoError(t, room.Step())
	assert.Equal(t, 1, begun)
}

func TestARoomOnDemandWakesForWhatItsLastPhaseWrote(t *testing.T) {
	room, w := newRoom(t, func(*world, timeline.Event) {}, app.Manual(), app.OnDemand(), app.PhaseAfter("late", app.Output))
	require.NoError(t, room.Start())
	require.NoError(t, room.Add("arm", app.Task(func(core.Step) { w.spawn(5, -1) }), app.In("late")))
	require.NoError(t, room.StepBy(second))
	at, ok := room.NextWake()
	assert.True(t, ok)
	assert.Equal(t, 6*second+1, at)
}

func TestARoomOnDemandWakesForWhatARewindBringsBack(t *testing.T) {
	room, w := newRoom(t, func(*world, timeline.Event) {}, app.Manual(), app.OnDemand())
	require.NoError(t, w.Remember(time.Minute))
	require.NoError(t, room.Start())
	w.spawn(5, -1)
	require.NoError(t, room.StepBy(second))
	require.NoError(t, room.StepBy(time.Minute-second))
	require.NoError(t, w.Rewind(second))
	at, ok := room.NextWake()
	assert.True(t, ok)
	assert.Equal(t, 5*second+1, at)
}
