package bench

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

func (w *world) spawnEach(keys []core.Key) {
	for i := range keys {
		keys[i] = w.Spawn(w.pos.Of(Position{}), w.vel.Of(Velocity{}))
	}
}

func (w *world) spawnEachWide(keys []core.Key) {
	for i := range keys {
		keys[i] = w.Spawn(
			zero(w.c0), zero(w.c1), zero(w.c2), zero(w.c3), zero(w.c4),
			zero(w.c5), zero(w.c6), zero(w.c7), zero(w.c8), zero(w.c9),
		)
	}
}

func BenchmarkCreate(b *testing.B) {
	create := func(spawn func(*world, []core.Key)) func(*testing.B, int) {
		return func(b *testing.B, n int) {
			w, keys := newWorld(), make([]core.Key, n)
			repeatAfter(b, w.Clear, func() { spawn(w, keys) })
			require.Equal(b, n, w.Count())
		}
	}
	sized(b, "one", create((*world).spawnEach))
	sized(b, "wide", create((*world).spawnEachWide))
	sized(b, "bulk", create(func(w *world, keys []core.Key) {
		w.SpawnMany(len(keys), w.pos.Of(Position{}), w.vel.Of(Velocity{}))
	}))
	sized(b, "cold", func(b *testing.B, n int) {
		var w *world
		keys := make([]core.Key, n)
		repeatAfter(b, func() {
			// The scenario starts with room for 1,024 entities.
			w = newWorld()
			w.Reserve(1024, w.pos, w.vel)
		}, func() { w.spawnEach(keys) })
		require.Equal(b, n, w.Count())
	})
}

func BenchmarkDelete(b *testing.B) {
	oneByOne := func(values func(*world) []database.Value) func(*testing.B, int) {
		return func(b *testing.B, n int) {
			w, keys := newWorld(), make([]core.Key, n)
			repeatAfter(b, func() { w.SpawnInto(keys, values(w)...) }, func() {
				for _, key := range keys {
					w.Destroy(key)
				}
			})
			require.Zero(b, w.Count())
		}
	}
	sized(b, "one", oneByOne((*world).moving))
	sized(b, "wide", oneByOne((*world).extras))
	sized(b, "bulk", func(b *testing.B, n int) {
		w := newWorld()
		repeatAfter(b, func() { w.SpawnMany(n, w.moving()...) }, groups.New(w.DB, groups.With(w.pos, w.vel)).DestroyMembers)
		require.Zero(b, w.Count())
	})
}

// addRemove times giving each entity a velocity and then taking each away.
func addRemove(b *testing.B, w *world, keys []core.Key) (passes int) {
	done := 0
	passes = repeat(b, func() {
		for _, key := range keys {
			w.vel.Set(key, Velocity{})
		}
		done += w.vel.Count()
		for _, key := range keys {
			w.vel.Remove(key)
		}
	})
	require.Equal(b, passes*len(keys), done)
	require.Zero(b, w.vel.Count())
	return passes
}

func BenchmarkAddRemove(b *testing.B) {
	sized(b, "one", func(b *testing.B, n int) {
		w := newWorld()
		addRemove(b, w, w.spawn(n, zero(w.pos)))
	})
	wide := func(options ...database.ComponentOption) func(*testing.B, int) {
		return func(b *testing.B, n int) {
			w := newWorld(options...)
			addRemove(b, w, w.spawn(n, append(w.extras(), zero(w.pos))...))
		}
	}
	sized(b, "wide", wide())
	sized(b, "sparse", wide(database.Sparse()))
	sized(b, "bulk", func(b *testing.B, n int) {
		w := newWorld()
		w.SpawnMany(n, zero(w.pos))
		placed, moving := groups.New(w.DB, groups.With(w.pos)), groups.New(w.DB, groups.With(w.pos, w.vel))
		done := 0
		passes := repeat(b, func() {
			placed.EditMembers(w.vel.Of(Velocity{}))
			done += moving.Count()
			moving.EditMembers(w.vel.Without())
		})
		require.Equal(b, passes*n, done)
		require.Zero(b, moving.Count())
	})
	addRemoveInARoom(b)
}

func BenchmarkWorld(b *testing.B) {
	b.Run("new", func(b *testing.B) {
		b.ReportAllocs()
		var db *database.DB
		for b.Loop() {
			db = database.New()
		}
		require.Zero(b, db.Count())
	})
}
