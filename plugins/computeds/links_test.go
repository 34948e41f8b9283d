package computeds_test

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// A graphWorld has one relation, whose links count how often computeds look at them.
type graphWorld struct {
	*world
	likes            *relations.Relation[Likes]
	toward, backward database.Links[Likes]
	all, marked      *groups.Group
	visits           map[core.Key]int
}

func newGraphWorld(options ...database.Option) *graphWorld {
	w := &graphWorld{world: new(world), visits: map[core.Key]int{}}
	w.DB = database.New(append(options, database.OnError(func(err error) { w.errors = append(w.errors, err) }))...)
	w.score, w.weight, w.hidden = database.Register[Score](w.DB), database.Register[Weight](w.DB), database.Register[Hidden](w.DB)
	w.likes, w.all, w.marked = relations.Many[Likes](w.DB), groups.New(w.DB), groups.New(w.DB, groups.With(w.hidden))
	w.shown, w.toward, w.backward = w.all, w.likes.ToTargets(), w.likes.ToSources()
	return w
}

func (w *graphWorld) countVisits() {
	w.toward.Graph = countingGraph{w.toward.Graph, w.visits}
	w.backward.Graph = w.toward.Graph.Reverse()
}

// work returns how many links computeds look at for a change.
func (w *graphWorld) work(change func()) (total int) {
	w.Settle()
	clear(w.visits)
	change()
	w.Settle()
	for _, visits := range w.visits {
		total += visits
	}
	return total
}

// chain returns n entities with a score of 1, each linked to the one before it.
func (w *graphWorld) chain(n int) []core.Key {
	keys := w.spawn(slices.Repeat([]Score{1}, n)...)
	for i := 1; i < n; i++ {
		w.likes.Link(keys[i], keys[i-1], Likes{})
	}
	return keys
}

func element[V any](t *testing.T, c *computeds.Collection[V], key core.Key) V {
	t.Helper()
	value, ok := c.Get(key)
	require.True(t, ok, "%v has no element", key)
	return value
}

func TestAChangeAtTheRootOfALongChainSettlesAtOnce(t *testing.T) {
	const n = 100_000
	w := newGraphWorld(database.Debug(false), database.CascadeLimit(4))
	blocked := computeds.Reachable(w.marked, w.backward)
	totals := computeds.RollUpSum(w.all, w.toward, w.scores())
	longest := computeds.RollUpMax(w.all, w.toward, w.scores())
	inherited := computeds.Inherit(w.all, w.toward, computeds.Map(w.all, w.weight, same))
	keys := w.chain(n)
	w.Settle()

	w.Edit(keys[0], w.hidden.Of(Hidden{}), w.score.Of(5), w.weight.Of(2))
	w.Settle()
	assert.Equal(t, n-1, blocked.Count())
	assert.Equal(t, Score(n+4), element(t, totals, keys[n-1]))
	assert.Equal(t, Score(n+4), element(t, longest, keys[n-1]))
	assert.Equal(t, Weight(2), element(t, inherited, keys[n-1]))

	w.Destroy(keys[0])
	w.Settle()
	assert.Zero(t, blocked.Count())
	assert.Equal(t, Score(n-1), element(t, totals, keys[n-1]))
	assert.Zero(t, inherited.Count())
	assert.Empty(t, w.errors)
}

func TestAChangeUnderAnEntityWithManyLinksLooksAtFew(t *testing.T) {
	w := newGraphWorld()
	w.countVisits()
	hub, leaves := w.Spawn(), w.spawn(make([]Score, 2000)...)
	for _, leaf := range leaves {
		w.likes.Link(hub, leaf, Likes{})
	}
	terms := computeds.Over(w.toward, w.scores())
	sums, greatest, totals := computeds.SumFor(w.all, terms), computeds.MaxFor(w.all, terms), computeds.RollUpSum(w.all, w.toward, w.scores())
	some, reached := computeds.HavingSome(w.all, w.toward, w.marked), computeds.Reachable(w.marked, w.backward)
	w.hidden.Set(leaves[0], Hidden{})

	assert.Less(t, w.work(func() { w.Edit(leaves[7], w.score.Of(9), w.hidden.Of(Hidden{})) }), 20)
	assert.Less(t, w.work(func() { w.hidden.Remove(leaves[0]) }), 20)
	assert.Equal(t, []Score{9, 9, 9}, []Score{element(t, sums, hub), element(t, greatest, hub).Value, element(t, totals, hub)})
	assert.True(t, some.Contains(hub) && reached.Contains(hub))
}

func TestARollUpStopsWhereItsResultsStayTheSame(t *testing.T) {
	w := newGraphWorld()
	w.countVisits()
	keys, short := w.chain(2000), w.Spawn(w.score.Of(0))
	w.likes.Link(keys[5], short, Likes{})
	longest := computeds.RollUpMax(w.all, w.toward, w.scores())

	assert.Less(t, w.work(func() { w.score.Set(short, 2) }), 10)
	assert.Less(t, w.work(func() { w.likes.Link(keys[9], w.Spawn(w.score.Of(1)), Likes{}) }), 10)
	assert.Equal(t, Score(2000), element(t, longest, keys[1999]))
}

func TestAMoveThatKeepsWhatIsInheritedSparesTheDescendants(t *testing.T) {
	w := newGraphWorld()
	w.countVisits()
	keys, owner := w.chain(2000), w.Spawn(w.weight.Of(7))
	inherited := computeds.Inherit(w.all, w.toward, computeds.Map(w.all, w.weight, same))
	bag, other := w.Spawn(), w.Spawn(w.likes.To(owner, Likes{}))

	assert.Less(t, w.work(func() { w.likes.Link(keys[0], bag, Likes{}) }), 10)
	w.likes.Link(bag, owner, Likes{})
	assert.Less(t, w.work(func() { w.Edit(keys[0], w.likes.To(other, Likes{})) }), 10)
	assert.Equal(t, Weight(7), element(t, inherited, keys[1999]))
}

func TestAStandingCycleCostsOtherChangesNothing(t *testing.T) {
	w := newGraphWorld()
	w.countVisits()
	keys, apart := w.chain(2000), w.chain(2)
	w.likes.Link(keys[0], keys[1], Likes{})
	computeds.RollUpSum(w.all, w.toward, w.scores())
	assert.Less(t, w.work(func() { w.Destroy(apart[0]) }), 10)
}

func TestARollUpWorksEachMemberOutOnceInALadderOfDiamonds(t *testing.T) {
	w, runs := newGraphWorld(), 0
	bottom := w.spawn(1, 0)
	level := bottom
	for range 30 {
		above := w.spawn(0, 0)
		for _, key := range above {
			w.likes.Link(key, level[0], Likes{})
			w.likes.Link(key, level[1], Likes{})
		}
		level = above
	}
	paths := computeds.RollUp(w.all, w.toward, w.scores(), func(own Score, below iter.Seq2[core.Key, Score]) Score {
		runs++
		return own + sum(maps.Collect(below))
	})
	w.Settle()
	runs = 0
	w.score.Set(bottom[0], 2)
	w.Settle()
	assert.Equal(t, 61, runs)
	assert.Equal(t, Score(1<<30), element(t, paths, level[0]))
}

func TestACycleInARollUpIsReportedOnceWithItsPath(t *testing.T) {
	w := newGraphWorld()
	keys, spare := w.chain(5), w.chain(2)
	totals := computeds.RollUpSum(w.all, w.toward, w.scores(), computeds.Name("totals"))
	w.likes.Link(keys[1], keys[3], Likes{})
	w.Settle()
	w.likes.Unlink(spare[1], spare[0])
	w.Settle()

	require.Len(t, w.errors, 1)
	require.ErrorIs(t, w.errors[0], computeds.ErrCycle)
	require.ErrorContains(t, w.errors[0], fmt.Sprintf("totals: %v -> %v -> %v -> %[1]v:", keys[1], keys[3], keys[2]))
	assert.Equal(t, map[core.Key]Score{keys[0]: 1, spare[0]: 1, spare[1]: 1}, maps.Collect(totals.All()))

	w.likes.Unlink(keys[3], keys[2])
	w.Settle()
	assert.Equal(t, Score(4), element(t, totals, keys[2]))
	assert.Len(t, w.errors, 1)
}

func TestTheReportOfALongCycleIsShort(t *testing.T) {
	w := newGraphWorld()
	keys := w.chain(1000)
	w.likes.Link(keys[0], keys[999], Likes{})
	computeds.RollUpSum(w.all, w.toward, w.scores())
	require.Len(t, w.errors, 1)
	assert.ErrorContains(t, w.errors[0], "(968 more)")
}

func TestSumsOverLinksAreExact(t *testing.T) {
	w := newGraphWorld()
	hub, small, huge := w.Spawn(), w.Spawn(w.weight.Of(0.1)), w.Spawn(w.weight.Of(1e300))
	sums := computeds.SumFor(w.all, computeds.Over(w.toward, computeds.Map(w.all, w.weight, same)))
	w.likes.Link(hub, small, Likes{})
	w.likes.Link(hub, huge, Likes{})
	w.Settle()
	w.weight.Set(huge, Weight(math.NaN()))
	w.Settle()
	assert.True(t, math.IsNaN(float64(element(t, sums, hub))))
	w.Destroy(huge)
	w.Settle()
	assert.Equal(t, Weight(0.1), element(t, sums, hub))
}

func TestAnEntityThatMovesBetweenTheSetsOfAUnionStays(t *testing.T) {
	w := newGraphWorld()
	key := w.Spawn(w.score.Of(1))
	events := record(computeds.Union(groups.New(w.DB, groups.With(w.score)), w.marked).Events())
	w.Edit(key, w.score.Without(), w.hidden.Of(Hidden{}))
	w.Settle()
	assert.Empty(t, *events)
	w.Destroy(key)
	assert.Equal(t, []database.Event{{Key: key, Type: database.Removing}, {Key: key, Type: database.Removed}}, *events)
}

// Rule 15.
func TestOnlyWhatHasArrivedJoinsAsArrived(t *testing.T) {
	name := core.Entity().Forge("host")
	away, w := newGraphWorld(), newGraphWorld()
	guest := away.Spawn(away.hidden.Of(Hidden{}))
	friend := away.Spawn()
	away.likes.Link(guest, friend, Likes{})
	away.likes.Link(guest, away.Spawn(database.Named(name)), Likes{})
	parcel, err := away.Export([]core.Key{guest, friend})
	require.NoError(t, err)

	host := w.Spawn(database.Named(name))
	for _, liked := range []*computeds.Group{computeds.HavingSome(w.all, w.backward, w.marked), computeds.Reachable(w.marked, w.toward)} {
		added, removed := record(liked.Added()), record(liked.Removed())
		keys, err := w.Import(parcel)
		require.NoError(t, err)
		w.Settle()
		assert.ElementsMatch(t, []database.Event{{Key: host, Type: database.Added}, {Key: keys[1], Type: database.Added, Origin: database.Arrived}}, *added)

		w.WithOrigin(database.Departed, func() { w.DestroyMany(keys) })
		w.Settle()
		assert.Equal(t, []database.Event{{Key: keys[1], Type: database.Removed, Origin: database.Departed}, {Key: host, Type: database.Removed}}, *removed)
	}
}

// Rule 15.
func TestARewindAndARestoreKeepTheirOriginsAcrossLinks(t *testing.T) {
	w := newGraphWorld()
	keys := w.chain(2)
	w.hidden.Set(keys[0], Hidden{})
	added := record(computeds.Reachable(w.marked, w.backward).Added())
	image := new(database.Image)
	require.NoError(t, w.Capture(image))
	journal, err := w.NewJournal()
	require.NoError(t, err)
	before := journal.Checkpoint()

	w.likes.UnlinkAll(keys[1])
	w.Settle()
	require.NoError(t, journal.Rewind(before))
	require.NoError(t, w.Restore(image))
	w.Settle()
	assert.Equal(t, []database.Event{
		{Key: keys[1], Type: database.Added, Origin: database.Rewound},
		{Key: keys[1], Type: database.Added, Origin: database.Restored},
	}, *added)
}

func TestAGroupAcrossRelationsDrivesASystem(t *testing.T) {
	room, err := app.NewRoom(app.Manual())
	require.NoError(t, err)
	db := room.DB()
	built, tree := database.Register[Hidden](db), relations.HierarchyOf(db)
	done := groups.New(db, groups.With(built))
	ready := computeds.HavingAll(computeds.Difference(groups.New(db), done), tree.ToChildren(), done)
	var order []core.Key
	require.NoError(t, room.Add("build", reactive.Setup(ready, func(key core.Key) {
		order = append(order, key)
		built.Set(key, Hidden{})
	})))
	require.NoError(t, room.Start())
	root := db.Spawn()
	middle := db.Spawn(tree.Under(root))
	leaf := db.Spawn(tree.Under(middle))
	require.NoError(t, room.Step())
	assert.Equal(t, []core.Key{leaf, middle, root}, order)
	require.NoError(t, room.Close())
}

func TestClosingEmptiesAComputedAcrossRelations(t *testing.T) {
	w := newGraphWorld()
	keys, scores := w.chain(3), w.scores()
	w.hidden.Set(keys[0], Hidden{})
	join := computeds.NewJoin(scores, scores)
	matched := computeds.HavingSome(w.all, join.ToLeft(), w.all)
	closers := []interface {
		Close()
		Count() int
	}{
		computeds.Union(w.all, w.marked), computeds.HavingNone(w.all, w.toward, w.marked), computeds.Reachable(w.marked, w.backward),
		computeds.SumFor(w.all, computeds.Over(w.toward, scores)), computeds.Inherit(w.all, w.toward, scores), computeds.RollUpSum(w.all, w.toward, scores),
	}
	described := len(computeds.Describe(w.DB))
	w.likes.Link(keys[2], keys[0], Likes{})
	for _, c := range closers {
		require.NotZero(t, c.Count())
		c.Close()
		c.Close()
	}
	require.Equal(t, 3, matched.Count())
	join.Close()
	w.chain(2)
	w.Settle()
	for _, c := range closers {
		assert.Zero(t, c.Count())
	}
	assert.Zero(t, matched.Count())
	assert.Len(t, computeds.Describe(w.DB), described-len(closers)-1)
}

func TestInputsFromTwoWorldsAreRefused(t *testing.T) {
	w, other := newGraphWorld(), newGraphWorld()
	for _, mistake := range []func(){
		func() { computeds.Union(w.all, other.all) },
		func() { computeds.HavingAll(w.all, other.toward, w.all) },
		func() { computeds.SumFor(w.all, computeds.Over(w.toward, other.scores())) },
		func() { computeds.NewJoin(w.scores(), other.scores()) },
		func() { computeds.Rows2(w.all, w.score, computeds.Via(other.toward, w.score)) },
	} {
		assert.ErrorContains(t, w.Guard(mistake), "different worlds")
	}
}

func TestRowsFollowEachHopInOrder(t *testing.T) {
	w := newGraphWorld()
	keys, unscored := w.spawn(0, 1, 2, 3), w.Spawn()
	for _, link := range [][2]int{{0, 2}, {0, 1}, {1, 3}, {2, 3}, {3, 0}} {
		w.likes.Link(keys[link[0]], keys[link[1]], Likes{})
	}
	w.likes.Link(keys[0], unscored, Likes{})
	w.hidden.Set(keys[0], Hidden{})
	hop := computeds.Via(w.toward, w.score)

	var rows [][4]Score
	for row := range computeds.Rows4(w.marked, w.score, hop, hop, hop) {
		rows = append(rows, [4]Score{row.A.Value, row.B.Value, row.C.Value, row.D.Value})
		w.Destroy(row.C.Key) // which waits for the loop
		require.True(t, w.Alive(row.C.Key))
	}
	assert.Equal(t, [][4]Score{{0, 2, 3, 0}, {0, 1, 3, 0}}, rows)

	for row := range computeds.Rows2(w.all, w.score, computeds.Via(w.backward, w.score, w.marked)) {
		assert.Equal(t, keys[0], row.B.Key)
		break
	}
	assert.False(t, w.Held())
}

func TestTotalsTakeAnyComparableLabel(t *testing.T) {
	type place struct {
		Owner core.Key
		Odd   bool
	}
	w := newGraphWorld()
	first, second := w.Spawn(), w.Spawn()
	w.spawn(13, 12, 1, 3, 14)
	places := computeds.Map(w.all, w.score, func(s Score) place { return place{[]core.Key{first, second}[s/10], s%2 == 1} })
	var got []string
	for label, total := range computeds.SumBy(places, w.scores()).All() {
		got = append(got, fmt.Sprint(label.Owner == first, label.Odd, total))
	}
	assert.Equal(t, []string{"true true 4", "false false 26", "false true 13"}, got)

	mixed := computeds.Map(w.all, w.score, func(s Score) any { return []any{"a", 2.5, nil, [1]int{4}}[s%4] })
	var labels []any
	for label := range computeds.CountBy(mixed).All() {
		labels = append(labels, label)
	}
	assert.Equal(t, []any{nil, [1]int{4}, 2.5, "a"}, labels)
}

func TestComputedsAcrossRelationsAllocateNothingInSteadyState(t *testing.T) {
	w := newGraphWorld(database.Debug(false))
	holds, scores := relations.One[Holds](w.DB), w.scores()
	up, down := holds.ToTargets(), holds.ToSources()
	terms := computeds.OverBoth(down, scores, func(h Holds, s Score) float64 { return float64(h.Much) * float64(s) })
	computeds.Union(computeds.HavingSome(w.all, up, w.marked), computeds.Reachable(w.marked, down))
	computeds.SumFor(w.all, terms)
	computeds.MaxFor(w.all, terms)
	computeds.FirstFor(w.all, terms)
	computeds.Inherit(w.all, up, computeds.Map(w.marked, w.score, same))
	computeds.RollUpSum(w.all, down, scores)
	computeds.HavingSome(w.all, computeds.NewJoin(scores, scores).ToRight(), w.marked)
	keys, tick := w.spawn(1, 2, 3), 0
	w.hidden.Set(keys[0], Hidden{})
	step := func() {
		tick++
		holds.Link(keys[2], keys[tick%2], Holds{tick})
		w.score.Set(keys[2], Score(tick%3))
		w.Settle()
	}
	for range 10 {
		step()
	}
	assert.Zero(t, testing.AllocsPerRun(50, step))
}
