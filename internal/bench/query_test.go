package bench

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

type movers = batches.Batch2[Position, Velocity]

func (w *world) movers(options ...batches.Option) *movers {
	return batches.New2(w.pos, w.vel, append(options, batches.ReadOnly(w.vel))...)
}

// move is the work of every query. It is not inlined, so that the floor and the
// chunks run the very same instructions.
//
//go:noinline
func move(positions []Position, velocities []Velocity) {
	velocities = velocities[:len(positions)]
	for i := range positions {
		positions[i].X += velocities[i].X
		positions[i].Y += velocities[i].Y
	}
}

func moveChunks(b *movers) {
	for chunk := range b.Chunks() {
		move(chunk.Columns())
	}
}

func moveAll(b *movers) {
	for p, v := range b.All() {
		p.X += v.X
		p.Y += v.Y
	}
}

func moveEach(b *movers) {
	b.Each(func(_ core.Key, p *Position, v *Velocity) {
		p.X += v.X
		p.Y += v.Y
	})
}

func query(populate func(w *world, n int), pass func(*movers)) func(*testing.B, int) {
	return func(b *testing.B, n int) {
		w := newWorld()
		populate(w, n)
		batch := w.movers()
		passes := repeat(b, func() { pass(batch) })
		require.InDelta(b, 2*n*passes, w.travelled(), 0)
	}
}

func amongStill(w *world, n int) {
	w.SpawnMany(10*n, zero(w.pos))
	w.SpawnMany(n, w.moving()...)
}

func BenchmarkQuery(b *testing.B) {
	sized(b, "slices", func(b *testing.B, n int) {
		positions, velocities := make([]Position, n), slices.Repeat([]Velocity{{1, 1}}, n)
		passes := repeat(b, func() { move(positions, velocities) })
		require.InDelta(b, 2*n*passes, distance(positions), 0)
	})
	sized(b, "chunks", query(amongStill, moveChunks))
	sized(b, "each", query(amongStill, moveAll))
	sized(b, "keyed", query(amongStill, moveEach))

	positions, err := batches.Flat[float64, Position]()
	require.NoError(b, err)
	velocities, err := batches.Flat[float64, Velocity]()
	require.NoError(b, err)
	sized(b, "vector", query(amongStill, func(batch *movers) {
		for chunk := range batch.Chunks() {
			p, v := chunk.Columns()
			batches.AddScaled(positions(p), velocities(v), 1)
		}
	}))

	sized(b, "archetypes32", query(func(w *world, n int) { w.scatter(n, 5, w.moving()...) }, moveChunks))
	sized(b, "archetypes256", query(func(w *world, n int) {
		w.SpawnMany(n, w.moving()...)
		w.scatter(4*n, 8, zero(w.pos))
	}, moveChunks))

	sized(b, "sparse", func(b *testing.B, n int) {
		w, tag, _ := tagged(n)
		batch := w.movers(batches.With(tag))
		passes := repeat(b, func() { moveAll(batch) })
		require.InDelta(b, 2*n*passes, w.travelled(), 0)
	})
	sized(b, "sparseByKey", func(b *testing.B, n int) {
		w, tag, _ := tagged(n)
		group := w.movers(batches.With(tag)).Group()
		passes := repeat(b, func() { moveMembers(w.pos, w.vel, group) })
		require.InDelta(b, 2*n*passes, w.travelled(), 0)
	})
	// The same again, for a program that keeps a slice of the keys itself.
	sized(b, "sparseByList", func(b *testing.B, n int) {
		w, _, keys := tagged(n)
		passes := repeat(b, func() { moveByKey(w.pos, w.vel, keys) })
		require.InDelta(b, 2*n*passes, w.travelled(), 0)
	})
}

// tagged returns a world of 10n moving entities, every tenth with a sparse tag.
func tagged(n int) (w *world, tag database.AnyComponent, keys []core.Key) {
	type Tag struct{}
	w = newWorld()
	handle := database.Register[Tag](w.DB, database.Sparse())
	for i, key := range w.spawn(10*n, w.moving()...) {
		if i%10 == 0 {
			handle.Set(key, Tag{})
			keys = append(keys, key)
		}
	}
	return w, handle, keys
}

func moveByKey(pos *database.Component[Position], vel *database.Component[Velocity], keys []core.Key) {
	for _, key := range keys {
		p, _ := pos.Ref(key)
		v, _ := vel.Get(key)
		p.X += v.X
		p.Y += v.Y
	}
}

func moveMembers(pos *database.Component[Position], vel *database.Component[Velocity], group *groups.Group) {
	for key := range group.All() {
		p, _ := pos.Ref(key)
		v, _ := vel.Get(key)
		p.X += v.X
		p.Y += v.Y
	}
}

func BenchmarkRandom(b *testing.B) {
	sized(b, "get", func(b *testing.B, n int) {
		w := newWorld()
		keys := w.spawn(n, w.pos.Of(Position{X: 1}))
		rand.New(rand.NewPCG(1, 2)).Shuffle(n, func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
		total := 0.0
		passes := repeat(b, func() { total += sumByKey(w.pos, keys) })
		require.InDelta(b, n*passes, total, 0)
	})
}

func sumByKey(pos *database.Component[Position], keys []core.Key) float64 {
	sum := 0.0
	for _, key := range keys {
		p, _ := pos.Get(key)
		sum += p.X
	}
	return sum
}
