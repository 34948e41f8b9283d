package relations_test

import (
	"flag"
	"fmt"
	"iter"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

func TestMain(m *testing.M) {
	// These are defaults: the command line is parsed later, and wins.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	goleak.VerifyTestMain(m)
}

type (
	Aims  struct{}
	Likes struct{ Much int }
	Hull  int
)

// A world has a relation of each sort.
type world struct {
	*database.DB
	t     require.TestingT
	aims  *relations.Relation[Aims]
	likes *relations.Relation[Likes]
	tree  *relations.Hierarchy
	hull  *database.Component[Hull]
}

func newWorld(t require.TestingT, likes ...relations.Option) *world {
	db := database.New(database.OnError(func(err error) { assert.NoError(t, err) }))
	return &world{
		db, t, relations.One[Aims](db), relations.Many[Likes](db, likes...),
		relations.HierarchyOf(db), database.Register[Hull](db),
	}
}

func (w *world) spawn(n int) []core.Key {
	keys := make([]core.Key, n)
	w.SpawnInto(keys)
	return keys
}

func (w *world) adopt(parent core.Key, children ...core.Key) {
	for _, child := range children {
		require.NoError(w.t, w.tree.SetParent(child, parent))
	}
}

// parent returns the zero key for a root.
func (w *world) parent(child core.Key) core.Key {
	parent, ok := w.tree.Parent(child)
	require.Equal(w.t, ok, !parent.IsZero())
	return parent
}

func (w *world) yields(seq iter.Seq[core.Key], want ...core.Key) {
	if t, ok := w.t.(testing.TB); ok {
		t.Helper()
	}
	require.Equal(w.t, append([]core.Key(nil), want...), slices.Collect(seq))
}

func (w *world) inLoop(fn func()) {
	w.Hold()
	fn()
	w.Release()
}

type streams[R any] interface {
	Linked() *core.Stream[relations.Event[R]]
	Unlinked() *core.Stream[relations.Event[R]]
}

// record returns a function that takes the events so far, with slots for keys.
func record[R any](r streams[R]) func() []string {
	var log []string
	note := func(sign string) func(relations.Event[R]) {
		return func(e relations.Event[R]) {
			log = append(log, fmt.Sprintf("%s%d>%d %v %v", sign, e.Source.Slot(), e.Target.Slot(), e.Data, e.Origin))
		}
	}
	r.Linked().Subscribe(note("+"))
	r.Unlinked().Subscribe(note("-"))
	return func() (taken []string) {
		taken, log = log, nil
		return taken
	}
}
