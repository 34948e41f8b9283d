package bench

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/go-gl/mathgl/mgl64"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// needs is a second relation over a benchTree, with a link from each parent to each of its children.
type needs struct{}

// A benchTree is entities with transforms, as the children of the first or as a chain below it.
type benchTree struct {
	*database.DB
	b        *testing.B
	tree     *relations.Hierarchy
	needs    *relations.Relation[needs]
	space    *transforms.Space2D
	keys     []core.Key
	shuffled []int // the indexes of keys, except 0
	deep     bool
}

var oneStep = transforms.Transform2D{Position: mgl64.Vec2{1, 0}}

func newBenchTree(b *testing.B, n int, deep bool) *benchTree {
	db := database.New(database.OnError(func(err error) { b.Fatal(err) }))
	t := &benchTree{
		DB: db, b: b, tree: relations.HierarchyOf(db), needs: relations.Many[needs](db, relations.Acyclic()),
		space: transforms.Of2D(db), keys: make([]core.Key, n), shuffled: rand.New(rand.NewPCG(1, 1)).Perm(n - 1), deep: deep,
	}
	for i := range t.shuffled {
		t.shuffled[i]++
	}
	db.SpawnInto(t.keys, t.space.Local().Of(oneStep))
	t.link()
	db.Settle()
	return t
}

func (t *benchTree) parent(i int) core.Key {
	if t.deep {
		return t.keys[i-1]
	}
	return t.keys[0]
}

// link goes in a random order, so that neither rows nor keys are in the order of the links.
func (t *benchTree) link() {
	for _, i := range t.shuffled {
		if err := t.tree.SetParent(t.keys[i], t.parent(i)); err != nil || !t.needs.Link(t.parent(i), t.keys[i], needs{}) {
			t.b.Fatal("cannot link:", err)
		}
	}
}

func (t *benchTree) unlink() {
	for _, i := range t.shuffled {
		t.tree.RemoveParent(t.keys[i])
		t.needs.Unlink(t.parent(i), t.keys[i])
	}
}

func (t *benchTree) export(keys ...core.Key) *database.Parcel {
	parcel, err := t.Export(keys, database.SameWorld())
	require.NoError(t.b, err)
	return parcel
}

func (t *benchTree) receive(parcel *database.Parcel) {
	_, err := t.Import(parcel)
	require.NoError(t.b, err)
}

// readParents has logic ask for the parent of each new entity, as a view does.
func (t *benchTree) readParents() {
	t.Added().Subscribe(func(e database.Event) { t.tree.Parent(e.Key) })
}

// treeOperations prepare a tree, and return what to time. Each involves every entity once.
var treeOperations = []struct {
	name    string
	prepare func(t *benchTree) func()
}{
	{"link", func(t *benchTree) func() { t.unlink(); return t.link }},
	{"unlink", func(t *benchTree) func() { return t.unlink }},
	{"walk", func(t *benchTree) func() {
		return func() { require.Len(t.b, slices.Collect(t.tree.Subtree(t.keys[0])), len(t.keys)) }
	}},
	{"destroy-root", func(t *benchTree) func() { return func() { t.Destroy(t.keys[0]) } }},
	{"destroy-tree", func(t *benchTree) func() { return func() { t.tree.Destroy(t.keys[0]) } }},
	{"destroy-each", func(t *benchTree) func() {
		return func() {
			t.Hold()
			for _, i := range t.shuffled {
				t.Destroy(t.keys[i])
			}
			t.Release()
		}
	}},
	{"clone", func(t *benchTree) func() { return func() { t.tree.Clone(t.keys[0]) } }},
	{"duplicate", func(t *benchTree) func() { return func() { t.tree.Duplicate(t.keys[0]) } }},
	{"restore", func(t *benchTree) func() {
		var image database.Image
		require.NoError(t.b, t.Capture(&image))
		t.readParents()
		return func() { require.NoError(t.b, t.Restore(&image)) }
	}},
	{"rewind", func(t *benchTree) func() {
		journal, err := t.NewJournal()
		require.NoError(t.b, err)
		require.NoError(t.b, journal.Include(t.space.Local()))
		before := journal.Checkpoint()
		t.Destroy(t.keys[0])
		t.readParents()
		return func() { require.NoError(t.b, journal.Rewind(before)) }
	}},
	{"import", func(t *benchTree) func() {
		parcel := t.export(t.keys...)
		t.readParents()
		return func() { t.receive(parcel) }
	}},
	{"import-each", func(t *benchTree) func() {
		var parcels []*database.Parcel
		for _, i := range t.shuffled {
			parcels = append(parcels, t.export(t.keys[i]))
		}
		return func() {
			for _, parcel := range parcels {
				t.receive(parcel)
			}
		}
	}},
	{"move-root", func(t *benchTree) func() {
		return func() { t.space.Kine(t.keys[0]).SetPosition(mgl64.Vec2{5, 5}) }
	}},
	{"queue", func(t *benchTree) func() {
		for _, key := range t.keys {
			require.NoError(t.b, t.space.Queue().Push(key, 0, oneStep))
		}
		return t.space.Queue().Apply
	}},
	// These two cost a step for each ancestor.
	{"kine", func(t *benchTree) func() {
		return func() {
			for _, key := range t.keys {
				t.space.Kine(key).Position()
			}
		}
	}},
	{"reparent", func(t *benchTree) func() {
		return func() {
			for _, i := range t.shuffled {
				require.NoError(t.b, t.space.Reparent(t.keys[i], core.Key{}))
			}
		}
	}},
}

// BenchmarkTree times each operation, and the settling after it, at two fan-outs and two depths. The
// time for an entity should be about the same at both sizes.
func BenchmarkTree(b *testing.B) {
	for _, operation := range treeOperations {
		for _, shape := range []string{"wide", "deep"} {
			for _, n := range []int{1000, 10000} {
				b.Run(fmt.Sprintf("%s/%s/n=%d", operation.name, shape, n), func(b *testing.B) {
					var (
						t    *benchTree
						work func()
					)
					repeatAfter(b, func() {
						t = newBenchTree(b, n, shape == "deep")
						work = operation.prepare(t)
						t.Settle()
					}, func() {
						work()
						t.Settle()
					})
					b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/entity")
				})
			}
		}
	}
}
