package bench

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

func BenchmarkObserved(b *testing.B) {
	observed := func(unaffected int, guarded bool) func(*testing.B, int) {
		return func(b *testing.B, n int) {
			w := newWorld()
			keys := w.spawn(n, zero(w.pos))
			events := 0
			count := func(terms ...groups.Term) {
				g := groups.New(w.DB, terms...)
				g.Added().Subscribe(func(database.Event) { events++ })
				g.Removed().Subscribe(func(database.Event) { events++ })
			}
			count(groups.With(w.vel))
			count(groups.With(w.pos, w.vel))
			count(groups.With(w.pos, w.vel), groups.Without(w.c0))
			count(groups.With(w.pos, w.vel), groups.Without(w.c1))
			extras := slices.Collect(w.Components())[2:]
			for i := 1; i <= unaffected; i++ {
				count(groups.With(w.vel), groups.With(subset(extras, i)...))
			}
			var passes int
			if work := func() { passes = addRemove(b, w, keys) }; guarded {
				require.NoError(b, w.Guard(work))
			} else {
				work()
			}
			require.Equal(b, 8*n*passes, events)
		}
	}
	sized(b, "groups4", observed(0, false))
	sized(b, "groups100", observed(96, false))
	sized(b, "guarded", observed(0, true)) // as in a system
}

// BenchmarkStream times spawning and settling, with the time that an observer
// takes to receive the spawns or without one.
func BenchmarkStream(b *testing.B) {
	sized(b, "unobserved", func(b *testing.B, n int) {
		w, keys := newWorld(), make([]core.Key, n)
		repeatAfter(b, w.Clear, func() {
			w.spawnEach(keys)
			w.Settle()
		})
		require.Equal(b, n, w.Count())
	})
	sized(b, "rx", func(b *testing.B, n int) {
		w, keys := newWorld(), make([]core.Key, n)
		defer w.Close()
		items := w.Added().ObserveBatches(b.Context()).Observe()
		var batch []database.Event
		repeatAfter(b, w.Clear, func() {
			w.spawnEach(keys)
			w.Settle()
			batch, _ = (<-items).V.([]database.Event)
		})
		require.Len(b, batch, n)
		require.Equal(b, keys[n-1], batch[n-1].Key)
	})
}
