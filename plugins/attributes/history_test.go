package attributes_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
	"github.com/shoal-ecs/shoal/plugins/attributes"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func TestARewindTellsOfTheDifference(t *testing.T) {
	w := newWorld(t)
	ship := w.Spawn()
	w.charge.Set(ship, 1)
	w.charge.Set(body(0), 2)
	journal, _ := w.NewJournal()
	before := journal.Checkpoint()
	w.Destroy(ship)
	w.charge.Set(body(0), 20)
	w.charge.Set(body(1), 3)
	w.charge.Set(body(2), 4)
	w.charge.Remove(body(2))
	w.heard()
	w.charge.Removing().Subscribe(func(e database.ValueEvent[int]) { w.charge.Set(e.Key, e.Value*10) })
	w.Added().Subscribe(func(e database.Event) { assert.True(t, w.charge.Has(e.Key), "Rule 20") })

	require.NoError(t, journal.Rewind(before))
	assert.Equal(t, []string{"rewound removing 3", "rewound removed 30", "rewound added 1", "rewound changed 2"}, w.heard())
	require.NoError(t, journal.Rewind(before))
	assert.Empty(t, w.heard())
	assert.Equal(t, map[core.Key]int{ship: 1, body(0): 2}, w.values())
}

type Route struct{ Stops []core.Key }

func (r Route) Clone() Route { return Route{slices.Clone(r.Stops)} }

func TestARewindUndoesAWriteThroughAPointer(t *testing.T) {
	db := database.New()
	route, err := attributes.New[Route](db, "route")
	require.NoError(t, err)
	route.Set(body(0), Route{[]core.Key{body(1)}})
	journal, _ := db.NewJournal()
	before := journal.Checkpoint()
	route.Update(body(0), func(r *Route) { r.Stops[0] = body(2) })
	require.NoError(t, journal.Rewind(before))
	assert.Equal(t, map[core.Key]Route{body(0): {[]core.Key{body(1)}}}, maps.Collect(route.All()))
}

func TestASaveHasTheValuesButThoseOfUnsavedEntities(t *testing.T) {
	w := newWorld(t)
	empty, err := snapshots.Marshal(w.DB)
	require.NoError(t, err)
	require.NoError(t, snapshots.Unmarshal(database.New(), empty), "an empty attribute is not missed")

	ship, spark := w.Spawn(), w.Spawn(database.Register[database.Unsaved](w.DB).Of(database.Unsaved{}))
	w.charge.Set(ship, 1)
	w.charge.Set(spark, 2)
	w.charge.Set(body(0), 3)
	save, err := snapshots.Marshal(w.DB)
	require.NoError(t, err)

	loaded := newWorld(t)
	loaded.Added().Subscribe(func(e database.Event) { loaded.charge.Update(e.Key, func(n *int) { *n++ }) })
	require.NoError(t, snapshots.Unmarshal(loaded.DB, save))
	assert.Equal(t, map[core.Key]int{ship: 1, body(0): 3}, loaded.values(), "what a subscriber does to it does not count twice")

	loaded = newWorld(t)
	loaded.charge.Set(body(1), 4)
	loaded.heard()
	require.NoError(t, snapshots.Unmarshal(loaded.DB, save))
	assert.Equal(t, []string{"restored removing 4", "restored removed 4", "restored added 1", "restored added 3"}, loaded.heard())

	other := database.New()
	_, err = attributes.New[string](other, "charge")
	require.NoError(t, err)
	assert.ErrorContains(t, snapshots.Unmarshal(other, save), "attributes: cannot read charge")
}

func TestAnAttributeOpensTheSavesOfAMap(t *testing.T) {
	old, values := database.New(), map[core.Key]int{body(0): 1, body(1): 2}
	_, err := old.AddState("charge", codec.State(&values))
	require.NoError(t, err)
	save, err := snapshots.Marshal(old)
	require.NoError(t, err)

	w := newWorld(t)
	require.NoError(t, snapshots.Unmarshal(w.DB, save))
	assert.Equal(t, values, w.values())
	again, err := snapshots.Marshal(w.DB)
	require.NoError(t, err)
	assert.Equal(t, save, again)

	dead := old.Spawn()
	old.Destroy(dead)
	values[dead] = 3
	save, err = snapshots.Marshal(old)
	require.NoError(t, err)
	require.NoError(t, snapshots.Unmarshal(w.DB, save))
	assert.Equal(t, map[core.Key]int{body(0): 1, body(1): 2}, w.values())
}

func TestAValueTravelsWithItsEntity(t *testing.T) {
	from, to := database.New(), database.New()
	sent, err := attributes.New[Route](from, "route")
	require.NoError(t, err)
	got, err := attributes.New[Route](to, "route")
	require.NoError(t, err)
	to.Spawn()
	ship, port := from.Spawn(), from.Spawn()
	sent.Set(ship, Route{[]core.Key{port}})
	data, err := snapshots.New(from, snapshots.Dir(t.TempDir())).Export([]core.Key{ship, port})
	require.NoError(t, err)

	var origins []database.Origin
	got.Added().Subscribe(func(e database.ValueEvent[Route]) { origins = append(origins, e.Origin) })
	to.Added().Subscribe(func(database.Event) { assert.Equal(t, 1, got.Count(), "Rule 21") })
	keys, err := snapshots.New(to, snapshots.Dir(t.TempDir())).Import(data)
	require.NoError(t, err)
	assert.Equal(t, map[core.Key]Route{keys[0]: {keys[1:]}}, maps.Collect(got.All()))
	assert.Equal(t, []database.Origin{database.Arrived}, origins)
	assert.Empty(t, to.ComponentsOf(keys[0]))
}

// A copy that follows only the events must agree with a plain map, whatever happens to the world.
func TestScenesDoNotSeeAnAttribute(t *testing.T) {
	var schema strings.Builder
	require.NoError(t, snapshots.WriteSceneSchema(&schema, newWorld(t).DB))
	assert.NotContains(t, schema.String(), "travelling")
}

func TestEventsAndValuesFollowAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, model, copied := newWorld(t), map[core.Key]int{}, map[core.Key]int{}
		last := map[core.Key]database.EventType{}
		w.charge.Events().Subscribe(func(e database.ValueEvent[int]) {
			want := map[database.EventType]database.EventType{database.Removing: database.Added, database.Changed: database.Added, database.Removed: database.Removing}
			assert.Equal(t, want[e.Type], last[e.Key], "Rule 10: %v of %v", e.Type, e.Key)
			if copied[e.Key] = e.Value; e.Type == database.Removed {
				delete(copied, e.Key)
				delete(last, e.Key)
			} else if e.Type != database.Changed {
				last[e.Key] = e.Type
			}
		})
		journal, _ := w.NewJournal()
		var goBack []func()
		anyKey := func() core.Key {
			return rapid.SampledFrom(append(slices.Collect(w.All()), body(0), body(1))).Draw(t, "key")
		}
		edit := func(t *rapid.T) {
			switch key, n := anyKey(), rapid.IntRange(0, 5).Draw(t, "n"); {
			case n == 0:
				w.charge.Remove(key)
				delete(model, key)
			case n == 1 && w.Destroy(key):
				delete(model, key)
			case n == 2 && w.charge.Update(key, func(v *int) { *v++ }):
				model[key]++
			case n > 2 && w.charge.Set(key, n):
				model[key] = n
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"spawn": func(*rapid.T) { w.Spawn() },
			"edit":  edit,
			"edit in a loop": func(t *rapid.T) {
				w.Hold()
				defer w.Release()
				for range 4 {
					edit(t)
				}
			},
			"checkpoint": func(*rapid.T) {
				checkpoint, then := journal.Checkpoint(), maps.Clone(model)
				goBack = append(goBack, func() {
					if journal.Rewind(checkpoint) == nil {
						model = maps.Clone(then)
					}
				})
			},
			"save": func(t *rapid.T) {
				save, err := snapshots.Marshal(w.DB)
				require.NoError(t, err)
				then := maps.Clone(model)
				goBack = append(goBack, func() {
					require.NoError(t, snapshots.Unmarshal(w.DB, save))
					model = maps.Clone(then)
				})
			},
			"go back": func(t *rapid.T) {
				if len(goBack) != 0 {
					goBack[rapid.IntRange(0, len(goBack)-1).Draw(t, "to")]()
				}
			},
			"settle": func(t *rapid.T) {
				w.Settle()
				require.Equal(t, model, copied)
			},
			"": func(t *rapid.T) { require.Equal(t, model, w.values()) },
		})
		require.Empty(t, w.errs)
	})
}
