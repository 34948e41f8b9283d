package database_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// read returns the lists that are not empty, for a reader of one component.
func read(r *database.Reader) map[string][]core.Key {
	changes, lists := r.Read(), map[string][]core.Key{}
	add := func(name string, keys []core.Key) {
		if len(keys) != 0 {
			lists[name] = append(lists[name], keys...)
		}
	}
	add("destroyed", changes.Destroyed)
	add("spawned", changes.Spawned)
	add("added", changes.Components[0].Added)
	add("removed", changes.Components[0].Removed)
	for _, rows := range changes.Components[0].Written {
		add("written", rows.Keys())
	}
	return lists
}

func TestEachReaderGetsTheDifferenceSinceItLastAsked(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		type lists = map[string][]core.Key
		k := w.spawnKeys(4, w.health.Of(1))
		bare := w.Spawn()
		fast, slow := w.NewReader(w.health), w.NewReader(w.health)
		assert.Equal(t, lists{"spawned": append(k[:4:4], bare), "added": k}, read(fast))
		slow.Read()
		assert.Empty(t, read(fast))

		w.health.Set(bare, 1)
		w.health.Remove(k[3])
		brief := w.Spawn(w.health.Of(1))
		w.writeAll(1)
		assert.Equal(t, lists{"spawned": {brief}, "added": {bare, brief}, "removed": {k[3]}, "written": k[:3]}, read(fast))

		w.health.Set(k[3], 5)
		w.Destroy(brief)
		w.Destroy(k[0])
		assert.Equal(t, lists{"destroyed": {brief, k[0]}, "added": {k[3]}}, read(fast))
		assert.Equal(t, lists{"destroyed": {k[0]}, "added": {bare}, "written": {k[3], k[1], k[2]}}, read(slow))

		fast.Close()
		assert.True(t, w.health.Tracked())
		slow.Close()
		slow.Close()
		assert.False(t, w.health.Tracked())
		w.Spawn(w.health.Of(1))
		assert.Empty(t, read(slow))
	})
}

// Rule 3: a key that is handed out again stands for another entity.
func TestAReaderFollowsRewindsAndRestores(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		type lists = map[string][]core.Key
		old := w.Spawn(w.poison.Of(1))
		var image database.Image
		require.NoError(t, w.Capture(&image, database.Skip(func(c database.AnyComponent) bool { return c == w.route })))
		j, r := w.newJournal(t), w.NewReader(w.poison)
		before := j.Checkpoint()
		key := w.Spawn(w.poison.Of(2))
		w.poison.Set(old, 3)
		r.Read()

		require.NoError(t, j.Rewind(before))
		require.Equal(t, key, w.Spawn())
		assert.Equal(t, lists{"destroyed": {key}, "spawned": {key}, "written": {old}}, read(r))

		require.NoError(t, w.Restore(&image))
		got := read(r)
		assert.ElementsMatch(t, []core.Key{old, key}, got["destroyed"])
		delete(got, "destroyed")
		assert.Equal(t, lists{"spawned": {old}, "added": {old}}, got)
	})
}

func TestAReaderThatNeverAsksStaysSmall(t *testing.T) {
	w := newWorld(t, database.Debug(false))
	w.NewReader(w.health).Read()
	churn := func() {
		for range 5000 {
			key := w.Spawn(w.health.Of(1))
			w.health.Set(key, 2)
			w.Destroy(key)
		}
	}
	assert.Zero(t, testing.AllocsPerRun(5, churn))
}

func TestAFewWritesInALargeWorldAreReadAsWithDebug(t *testing.T) {
	for _, debug := range []bool{false, true} {
		db := database.New(database.Debug(debug))
		number := database.Register[int](db)
		db.SpawnMany(10_000, number.Of(0))
		reader := db.NewReader(number)
		keys := slices.Clone(reader.Read().Spawned)
		for _, i := range []int{900, 8, 7, 20, 9999} {
			number.Set(keys[i], 1)
		}
		db.Destroy(keys[20]) // the last entity takes its row
		number.Set(db.Spawn(number.Of(0)), 1)
		var rows [][2]int
		for _, run := range reader.Read().Components[0].Written {
			rows = append(rows, [2]int{run.From, run.To})
		}
		assert.Equal(t, [][2]int{{7, 9}, {20, 21}, {900, 901}}, rows)
	}
}
