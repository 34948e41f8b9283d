package transforms_test

import (
	"fmt"
	"iter"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// requireTrue checks the world transforms, and an index of the entities that member
// accepts, against the local transforms. It does not settle.
func requireTrue(t require.TestingT, db *database.DB, index *transforms.Index[vec2], member func(core.Key) bool) {
	space, count := transforms.Of2D(db), 0
	for key := range db.All() {
		want, placed := space.Kine(key).World()
		got, ok := space.World().Get(key)
		require.Equal(t, placed, ok, "whether %v has a world transform", key)
		require.Equal(t, want, got)
		if placed && (member == nil || member(key)) {
			count++
			require.Contains(t, keysOf(index.AppendWithin(nil, want.Position, 0)), key)
		}
	}
	require.Equal(t, count, index.Count())
}

// A fuse panics at one of its calls.
type fuse struct{ left int }

func (f *fuse) burn() {
	if f.left--; f.left == 0 {
		panic("blown")
	}
}

// atEveryCall runs a test with a fuse that blows at its first call, then its second,
// and so on, until the test's change makes no more calls. arm starts the count.
func atEveryCall(t *testing.T, test func(t *testing.T, f *fuse, arm func())) {
	for n, blown := 1, true; blown; n++ {
		f := new(fuse)
		if !t.Run(fmt.Sprint(n), func(t *testing.T) { test(t, f, func() { f.left = n }) }) {
			return
		}
		blown = f.left <= 0
		require.True(t, blown || n > 1, "the fuse is never reached")
	}
}

// fusedSet is a user's own set.
type fusedSet struct {
	*groups.Group
	*fuse
}

func (s fusedSet) Contains(key core.Key) bool {
	s.burn()
	return s.Group.Contains(key)
}

func TestWorldTransformsAndIndexesOutliveAnyPanic(t *testing.T) {
	atEveryCall(t, func(t *testing.T, f *fuse, arm func()) {
		s := newScene(t)
		children := groups.New(s.db, groups.With(s.tree.Component()))
		s.Local().Events().Subscribe(func(database.ValueEvent[flat]) { f.burn() })
		s.World().Events().Subscribe(func(database.ValueEvent[transforms.World2D]) { f.burn() })
		s.tree.Linked().Subscribe(func(relations.Event[relations.ChildOf]) { f.burn() })
		s.tree.Unlinked().Subscribe(func(relations.Event[relations.ChildOf]) { f.burn() })
		some, all := s.NewIndex(1, transforms.Among(fusedSet{children, f})), s.NewIndex(1)
		ship, wreck := s.spawn(at(10, 0)), s.spawn(at(20, 0))
		turret := s.spawnUnder(ship, at(1, 0))
		s.spawnUnder(wreck, at(2, 0))
		s.db.Settle()

		arm()
		_ = s.db.Guard(func() {
			s.nudge(ship)
			s.db.SpawnMany(2, s.Local().Of(at(3, 0)), s.tree.Under(turret))
			_ = s.Reparent(turret, s.spawn(at(30, 0)))
			s.db.Destroy(wreck)
			s.db.Settle()
		})
		requireTrue(t, s.db, all, nil)
		requireTrue(t, s.db, some, children.Contains)
		assert.Equal(t, vec2{12, 0}, s.position(turret))
	})
}

type fusedPhysics struct {
	physics
	*fuse
}

func (p fusedPhysics) Keys() iter.Seq[core.Key] {
	p.burn()
	return p.physics.Keys()
}

func (p fusedPhysics) Transform(key core.Key) (flat, bool) {
	p.burn()
	return p.physics.Transform(key)
}

func (p fusedPhysics) SetTransform(key core.Key, t flat) bool {
	defer p.burn()
	return p.physics.SetTransform(key, t)
}

func TestIndexesOutliveAnOwnersPanic(t *testing.T) {
	atEveryCall(t, func(t *testing.T, f *fuse, arm func()) {
		s, a, b := newScene(t), Bodies.Forge("a"), Bodies.Forge("b")
		s.release()
		s.bodies[a], s.bodies[b] = at(1, 0), at(2, 0)
		indexes, ship := []*transforms.Index[vec2]{s.NewIndex(1)}, s.spawn(flat{})
		s.release = nil
		own := func() {
			var err error
			s.release, err = s.Own(Bodies.Kind, fusedPhysics{s.bodies, f})
			require.NoError(t, err)
		}

		arm()
		if _ = s.db.Guard(own); s.release == nil {
			own()
		}
		_ = s.db.Guard(func() { indexes = append(indexes, s.NewIndex(1)) })
		_ = s.db.Guard(func() { s.Kine(a).SetPosition(vec2{3, 0}) })
		for i, key := range []core.Key{a, b, ship} {
			s.push(key, 1, float64(i), 1)
		}
		_ = s.db.Guard(s.Queue().Apply)
		s.db.Settle()

		stats := s.Queue().Stats()
		assert.EqualValues(t, 3, stats.Applied+stats.Refused+stats.Unknown)
		assert.GreaterOrEqual(t, stats.Applied, uint64(2))
		for _, index := range indexes {
			require.Equal(t, 3, index.Count())
			for key, body := range s.bodies {
				assert.Equal(t, []core.Key{key}, keysOf(index.AppendWithin(nil, body.Position, 0)))
			}
		}
	})
}

func TestAnIndexFollowsALoopOverASwarmThatPanics(t *testing.T) {
	s := newScene(t)
	index, spark := s.NewIndex(1), s.sparks.Add(flat{})
	require.Error(t, s.db.Guard(func() {
		for _, t := range s.sparks.All() {
			t.Position = vec2{9, 9}
			panic("a bug")
		}
	}))
	assert.Equal(t, []core.Key{spark}, keysOf(index.AppendWithin(nil, vec2{9, 9}, 0)))
}

// runAway starts a cascade that never ends, and calls fn in each of its generations.
func runAway(db *database.DB, fn func(generation int)) {
	var again *database.Deferred[int]
	again = database.NewDeferred(db, "a runaway", func(generation int) {
		fn(generation)
		again.Call(generation + 1)
	})
	again.Call(0)
}

func TestEverythingIsTrueAgainAfterARunawayCascade(t *testing.T) {
	const limit = 6
	for name, start := range map[string]func(db *database.DB, fn func()){
		"from a call":   func(_ *database.DB, fn func()) { fn() },
		"from settling": func(db *database.DB, fn func()) { db.AtSettle("start", fn); db.Settle() },
	} {
		for last := range limit + 1 {
			t.Run(fmt.Sprint(name, "/", last), func(t *testing.T) {
				var failure error
				db := database.New(database.CascadeLimit(limit), database.OnError(func(err error) { failure = err }))
				s := &scene{Space2D: transforms.Of2D(db), t: t, db: db, tree: relations.HierarchyOf(db)}
				index, ship, crate := s.NewIndex(1), s.spawn(at(10, 0)), s.spawn(at(1, 0))
				s.spawnUnder(ship, at(1, 0))
				db.Settle()
				start(db, func() {
					runAway(db, func(generation int) {
						if s.nudge(ship); generation == last {
							s.spawnUnder(ship, at(2, 0))
							_ = s.Reparent(crate, ship)
							s.Kine(crate).SetPosition(vec2{5, 0})
							s.Kine(ship).SetPosition(vec2{50, 0})
						}
					})
				})
				require.ErrorIs(t, failure, database.ErrCascade)
				db.Settle()
				requireTrue(t, db, index, nil)

				assert.Zero(t, testing.AllocsPerRun(1, func() {
					for range 1000 {
						_ = s.Reparent(crate, core.Key{})
						s.Kine(ship).SetPosition(vec2{70, 0})
					}
				}), "old positions pile up for a call that was dropped")
			})
		}
	}
}

func TestAWorldTransformThatACascadeDropsIsAddedAgain(t *testing.T) {
	var failure error
	db := database.New(database.CascadeSize(1), database.OnError(func(err error) { failure = err }))
	space := transforms.Of2D(db)
	index := space.NewIndex(1)
	stop := space.World().Added().Subscribe(func(database.ValueEvent[transforms.World2D]) { db.SpawnMany(5000) })
	db.SpawnMany(10, space.Local().Of(flat{}))
	db.Settle()
	require.ErrorIs(t, failure, database.ErrCascade)
	stop()
	db.Settle()
	requireTrue(t, db, index, nil)
}

// A site is a world that has transforms before it has a space.
type site struct {
	*database.DB
	local       *database.Component[flat]
	tag         *database.Component[int]
	ship, crate core.Key
}

func TestWhatIsMadeInTheMiddleOfAChangeIsTrue(t *testing.T) {
	for name, prepare := range map[string]func(t *testing.T, s site) (change func()){
		"spawn": func(_ *testing.T, s site) func() {
			return func() { s.SpawnMany(2, s.local.Of(at(5, 5)), s.tag.Of(1)) }
		},
		"destroy": func(_ *testing.T, s site) func() { return func() { s.DestroyMany([]core.Key{s.ship, s.crate}) } },
		"leave":   func(_ *testing.T, s site) func() { return func() { s.tag.Remove(s.ship) } },
		"write":   func(_ *testing.T, s site) func() { return func() { s.local.Set(s.ship, at(7, 7)) } },
		"swap": func(_ *testing.T, s site) func() {
			bare := s.Spawn(s.tag.Of(1))
			return func() { s.Edit(bare, s.tag.Without(), s.local.Of(at(3, 3))) }
		},
		"join": func(_ *testing.T, s site) func() {
			flag := database.Register[bool](s.DB)
			flag.Set(s.crate, true)
			return func() { s.Edit(s.crate, flag.Without(), s.tag.Of(1)) }
		},
		"restore": func(t *testing.T, s site) func() {
			image := capture(t, s.DB, s.DB)
			s.local.Set(s.ship, at(7, 7))
			s.Spawn(s.local.Of(at(5, 5)), s.tag.Of(1))
			s.Settle()
			return func() { require.NoError(t, s.Restore(image)) }
		},
		"rewind": func(t *testing.T, s site) func() {
			journal := journalAll(t, s.DB, nil)
			checkpoint := journal.Checkpoint()
			s.local.Set(s.crate, at(7, 7))
			s.Destroy(s.ship)
			s.Spawn(s.local.Of(at(5, 5)), s.tag.Of(1))
			s.Settle()
			return func() { require.NoError(t, journal.Rewind(checkpoint)) }
		},
	} {
		for _, withSpace := range []bool{false, true} {
			for n, made := 1, true; made; n++ {
				made = false
				t.Run(fmt.Sprint(name, "/", withSpace, "/", n), func(t *testing.T) {
					db := database.New()
					s := site{DB: db, local: database.Register[flat](db), tag: database.Register[int](db)}
					s.ship, s.crate = db.Spawn(s.local.Of(at(1, 0)), s.tag.Of(1)), db.Spawn(s.local.Of(at(2, 0)))
					if withSpace {
						transforms.Of2D(db)
					}
					db.Settle()
					change, tagged := prepare(t, s), groups.New(db, groups.With(s.tag))
					var all, some *transforms.Index[vec2]
					left := n
					callback := func() {
						if left--; left == 0 {
							space := transforms.Of2D(db)
							all, some, made = space.NewIndex(1), space.NewIndex(1, transforms.Among(tagged)), true
						}
					}
					db.Events().Subscribe(func(database.AnyEvent) { callback() })
					db.History().Subscribe(func(database.HistoryEvent) { callback() })
					s.local.ChangedKeys().Subscribe(func(database.Event) { callback() })
					change()
					if db.Settle(); !made {
						return
					}
					for range 2 {
						requireTrue(t, db, all, nil)
						requireTrue(t, db, some, tagged.Contains)
						for _, transforms := range s.local.Columns() {
							for i := range transforms {
								transforms[i].Position[1] += 100
							}
						}
						db.Settle()
					}
				})
			}
		}
	}
}

func TestASwarmMadeInTheMiddleOfAChangeIsIndexed(t *testing.T) {
	db := database.New()
	space := transforms.Of2D(db)
	index, ship := space.NewIndex(1), db.Spawn(space.Local().Of(flat{}))
	db.Settle()
	var debris core.Key
	db.Removing().Subscribe(func(database.Event) {
		swarm, err := space.NewSwarm(Sparks.Kind)
		require.NoError(t, err)
		debris = swarm.Add(flat{})
	})
	db.Destroy(ship)
	assert.Equal(t, []core.Key{debris}, keysOf(index.AppendWithin(nil, vec2{}, 1)))
}
