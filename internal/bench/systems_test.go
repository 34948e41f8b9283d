package bench

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

// BenchmarkSystems runs 100 ticks through a whole app. Its ns/entity is per tick.
func BenchmarkSystems(b *testing.B) {
	const n, ticks = 200000, 100
	run := func(name string, newLogic func(*world) (logic app.Logic, travelled func() float64)) {
		b.Run(fmt.Sprintf("%s/n=%d", name, n), func(b *testing.B) {
			var travelled func() float64
			room, err := app.Open(b.Context(), app.Manual(), app.System(name,
				func(db *database.DB, pos *database.Component[Position], vel *database.Component[Velocity]) (logic app.Logic) {
					w := &world{DB: db, pos: pos, vel: vel}
					w.SpawnMany(n, w.moving()...)
					logic, travelled = newLogic(w)
					return logic
				}))
			require.NoError(b, err)
			passes := repeat(b, func() {
				for range ticks {
					require.NoError(b, room.Step())
				}
			})
			require.InDelta(b, 2*n*ticks*passes, travelled(), 0)
			require.NoError(b, room.Close())
			perEntity(b, n*ticks)
		})
	}
	run("slices", func(*world) (app.Logic, func() float64) {
		positions, velocities := make([]Position, n), slices.Repeat([]Velocity{{1, 1}}, n)
		return app.Task(func(core.Step) { move(positions, velocities) }), func() float64 { return distance(positions) }
	})
	run("batched", func(w *world) (app.Logic, func() float64) {
		return w.movers().ChunkSystem(func(_ *batches.Pass, chunk batches.Chunk2[Position, Velocity]) {
			move(chunk.Columns())
		}), w.travelled
	})
	run("lookup", func(w *world) (app.Logic, func() float64) {
		moving := groups.New(w.DB, groups.With(w.pos, w.vel))
		return app.Task(func(core.Step) { moveMembers(w.pos, w.vel, moving) }), w.travelled
	})
}

// churn is some nanoseconds of arithmetic per entity. It adds 1 to each X.
//
//go:noinline
func churn(positions []Position, velocities []Velocity) {
	for i := range positions {
		y := positions[i].Y
		for range 9 {
			y = y*0.5 + velocities[i].Y
		}
		positions[i] = Position{positions[i].X + velocities[i].X, y}
	}
}

func BenchmarkParallel(b *testing.B) {
	parallel := func(pass func(*movers)) func(*testing.B, int) {
		return func(b *testing.B, n int) {
			w := newWorld()
			keys := w.spawn(n, w.moving()...)
			batch := w.movers()
			passes := repeat(b, func() { pass(batch) })
			require.InDelta(b, n*passes, sumByKey(w.pos, keys), 0)
		}
	}
	sized(b, "one", parallel(func(batch *movers) {
		for chunk := range batch.Chunks() {
			churn(chunk.Columns())
		}
	}))
	sized(b, "all", parallel(func(batch *movers) {
		batch.Parallel(func(chunk batches.Chunk2[Position, Velocity], _ *database.Buffer) { churn(chunk.Columns()) })
	}))
}
