package bench

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

func liveBytes() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}

// measured returns how many bytes what build returns keeps alive.
func measured[T any](build func() T) (built T, bytes float64) {
	before := liveBytes()
	built = build()
	return built, liveBytes() - before
}

// BenchmarkGrowth runs each kind of growth at two sizes, ten times apart. Equal
// figures mean that time and memory grow no faster than the work.
func BenchmarkGrowth(b *testing.B) {
	at := func(name string, large int, run func(*testing.B, int)) {
		for _, n := range []int{large / 10, large} {
			b.Run(fmt.Sprintf("%s/n=%d", name, n), func(b *testing.B) { run(b, n) })
		}
	}
	at("entities", 10_000_000, growEntities(false))
	at("ahead", 10_000_000, growEntities(false, database.GrowAhead()))
	at("reserved", 10_000_000, growEntities(true))
	at("archetypes", 10_000, growArchetypes)
	at("emptyArchetypes", 10_000, loopPastEmptyArchetypes)
	at("groups", 1000, growGroups)
	at("rooms", 1000, growRooms)
}

// growEntities spawns one at a time, 10,000 to a tick.
func growEntities(reserve bool, options ...database.Option) func(*testing.B, int) {
	return func(b *testing.B, n int) {
		const perTick, componentBytes = 10_000, 32
		var worst, total time.Duration
		var bytes float64
		for b.Loop() {
			var w *world
			w, bytes = measured(func() *world {
				w := worldOf(database.New(options...))
				if reserve {
					w.Reserve(n, w.pos, w.vel)
				}
				for w.Count() < n {
					began := time.Now()
					for range perTick {
						w.Spawn(w.pos.Of(Position{}), w.vel.Of(Velocity{}))
					}
					took := time.Since(began)
					worst, total = max(worst, took), total+took
				}
				return w
			})
			require.Equal(b, n, w.Count())
		}
		b.ReportMetric(float64(total)/float64(b.N*n), "ns/entity")
		b.ReportMetric(bytes/float64(n)-componentBytes, "extra-B/entity")
		b.ReportMetric(worst.Seconds()*1000, "worst-ms/tick")
	}
}

// marks returns 14 components, enough to tell 16,384 archetypes apart.
func (w *world) marks() []database.Value {
	return append(w.extras(),
		zero(database.Register[Extra[[10]int]](w.DB)), zero(database.Register[Extra[[11]int]](w.DB)),
		zero(database.Register[Extra[[12]int]](w.DB)), zero(database.Register[Extra[[13]int]](w.DB)))
}

// diversify spawns a moving entity in each of n archetypes.
func (w *world) diversify(n int) {
	marks := w.marks()
	for i := range n {
		w.Spawn(append(w.moving(), subset(marks, i)...)...)
	}
}

func growArchetypes(b *testing.B, n int) {
	build := func() *world {
		w := newWorld()
		w.movers()
		w.diversify(n)
		return w
	}
	for b.Loop() {
		build()
	}
	w, bytes := measured(build)
	require.Len(b, slices.Collect(w.Archetypes()), n)
	perItem(b, n, "archetype", bytes)
}

func loopPastEmptyArchetypes(b *testing.B, n int) {
	const movers = 1000
	w := newWorld()
	w.diversify(n)
	w.Clear()
	w.SpawnMany(movers, w.moving()...)
	batch := w.movers()
	passes := repeat(b, func() { moveChunks(batch) })
	require.InDelta(b, 2*movers*passes, w.travelled(), 0)
	perEntity(b, movers)
}

// growGroups adds and removes a component among n subscribed groups that it does
// not affect.
func growGroups(b *testing.B, n int) {
	const entities = 16000
	w := newWorld()
	keys := w.spawn(entities, zero(w.pos))
	extras, events := slices.Collect(w.Components())[2:], 0
	_, bytes := measured(func() *world {
		for i := range n {
			g := groups.New(w.DB, groups.With(w.pos), groups.Without(subset(extras, i)...))
			g.Events().Subscribe(func(database.Event) { events++ })
		}
		return w
	})
	addRemove(b, w, keys)
	require.Zero(b, events)
	perEntity(b, entities)
	b.ReportMetric(bytes/float64(n), "B/group")
}

// growRooms ticks n rooms, each with its own fx app and 100 moving entities.
func growRooms(b *testing.B, n int) {
	const entities = 100
	rooms := app.NewRooms(app.Manual(), app.System("move",
		func(db *database.DB, pos *database.Component[Position], vel *database.Component[Velocity]) app.Logic {
			w := &world{DB: db, pos: pos, vel: vel}
			w.SpawnMany(entities, w.moving()...)
			return w.movers().ChunkSystem(func(_ *batches.Pass, chunk batches.Chunk2[Position, Velocity]) {
				move(chunk.Columns())
			})
		}))
	open, bytes := measured(func() []*app.Room {
		for i := range n {
			_, err := rooms.Open(b.Context(), fmt.Sprint(i))
			require.NoError(b, err)
		}
		return rooms.List()
	})
	ticks := repeat(b, func() {
		for _, room := range open {
			if err := room.Step(); err != nil {
				b.Fatal(err)
			}
		}
	})
	last := &world{pos: database.Register[Position](open[n-1].DB())}
	require.InDelta(b, 2*entities*ticks, last.travelled(), 0)
	require.NoError(b, rooms.Close())
	perItem(b, n, "room", bytes)
}

func perItem(b *testing.B, n int, item string, bytes float64) {
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/"+item)
	b.ReportMetric(bytes/float64(n), "B/"+item)
}

func TestReservedEntitiesTakeAtMost28BytesBeyondTheirComponents(t *testing.T) {
	const n = 200_000
	w, bytes := measured(func() *world {
		w := newWorld()
		w.Reserve(n, w.pos, w.vel)
		w.SpawnMany(n, w.moving()...)
		return w
	})
	require.LessOrEqual(t, bytes/n-32, 28.0)

	g, bytes := measured(func() *groups.Group {
		g := groups.New(w.DB, groups.With(w.pos))
		g.Events().Subscribe(func(database.Event) {})
		return g
	})
	require.Equal(t, n, g.Count())
	require.Less(t, bytes/n, 0.5, "a group takes no memory per entity")
}
