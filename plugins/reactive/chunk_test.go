package reactive_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/batches"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

func TestChunksHoldOnlyMembers(t *testing.T) {
	w := newWorld(t)
	noting := func(what string) func([]core.Key, []hull) {
		return func(keys []core.Key, values []hull) {
			for i, key := range keys {
				h, _ := w.hull.Get(key)
				require.Equal(t, h, values[i])
			}
			w.note("%s %v", what, values)
		}
	}
	low := computeds.Filter(w.ships, w.hull, func(h hull) bool { return h < 10 })
	w.add("all", reactive.ToChunks(w.ships, w.hull, noting("all")))
	w.add("low", reactive.ToChunks(low, w.hull, noting("low")))
	for _, points := range []hull{20, 1, 2, 9, 3, 30} {
		w.ship(points)
	}
	rewind := w.checkpoint(true)
	for h := range batches.New1(w.hull).All() {
		*h++
	}
	w.step(1)
	w.expect("all [21 2 3 10 4 31]", "low [2 3]", "low [4]")
	rewind()
	w.step(1)
	w.expect()
	require.ErrorContains(t, w.Add("late", reactive.ToChunks(low, w.hull, noting("late"), reactive.Collect())), "cannot Collect")
}

func TestNoChunkHoldsAMemberThatAnEarlierOneDestroyed(t *testing.T) {
	w := newWorld(t)
	w.ship(1)
	w.ship(20)
	w.ship(2)
	victim := w.ship(3)
	w.ship(4)
	low := computeds.Filter(w.ships, w.hull, func(h hull) bool { return h < 10 })
	w.add("low", reactive.ToChunks(low, w.hull, func(_ []core.Key, values []hull) {
		w.db.Destroy(victim)
		w.note("%v", values)
	}))
	for h := range batches.New1(w.hull).All() {
		*h++
	}
	w.step(1)
	w.expect("[2]", "[3]", "[5]")
}
