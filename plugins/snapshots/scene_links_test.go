package snapshots_test

import (
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

type (
	Likes struct{ Much int }
	Needs struct{}
)

// A dungeon is a world with relations, which keeps what is reported.
type dungeon struct {
	*world
	item     *database.Component[Item]
	loot     *database.Component[Loot]
	price    *database.Component[int]
	tree     *relations.Hierarchy
	wields   *relations.Relation[Wields]
	likes    *relations.Relation[Likes]
	needs    *relations.Relation[Needs]
	reported []error
}

func newDungeon() *dungeon {
	d := new(dungeon)
	return d.in(database.New(database.OnError(func(err error) { d.reported = append(d.reported, err) })))
}

func (d *dungeon) in(db *database.DB) *dungeon {
	d.world, d.item, d.loot = worldIn(db), database.Register[Item](db), database.Register[Loot](db)
	d.tree, d.wields, d.likes = relations.HierarchyOf(db), relations.One[Wields](db), relations.Many[Likes](db)
	d.needs = relations.Many[Needs](db, relations.Acyclic())
	transforms.Of2D(db)
	var err error
	d.price, err = database.Define[int](db, "price")
	check(err)
	_, err = database.Define[int](db, "weight")
	check(err)
	return d
}

func dungeonText(t require.TestingT) string {
	text, err := os.ReadFile("testdata/dungeon.json")
	require.NoError(t, err)
	return string(text)
}

func (d *dungeon) children(parent core.Key) []core.Key {
	return slices.Collect(d.tree.Children(parent))
}

// weaponOf returns the title of what an entity wields, which must be its own child.
func (d *dungeon) weaponOf(t *testing.T, key core.Key) string {
	t.Helper()
	weapon, _ := d.wields.Target(key)
	require.Contains(t, d.children(key), weapon)
	item, _ := d.item.Get(weapon)
	return item.Title
}

func (d *dungeon) prefab(t require.TestingT, scene *snapshots.Scene, name string) database.Value {
	prefab, err := scene.Prefab(name)
	require.NoError(t, err)
	return prefab.Value()
}

func TestASceneHasChildrenAndLinks(t *testing.T) {
	d := newDungeon()
	var armed []string
	d.health.Added().Subscribe(func(e database.ValueEvent[Health]) { armed = append(armed, d.weaponOf(t, e.Key)) })
	keys := d.stage(t, dungeonText(t))

	assert.Equal(t, []string{"axe", "Épée"}, armed, "Rule 21")
	assert.Equal(t, 7, d.Count())
	assert.Len(t, keys, 7)
	assert.Equal(t, []core.Key{keys["chief"], keys["grunt"], keys["torch"]}, d.children(keys["cave"]))
	assert.Equal(t, []core.Key{keys["chief/weapon"], keys["chief/cloak"]}, d.children(keys["chief"]))
	assert.Equal(t, []core.Key{keys["grunt"], keys["chief/cloak"]}, slices.Collect(d.likes.Targets(keys["chief"])))
	likes, _ := d.likes.Get(keys["chief"], keys["chief/cloak"])
	wields, _ := d.wields.Get(keys["grunt"], keys["grunt/weapon"])
	guard, _ := d.guard.Get(keys["grunt/weapon"])
	loot, _ := d.loot.Get(keys["chief"])
	assert.Equal(t, []any{Likes{3}, Wields{"right"}, Guard{keys["grunt"]}, Loot{[]Drop{{"sword", 0.5}}, Cooldown(90 * time.Second)}},
		[]any{likes, wields, guard, loot})
	assert.Empty(t, d.reported)
}

func TestAnEntityChangesWhatItsPrefabLinksTo(t *testing.T) {
	d := newDungeon()
	keys := d.stage(t, `{
		"prefabs": {
			"hand": {"components": {"Wields": {"data": {"hand": "left"}}, "Likes": "home"}, "parent": "home", "children": [{}]}},
		"entities": [
			{"id": "hut", "name": "home", "children": [{"id": "nested", "children": [{"id": "c", "prefab": "hand", "components": {"Wields": null}}]}]},
			{"id": "a", "prefab": "hand", "components": {"Wields": "b"}},
			{"id": "b", "prefab": "hand", "parent": null, "children": null, "components": {"Wields": null, "Likes": ["a"]}}]}`)
	wields, _ := d.wields.Get(keys["a"], keys["b"])
	assert.Equal(t, Wields{"left"}, wields)
	assert.Equal(t, []core.Key{keys["nested"], keys["a"]}, d.children(keys["hut"]))
	assert.Equal(t, []core.Key{keys["c"], keys["a"]}, slices.Collect(d.likes.Sources(keys["hut"])))
	assert.Equal(t, []core.Key{keys["a"]}, slices.Collect(d.likes.Targets(keys["b"])))
	assert.Len(t, d.children(keys["a"]), 1)
	assert.Empty(t, d.children(keys["b"]))
	assert.Empty(t, d.reported)
}

func TestAChildGoesOverTheInheritedOneWithItsID(t *testing.T) {
	d := newDungeon()
	scene := d.scene(t, `{
		"prefabs": {
			"sword": {"kind": "ship", "components": {"Item": {"title": "sword", "power": 5}, "price": 30, "Likes": "gem"}, "children": [{"id": "gem"}]},
			"orc": {"components": {"Wields": "weapon"}, "children": [{"id": "weapon", "prefab": "sword", "components": {"Guard": {"post": "orc"}}}]},
			"boss": {"prefab": "orc", "children": [{"id": "weapon", "components": {"Item": {"power": 9}}}]}},
		"entities": [
			{"id": "a", "prefab": "boss", "children": [
				{"id": "weapon", "name": "Sting", "components": {"price": null, "Needs": "b"}, "children": [{"id": "gem", "components": {"price": 7}}]}]},
			{"id": "b", "prefab": "boss", "children": [{"id": "weapon", "prefab": null}]}]}`)
	keys, err := scene.Spawn()
	require.NoError(t, err)
	weapon, gem := keys["a/weapon"], keys["a/weapon/gem"]
	item, _ := d.item.Get(weapon)
	guard, _ := d.guard.Get(weapon)
	price, _ := d.price.Get(gem)
	assert.Equal(t, []any{Item{Title: "sword", Power: 9}, keys["a"], 7}, []any{item, guard.Post, price})
	assert.Equal(t, "sword", d.weaponOf(t, keys["a"]))
	assert.False(t, d.price.Has(weapon))
	assert.True(t, d.likes.Has(weapon, gem) && d.needs.Has(weapon, keys["b"]), "each value refers to the ids where it is written")
	name, _ := d.NameOf(weapon)
	kind, _ := d.Kind(name.KindNumber())
	assert.Equal(t, "ship", kind.String())

	assert.Empty(t, d.weaponOf(t, keys["b"]))
	assert.Equal(t, 5, d.Count())
	item, _ = d.item.Get(d.children(d.Spawn(d.prefab(t, scene, "boss")))[0])
	assert.Equal(t, Item{Title: "sword", Power: 9}, item)
	assert.Empty(t, d.reported)
}

func TestAPathLeadsThroughAnyChildren(t *testing.T) {
	d := newDungeon()
	keys := d.stage(t, `{"prefabs": {"chest": {"children": [{"id": "lid", "children": [{"id": "lock"}]}]}}, "entities": [
		{"id": "fan", "components": {"Likes": ["cave/nook", "cave/nook/box/lid", "Home/nook/box", "box/lid/lock"]}},
		{"id": "cave", "name": "Home", "children": [{"id": "nook", "children": [{"id": "box", "prefab": "chest"}]}]}]}`)
	assert.Equal(t, []core.Key{keys["nook"], keys["box/lid"], keys["box"], keys["box/lock"]}, slices.Collect(d.likes.Targets(keys["fan"])))
}

func TestComponentsMayBeNamedChildrenAndParent(t *testing.T) {
	d := newDungeon()
	children, _ := database.Define[int](d.DB, "children")
	parent, _ := database.Define[string](d.DB, "parent")
	key := d.stage(t, `{"entities": [{"id": "a", "components": {"children": 3, "parent": "Ada"}, "children": [{}]}]}`)["a"]
	count, _ := children.Get(key)
	name, _ := parent.Get(key)
	assert.Equal(t, []any{3, "Ada", 1}, []any{count, name, d.tree.ChildCount(key)})
}

func TestAPrefabBringsItsChildrenWhenCodeSpawnsIt(t *testing.T) {
	d := newDungeon()
	scene := d.scene(t, dungeonText(t))
	orc, boss := d.prefab(t, scene, "orc"), d.prefab(t, scene, "boss")
	orcs := make([]core.Key, 3)
	d.SpawnInto(orcs, orc)
	d.Hold()
	queued, promoted, doomed := d.Spawn(boss), d.Spawn(), d.Spawn(boss)
	d.Edit(promoted, orc)
	d.Destroy(doomed)
	d.Release()
	for _, key := range append(orcs, promoted) {
		require.Equal(t, "Épée", d.weaponOf(t, key))
		guard, _ := d.guard.Get(d.children(key)[0])
		assert.Equal(t, key, guard.Post)
	}
	assert.Equal(t, "axe", d.weaponOf(t, queued))
	assert.Equal(t, 4*2+3, d.Count())

	disarmed := d.Spawn(orc, d.wields.To(queued, Wields{}))
	assert.True(t, d.wields.Has(disarmed, queued), "what the spawn gives wins")

	twice := d.Spawn()
	d.Hold()
	d.Edit(twice, orc)
	d.Edit(twice, boss)
	d.Release()
	assert.Len(t, d.children(twice), 3, "as outside a loop")

	loaded := newDungeon()
	require.NoError(t, snapshots.Unmarshal(loaded.DB, marshal(t, d.DB)))
	assert.Equal(t, "axe", loaded.weaponOf(t, queued))
	assert.Empty(t, d.reported)
}

func TestAPrefabCanBeReadWithoutSpawningIt(t *testing.T) {
	d := newDungeon()
	scene := d.scene(t, dungeonText(t))
	assert.Equal(t, []string{"axe", "boss", "orc", "sword"}, scene.Prefabs())
	price, ok := snapshots.PrefabValue(scene, "axe", d.price)
	assert.Equal(t, []any{45, true}, []any{price, ok})
	for range 2 {
		loot, _ := snapshots.PrefabValue(scene, "boss", d.loot)
		require.Equal(t, []Drop{{"sword", 0.5}}, loot.Drops)
		loot.Drops[0].Chance = 1
	}
	weight, _ := database.Define[int](d.DB, "weight")
	_, hasWeight := snapshots.PrefabValue(scene, "axe", weight)
	_, exists := snapshots.PrefabValue(scene, "bow", d.price)
	assert.False(t, hasWeight || exists)
	assert.Zero(t, d.Count())
}

// lines returns an export's entities in a form that does not depend on their keys or their order.
func lines(text string, renamed map[string]core.Key) []string {
	var renames []string
	for id, key := range renamed {
		renames = append(renames, fmt.Sprintf("%q", id), fmt.Sprintf("%q", key))
	}
	return slices.Sorted(strings.SplitSeq(strings.ReplaceAll(strings.NewReplacer(renames...).Replace(text), ",\n", "\n"), "\n"))
}

func TestAnExportWithLinksAndPrefabNamesReadsBack(t *testing.T) {
	d, copied := newDungeon(), newDungeon()
	d.stage(t, dungeonText(t))
	d.Settle()
	text := export(t, d.DB)
	assert.Contains(t, text, `{"Drops": [{"Prefab": "sword", "Chance": 0.5}], "Respawn": "1m30s"}`)
	assert.NotContains(t, text, "World2D")
	assert.Equal(t, lines(text, copied.stage(t, text)), lines(export(t, copied.DB), nil))
	assert.Empty(t, copied.reported)
}

func TestLinksKeepTheirOrderAtBothEndsThroughAnExport(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, copied := newDungeon(), newDungeon()
		keys := make([]core.Key, 6)
		d.SpawnInto(keys)
		pick := rapid.SampledFrom(keys)
		for range rapid.IntRange(0, 40).Draw(t, "steps") {
			switch a, b := pick.Draw(t, "a"), pick.Draw(t, "b"); rapid.IntRange(0, 4).Draw(t, "step") {
			case 0:
				_ = d.tree.SetParent(a, b) // a cycle is refused
			case 1:
				d.asleep.Set(a, Asleep{})
			case 2:
				d.likes.Unlink(a, b)
			default:
				d.likes.Link(a, b, Likes{})
			}
		}
		text := export(t, d.DB)
		renamed := copied.stage(t, text)
		for _, key := range keys {
			for _, ends := range []func(*dungeon, core.Key) []core.Key{
				(*dungeon).children,
				func(d *dungeon, key core.Key) []core.Key { return slices.Collect(d.likes.Sources(key)) },
				func(d *dungeon, key core.Key) []core.Key { return slices.Collect(d.likes.Targets(key)) },
			} {
				want := ends(d, key)
				for i := range want {
					want[i] = renamed[want[i].String()]
				}
				require.Equal(t, want, ends(copied, renamed[key.String()]))
			}
		}
		orders := func(text string) []string { return slices.Sorted(slices.Values(orderField.FindAllString(text, -1))) }
		require.Equal(t, orders(text), orders(export(t, copied.DB)))
	})
}

var orderField = regexp.MustCompile(`"Order": \d+`)

func TestChildrenWithNoOrderOrTheSameGoAsTheyAreWritten(t *testing.T) {
	d := newDungeon()
	keys := d.stage(t, `{"entities": [{"id": "p", "components": {"Likes": ["d", "c", "b", "a"]}},
		{"id": "a", "parent": "p"},
		{"id": "b", "components": {"ChildOf": {"target": "p", "order": 1}}},
		{"id": "c", "components": {"ChildOf": {"target": "p", "order": 1}}},
		{"id": "d", "parent": "p"}]}`)
	assert.Equal(t, []core.Key{keys["a"], keys["b"], keys["c"], keys["d"]}, d.children(keys["p"]))
}

func TestAnAcyclicGraphHasItsLinksAsTheyAreWritten(t *testing.T) {
	d := newDungeon()
	keys := d.stage(t, `{"entities": [
		{"id": "a", "components": {"Needs": ["d", "b", "c"]}}, {"id": "b", "components": {"Needs": ["c", "d"]}},
		{"id": "c", "components": {"Needs": "d"}}, {"id": "d"}]}`)
	assert.Equal(t, []core.Key{keys["a"], keys["b"], keys["c"]}, slices.Collect(d.needs.Sources(keys["d"])))
	assert.Equal(t, []core.Key{keys["d"], keys["b"], keys["c"]}, slices.Collect(d.needs.Targets(keys["a"])))
	assert.Empty(t, d.reported)
}

func TestAnExportThatHasDerivedComponentsStillReads(t *testing.T) {
	d := newDungeon()
	var log strings.Builder
	scene, err := snapshots.ReadScene(d.DB, strings.NewReader(`{"entities": [
		{"id": "1-0-0", "components": {"transforms.Transform2D": {"Position": [1, 2]}, "transforms.World2D": {"Position": [1, 2]}}}]}`),
		snapshots.Logger(slog.New(slog.NewTextHandler(&log, nil))))
	require.NoError(t, err)
	_, err = scene.Spawn()
	require.NoError(t, err)
	assert.Empty(t, d.reported)
	assert.Contains(t, log.String(), "component=transforms.World2D")
}

func TestARewindDoesNotSpawnAPrefabsChildrenAgain(t *testing.T) {
	d := newDungeon()
	orc := d.prefab(t, d.scene(t, dungeonText(t)), "orc")
	journal, err := d.NewJournal()
	require.NoError(t, err)
	require.NoError(t, journal.IncludeAll())
	first := d.Spawn(orc)
	d.Settle()
	checkpoint := journal.Checkpoint()
	d.Spawn(orc)
	d.Destroy(first)
	d.Settle()
	require.NoError(t, journal.Rewind(checkpoint))
	d.Settle()
	assert.Equal(t, "Épée", d.weaponOf(t, first))
	assert.Equal(t, 2, d.Count())
	assert.Empty(t, d.reported)
}
