package relations_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// restore makes w a copy of from, by way of the exported fields of its components.
func (w *world) restore(from *world, edits ...func(database.Column)) {
	var image database.Image
	require.NoError(w.t, from.Capture(&image))
	for _, table := range slices.Concat(image.Tables, image.Sparse) {
		for i, column := range table.Columns {
			table.Columns[i].Component, _ = w.Component(column.Component.Name())
			if column.Values == nil {
				continue
			}
			text, err := json.Marshal(column.Values)
			require.NoError(w.t, err)
			values := reflect.New(reflect.TypeOf(column.Values))
			require.NoError(w.t, json.Unmarshal(text, values.Interface()))
			table.Columns[i].Values = values.Elem().Interface()
			for _, edit := range edits {
				edit(table.Columns[i])
			}
		}
	}
	require.NoError(w.t, w.Restore(&image))
}

func (w *world) receive(from *world, keys ...core.Key) []core.Key {
	parcel, err := from.Export(keys)
	require.NoError(w.t, err)
	arrived, err := w.Import(parcel)
	require.NoError(w.t, err)
	return arrived
}

func TestRewindBringsBackLinksInOrder(t *testing.T) {
	w := newWorld(t)
	k := w.spawn(4)
	w.adopt(k[0], k[3], k[1], k[2])
	w.likes.Link(k[0], k[1], Likes{1})
	journal, err := w.NewJournal()
	require.NoError(t, err)
	before := journal.Checkpoint()

	w.tree.RemoveParent(k[1])
	w.adopt(k[1], k[0]) // upside down
	w.adopt(k[1], k[2])
	w.likes.Link(k[0], k[1], Likes{2})
	w.adopt(w.Spawn(), k[3]) // a parent whose undoing must not kill
	events := record(w.tree)
	require.NoError(t, journal.Rewind(before))

	w.yields(w.tree.Subtree(k[0]), k[0], k[3], k[1], k[2])
	data, _ := w.likes.Get(k[0], k[1])
	assert.Equal(t, Likes{1}, data)
	assert.ElementsMatch(t, []string{
		"-3>4 {} rewound", "-0>1 {} rewound", "-2>1 {} rewound",
		"+1>0 {} rewound", "+2>0 {} rewound", "+3>0 {} rewound",
	}, events())

	w.Destroy(k[0])
	require.NoError(t, journal.Rewind(before))
	w.yields(w.tree.Subtree(k[0]), k[0], k[3], k[1], k[2])
	events()
	w.Settle()
	assert.Empty(t, events())
}

func TestARestoredWorldGoesOnLikeTheOriginal(t *testing.T) {
	w, copied := newWorld(t), newWorld(t)
	k := w.spawn(6)
	w.adopt(k[0], k[3], k[1], k[2])
	for _, i := range []int{4, 2, 3, 1} {
		w.likes.Link(k[0], k[i], Likes{i})
	}
	w.likes.Unlink(k[0], k[4])
	w.hull.Set(k[3], 1) // so that rows are not in the order of links
	events := record(copied.tree)
	copied.restore(w)
	assert.ElementsMatch(t, []string{"+3>0 {} restored", "+1>0 {} restored", "+2>0 {} restored"}, events())

	var links [2][]any
	for i, each := range []*world{w, copied} {
		each.adopt(k[0], k[5])
		each.likes.Link(k[0], k[5], Likes{5})
		each.yields(each.tree.Children(k[0]), k[3], k[1], k[2], k[5])
		each.yields(each.likes.Targets(k[0]), k[2], k[3], k[1], k[5])
		liked, _ := each.likes.Component().GetAny(k[0])
		parent, _ := each.tree.Component().GetAny(k[5])
		links[i] = []any{liked, parent}
	}
	assert.Equal(t, links[0], links[1])
}

func TestADamagedImageLeavesNoCycleOrStaleLink(t *testing.T) {
	w := newWorld(t)
	k := w.spawn(4)
	w.adopt(k[0], k[1:]...)
	w.restore(w, func(column database.Column) {
		for row, target := range []core.Key{k[2], k[1], core.KeyFromBits(1<<57 | 1<<31)} {
			reflect.ValueOf(column.Values).Index(row).FieldByName("Target").Set(reflect.ValueOf(target))
		}
	})
	assert.Equal(t, 4, w.Count())
	assert.Equal(t, 1, w.tree.Component().Count())
	w.yields(w.tree.Subtree(k[2]), k[2], k[1])
}

func TestAnEntityTravelsWithItsChildren(t *testing.T) {
	w, there := newWorld(t), newWorld(t)
	name := core.Entity().Forge("station")
	station, twin := w.Spawn(database.Named(name)), there.Spawn(database.Named(name))
	k := w.spawn(5) // a fleet, a ship, its two turrets, and a rock
	w.adopt(k[0], k[1])
	w.adopt(k[1], k[3], k[2])
	w.aims.Link(k[2], k[4], Aims{})
	for i, target := range []core.Key{k[2], k[4], station, k[3]} {
		w.likes.Link(k[1], target, Likes{i})
	}
	events := record(there.tree)

	got := there.receive(w, slices.Collect(w.tree.Subtree(k[1]))...)
	there.yields(there.tree.Subtree(got[0]), got...)
	there.yields(there.likes.Targets(got[0]), got[2], twin, got[1])
	assert.False(t, there.tree.Component().Has(got[0]), "its parent stayed behind")
	assert.False(t, there.aims.Component().Has(got[2]), "its target stayed behind")
	assert.Equal(t, []string{"+2>1 {} arrived", "+3>1 {} arrived"}, events())
}

func TestArrivalsJoinANamedParentInAnOrderThatIsKept(t *testing.T) {
	w, there := newWorld(t), newWorld(t)
	name := core.Entity().Forge("station")
	for _, each := range []*world{w, there} {
		each.SpawnMany(2, each.tree.Under(each.Spawn(database.Named(name))))
	}
	got := there.receive(w, slices.Collect(w.tree.Children(name))...)
	children := slices.Collect(there.tree.Children(name))
	require.Len(t, children, 4)
	assert.Less(t, slices.Index(children, got[0]), slices.Index(children, got[1]))

	there.hull.Set(children[0], 1) // so that it is restored last
	there.restore(there)
	there.yields(there.tree.Children(name), children...)
}

func TestARepeatedTargetInAnImageIsOneLink(t *testing.T) {
	w := newWorld(t)
	k := w.spawn(2)
	w.likes.Link(k[0], k[1], Likes{})
	w.restore(w, func(column database.Column) {
		links := reflect.ValueOf(column.Values).Index(0).FieldByName("Links")
		links.Set(reflect.AppendSlice(links, links))
	})
	w.yields(w.likes.Sources(k[1]), k[0])
	w.Destroy(k[1])
	assert.Empty(t, w.ComponentsOf(k[0]))
}

func TestARelationFindsLinksThatPrecedeIt(t *testing.T) {
	w, there := newWorld(t), &world{DB: database.New(), t: t}
	k := w.spawn(3)
	w.adopt(k[0], k[2], k[1])
	got := there.receive(w, k...)
	w.yields(relations.HierarchyOf(there.DB).Children(got[0]), got[2], got[1])
}

func TestOnlyALiveDeathKills(t *testing.T) {
	w := newWorld(t)
	k := w.spawn(2)
	w.adopt(k[0], k[1])
	w.WithOrigin(database.Arrived, func() { w.Destroy(k[0]) })
	w.yields(w.All(), k[1])
	assert.Empty(t, w.ComponentsOf(k[1]))
}

type route struct{ Stops []int }

func (r route) Clone() route { return route{slices.Clone(r.Stops)} }

func TestACloneHasItsOwnLinksAndComesLast(t *testing.T) {
	w := newWorld(t)
	routes := relations.Many[route](w.DB)
	k := w.spawn(4)
	w.adopt(k[0], k[1], k[2])
	routes.Link(k[1], k[0], route{})
	routes.Link(k[1], k[3], route{[]int{1}})
	routes.Link(k[1], k[2], route{})
	routes.Unlink(k[1], k[0])

	clone := w.Clone(k[1])
	w.yields(w.tree.Children(k[0]), k[1], k[2], clone)
	w.yields(routes.Targets(clone), k[3], k[2])
	original, _ := routes.Get(k[1], k[3])
	cloned, _ := routes.Get(clone, k[3])
	assert.Equal(t, original, cloned)
	assert.NotSame(t, &original.Stops[0], &cloned.Stops[0])
}

func TestARewindUndoesAnEditOfLinks(t *testing.T) {
	for _, settled := range []bool{false, true} {
		w := newWorld(t)
		k := w.spawn(3)
		w.likes.Link(k[0], k[1], Likes{1})
		journal, err := w.NewJournal()
		require.NoError(t, err)
		before := journal.Checkpoint()
		if w.Edit(k[0], w.likes.To(k[2], Likes{2})); settled {
			w.Settle()
		}
		events := record(w.likes)
		require.NoError(t, journal.Rewind(before))
		w.yields(w.likes.Targets(k[0]), k[1])
		w.Settle()
		assert.Equal(t, map[bool][]string{true: {"-0>2 {2} rewound", "+0>1 {1} rewound"}}[settled], events())
	}
}

func TestAnImportedRelationKeepsItsName(t *testing.T) {
	for want, options := range map[string][]relations.Option{
		"relations_test.Likes": nil,
		"fond":                 {relations.Stored(database.Name("fond"))},
	} {
		w, there := newWorld(t, options...), &world{DB: database.New(), t: t}
		k := w.spawn(2)
		w.likes.Link(k[0], k[1], Likes{})
		there.receive(w, k...)
		assert.Equal(t, want, relations.Many[Likes](there.DB).Component().Name())
	}
}

func TestLinkDataIsTakenAtTheCallQueuedOrNot(t *testing.T) {
	outcome := func(call func(w *world, fn func())) route {
		w := newWorld(t)
		routes, k, data := relations.Many[route](w.DB), w.spawn(2), route{[]int{1}}
		call(w, func() {
			routes.Link(k[0], k[1], data)
			data.Stops[0] = 2
			data.Stops = nil
		})
		got, _ := routes.Get(k[0], k[1])
		return got
	}
	assert.Equal(t, outcome(func(_ *world, fn func()) { fn() }), outcome((*world).inLoop))
}
