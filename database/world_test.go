package database_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/reactivex/rxgo/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	Position struct{ X, Y float64 }
	Velocity struct{ X, Y float64 }
	Health   int
	Label    string
	Frozen   struct{}
	Poison   int
	Ship     struct{}

	// Inventory says how it is cloned; Route does not.
	Inventory struct{ Items []string }
	Route     struct{ Stops []int }
)

func (i Inventory) Clone() Inventory { return Inventory{slices.Clone(i.Items)} }

var ships = core.NewKind[Ship](2, "ship")

// A world is a database with a component of each sort.
type world struct {
	*database.DB
	pos       *database.Component[Position]
	health    *database.Component[Health]
	label     *database.Component[Label]
	frozen    *database.Component[Frozen] // a tag
	poison    *database.Component[Poison] // sparse
	inventory *database.Component[Inventory]
	route     *database.Component[Route]
}

func newWorld(t *testing.T, options ...database.Option) *world {
	failOnError := database.OnError(func(err error) { t.Errorf("world error: %v", err) })
	db := database.New(append([]database.Option{failOnError}, options...)...)
	t.Cleanup(db.Close)
	return &world{
		DB:        db,
		pos:       database.Register[Position](db, database.Name("pos")),
		health:    database.Register[Health](db, database.Name("health")),
		label:     database.Register[Label](db, database.Name("label")),
		frozen:    database.Register[Frozen](db, database.Name("frozen")),
		poison:    database.Register[Poison](db, database.Name("poison"), database.Sparse()),
		inventory: database.Register[Inventory](db, database.Name("inventory")),
		route:     database.Register[Route](db, database.Name("route")),
	}
}

func (w *world) spawnKeys(n int, values ...database.Value) []core.Key {
	keys := make([]core.Key, n)
	w.SpawnInto(keys, values...)
	return keys
}

func (w *world) prefab(t *testing.T, values ...database.Value) database.Value {
	t.Helper()
	prefab, err := w.NewPrefab(values...)
	require.NoError(t, err)
	return prefab.Value()
}

// inLoop calls fn as the body of a loop would be called.
func (w *world) inLoop(fn func()) {
	w.Hold()
	fn()
	w.Release()
}

// A journal lists events as text.
type journal []string

func (j *journal) note(format string, args ...any) { *j = append(*j, fmt.Sprintf(format, args...)) }

func (j *journal) take() []string {
	lines := *j
	*j = nil
	return lines
}

// structure records every structural change as "slot component type".
func (w *world) structure() *journal {
	j := new(journal)
	w.Events().Subscribe(func(e database.AnyEvent) {
		name := "entity"
		if e.Component != nil {
			name = e.Component.Name()
		}
		j.note("%d %s %v", e.Key.Slot(), name, e.Type)
	})
	return j
}

// record records a component's events as "slot type value".
func record[T any](stream *core.Stream[database.ValueEvent[T]]) *journal {
	j := new(journal)
	stream.Subscribe(func(e database.ValueEvent[T]) { j.note("%d %v %v", e.Key.Slot(), e.Type, e.Value) })
	return j
}

func get[T any](t *testing.T, c *database.Component[T], key core.Key) T {
	t.Helper()
	value, ok := c.Get(key)
	require.True(t, ok, "%v has no %s", key, c.Name())
	return value
}

func drain[T any](observable rxgo.Observable) []T {
	var values []T
	for item := range observable.Observe() {
		values = append(values, item.V.(T))
	}
	return values
}

// assertAbsent holds that key reads as absent and cannot be written to.
func assertAbsent(t *testing.T, w *world, key core.Key) {
	t.Helper()
	count := w.Count()
	_, got := w.health.Get(key)
	_, gotSparse := w.poison.Get(key)
	_, gotTag := w.frozen.Get(key)
	_, gotAny := w.health.GetAny(key)
	_, referred := w.health.Ref(key)
	_, resolved := w.Resolve(key)
	_, named := w.NameOf(key)
	w.health.Mark(key)
	w.EditMany([]core.Key{key}, w.health.Of(-1))
	w.DestroyMany([]core.Key{key})
	for call, answer := range map[string]bool{
		"Get": got || gotSparse || gotTag, "GetAny": gotAny, "Ref": referred, "Resolve": resolved, "NameOf": named,
		"Has": w.health.Has(key) || w.poison.Has(key), "Alive": w.Alive(key), "Doomed": w.Doomed(key),
		"Set": w.health.Set(key, -1) || w.poison.Set(key, -1), "Remove": w.health.Remove(key) || w.poison.Remove(key),
		"Edit": w.Edit(key, w.health.Of(-1)), "Destroy": w.Destroy(key), "Clone": !w.Clone(key).IsZero(),
		"Bind": w.Bind(ships.Forge("unused"), key), "ArchetypeOf": w.ArchetypeOf(key) != nil, "ComponentsOf": w.ComponentsOf(key) != nil,
	} {
		assert.False(t, answer, "%s of %v", call, key)
	}
	assert.Equal(t, count, w.Count())
}
