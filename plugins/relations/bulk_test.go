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

func TestARelationMayBeDeclaredAfterItsReaders(t *testing.T) {
	db, heard := database.New(), 0
	ship := db.Spawn()
	db.Added().Subscribe(func(database.Event) { heard += relations.HierarchyOf(db).ChildCount(ship) })
	db.Spawn(relations.HierarchyOf(db).Under(ship))
	assert.Equal(t, 1, heard)
}

func TestLogicFindsAllTheLinksOfABulkChange(t *testing.T) {
	family := func(w *world) []core.Key {
		first, root := w.Spawn(), w.Spawn()
		w.Edit(first, w.tree.Under(root), w.likes.To(root, Likes{}))
		return []core.Key{first, w.Spawn(w.tree.Under(first), w.aims.To(root, Aims{})), root}
	}
	for name, prepare := range map[string]func(w *world) (change func()){
		"together": func(w *world) func() { return func() { w.Together(func() { family(w) }) } },
		"import": func(w *world) func() {
			from := newWorld(t)
			return func() { w.receive(from, family(from)...) }
		},
		"restore": func(w *world) func() {
			from := newWorld(t)
			family(from)
			return func() { w.restore(from) }
		},
		"rewind": func(w *world) func() {
			k := family(w)
			w.adopt(k[2], k[1])
			journal, err := w.NewJournal()
			require.NoError(t, err)
			checkpoint := journal.Checkpoint()
			w.adopt(k[0], k[1])
			w.likes.UnlinkAll(k[0])
			return func() { require.NoError(t, journal.Rewind(checkpoint)) }
		},
		"clear": func(w *world) func() {
			family(w)
			return w.Clear
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, heard := newWorld(t), 0
			change, k := prepare(w), slices.Collect(w.All())
			check := func() {
				heard++
				w.requireTrue(k...)
			}
			w.Events().Subscribe(func(database.AnyEvent) { check() })
			w.tree.Linked().Subscribe(func(relations.Event[relations.ChildOf]) { check() })
			w.tree.Unlinked().Subscribe(func(relations.Event[relations.ChildOf]) { check() })
			w.likes.Linked().Subscribe(func(relations.Event[Likes]) { check() })
			change()
			assert.Positive(t, heard)
		})
	}
}

func TestAnOldLinkIsNoPartOfACycle(t *testing.T) {
	for name, invert := range map[string]func(w *world, parent, child core.Key){
		"together": func(w *world, parent, child core.Key) {
			w.Together(func() {
				w.Edit(parent, w.tree.Under(child))
				w.tree.Component().Remove(child)
			})
		},
		"by an edit that is yet to settle": func(w *world, parent, child core.Key) {
			w.Edit(child, w.tree.Under(core.Key{}))
			w.Edit(parent, w.tree.Under(child))
		},
		"behind a queued removal": func(w *world, parent, child core.Key) {
			w.inLoop(func() {
				w.tree.Component().Remove(child)
				w.adopt(child, parent)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			k := w.spawn(2)
			w.adopt(k[0], k[1])
			invert(w, k[0], k[1])
			w.Settle()
			w.yields(w.tree.Subtree(k[1]), k[1], k[0])
			w.requireTrue()
		})
	}
}

func TestLinksReplacedTogetherAreInPlaceForLogic(t *testing.T) {
	w, heard := newWorld(t), 0
	child := w.Spawn(w.tree.Under(w.Spawn()))
	w.Added().Subscribe(func(e database.Event) {
		heard++
		assert.Equal(t, e.Key, w.parent(child))
	})
	w.Together(func() { w.Edit(child, w.tree.Under(w.Spawn())) })
	assert.Equal(t, 1, heard)
}

func TestAnEditMayLinkToAQueuedSpawnWhileTheWorldSettles(t *testing.T) {
	w := newWorld(t)
	child := w.Spawn(w.hull.Of(1), w.tree.Under(w.Spawn()))
	var parent core.Key
	w.hull.ChangedKeys().Subscribe(func(database.Event) {
		parent = w.Spawn()
		w.Edit(child, w.tree.Under(parent))
	})
	w.hull.ChangedKeys().Subscribe(func(database.Event) {}) // derived state catches up before this one
	w.hull.Mark(child)
	w.Settle()
	w.yields(w.tree.Children(parent), child)
}
