package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// BenchmarkSnapshot times saving a large world to a directory, synced, and loading it
// from there. "pause" is the part of a save for which the loop stands still.
func BenchmarkSnapshot(b *testing.B) {
	const n = 1000000
	run := func(name string, measure func(*testing.B, *snapshots.Saver, snapshots.Store)) {
		b.Run(fmt.Sprintf("%s/n=%d", name, n), func(b *testing.B) {
			w, store := newWorld(), snapshots.Dir(b.TempDir())
			w.SpawnMany(n, w.pos.Of(Position{1, 2}), w.vel.Of(Velocity{1, 1}))
			b.ReportAllocs()
			measure(b, snapshots.New(w.DB, store), store)

			loaded := newWorld()
			_, err := snapshots.New(loaded.DB, store).Load(b.Context())
			require.NoError(b, err)
			require.Equal(b, float64(3*n), loaded.travelled())
		})
	}
	report := func(b *testing.B, total time.Duration) {
		b.ReportMetric(total.Seconds()*1000/float64(b.N), "ms/op")
		b.ReportMetric(float64(total.Nanoseconds())/float64(b.N)/n, "ns/entity")
	}
	run("pause", func(b *testing.B, saver *snapshots.Saver, _ snapshots.Store) {
		var total, worst time.Duration
		for b.Loop() {
			began := time.Now()
			saved := saver.Begin()
			pause := time.Since(began)
			total, worst = total+pause, max(worst, pause)
			require.NoError(b, <-saved)
		}
		report(b, total)
		b.ReportMetric(float64(total.Nanoseconds())/float64(b.N), "ns/op")
		b.ReportMetric(worst.Seconds()*1000, "worst-ms")
	})
	run("save", func(b *testing.B, saver *snapshots.Saver, _ snapshots.Store) {
		for b.Loop() {
			require.NoError(b, saver.Save(b.Context()))
		}
		report(b, b.Elapsed())
	})
	run("load", func(b *testing.B, saver *snapshots.Saver, store snapshots.Store) {
		require.NoError(b, saver.Save(b.Context()))
		for b.Loop() {
			_, err := snapshots.New(newWorld().DB, store).Load(b.Context())
			require.NoError(b, err)
		}
		report(b, b.Elapsed())
	})
}
