package database_test

import (
	"runtime"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

func TestGrowingAheadKeepsEveryValue(t *testing.T) {
	type wide struct {
		N     int
		Label Label
		_     [200]byte
	}
	type apart wide
	const n = 70_000
	w := newWorld(t, database.GrowAhead(), database.Debug(false))
	inTable, sparse := database.Register[wide](w.DB), database.Register[apart](w.DB, database.Sparse())
	keys := make([]core.Key, n)
	for i := range keys {
		keys[i] = w.Spawn(inTable.Of(wide{N: -1, Label: "x"}), w.health.Of(Health(i)))
		sparse.Set(keys[i], apart{N: i, Label: "y"})
		inTable.Set(keys[i/2], wide{N: i / 2, Label: "x"}) // also while the next memory is being made
	}
	require.NoError(t, w.Check())
	for i, key := range keys[:n/2] {
		require.True(t, get(t, inTable, key) == wide{N: i, Label: "x"} && get(t, sparse, key).N == i && get(t, w.health, key) == Health(i), i)
	}
}

func TestReservedStorageDoesNotGrowAhead(t *testing.T) {
	const n = 400_000
	w := newWorld(t, database.GrowAhead(), database.Debug(false))
	w.Reserve(n, w.pos)
	a := w.ArchetypeOf(w.Spawn(w.pos.Of(Position{})))
	before := a.Bytes()
	var start, end runtime.MemStats
	runtime.ReadMemStats(&start)
	for range n - 1 {
		w.Spawn(w.pos.Of(Position{}))
	}
	runtime.ReadMemStats(&end)
	assert.Less(t, end.TotalAlloc-start.TotalAlloc, uint64(n), "the runtime may allocate a little, but one more column takes 8 bytes a row")
	assert.Equal(t, before, a.Bytes())
}

func TestAPrefabThatNobodyHoldsIsCollected(t *testing.T) {
	w := newWorld(t)
	kept := w.prefab(t, w.label.Of("kept"))
	var prefabs []weak.Pointer[database.Prefab]
	for i := range 1000 {
		prefab, err := w.NewPrefab(w.health.Of(Health(i)))
		require.NoError(t, err)
		w.inLoop(func() { w.Spawn(kept, prefab.Value()) })
		prefabs = append(prefabs, weak.Make(prefab))
	}
	alive := func() (n int) {
		runtime.GC()
		for _, p := range prefabs {
			if p.Value() != nil {
				n++
			}
		}
		return n
	}
	assert.LessOrEqual(t, alive(), 65, "a cache has the last few")
	w.Shrink()
	assert.Zero(t, alive())
	assert.Equal(t, Label("kept"), get(t, w.label, w.Spawn(kept)))
}

func TestAPrefabOutlastsTheArchetypesThatARewindDrops(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		prefab, key, j := w.prefab(t, w.label.Of("orc")), w.Spawn(), w.newJournal(t)
		before := j.Checkpoint()
		w.Edit(w.Spawn(), prefab)
		w.Spawn(prefab)
		w.Removing().Subscribe(func(database.Event) { w.Edit(key, prefab) })
		require.NoError(t, j.Rewind(before))
		assert.Equal(t, w.ArchetypeOf(key), w.ArchetypeOf(w.Spawn(prefab)))
		assert.Equal(t, 2, w.label.Count())
	})
}

func TestShrinkGivesBackWhatEmptyArchetypesHeld(t *testing.T) {
	heap := func() int {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	const n = 1 << 10
	w := newWorld(t)
	var marks []database.Value
	for range 10 {
		w.ForgetTypes()
		marks = append(marks, database.Register[int](w.DB).Of(1))
	}
	w.Events().Subscribe(func(database.AnyEvent) {})
	before := heap()
	for i := range n {
		var values []database.Value
		for bit, mark := range marks {
			if i>>bit&1 != 0 {
				values = append(values, mark)
			}
		}
		w.Destroy(w.Spawn(values...))
	}
	w.Shrink()
	assert.Less(t, (heap()-before)/n, 1000, "bytes for each archetype")
	assert.True(t, w.Destroy(w.Spawn(marks...)))
	require.NoError(t, w.Check())
}
