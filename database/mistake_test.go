package database_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A programmer's mistake panics before anything has changed, with a message that
// names the thing and the remedy.
func TestMistakesPanicWithARemedy(t *testing.T) {
	w, other := newWorld(t), newWorld(t)
	keys := w.spawnKeys(2, w.route.OfEach(make([]Route, 2)))
	rows, name := w.ArchetypeOf(keys[0]).Rows(), database.Named(ships.Forge("one"))
	for _, c := range []struct {
		message string
		mistake func()
	}{
		{"a zero Value: make one with Component.Of", func() { w.Spawn(database.Value{}) }},
		{"health belongs to another world: register it in this one", func() { w.Spawn(other.health.Of(1)) }},
		{"health belongs to another world", func() { w.Reserve(1, other.health) }},
		{"health belongs to another world", func() { other.health.Peek(rows) }},
		{"the prefab belongs to another world: make it in this one", func() { w.Spawn(other.prefab(t)) }},
		{"health is already registered with other options", func() { database.Register[Health](w.DB, database.Sparse()) }},
		{"health is already registered with other options", func() { database.Register[Health](w.DB, database.Name("life")) }},
		{`cannot name int "health"`, func() { database.Register[int](w.DB, database.Name("health")) }},
		{"RegisterHandle of int: want the type of a *database.Component[T]", func() { database.RegisterHandle(w.DB, reflect.TypeFor[int]()) }},
		{"an edit cannot change a kind or a name", func() { w.Edit(keys[0], name) }},
		{"one name cannot be given to 2 entities: spawn them one at a time", func() { w.SpawnMany(2, name) }},
		{"forge its name from its own kind", func() { w.Spawn(name, database.OfKind(core.Entity())) }},
		{"SpawnMany with a negative count", func() { w.SpawnMany(-1) }},
		{"OfEach has 1 values of health for 2 entities", func() { w.EditMany(keys, w.health.OfEach([]Health{1})) }},
		{"cannot give one route to many entities", func() { w.SpawnMany(2, w.route.Of(Route{})) }},
		{"cannot clone entity 1-0-0: core: copies would share database_test.Route.Stops ([]int): add a method func (database_test.Route) Clone() database_test.Route", func() { w.Clone(keys[0]) }},
		{"poison is sparse and has no column: fetch its values by key", func() { w.poison.Peek(rows) }},
		{"health is not sparse: register it with database.Sparse()", func() {
			w.NewSelection(func(*database.Archetype) bool { return true }).AppendRowsWith(nil, w.health)
		}},
		{"Settle inside a loop or a callback: call it after that ends", func() { w.inLoop(w.Settle) }},
		{"Shrink inside a loop or a callback", func() { w.inLoop(w.Shrink) }},
		{"Reserve inside a loop or a callback", func() { w.inLoop(func() { w.Reserve(1) }) }},
		{"Logger(nil): for silence", func() { database.Logger(nil) }},
		{"Release without Hold", w.Release},
		{"CascadeLimit(0): the limit must be at least 1", func() { database.CascadeLimit(0) }},
	} {
		var panicked *core.PanicError
		require.ErrorAs(t, w.Guard(c.mistake), &panicked, c.message)
		assert.Contains(t, fmt.Sprint(panicked.Value), c.message)
		assert.Equal(t, 2, w.Count(), c.message)
	}
}

// Rule 7: while goroutines share the world, none may write to it.
func TestWritingToASharedWorldPanics(t *testing.T) {
	w := newWorld(t)
	key := w.Spawn(w.health.Of(1), w.poison.Of(1))
	for name, write := range map[string]func(){
		"Spawn":      func() { w.Spawn() },
		"SpawnMany":  func() { w.SpawnMany(2) },
		"Clone":      func() { w.Clone(key) },
		"Destroy":    func() { w.Destroy(key) },
		"Clear":      w.Clear,
		"Set":        func() { w.health.Set(key, 2) },
		"sparse Set": func() { w.poison.Set(key, 2) },
		"add":        func() { w.label.Set(key, "") },
		"Remove":     func() { w.health.Remove(key) },
		"Ref":        func() { w.health.Ref(key) },
		"Column":     func() { w.health.Column(w.ArchetypeOf(key).Rows()) },
		"Bind":       func() { w.Bind(ships.Forge("one"), key) },
		"Register":   func() { database.Register[int](w.DB) },
		"loop":       func() { w.All()(func(core.Key) bool { return true }) },
	} {
		require.ErrorContains(t, w.Guard(func() { w.Share(write) }), "inside a parallel pass: record changes in the pass's Buffer", name)
	}
	assert.EqualValues(t, 1, get(t, w.health, key))
}
