package historytest

import (
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Rules 3 and 15.
func TestRewindBeginsANewHistory(t *testing.T) {
	w := newWorld(t, true)
	journal := w.startJournal()
	forgotten := journal.Checkpoint()
	old := w.Spawn(w.point.Of(point{X: 1}))
	kept := journal.Checkpoint()
	w.Destroy(old)
	undone := journal.Checkpoint()
	undos := 0
	journal.OnRewind(func() { undos++ })
	journal.Forget(kept)

	var events []database.Event
	w.Added().Subscribe(func(e database.Event) { events = append(events, e) })
	require.ErrorIs(t, journal.Rewind(forgotten), database.ErrUnreachable)
	assert.Zero(t, w.Epoch())
	require.NoError(t, journal.Rewind(kept))
	assert.Equal(t, []database.Event{{Key: old, Type: database.Added, Origin: database.Rewound}}, events)
	assert.Equal(t, uint64(1), w.Epoch())
	assert.Equal(t, 1, undos)

	w.SpawnMany(10)
	require.ErrorIs(t, journal.Rewind(undone), database.ErrUnreachable)
	require.ErrorIs(t, journal.Rewind(database.Checkpoint{}), database.ErrUnreachable)
	journal.Close()
	require.ErrorIs(t, journal.Rewind(kept), database.ErrUnreachable)
	assert.Equal(t, 11, w.Count())
}

func TestASpawnWhileARewindIsRemovingIsDropped(t *testing.T) {
	w := newWorld(t, true)
	journal := w.startJournal()
	before, checkpoint := w.describe(), journal.Checkpoint()
	w.Spawn(w.tag.Of(tag{}))
	w.Removing().Subscribe(func(database.Event) {
		w.point.Set(w.Spawn(database.Named(core.Entity().Forge("debris"))), point{})
	})
	require.NoError(t, journal.Rewind(checkpoint))
	assert.Equal(t, before, w.describe())
}

func TestAJournalRefusesWhatWouldAlias(t *testing.T) {
	db := database.New()
	journal, err := db.NewJournal()
	require.NoError(t, err)
	require.ErrorContains(t, journal.Include(database.Register[[]int](db)), "Clone")
	require.ErrorContains(t, journal.Include(database.Register[int](database.New())), "another world")
}

func TestAJournalsMemoryFollowsItsWindow(t *testing.T) {
	heap := func() int {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	w := newWorld(t, false)
	keys := make([]core.Key, 200_000)
	w.SpawnInto(keys, w.point.Of(point{}))
	before, journal := heap(), w.startJournal()
	for tick := range 2000 {
		checkpoint := journal.Checkpoint()
		for _, key := range keys[100*tick:][:100] {
			w.point.Set(key, point{X: 1})
		}
		journal.Forget(checkpoint)
	}
	assert.Less(t, heap()-before, 1<<20)
	runtime.KeepAlive(w)
	runtime.KeepAlive(keys)
}

// into rewrites an image for another world, as loading one from a file would.
func into(w *world, image *database.Image) *database.Image {
	for _, tables := range [][]database.Table{image.Tables, image.Sparse} {
		for _, table := range tables {
			for i := range table.Columns {
				table.Columns[i].Component, _ = w.Component(table.Columns[i].Component.Name())
			}
		}
	}
	return image
}

// Rules 10, 14 and 15: a restored world, whatever it held before, goes on like
// the one that was captured.
func TestRestoreIsExact(t *testing.T) {
	forSeeds(t, 1, func(r *run, random *rand.Rand) {
		t, saved, restored := r.t, r.newWorld(false), r.newWorld(true)
		journal := restored.startJournal()
		checkpoint := journal.Checkpoint()
		var image database.Image
		for range 20 {
			saved.play(random.Uint64())
			restored.play(random.Uint64())
			require.NoError(t, saved.Capture(&image))
		}
		stop := restored.Events().Subscribe(func(e database.AnyEvent) { require.Equal(t, database.Restored, e.Origin) })
		require.NoError(t, restored.Restore(into(restored, &image)))
		stop()
		assert.Equal(t, uint64(1), restored.Epoch())
		assert.False(t, journal.Reaches(checkpoint))
		for range 20 {
			require.Equal(t, saved.describe(), restored.describe())
			seed := random.Uint64()
			saved.play(seed)
			restored.play(seed)
		}
	})
}

func TestRestoreKeepsARetiredSlotOutOfUse(t *testing.T) {
	const lastGeneration = 1<<24 - 1
	w := newWorld(t, true)
	require.NoError(t, w.Restore(&database.Image{Free: []database.FreeSlot{{Slot: 0, Generation: lastGeneration}}}))
	journal := w.startJournal()
	key := w.Spawn()
	checkpoint, before := journal.Checkpoint(), w.describe()
	w.Destroy(key)
	var image database.Image
	require.NoError(t, w.Capture(&image))
	assert.Equal(t, []uint32{0}, image.Retired)

	require.NoError(t, journal.Rewind(checkpoint))
	assert.Equal(t, before, w.describe())
	require.NoError(t, w.Restore(&image))
	assert.Equal(t, uint32(1), w.Spawn().Slot())
}

func TestAnInconsistentImageIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*database.Image){
		"listed twice":      func(i *database.Image) { i.Retired = []uint32{0} },
		"beyond the":        func(i *database.Image) { i.Free = []database.FreeSlot{{Slot: 1 << 31}} },
		"which no key can":  func(i *database.Image) { i.Free = []database.FreeSlot{{Slot: 1, Generation: 1 << 24}} },
		"not the allocated": func(i *database.Image) { i.Tables[0].Keys[0] = core.Key{} },
		"must be a []":      func(i *database.Image) { i.Tables[0].Columns[0].Values = []int{1} },
		"of length 1":       func(i *database.Image) { i.Tables[0].Columns[0].Values = []point{} },
		"is nil":            func(i *database.Image) { i.Tables[0].Columns[0].Component = nil },
		"wrong kind":        func(i *database.Image) { i.Tables[0].Columns = i.Sparse[0].Columns },
		"one table":         func(i *database.Image) { i.Sparse = append(i.Sparse, i.Sparse[0]) },
		"no such entity":    func(i *database.Image) { i.Sparse[0].Keys[0] = core.KeyFromBits(1 << 60) },
		"bound twice":       func(i *database.Image) { i.Names = append(i.Names, i.Names[0]) },
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t, true)
			w.Spawn(w.point.Of(point{X: 1}), w.charge.Of(2), database.Named(core.Entity().Forge("one")))
			before := w.describe()
			var image database.Image
			require.NoError(t, w.Capture(&image))
			spoil(&image)
			require.ErrorContains(t, w.Restore(&image), want)
			assert.Equal(t, before, w.describe())
			assert.Zero(t, w.Epoch())
		})
	}
}
