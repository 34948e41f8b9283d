package transforms_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// grow returns a tree of n entities, in which a parent has ten children and the
// last nine tenths are leaves.
func (s *scene) grow(n int) []core.Key {
	keys := []core.Key{s.spawn(at(0, 1))}
	for i := 1; i < n; i++ {
		keys = append(keys, s.spawnUnder(keys[(i-1)/10], at(0, 1)))
	}
	s.db.Settle()
	return keys
}

func (s *scene) nudge(keys ...core.Key) {
	for _, key := range keys {
		t, _ := s.Local().Ref(key)
		t.Position[0]++
	}
}

// cost settles the world, and returns how many world transforms that computed.
func (s *scene) cost() int {
	before := s.Recomputations()
	s.db.Settle()
	return int(s.Recomputations() - before)
}

func TestOnlyWhatMovedIsRecomputed(t *testing.T) {
	s, random := newScene(t), rand.New(rand.NewPCG(1, 2))
	keys := s.grow(11111)
	assert.EqualValues(t, len(keys), s.Recomputations())
	assert.Zero(t, s.cost())

	leaves, moves := keys[1111:], map[core.Key]float64{}
	for range 20 {
		for _, i := range random.Perm(len(leaves))[:100] {
			s.nudge(leaves[i], leaves[i])
			moves[leaves[i]] += 2
		}
		assert.Equal(t, 100, s.cost())
	}
	for _, leaf := range leaves {
		require.Equal(t, vec2{moves[leaf], 5}, s.settled(leaf).Position)
	}

	s.nudge(keys[1111], keys[111], keys[11]) // a leaf, its parent and its grandparent
	assert.Equal(t, 111, s.cost())
}

func TestAChainOfAHundredThousand(t *testing.T) {
	const depth = 100000
	s := newScene(t)
	chain := []core.Key{s.spawn(at(0, 1))}
	for len(chain) < depth {
		chain = append(chain, s.spawnUnder(chain[len(chain)-1], at(0, 1)))
	}
	leaf := chain[depth-1]
	assert.Equal(t, depth, s.cost())
	assert.Equal(t, vec2{0, depth}, s.settled(leaf).Position)

	s.nudge(leaf)
	assert.Equal(t, 1, s.cost())
	for i := depth - 1; i >= 0; i-- {
		s.nudge(chain[i])
	}
	assert.Equal(t, vec2{depth + 1, depth}, s.position(leaf))
	assert.Equal(t, depth, s.cost())
	assert.Equal(t, vec2{depth + 1, depth}, s.settled(leaf).Position)

	index := s.NewIndex(10)
	assert.Equal(t, depth, index.Count())
	s.db.Destroy(chain[0])
	assert.Zero(t, index.Count())
	assert.Zero(t, s.cost())
}

func TestAParentWithoutATransformCountsAsNone(t *testing.T) {
	s := newScene(t)
	root := s.spawn(at(100, 0))
	parent := s.spawnUnder(root, at(10, 0))
	child := s.spawnUnder(parent, at(1, 0))
	assert.Equal(t, vec2{111, 0}, s.settled(child).Position)
	s.Local().Remove(parent)
	assert.Equal(t, vec2{1, 0}, s.settled(child).Position)
	assert.False(t, s.World().Has(parent))
	s.nudge(root)
	assert.Equal(t, 1, s.cost())
	s.Local().Set(parent, at(20, 0))
	assert.Equal(t, vec2{122, 0}, s.settled(child).Position)
}

func TestASpaceAdoptsWhatIsThere(t *testing.T) {
	db := database.New()
	key := db.Spawn(database.Register[flat](db).Of(at(1, 2)))
	space := transforms.Of2D(db)
	db.Settle()
	w, _ := space.World().Get(key)
	assert.Equal(t, vec2{1, 2}, w.Position)
	assert.Same(t, space, transforms.Of2D(db))
}

func TestAWorldTransformIsChangedOnlyByAnotherValue(t *testing.T) {
	s := newScene(t)
	ship := s.spawn(at(1, 0))
	turret := s.spawnUnder(ship, at(1, 0))
	s.db.Settle()
	journal := journalAll(t, s.db, func(c database.AnyComponent) bool { return c == database.AnyComponent(s.Local()) })
	checkpoint := journal.Checkpoint()
	var events []database.Event
	s.World().ChangedKeys().Subscribe(func(e database.Event) { events = append(events, e) })
	both := func(origin database.Origin) []database.Event {
		return []database.Event{{Key: ship, Type: database.Changed, Origin: origin}, {Key: turret, Type: database.Changed, Origin: origin}}
	}

	s.Local().Set(ship, at(1, 0))
	s.db.Settle()
	assert.Empty(t, events)
	s.nudge(turret, ship)
	s.db.Settle()
	assert.Equal(t, both(database.Live), events)

	events = nil
	require.NoError(t, journal.Rewind(checkpoint))
	s.db.Settle()
	assert.Equal(t, both(database.Rewound), events)
}

func TestRewindingToANaNComesToRest(t *testing.T) {
	s := newScene(t)
	key := s.spawn(at(math.NaN(), 0))
	s.db.Settle()
	journal := journalAll(t, s.db, nil)
	checkpoint := journal.Checkpoint()
	s.Local().Set(key, at(1, 0))
	s.db.Settle()
	require.NoError(t, journal.Rewind(checkpoint))
	assert.True(t, math.IsNaN(s.settled(key).Position[0]))
}

func TestRewindingToBeforeASettling(t *testing.T) {
	s := newScene(t)
	key := s.spawn(at(1, 0))
	s.db.Settle()
	journal := journalAll(t, s.db, nil)
	s.nudge(key)
	checkpoint := journal.Checkpoint()
	s.db.Settle()
	require.NoError(t, journal.Rewind(checkpoint))
	assert.Equal(t, vec2{2, 0}, s.settled(key).Position)
}

func TestReparentKeepsThePose(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		db := database.New()
		space, tree := transforms.Of3D(db), relations.HierarchyOf(db)
		from, to := db.Spawn(space.Local().Of(drawDeep(t))), db.Spawn(space.Local().Of(drawDeep(t)))
		child := db.Spawn(space.Local().Of(drawDeep(t)), tree.Under(from))
		want, _ := space.Kine(child).Transform()
		for _, parent := range []core.Key{to, {}, from} {
			require.NoError(t, space.Reparent(child, parent))
			now, _ := tree.Parent(child)
			require.Equal(t, parent, now)
			got, _ := space.Kine(child).Transform()
			near(t, matrixOfDeep(want), matrixOfDeep(got))
		}
	})
}

func TestReparentTakesItsTurnInALoop(t *testing.T) {
	s := newScene(t)
	first, second := s.spawn(at(10, 0)), s.spawn(flat{Position: vec2{0, 20}, Rotation: 1, Scale: vec2{2, 3}})
	s.db.Hold()
	child := s.spawn(at(1, 1))
	require.NoError(t, s.Reparent(child, first))
	require.NoError(t, s.Reparent(child, second))
	stripped := s.spawn(flat{})
	require.NoError(t, s.Reparent(stripped, first))
	s.Local().Remove(stripped)
	s.db.Release()
	assert.False(t, s.Local().Has(stripped))
	parent, _ := s.tree.Parent(child)
	assert.Equal(t, second, parent)
	near(t, flat{Position: vec2{1, 1}}.World().Matrix(), matrixOfFlat(s.settled(child).Transform()))
}

func TestReparentRefuses(t *testing.T) {
	s := newScene(t)
	parent, squashed, dead := s.spawn(at(1, 0)), s.spawn(flat{Scale: vec2{1, 0}}), s.spawn(flat{})
	child := s.spawnUnder(parent, at(1, 0))
	s.db.Destroy(dead)
	require.ErrorIs(t, s.Reparent(parent, child), relations.ErrCycle)
	require.ErrorIs(t, s.Reparent(child, dead), relations.ErrAbsent)
	require.ErrorIs(t, s.Reparent(dead, core.Key{}), relations.ErrAbsent)
	require.ErrorIs(t, s.Reparent(child, squashed), transforms.ErrFlat)
	require.NoError(t, s.Reparent(parent, core.Key{}))
	now, _ := s.tree.Parent(child)
	assert.Equal(t, parent, now)
	assert.Equal(t, vec2{2, 0}, s.settled(child).Position)
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	s := newScene(t)
	keys, index := s.grow(1000), s.NewIndex(1)
	leaf, spark, body := keys[999], s.sparks.Add(flat{}), s.placeBody(flat{})
	var (
		hits  []transforms.Hit
		found []core.Key
	)
	for name, work := range map[string]func(){
		"propagation": func() { s.nudge(leaf, keys[1]) },
		"spawns":      func() { s.db.Destroy(keys[998]); keys[998] = s.spawn(flat{}) },
		"kines": func() {
			for _, key := range [...]core.Key{leaf, spark, body} {
				p, _ := s.Kine(key).Position()
				s.Kine(key).SetPosition(p.Add(vec2{1, 0}))
			}
		},
		"a swarm": func() {
			extra := s.sparks.Add(flat{})
			for _, t := range s.sparks.All() {
				t.Position[0]++
				s.sparks.Remove(extra)
			}
		},
		"the queue": func() {
			_ = s.Queue().Push(leaf, 0, at(1, 1))
			s.Queue().Apply()
		},
		"queries": func() {
			hits = index.AppendNearest(index.AppendWithin(hits[:0], vec2{0, 3}, 1), vec2{50, 50}, 10)
			found = index.AppendInBox(found[:0], vec2{0, 0}, vec2{2, 3})
		},
	} {
		tick := func() {
			work()
			s.db.Settle()
		}
		for range 3 {
			tick()
		}
		assert.Zero(t, testing.AllocsPerRun(50, tick), name)
	}
	assert.NotEmpty(t, hits)
	assert.NotEmpty(t, found)
}

func TestLogicFindsWorldTransformsAndIndexesTrue(t *testing.T) {
	db, heard := database.New(), 0
	var index *transforms.Index[vec2]
	local, hull := database.Register[flat](db), database.Register[int](db)
	check := func(database.Event) {
		heard++
		requireTrue(t, db, index, nil)
	}
	local.ChangedKeys().Subscribe(check) // before there is a space
	hull.ChangedKeys().Subscribe(func(e database.Event) { local.Set(e.Key, at(30, 0)) })
	hull.ChangedKeys().Subscribe(check)
	space, tree := transforms.Of2D(db), relations.HierarchyOf(db)
	index = space.NewIndex(1)
	ship, crate := db.Spawn(local.Of(at(10, 0)), hull.Of(1)), db.Spawn(local.Of(at(2, 0)))
	turret := db.Spawn(local.Of(at(1, 0)), tree.Under(crate))
	db.Settle()

	db.Edit(turret, tree.Under(ship))
	db.Spawn(local.Of(at(3, 0)), tree.Under(turret))
	db.Edit(ship, local.Of(at(20, 0)), hull.Of(2))
	db.Settle()
	assert.Equal(t, 3, heard)
}
