package relations_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

type Crew struct{ Pilot, Home core.Key }

func TestADuplicateRefersToItself(t *testing.T) {
	for _, queued := range []bool{false, true} {
		w := newWorld(t)
		crew, name, twinName := database.Register[Crew](w.DB), core.Entity().Forge("pilot"), core.Entity().Forge("twin")
		fleet := w.Spawn()
		ship := w.Spawn(w.hull.Of(1), w.tree.Under(fleet), crew.Of(Crew{name, fleet}))
		pilot := w.Spawn(w.hull.Of(2), w.tree.Under(ship), database.Named(name), w.aims.To(ship, Aims{}))
		w.Spawn(w.hull.Of(3), w.tree.Under(ship))
		w.likes.Link(ship, pilot, Likes{1})
		w.likes.Link(ship, fleet, Likes{2})

		var twin core.Key
		w.Added().Subscribe(func(database.Event) { assert.Equal(t, []Hull{9, 2, 3}, w.hulls(twinName)) })
		duplicate := func() { twin = w.tree.Duplicate(ship, w.hull.Of(9), database.Named(twinName)) }
		if queued {
			w.inLoop(duplicate)
		} else {
			duplicate()
		}
		w.yields(w.tree.Children(fleet), ship, twin)
		twinPilot := slices.Collect(w.tree.Children(twin))[0]
		got, _ := crew.Get(twin)
		assert.Equal(t, Crew{twinPilot, fleet}, got)
		w.yields(w.likes.Targets(twin), twinPilot, fleet)
		w.yields(w.aims.Sources(twin), twinPilot)
		w.yields(w.aims.Sources(ship), pilot)

		assert.Zero(t, w.tree.Duplicate(ship, database.Named(name)))
		assert.Zero(t, w.tree.Duplicate(core.Key{}))
		assert.Equal(t, 7, w.Count())
		require.NoError(t, w.Check())
	}
}

func TestADuplicateThatFailsLeavesNothing(t *testing.T) {
	w, name := newWorld(t), core.Entity().Forge("twin")
	ship := w.Spawn()
	w.Spawn(w.tree.Under(ship), database.Register[[]int](w.DB).Of([]int{1}))
	assert.Panics(t, func() { w.tree.Duplicate(ship, database.Named(name)) })
	assert.Equal(t, 2, w.Count())
	assert.NotZero(t, w.Spawn(database.Named(name)))
	require.NoError(t, w.Check())
}

func TestATreeIsDestroyedAsOneChange(t *testing.T) {
	w := newWorld(t, relations.DieWithTarget())
	k := w.spawn(5)
	w.adopt(k[0], k[1], k[4])
	w.adopt(k[1], k[2])
	w.likes.Link(k[3], k[2], Likes{})
	w.likes.Link(k[0], k[3], Likes{})
	parents := map[core.Key]core.Key{}
	w.Removing().Subscribe(func(e database.Event) {
		parents[e.Key] = w.parent(e.Key)
		assert.True(t, w.Doomed(e.Key) && w.likes.Has(k[3], k[2]))
	})
	var late core.Key
	w.inLoop(func() {
		w.tree.RemoveParent(k[4])
		late = w.Spawn(w.tree.Under(k[0]))
		assert.True(t, w.tree.Destroy(k[0]))
		assert.False(t, w.tree.Destroy(k[0]))
	})
	assert.Equal(t, map[core.Key]core.Key{k[0]: {}, k[1]: k[0], k[2]: k[1], k[3]: {}, late: k[0]}, parents)
	w.yields(w.All(), k[4])
	assert.False(t, w.tree.Destroy(k[0]))
}

func TestDeletionsAreUndone(t *testing.T) {
	w := newWorld(t)
	crew := database.Register[Crew](w.DB)
	fleet := w.Spawn(w.hull.Of(0))
	ship := w.Spawn(w.hull.Of(1), w.tree.Under(fleet))
	w.Spawn(w.hull.Of(2), w.tree.Under(ship))
	turret := w.Spawn(w.hull.Of(3), w.tree.Under(ship), crew.Of(Crew{ship, fleet}), w.likes.To(fleet, Likes{7}))
	w.Spawn(w.hull.Of(4), w.tree.Under(ship))
	remove := func(root core.Key) *database.Parcel {
		parcel, err := w.Export(slices.Collect(w.tree.Subtree(root)), database.SameWorld())
		require.NoError(t, err)
		w.tree.Destroy(root)
		return parcel
	}
	undo := func(parcel *database.Parcel) core.Key {
		keys, err := w.Import(parcel)
		require.NoError(t, err)
		return keys[0]
	}
	turretParcel, shipParcel := remove(turret), remove(ship)
	w.tree.Destroy(undo(shipParcel))      // redone without a new export,
	ship = undo(remove(undo(shipParcel))) // and with one
	w.tree.Destroy(undo(shipParcel))      // a mere copy replaces nothing
	turret = undo(turretParcel)

	assert.Equal(t, []Hull{0, 1, 2, 3, 4}, w.hulls(fleet))
	got, _ := crew.Get(turret)
	assert.Equal(t, Crew{ship, fleet}, got)
	liking, _ := w.likes.Get(turret, fleet)
	assert.Equal(t, Likes{7}, liking)

	_, err := newWorld(t).Import(turretParcel)
	require.ErrorContains(t, err, "another world")
	w.restore(w)
	_, err = w.Import(turretParcel)
	require.ErrorContains(t, err, "restored or rewound")
}

func TestALiveLinkFollowsThoseThatCameOutOfOrder(t *testing.T) {
	w := newWorld(t)
	parent, children := w.Spawn(w.hull.Of(0)), make([]core.Key, 4)
	for i := range children {
		children[i] = w.Spawn(w.hull.Of(Hull(i+1)), w.tree.Under(parent))
	}
	parcel, err := w.Export(children[1:3], database.SameWorld())
	require.NoError(t, err)
	w.DestroyMany(children[1:3])
	_, err = w.Import(parcel)
	require.NoError(t, err)
	w.Destroy(children[3])
	w.Spawn(w.hull.Of(5), w.tree.Under(parent))
	assert.Equal(t, []Hull{0, 1, 2, 3, 5}, w.hulls(parent))
}
