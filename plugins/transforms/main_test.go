package transforms_test

import (
	"flag"
	"iter"
	"maps"
	"testing"

	"github.com/go-gl/mathgl/mgl64"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/transforms"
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
	vec2 = mgl64.Vec2
	vec3 = mgl64.Vec3
	flat = transforms.Transform2D
	deep = transforms.Transform3D
)

type (
	Spark struct{}
	Body  struct{}
)

var (
	Sparks = core.NewKind[Spark](2, "spark")
	Bodies = core.NewKind[Body](3, "body")
)

// physics is a user's owner.
type physics map[core.Key]flat

func (p physics) Keys() iter.Seq[core.Key] { return maps.Keys(p) }

func (p physics) Transform(key core.Key) (flat, bool) {
	t, ok := p[key]
	return t, ok
}

// SetTransform refuses to put a body below the floor.
func (p physics) SetTransform(key core.Key, t flat) bool {
	_, ok := p[key]
	if ok = ok && t.Position[1] >= 0; ok {
		p[key] = t
	}
	return ok
}

// A scene is a 2D world with an owner of each sort.
type scene struct {
	*transforms.Space2D
	t       require.TestingT
	db      *database.DB
	tree    *relations.Hierarchy
	sparks  *transforms.Swarm[flat]
	bodies  physics
	release func()

	turret, bare core.Key // for a script
}

func newScene(t require.TestingT) *scene {
	db := database.New(database.OnError(func(err error) { require.NoError(t, err) }))
	s := &scene{Space2D: transforms.Of2D(db), t: t, db: db, tree: relations.HierarchyOf(db), bodies: physics{}}
	var err error
	s.sparks, err = s.NewSwarm(Sparks.Kind)
	require.NoError(t, err)
	s.release, err = s.Own(Bodies.Kind, s.bodies)
	require.NoError(t, err)
	return s
}

func at(x, y float64) flat { return flat{Position: vec2{x, y}} }

func (s *scene) spawn(t flat) core.Key { return s.db.Spawn(s.Local().Of(t)) }

func (s *scene) spawnUnder(parent core.Key, t flat) core.Key {
	return s.db.Spawn(s.Local().Of(t), s.tree.Under(parent))
}

// placeBody adds or moves the one body, as its engine would.
func (s *scene) placeBody(t flat) core.Key {
	key := Bodies.Forge("crate")
	s.bodies[key] = t
	s.Refresh(key)
	return key
}

func (s *scene) removeBody(key core.Key) {
	delete(s.bodies, key)
	s.Refresh(key)
}

// settled settles the world, and returns an entity's world transform.
func (s *scene) settled(key core.Key) transforms.World2D {
	s.db.Settle()
	w, ok := s.World().Get(key)
	require.True(s.t, ok)
	return w
}

func (s *scene) position(key core.Key) vec2 {
	p, ok := s.Kine(key).Position()
	require.True(s.t, ok)
	return p
}

func saveStates(t require.TestingT, db *database.DB) map[string][]byte {
	saved := map[string][]byte{}
	for name, state := range db.States() {
		data, err := state.MarshalBinary()
		require.NoError(t, err)
		saved[name] = data
	}
	return saved
}

func loadStates(t require.TestingT, db *database.DB, saved map[string][]byte) {
	for name, state := range db.States() {
		require.NoError(t, state.UnmarshalBinary(saved[name]))
	}
}

// capture returns an image of one world for another, which may be the same.
func capture(t require.TestingT, from, to *database.DB) *database.Image {
	image := new(database.Image)
	require.NoError(t, from.Capture(image))
	for _, tables := range [][]database.Table{image.Tables, image.Sparse} {
		for _, table := range tables {
			for i, column := range table.Columns {
				table.Columns[i].Component, _ = to.Component(column.Component.Name())
			}
		}
	}
	return image
}

// journalAll starts a journal of every component that keep accepts.
func journalAll(t require.TestingT, db *database.DB, keep func(database.AnyComponent) bool) *database.Journal {
	journal, err := db.NewJournal()
	require.NoError(t, err)
	for c := range db.Components() {
		if keep == nil || keep(c) {
			require.NoError(t, journal.Include(c))
		}
	}
	return journal
}

func near[V vec2 | vec3 | mgl64.Mat3 | mgl64.Mat4](t require.TestingT, want, got V) {
	for i := range len(want) {
		require.InDelta(t, want[i], got[i], 1e-9*max(1, mgl64.Abs(want[i])), "want %v, got %v", want, got)
	}
}
