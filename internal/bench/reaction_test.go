package bench

// These benchmarks time what it costs to react to a change. Each runs inside a
// room, and one operation is one tick in which every entity changes.

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/batches"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// A benchRoom is a running room whose entities each have a random position.
type benchRoom struct {
	*world
	room *app.Room
	keys []core.Key
}

// inRoom runs a benchmark in rooms of two sizes, and reports its time per entity.
func inRoom(b *testing.B, name string, run func(*testing.B, benchRoom)) {
	for _, n := range []int{16000, 160000} {
		b.Run(fmt.Sprintf("%s/n=%d", name, n), func(b *testing.B) {
			room, err := app.NewRoom(app.Manual(), app.Logger(slog.New(slog.DiscardHandler)))
			require.NoError(b, err)
			require.NoError(b, room.Start())
			db := room.DB()
			w := &world{DB: db, pos: database.Register[Position](db), vel: database.Register[Velocity](db)}
			keys, dice := make([]core.Key, n), rand.New(rand.NewPCG(1, 2))
			for i := range keys {
				keys[i] = db.Spawn(w.pos.Of(Position{1000 * dice.Float64(), 1000 * dice.Float64()}))
			}
			run(b, benchRoom{w, room, keys})
			require.NoError(b, room.Close())
			perEntity(b, n)
		})
	}
}

// tick times ticks in which a system calls work, and returns how many ran. The
// first few are not timed, so that a journal of eight ticks has reached its size.
func (r benchRoom) tick(b *testing.B, work func()) (ticks int) {
	const warmUp = 11
	require.NoError(b, r.room.Add("work", app.Task(func(core.Step) { work() })))
	step := func() { require.NoError(b, r.room.Step()) }
	for range warmUp {
		step()
	}
	return warmUp + repeat(b, step)
}

// writer returns a pass that adds 1 to every position's X.
func (r benchRoom) writer() func() {
	all := batches.New1(r.pos)
	return func() {
		for p := range all.All() {
			p.X++
		}
	}
}

func (r benchRoom) withPosition() *groups.Group { return groups.New(r.DB, groups.With(r.pos)) }
func (r benchRoom) withVelocity() *groups.Group { return groups.New(r.DB, groups.With(r.vel)) }

// xs returns every position's X, in the order of the keys.
func (r benchRoom) xs() []float64 {
	xs := make([]float64, len(r.keys))
	for i, key := range r.keys {
		p, _ := r.pos.Get(key)
		xs[i] = p.X
	}
	return xs
}

// requireWritten checks that every X has been written so many times since xs returned before.
func (r benchRoom) requireWritten(b *testing.B, before []float64, times int) {
	for i, x := range r.xs() {
		require.InDelta(b, before[i]+float64(times), x, 0.01)
	}
}

func (r benchRoom) newJournal(b *testing.B) *database.Journal {
	journal, err := r.NewJournal()
	require.NoError(b, err)
	require.NoError(b, journal.Include(r.pos))
	return journal
}

func BenchmarkWrite(b *testing.B) {
	inRoom(b, "plain", func(b *testing.B, r benchRoom) {
		before := r.xs()
		r.requireWritten(b, before, r.tick(b, r.writer()))
	})
	inRoom(b, "subscriber", func(b *testing.B, r benchRoom) {
		heard := 0
		r.pos.Changed().Subscribe(func(database.ValueEvent[Position]) { heard++ })
		ticks := r.tick(b, r.writer())
		require.Equal(b, ticks*len(r.keys), heard)
	})
	inRoom(b, "reactive", func(b *testing.B, r benchRoom) {
		heard := 0
		require.NoError(b, r.room.Add("react", reactive.ToData(r.withPosition(), reactive.Values(r.pos), func(core.Key, Position) { heard++ })))
		ticks := r.tick(b, r.writer())
		require.Equal(b, ticks*len(r.keys), heard)
	})
	inRoom(b, "sum", func(b *testing.B, r benchRoom) {
		total := computeds.Sum(computeds.Map(r.withPosition(), r.pos, func(p Position) int { return int(p.X) }))
		r.tick(b, r.writer())
		want := 0
		for _, x := range r.xs() {
			want += int(x)
		}
		require.Equal(b, want, total.Get())
	})
	inRoom(b, "top", func(b *testing.B, r benchRoom) {
		top := computeds.Top(computeds.Map(r.withPosition(), r.pos, func(p Position) float64 { return p.X }), 10, computeds.Descending)
		r.tick(b, r.writer())
		var got []float64
		for key := range top.All() {
			p, _ := r.pos.Get(key)
			got = append(got, p.X)
		}
		want := r.xs()
		slices.Sort(want)
		slices.Reverse(want)
		require.Equal(b, want[:10], got)
	})
	inRoom(b, "journal", func(b *testing.B, r benchRoom) {
		journal, write, before := r.newJournal(b), r.writer(), r.xs()
		const window = 8
		kept := make([]database.Checkpoint, 0, window+1)
		ticks := r.tick(b, func() {
			if kept = append(kept, journal.Checkpoint()); len(kept) > window {
				kept = slices.Delete(kept, 0, 1)
				journal.Forget(kept[0])
			}
			write()
		})
		require.NoError(b, journal.Rewind(kept[0]))
		r.requireWritten(b, before, ticks-window)
	})
	inRoom(b, "transforms", func(b *testing.B, r benchRoom) { // in trees of a root and three children
		space, tree := transforms.Of2D(r.DB), relations.HierarchyOf(r.DB)
		for i, key := range r.keys {
			space.Local().Set(key, transforms.Transform2D{})
			if i%4 != 0 {
				require.NoError(b, tree.SetParent(key, r.keys[i-i%4]))
			}
		}
		all := batches.New1(space.Local())
		ticks := r.tick(b, func() {
			for t := range all.All() {
				t.Position[0]++
			}
		})
		for i, key := range r.keys {
			placed, _ := space.World().Get(key)
			depth := 1 + min(i%4, 1)
			require.InDelta(b, depth*ticks, placed.Position[0], 0)
		}
	})
}

// addRemoveEach times ticks that give each entity a velocity and then take each
// away, outside any loop. It returns how many velocities were added.
func (r benchRoom) addRemoveEach(b *testing.B) (added int) {
	ticks := r.tick(b, func() {
		for _, key := range r.keys {
			r.vel.Set(key, Velocity{})
		}
		added += r.vel.Count()
		for _, key := range r.keys {
			r.vel.Remove(key)
		}
	})
	require.Equal(b, ticks*len(r.keys), added)
	require.Zero(b, r.vel.Count())
	return added
}

// addRemoveInARoom is the part of [BenchmarkAddRemove] that runs in a system.
func addRemoveInARoom(b *testing.B) {
	inRoom(b, "direct", func(b *testing.B, r benchRoom) { r.addRemoveEach(b) })
	inRoom(b, "loop", func(b *testing.B, r benchRoom) { // where the changes are queued
		all, added := r.withPosition(), 0
		ticks := r.tick(b, func() {
			for key := range all.All() {
				r.vel.Set(key, Velocity{})
			}
			added += r.vel.Count()
			for key := range all.All() {
				r.vel.Remove(key)
			}
		})
		require.Equal(b, ticks*len(r.keys), added)
		require.Zero(b, r.vel.Count())
	})
	inRoom(b, "lifecycle", func(b *testing.B, r benchRoom) {
		calls := 0
		count := func(core.Key) { calls++ }
		require.NoError(b, r.room.Add("life", reactive.Lifecycle(r.withVelocity(), count, count)))
		added := r.addRemoveEach(b)
		require.Equal(b, 2*added, calls)
	})
	inRoom(b, "timer", func(b *testing.B, r benchRoom) {
		expired := 0
		wait := reactive.PerMember(func(core.Key) reactive.Trigger[struct{}] { return reactive.Delay(time.Hour) })
		require.NoError(b, r.room.Add("expire", reactive.ToEntity(r.withVelocity(), wait, func(core.Key) { expired++ })))
		r.addRemoveEach(b)

		// Every timer was cancelled, so only that of a member that stays goes off.
		require.NoError(b, r.room.Remove("work"))
		r.vel.Set(r.keys[0], Velocity{})
		require.NoError(b, r.room.StepBy(2*time.Hour))
		require.Equal(b, 1, expired)
	})
}

// BenchmarkRewind times going back over eight passes that each wrote every position.
func BenchmarkRewind(b *testing.B) {
	inRoom(b, "ticks8", func(b *testing.B, r benchRoom) {
		journal, write, before := r.newJournal(b), r.writer(), r.xs()
		var first database.Checkpoint
		repeatAfter(b, func() {
			first = journal.Checkpoint()
			for range 8 {
				write()
				journal.Checkpoint()
			}
		}, func() { require.NoError(b, journal.Rewind(first)) })
		require.Equal(b, before, r.xs())
	})
}
