package reactive_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func TestThrottleLatestHasBothEdges(t *testing.T) {
	w := newWorld(t)
	bus := app.BusOf[int](w.db)
	w.add("progress", reactive.ToEvent(reactive.On(bus.Stream()).ThrottleLatest(time.Second), w.stamps))
	for n, ticks := range []int{3, 4, 5, 28, 2, 1} {
		bus.Publish(n)
		w.step(ticks)
	}
	require.NoError(t, w.Close())
	w.expect("0 at 0s", "2 at 1s", "3 at 2s", "4 at 4s", "5 at 4.3s")
}

func TestEveryKindOfSystemGetsTheFinalValue(t *testing.T) {
	for _, options := range [][]reactive.Option{nil, {reactive.Collect()}} {
		for _, kind := range []string{"event", "group", "data", "own", "twice"} {
			w := newWorld(t)
			ship, bus, last := w.ship(1), app.BusOf[int](w.db), 0
			on, keep := reactive.On(bus.Stream()), func(_ core.Key, n int) { last = n }
			latest := on.ThrottleLatest(time.Hour)
			w.add(kind, map[string]app.Logic{
				"event": reactive.ToEvent(latest, func(n int) { last = n }, options...),
				"group": reactive.ToGroup(w.ships, latest, keep, options...),
				"data":  reactive.ToData(w.ships, on.For(func(int) core.Key { return ship }).ThrottleLatest(time.Hour), keep, options...),
				"own":   reactive.ToData(w.ships, reactive.PerMember(func(core.Key) reactive.Trigger[int] { return latest }), keep, options...),
				"twice": reactive.ToGroup(w.ships, on.ThrottleLatest(2*tick).ThrottleLatest(time.Hour), keep, options...),
			}[kind])
			for n := range 10 {
				w.step(1)
				bus.Publish(n + 1)
			}
			require.Equal(t, 1, last, kind)
			require.NoError(t, w.Remove(kind))
			require.Equal(t, 10, last, kind)
		}
	}
}

func TestEachMemberHasItsOwnLatestValue(t *testing.T) {
	w := newWorld(t)
	stays, leaves := w.ship(0), w.ship(0)
	w.add("gauge", reactive.ToData(w.ships, reactive.Values(w.hull).ThrottleLatest(time.Second), func(_ core.Key, h hull) { w.stamps(int(h)) }))
	for n := range hull(3) {
		w.hull.Set(stays, 10+n)
		w.hull.Set(leaves, 20+n)
		w.step(1)
	}
	w.db.Destroy(leaves)
	w.step(20)
	require.NoError(t, w.Close())
	w.expect("10 at 100ms", "20 at 100ms", "12 at 1.1s")
}

func TestTheLatestValueIsSavedAndRewound(t *testing.T) {
	w := newWorld(t)
	bus, saver := app.BusOf[int](w.db), snapshots.New(w.db, snapshots.Dir(t.TempDir()))
	w.add("progress", reactive.ToEvent(reactive.On(bus.Stream()).ThrottleLatest(time.Second), w.stamps))
	bus.Publish(1)
	bus.Publish(2)
	require.NoError(t, saver.Save(t.Context()))

	journal, err := w.db.NewJournal()
	require.NoError(t, err)
	checkpoint := journal.Checkpoint()
	bus.Publish(3)
	require.NoError(t, journal.Rewind(checkpoint))
	journal.Close()
	w.step(20)
	w.expect("1 at 0s", "2 at 1s")

	_, err = saver.Load(t.Context())
	require.NoError(t, err)
	w.step(20)
	w.expect("2 at 1s")
}
