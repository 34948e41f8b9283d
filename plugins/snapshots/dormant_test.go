package snapshots_test

import (
	"flag"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

type (
	// trade is a plugin with a component, a relation and a state, each of which holds keys.
	trade struct {
		pack  *database.Component[Pack]
		owes  *relations.Relation[owes]
		chief core.Key
	}
	owes struct{ Coins int }

	// watch is a plugin with a sparse component and a tag.
	watch struct {
		guard  *database.Component[Guard]
		asleep *database.Component[Asleep]
	}
)

var (
	tradePlugin = app.NewPlugin("trade", app.Service(func(db *database.DB) (*trade, error) {
		p := &trade{pack: database.Register[Pack](db, database.Name("game.Pack")), owes: relations.Many[owes](db)}
		_, err := db.AddState("chief", codec.State(&p.chief))
		return p, err
	}))
	watchPlugin = app.NewPlugin("watch", app.Component[Guard](database.Sparse()),
		app.Service(func(guard *database.Component[Guard], asleep *database.Component[Asleep]) *watch {
			return &watch{guard, asleep}
		}))
)

// A town is a room with some of those plugins. The others are nil.
type town struct {
	*app.Room
	*trade
	*watch
	saver *snapshots.Saver
}

func tryTown(t *testing.T, store snapshots.Store, plugins []fx.Option, options ...snapshots.Option) (town, error) {
	room, err := app.Open(t.Context(), append([]fx.Option{app.Manual(), silent(), snapshots.Plugin(store, options...)}, plugins...)...)
	if err != nil {
		return town{}, err
	}
	t.Cleanup(func() { _ = room.Close() })
	w := town{Room: room}
	w.trade, _ = app.ServiceOf[*trade](room)
	w.watch, _ = app.ServiceOf[*watch](room)
	w.saver, _ = app.ServiceOf[*snapshots.Saver](room)
	return w, nil
}

func openTown(t *testing.T, store snapshots.Store, plugins []fx.Option, options ...snapshots.Option) town {
	t.Helper()
	w, err := tryTown(t, store, plugins, options...)
	require.NoError(t, err)
	return w
}

var bothPlugins = []fx.Option{tradePlugin, watchPlugin}

// foundTown saves a town of three. The fixture has the same, so it must not change.
func foundTown(t *testing.T) (store snapshots.Store, keys []core.Key) {
	store = snapshots.Dir(t.TempDir())
	w := openTown(t, store, bothPlugins)
	for _, label := range []string{"ann", "bob", "cy"} {
		keys = append(keys, w.DB().Spawn(w.pack.Of(Pack{Label: label}), w.asleep.Of(Asleep{})))
	}
	w.owes.Link(keys[0], keys[1], owes{1})
	w.owes.Link(keys[0], keys[2], owes{2})
	w.guard.Set(keys[2], Guard{keys[0]})
	w.chief = keys[2]
	require.NoError(t, w.Close())
	return store, keys
}

func TestOneErrorListsEverythingThatHasNoOwner(t *testing.T) {
	store, _ := foundTown(t)
	_, err := tryTown(t, store, nil)
	for _, want := range []string{
		`"game.Pack" that this program lacks, of plugin "trade"`, `"snapshots_test.owes" that this program lacks, of plugin "trade"`,
		`state "chief" that nothing in this program takes, of plugin "trade"`, `"snapshots_test.Guard" that this program lacks, of plugin "watch"`,
		`"snapshots_test.Asleep"`, `snapshots.Dormant("trade", "watch")`, `snapshots.Drop("trade", "watch")`,
	} {
		require.ErrorContains(t, err, want)
	}
	_, err = tryTown(t, store, nil, snapshots.Dormant("trade"))
	require.ErrorContains(t, err, `snapshots.Drop("watch")`)
}

func TestWhatAPresentPluginHasLostIsNotKeptDormantUnasked(t *testing.T) {
	store, _ := foundTown(t)
	_, err := tryTown(t, store, []fx.Option{app.NewPlugin("watch", app.Component[Asleep]())}, snapshots.Dormant())
	require.ErrorContains(t, err, `snapshots.Drop("snapshots_test.Guard")`, "it may have been renamed")
}

func TestAPluginIsDroppedByItsName(t *testing.T) {
	store, keys := foundTown(t)
	require.NoError(t, openTown(t, store, nil, snapshots.Dormant(), snapshots.Drop("trade")).Close())
	w := openTown(t, store, bothPlugins, snapshots.Drop("watch")) // which it has, and so keeps
	assert.Equal(t, []int{3, 0, 0, 3}, []int{w.DB().Count(), w.pack.Count(), w.owes.TargetCount(keys[0]), w.asleep.Count()})
	assert.Zero(t, w.chief)
}

func TestSharedDataIsDroppedOnlyWithAllItsOwners(t *testing.T) {
	store := snapshots.Dir(t.TempDir())
	w := openTown(t, store, []fx.Option{watchPlugin, app.NewPlugin("dreams", app.Component[Asleep]())})
	w.DB().Spawn(w.asleep.Of(Asleep{}))
	require.NoError(t, w.Close())
	_, err := tryTown(t, store, nil, snapshots.Drop("watch"))
	require.ErrorContains(t, err, `of plugin "dreams" and "watch"`)
	require.NoError(t, openTown(t, store, nil, snapshots.Drop("watch"), snapshots.Dormant()).Close())
	assert.Equal(t, 1, openTown(t, store, bothPlugins).asleep.Count())
}

// The model is what the plugins' data would be had they never been away.
func TestDormantDataKeepsItsKeys(t *testing.T) {
	checks := flag.Lookup("rapid.checks").Value
	defer func(was string) { check(checks.Set(was)) }(checks.String())
	check(checks.Set("15")) // each saves to disk several times
	rapid.Check(t, func(rt *rapid.T) {
		store := snapshots.Dir(t.TempDir())
		var living []core.Key
		var chief core.Key
		packs, guards, links := map[core.Key]Pack{}, map[core.Key]Guard{}, map[[2]core.Key]owes{}
		for run := range 6 {
			plugins := slices.DeleteFunc(slices.Clone(bothPlugins), func(fx.Option) bool { return run%5 != 0 && rapid.Bool().Draw(rt, "absent") })
			w := openTown(t, store, plugins, snapshots.Dormant())
			require.ElementsMatch(rt, living, slices.Collect(w.DB().All()))
			gotPacks, gotGuards, gotLinks := map[core.Key]Pack{}, map[core.Key]Guard{}, map[[2]core.Key]owes{}
			for _, key := range living {
				if w.trade != nil {
					if pack, ok := w.pack.Get(key); ok {
						gotPacks[key] = pack
					}
					for target := range w.owes.Targets(key) {
						gotLinks[[2]core.Key{key, target}], _ = w.owes.Get(key, target)
					}
					require.Equal(rt, w.owes.TargetCount(key) != 0, w.owes.Component().Has(key))
				}
				if w.watch != nil && w.guard.Has(key) {
					gotGuards[key], _ = w.guard.Get(key)
				}
			}
			if w.trade != nil {
				require.Equal(rt, []any{packs, links, chief}, []any{gotPacks, gotLinks, w.chief})
			}
			if w.watch != nil {
				require.Equal(rt, guards, gotGuards)
			}
			for range 10 {
				key := w.DB().Spawn()
				living = append(living, key)
				other := rapid.SampledFrom(living).Draw(rt, "other")
				if w.trade != nil {
					packs[key], links[[2]core.Key{other, key}] = Pack{Label: key.String(), Debts: map[core.Key]int{other: 1}}, owes{run}
					w.pack.Set(key, packs[key].Clone())
					w.owes.Link(other, key, owes{run})
					w.chief, chief = other, other
				}
				if w.watch != nil {
					guards[other] = Guard{key}
					w.guard.Set(other, guards[other])
				}
				if rapid.Bool().Draw(rt, "death") {
					dead := rapid.SampledFrom(living).Draw(rt, "dead")
					w.DB().Destroy(dead)
					living = slices.DeleteFunc(living, func(k core.Key) bool { return k == dead })
					delete(packs, dead)
					delete(guards, dead)
					maps.DeleteFunc(links, func(ends [2]core.Key, _ owes) bool { return slices.Contains(ends[:], dead) })
				}
			}
			require.NoError(rt, w.Close())
		}
	})
}

func TestDormantDataUnderARewindAnExportAndARestore(t *testing.T) {
	store, keys := foundTown(t)
	w := openTown(t, store, nil, snapshots.Dormant())
	db := w.DB()
	woken := func() town {
		awake := openTown(t, snapshots.Dir(t.TempDir()), bothPlugins)
		require.NoError(t, snapshots.Unmarshal(awake.DB(), marshal(t, db)))
		return awake
	}
	journal, err := db.NewJournal()
	require.NoError(t, err)
	before := journal.Checkpoint()
	db.Destroy(keys[1])
	db.Spawn()
	assert.NotContains(t, string(marshal(t, db)), "bob", "a save has nothing of the dead")
	require.NoError(t, journal.Rewind(before))
	pack, _ := woken().pack.Get(keys[1])
	assert.Equal(t, "bob", pack.Label)

	parcel, err := w.saver.Export(keys)
	require.NoError(t, err)
	assert.NotContains(t, string(parcel), "bob")

	var image database.Image
	require.NoError(t, db.Capture(&image))
	require.NoError(t, db.Restore(&image))
	assert.Zero(t, woken().pack.Count(), "an image may give the same keys to other entities")
}

func TestADormantComponentIsMigratedWhenItWakes(t *testing.T) {
	store, keys := foundTown(t)
	upgrade := snapshots.Migrate(1, func(Guard) (Guard, error) { return Guard{keys[1]}, nil })
	require.NoError(t, openTown(t, store, nil, snapshots.Dormant(), upgrade).Close())
	guard, _ := openTown(t, store, bothPlugins, upgrade).guard.Get(keys[2])
	assert.Equal(t, Guard{keys[1]}, guard)
}

func TestALatecomerReplacesDormantDataOnlyOnceItHasData(t *testing.T) {
	for _, used := range []bool{false, true} {
		store, _ := foundTown(t)
		w := openTown(t, store, nil, snapshots.Dormant())
		key := w.DB().Spawn(database.Register[Asleep](w.DB()).Of(Asleep{}))
		if !used {
			w.DB().Destroy(key)
		}
		require.NoError(t, w.Close())
		assert.Equal(t, map[bool]int{false: 3, true: 1}[used], openTown(t, store, bothPlugins).asleep.Count())
	}
}

func TestDataWithoutOwnersIsKeptByItsOwnName(t *testing.T) {
	file, err := os.ReadFile("testdata/version1.shoal")
	require.NoError(t, err)
	db := newRoom(t).DB()
	require.ErrorContains(t, refuses(t, db, file, snapshots.Dormant()), `snapshots.Dormant("game.Asleep", "game.Guard"`)
	require.NoError(t, snapshots.Unmarshal(db, file, snapshots.Logger(newRoom(t).Logger()),
		snapshots.Dormant("game.Asleep", "game.Guard", "game.Health", "game.Pack", "game.Position")))
	w := worldIn(newRoom(t).DB())
	require.NoError(t, snapshots.Unmarshal(w.DB, marshal(t, db)))
	assert.ElementsMatch(t, slices.Collect(slices.Chunk(contents(newWorld().populate().DB), 3)), slices.Collect(slices.Chunk(contents(w.DB), 3)))
}

// Every release must open this file as it is. It is the town of foundTown, saved again with "trade" dormant and bob destroyed.
func TestASaveWithOwnersAndDormantDataOpens(t *testing.T) {
	file, err := os.ReadFile("testdata/owners.shoal")
	require.NoError(t, err)
	require.ErrorContains(t, refuses(t, newRoom(t).DB(), file), `snapshots.Drop("trade", "watch")`)
	w := openTown(t, snapshots.Dir(t.TempDir()), bothPlugins)
	require.NoError(t, snapshots.Unmarshal(w.DB(), file))
	guard, _ := w.guard.Get(w.chief)
	pack, _ := w.pack.Get(guard.Post)
	debt, _ := w.owes.Get(guard.Post, w.chief)
	assert.Equal(t, []any{"ann", owes{2}, 1, 2}, []any{pack.Label, debt, w.owes.TargetCount(guard.Post), w.asleep.Count()})

	body := unsealed(file)
	for i := range body { // whatever is accepted as dormant can be saved and loaded again
		altered := slices.Clone(body)
		altered[i]++
		db, quiet := database.New(), snapshots.Logger(w.Logger())
		options := []snapshots.Option{snapshots.Dormant(), snapshots.Drop("app.clock"), quiet}
		if snapshots.Unmarshal(db, seal(altered), options...) == nil {
			require.NoError(t, snapshots.Unmarshal(database.New(), marshal(t, db), options...))
		}
	}
}
