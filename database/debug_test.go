package database_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/database"
)

// Rule 7.
func TestDebugNamesASecondGoroutine(t *testing.T) {
	w := newWorld(t, database.Debug(true))
	key := w.Spawn(w.health.Of(1))
	for name, call := range map[string]func(){
		"Spawn":     func() { w.Spawn(w.health.Of(1)) },
		"SpawnMany": func() { w.SpawnMany(2) },
		"Set":       func() { w.health.Set(key, 2) },
		"Ref":       func() { w.health.Ref(key) },
		"Remove":    func() { w.health.Remove(key) },
		"Edit":      func() { w.Edit(key) },
		"Destroy":   func() { w.Destroy(key) },
		"Clear":     w.Clear,
		"a loop":    w.Hold,
		"Settle":    w.Settle,
	} {
		w.InTheMiddleOfACall(func() {
			assert.PanicsWithValue(t, "database: two goroutines are using one world at once: only its owner may; "+
				"from another, use Room.Post or Room.Do, or observe a stream", call, name)
		})
	}

	done := make(chan bool)
	go func() { done <- w.Destroy(key) }()
	assert.True(t, <-done, "a world may be handed to another goroutine")
}

func TestCheckFindsABrokenWorld(t *testing.T) {
	w := newWorld(t)
	keys := w.spawnKeys(2, w.health.Of(1))
	require.NoError(t, w.Check())
	w.ArchetypeOf(keys[0]).Rows().Keys()[0] = keys[1]
	require.ErrorContains(t, w.Check(), "row 0 of table 1")
}
