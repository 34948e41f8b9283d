package transforms_test

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/go-gl/mathgl/mgl64"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// A model is a world with both spaces, and their indexes. Entities may have a
// transform in either, both or neither.
type model struct {
	*scene
	volume  *transforms.Space3D
	all     *transforms.Index[vec2]
	some    *transforms.Index[vec2] // the children and the sparks
	all3D   *transforms.Index[vec3]
	journal *database.Journal
	marks   []mark
}

// A mark is a moment to go back to, by either way.
type mark struct {
	checkpoint database.Checkpoint
	image      *database.Image
	states     map[string][]byte
}

func newModel(t *rapid.T) *model {
	m := &model{scene: newScene(t)}
	m.volume = transforms.Of3D(m.db)
	cell := rapid.SampledFrom([]float64{4, 0.25, 16, 1000}).Draw(t, "cell")
	m.all, m.all3D = m.NewIndex(cell), m.volume.NewIndex(cell)
	m.some = m.NewIndex(cell, transforms.Among(groups.New(m.db, groups.With(m.tree.Component()))), transforms.AmongKind(Sparks.Kind))
	withWorlds := rapid.Bool().Draw(t, "journal world transforms")
	m.journal = journalAll(t, m.db, func(c database.AnyComponent) bool {
		return withWorlds || c != database.AnyComponent(m.World()) && c != database.AnyComponent(m.volume.World())
	})
	return m
}

// An action is a change that can be made to more than one world.
type action func(*model)

func (m *model) pick(n int) core.Key {
	keys := append(slices.Collect(m.db.All()), core.Key{})
	return keys[n%len(keys)]
}

func (m *model) pickSpark(n int) core.Key {
	keys := append(slices.Collect(m.sparks.Keys()), core.Key{})
	return keys[n%len(keys)]
}

func drawAction(t *rapid.T) action {
	a, b, c := rapid.IntRange(0, 99).Draw(t, "a"), rapid.IntRange(0, 99).Draw(t, "b"), rapid.IntRange(0, 99).Draw(t, "c")
	f, d := drawFlat(t), drawDeep(t)
	spawn := func(m *model) {
		values := []database.Value{m.Local().Of(f), m.volume.Local().Of(d)}
		if parent := m.pick(a); !parent.IsZero() && !m.db.Doomed(parent) {
			values = append(values, m.tree.Under(parent))
		}
		m.db.SpawnMany(1+b%3, values...)
	}
	actions := map[string]action{
		"spawn": spawn, "spawn more": spawn, "spawn again": spawn,
		"spawn a root":  func(m *model) { m.db.Spawn(m.Local().Of(f), m.volume.Local().Of(d)) },
		"clone":         func(m *model) { m.db.Clone(m.pick(a), m.Local().Of(f)) },
		"set":           func(m *model) { m.db.Edit(m.pick(a), m.Local().Of(f), m.volume.Local().Of(d)) },
		"unset":         func(m *model) { m.Local().Remove(m.pick(a)) },
		"unset a world": func(m *model) { m.volume.World().Remove(m.pick(a)) },
		"move":          func(m *model) { m.Kine(m.pick(a)).SetPosition(f.Position) },
		"turn":          func(m *model) { m.volume.Kine(m.pick(a)).SetRotation(d.Rotation) },
		"set a parent":  func(m *model) { _ = m.tree.SetParent(m.pick(a), m.pick(b)) },
		"detach":        func(m *model) { m.tree.RemoveParent(m.pick(a)) },
		"re-parent":     func(m *model) { _ = m.Reparent(m.pick(a), m.pick(b)) },
		"destroy":       func(m *model) { m.db.DestroyMany([]core.Key{m.pick(a), m.pick(b), m.pick(c)}) },
		"add a spark":   func(m *model) { m.sparks.Add(f) },
		"move a spark":  func(m *model) { m.Kine(m.pickSpark(a)).SetPosition(f.Position) },
		"end a spark":   func(m *model) { m.sparks.Remove(m.pickSpark(a)) },
		"push": func(m *model) {
			require.NoError(t, m.Queue().Push(m.pick(a), uint64(c), f))
			require.NoError(t, m.Queue().Push(m.pickSpark(b), uint64(c), f))
			m.Queue().Apply()
		},
	}
	return actions[rapid.SampledFrom(slices.Sorted(maps.Keys(actions))).Draw(t, "action")]
}

// drawActions returns a few actions, which may be queued as if in a loop.
func drawActions(t *rapid.T) action {
	actions, held := rapid.SliceOfN(rapid.Custom(drawAction), 1, 5).Draw(t, "actions"), rapid.Bool().Draw(t, "held")
	return func(m *model) {
		if held {
			m.db.Hold()
			defer m.db.Release()
		}
		for _, act := range actions {
			act(m)
		}
	}
}

// wander makes random changes, and goes back in time, settled or not.
func (m *model) wander(t *rapid.T) {
	for range rapid.IntRange(5, 30).Draw(t, "steps") {
		switch step := rapid.IntRange(0, 11).Draw(t, "step"); {
		case step == 1 || step == 2:
			m.marks = append(m.marks, mark{m.journal.Checkpoint(), capture(t, m.db, m.db), saveStates(t, m.db)})
		case (step == 3 || step == 4 || step == 5) && len(m.marks) > 0:
			i := rapid.IntRange(0, len(m.marks)-1).Draw(t, "mark")
			to := m.marks[i]
			if m.marks = m.marks[:i]; step != 5 && m.journal.Reaches(to.checkpoint) {
				require.NoError(t, m.journal.Rewind(to.checkpoint))
			} else {
				require.NoError(t, m.db.Restore(to.image))
			}
			loadStates(t, m.db, to.states)
		default:
			drawActions(t)(m)
		}
		if rapid.Bool().Draw(t, "settle") {
			m.check(t)
		}
	}
	m.check(t)
}

func (m *model) check(t *rapid.T) {
	m.db.Settle()
	all, some, all3D := map[core.Key]vec3{}, map[core.Key]vec3{}, map[core.Key]vec3{}
	for key := range m.db.All() {
		w, ok := m.World().Get(key)
		if require.Equal(t, m.Local().Has(key), ok); ok {
			near(t, product(m.tree, m.Local(), key, matrixOfFlat, mgl64.Mat3.Mul3), w.Matrix())
			now, _ := m.Kine(key).World()
			require.Equal(t, w, now)
			if all[key] = w.Position.Vec3(0); m.tree.Component().Has(key) {
				some[key] = all[key]
			}
		}
		w3, ok := m.volume.World().Get(key)
		if require.Equal(t, m.volume.Local().Has(key), ok); ok {
			near(t, product(m.tree, m.volume.Local(), key, matrixOfDeep, mgl64.Mat4.Mul4), w3.Matrix())
			all3D[key] = w3.Position
		}
	}
	for key := range m.sparks.Keys() {
		all[key] = m.position(key).Vec3(0)
		some[key] = all[key]
	}
	checkIndex(t, m.all, all, drawVec2(t).Vec3(0), vec3.Vec2)
	checkIndex(t, m.some, some, drawVec2(t).Vec3(0), vec3.Vec2)
	checkIndex(t, m.all3D, all3D, drawVec3(t), func(v vec3) vec3 { return v })
}

// product multiplies up the chain.
func product[T, M any](tree *relations.Hierarchy, local *database.Component[T], key core.Key, matrix func(T) M, mul func(M, M) M) M {
	own, _ := local.Get(key)
	m := matrix(own)
	for ancestor := range tree.Ancestors(key) {
		t, ok := local.Get(ancestor)
		if !ok {
			break
		}
		m = mul(matrix(t), m)
	}
	return m
}

// checkIndex compares each sort of query with a full scan.
func checkIndex[V vec2 | vec3](t *rapid.T, index *transforms.Index[V], points map[core.Key]vec3, centre vec3, narrow func(vec3) V) {
	radius, k := math.Abs(number(t)), rapid.IntRange(0, 12).Draw(t, "k")
	low, high := centre.Sub(vec3{radius, 1, 2}), centre.Add(vec3{3, radius, radius})
	nearest, within, boxed := []transforms.Hit{}, []transforms.Hit{}, []core.Key{}
	for _, key := range slices.SortedFunc(maps.Keys(points), core.Key.Compare) {
		p := points[key]
		nearest = append(nearest, transforms.Hit{Key: key, Distance: p.Sub(centre).Len()})
		if low[0] <= p[0] && p[0] <= high[0] && low[1] <= p[1] && p[1] <= high[1] && low[2] <= p[2] && p[2] <= high[2] {
			boxed = append(boxed, key)
		}
	}
	slices.SortStableFunc(nearest, func(a, b transforms.Hit) int { return cmp.Compare(a.Distance, b.Distance) })
	for _, hit := range nearest {
		if hit.Distance <= radius {
			within = append(within, hit)
		}
	}
	require.Equal(t, len(points), index.Count())
	require.Equal(t, within, index.AppendWithin([]transforms.Hit{}, narrow(centre), radius))
	require.Equal(t, nearest[:min(k, len(nearest))], index.AppendNearest([]transforms.Hit{}, narrow(centre), k))
	require.Equal(t, boxed, index.AppendInBox([]core.Key{}, narrow(low), narrow(high)))
}

func TestWorldTransformsEqualTheChainAndQueriesAFullScan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { newModel(t).wander(t) })
}

func TestQueriesOfACrowdEqualAFullScan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		space := transforms.Of3D(database.New())
		swarm, err := space.NewSwarm(Sparks.Kind)
		require.NoError(t, err)
		index, points := space.NewIndex(rapid.SampledFrom([]float64{4, 1, 2.5}).Draw(t, "cell")), map[core.Key]vec3{}
		for range 300 { // enough that queries go by cell
			swarm.Add(deep{Position: drawVec3(t)})
		}
		for key, spark := range swarm.All() {
			if rapid.Bool().Draw(t, "moves") {
				spark.Position = drawVec3(t)
			}
			if points[key] = spark.Position; rapid.IntRange(0, 4).Draw(t, "fate") == 2 {
				swarm.Remove(key)
				delete(points, key)
			}
		}
		for range 5 {
			checkIndex(t, index, points, drawVec3(t), func(v vec3) vec3 { return v })
		}
	})
}

func TestARestoredWorldGoesOnBitForBit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		original, restored := newModel(t), newModel(t)
		original.wander(t)
		drawActions(t)(restored) // a history of its own
		statesFirst := rapid.Bool().Draw(t, "states first")
		if statesFirst {
			loadStates(t, restored.db, saveStates(t, original.db))
		}
		require.NoError(t, restored.db.Restore(capture(t, original.db, restored.db)))
		if !statesFirst {
			loadStates(t, restored.db, saveStates(t, original.db))
		}
		restored.check(t)

		future := rapid.SliceOfN(rapid.Custom(drawActions), 1, 8).Draw(t, "future")
		live := func(m *model) (log []any) {
			m.World().Events().Subscribe(func(e database.ValueEvent[transforms.World2D]) { log = append(log, e) })
			for _, act := range future {
				act(m)
				m.db.Settle()
				log = append(log, slices.Collect(m.db.All()), m.all.AppendWithin(nil, vec2{}, 20), saveStates(t, m.db))
			}
			return log
		}
		require.Equal(t, live(original), live(restored))
	})
}
