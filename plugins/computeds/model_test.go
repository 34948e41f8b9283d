package computeds_test

import (
	"cmp"
	"errors"
	"flag"
	"iter"
	"maps"
	"math"
	"math/big"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
)

func TestMain(m *testing.M) {
	// Defaults only: the command line is parsed later.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

type (
	Score  int
	Weight float64
	Hidden struct{}
	Double int
	Triple int
	Place  int
)

// A world has the components that the tests use, and keeps its errors.
type world struct {
	*database.DB
	score  *database.Component[Score]
	weight *database.Component[Weight]
	hidden *database.Component[Hidden]
	shown  *groups.Group // whoever is not hidden, with a score or without
	errors []error
	fuse   int // if positive, the number of calls of trip until one panics
}

var errTripped = errors.New("tripped")

// trip is called by each sort of function that a user gives to a computed.
func (w *world) trip() {
	if w.fuse--; w.fuse == 0 {
		panic(errTripped)
	}
}

func (w *world) tripping(s Score) Score {
	w.trip()
	return s
}

func newWorld(options ...database.ComponentOption) *world {
	w := new(world)
	w.DB = database.New(database.OnError(func(err error) { w.errors = append(w.errors, err) }))
	w.score = database.Register[Score](w.DB, options...)
	w.weight = database.Register[Weight](w.DB)
	w.hidden = database.Register[Hidden](w.DB, options...)
	w.shown = groups.New(w.DB, groups.Without(w.hidden))
	return w
}

func same[T any](v T) T { return v }

func (w *world) scores() *computeds.Collection[Score] {
	return computeds.Map(w.shown, w.score, w.tripping)
}

func (w *world) spawn(scores ...Score) []core.Key {
	keys := make([]core.Key, len(scores))
	w.SpawnInto(keys, w.score.OfEach(scores))
	return keys
}

func record[T any](stream *core.Stream[T]) *[]T {
	events := new([]T)
	stream.Subscribe(func(e T) { *events = append(*events, e) })
	return events
}

func valuesOf[V any](keys iter.Seq[core.Key], c *database.Component[V]) map[core.Key]V {
	values := map[core.Key]V{}
	for key := range keys {
		if v, ok := c.Get(key); ok {
			values[key] = v
		}
	}
	return values
}

func keysOf[V any](values map[core.Key]V) []core.Key {
	return slices.SortedFunc(maps.Keys(values), core.Key.Compare)
}

func sorted[V any](values map[core.Key]V, compare func(a, b V) int) []core.Key {
	keys := keysOf(values)
	slices.SortStableFunc(keys, func(a, b core.Key) int { return compare(values[a], values[b]) })
	return keys
}

func sum(values map[core.Key]Score) (total Score) {
	for _, v := range values {
		total += v
	}
	return total
}

// exactly sums with arbitrary precision.
func exactly[F ~float64](terms iter.Seq[F]) float64 {
	total, special := new(big.Float).SetPrec(2200), 0.0
	for term := range terms {
		if f := float64(term); math.IsNaN(f) || math.IsInf(f, 0) {
			special += f
		} else {
			total.Add(total, big.NewFloat(f))
		}
	}
	if special != 0 {
		return special
	}
	result, _ := total.Float64()
	return result
}

func requireSameFloat(t require.TestingT, want, got float64) {
	if !math.IsNaN(want) || !math.IsNaN(got) {
		require.Equal(t, want, got)
	}
}

// follow checks a group's events as they come, and returns a check that they add
// up to its members.
func follow(t *rapid.T, g database.Members, needs database.AnyComponent) func() {
	types := map[core.Key]database.EventType{}
	g.Replay().Subscribe(func(e database.Event) {
		require.Equal(t, types[e.Key]%database.Removed+1, e.Type, g.Name())
		types[e.Key] = e.Type
		require.Equal(t, e.Type != database.Removed, g.Contains(e.Key))
		require.Len(t, slices.Collect(g.All()), g.Count())
		if e.Type != database.Removed {
			require.True(t, needs.Has(e.Key), "readable when %v", e.Type)
		}
	})
	return func() {
		maps.DeleteFunc(types, func(_ core.Key, p database.EventType) bool { return p == database.Removed })
		require.Equal(t, keysOf(types), slices.SortedFunc(g.All(), core.Key.Compare))
	}
}

// mirror applies diffs to a map, and checks that each is true.
func mirror[K, V comparable](t *rapid.T, diffs *core.Stream[computeds.Diff[K, V]]) map[K]V {
	m := map[K]V{}
	diffs.Subscribe(func(d computeds.Diff[K, V]) {
		old, had := m[d.Key]
		require.Equal(t, d.Type != database.Added, had)
		require.Equal(t, old, d.Old)
		if d.Type == database.Changed {
			require.NotEqual(t, d.Old, d.New)
		}
		if m[d.Key] = d.New; d.Type == database.Removed {
			delete(m, d.Key)
		}
	})
	return m
}

// pushed returns a function that gives the last result sent to a subscriber.
func pushed[T any](t *rapid.T, v *computeds.Value[T]) func() T {
	results := record(v.Stream())
	return func() T {
		last := len(*results) - 1
		if last > 0 {
			require.NotEqual(t, (*results)[last-1], (*results)[last])
		}
		return (*results)[last]
	}
}

// Each kind makes some computeds, and returns a check of them against a
// computation from scratch.
type kind func(t *rapid.T, w *world, bar *computeds.Property[Score]) (check func())

func aggregates(t *rapid.T, w *world, bar *computeds.Property[Score]) func() {
	scores := w.scores()
	scores.Stream().Subscribe(func(computeds.Diff[core.Key, Score]) { w.trip() })
	elements := mirror(t, scores.Stream())
	count, total := computeds.Count(w.shown), computeds.Sum(scores)
	least, most := computeds.Min(scores), pushed(t, computeds.Max(scores))
	squares := computeds.Fold(scores, 0,
		func(sum, s Score) Score { return sum + s*w.tripping(s) }, func(sum, s Score) Score { return sum - s*w.tripping(s) })
	visited := computeds.FromMembers(w.shown, func(members iter.Seq[core.Key]) (sum Score) {
		for key := range members {
			s, _ := scores.Get(key)
			sum += s
		}
		return sum
	})
	mixed := pushed(t, computeds.New(w.DB, func() Score { return w.tripping(total.Get()) + bar.Get()*Score(count.Get()) }))
	return func() {
		want := valuesOf(w.shown.All(), w.score)
		require.Equal(t, want, maps.Collect(scores.All()))
		require.Equal(t, want, elements)
		require.Equal(t, len(want), scores.Count())
		require.Equal(t, w.shown.Count(), count.Get())
		require.Equal(t, sum(want), total.Get())
		require.Equal(t, sum(want), visited.Get())
		require.Equal(t, sum(want)+bar.Get()*Score(w.shown.Count()), mixed())
		first := func(compare func(a, b Score) int) computeds.Entry[Score] {
			key := append(sorted(want, compare), core.Key{})[0]
			return computeds.Entry[Score]{Key: key, Value: want[key]}
		}
		require.Equal(t, first(cmp.Compare), least.Get())
		require.Equal(t, first(func(a, b Score) int { return int(b - a) }), most())
		for key := range want {
			want[key] *= want[key]
		}
		require.Equal(t, sum(want), squares.Get())
	}
}

func floats(t *rapid.T, w *world, _ *computeds.Property[Score]) func() {
	weights := computeds.Map(w.shown, w.weight, same)
	total, byScore := computeds.Sum(weights), computeds.SumBy(w.scores(), weights)
	order := computeds.Sorted(weights, computeds.Ascending)
	return func() {
		want := valuesOf(w.shown.All(), w.weight)
		requireSameFloat(t, exactly(maps.Values(want)), float64(total.Get()))
		require.Equal(t, sorted(want, computeds.Ascending), slices.Collect(order.All()))
		terms := map[Score][]Weight{}
		for key, score := range valuesOf(maps.Keys(want), w.score) {
			terms[score] = append(terms[score], want[key])
		}
		require.Equal(t, len(terms), byScore.Count())
		for score, got := range byScore.All() {
			requireSameFloat(t, exactly(slices.Values(terms[score])), float64(got))
		}
	}
}

func indexes(t *rapid.T, w *world, _ *computeds.Property[Score]) func() {
	scores := w.scores()
	index, totals := computeds.NewIndex(scores), mirror(t, computeds.SumBy(scores, scores).Stream())
	return func() {
		wantTotals := map[Score]Score{}
		for score := range Score(maxScore + 1) {
			want := valuesOf(w.shown.All(), w.score)
			maps.DeleteFunc(want, func(_ core.Key, s Score) bool { return s != score })
			require.Equal(t, keysOf(want), slices.Collect(index.All(score)))
			require.Equal(t, len(want), index.Count(score))
			key, ok := index.Get(score)
			if require.Equal(t, len(want) > 0, ok); ok {
				require.Equal(t, keysOf(want)[0], key)
				wantTotals[score] = sum(want)
			}
		}
		require.Equal(t, wantTotals, totals)
	}
}

// stacked makes a filter, the top of that, a filter of the top, and its sum.
func stacked(t *rapid.T, w *world, bar *computeds.Property[Score]) func() {
	k := rapid.IntRange(0, 5).Draw(t, "k")
	high := computeds.Filter(w.shown, w.score, func(s Score) bool { return w.tripping(s) >= bar.Get() })
	top := computeds.Top(computeds.Map(high, w.score, same), k, func(a, b Score) int { return cmp.Compare(w.tripping(b), a) })
	even := computeds.Filter(top, w.score, func(s Score) bool { return s%2 == 0 })
	total, count := pushed(t, computeds.Sum(computeds.Map(even, w.score, same))), computeds.Count(even)
	list, ranks := pushed(t, top.List()), mirror(t, top.Ranks().Stream())
	followers := []func(){follow(t, high, w.score), follow(t, top, w.score), follow(t, even, w.score)}
	top.Added().Subscribe(func(database.Event) { require.LessOrEqual(t, top.Count(), k) })
	return func() {
		for _, check := range followers {
			check()
		}
		want := valuesOf(w.shown.All(), w.score)
		maps.DeleteFunc(want, func(_ core.Key, s Score) bool { return s < bar.Get() })
		require.Equal(t, keysOf(want), slices.SortedFunc(high.All(), core.Key.Compare))

		leaders := sorted(want, computeds.Descending)[:min(k, len(want))]
		wantList, wantRanks := computeds.List[Score]{}, map[core.Key]int{}
		for i, key := range leaders {
			wantList, wantRanks[key] = append(wantList, computeds.Entry[Score]{Key: key, Value: want[key]}), i
			rank, _ := top.Rank(key)
			entry, _ := top.At(i)
			require.Equal(t, i, rank)
			require.Equal(t, wantList[i], entry)
		}
		require.Equal(t, wantList, list())
		require.Equal(t, wantRanks, ranks)

		maps.DeleteFunc(want, func(key core.Key, s Score) bool { return s%2 != 0 || !slices.Contains(leaders, key) })
		require.Equal(t, sum(want), total())
		require.Equal(t, len(want), count.Get())
	}
}

func derived(t *rapid.T, w *world, _ *computeds.Property[Score]) func() {
	double, triple := database.Register[Double](w.DB), database.Register[Triple](w.DB, database.Sparse())
	place := database.Register[Place](w.DB)
	computeds.Derive(double, computeds.Map(w.shown, w.score, func(s Score) Double { return Double(2 * s) }))
	triples := computeds.Map2(w.shown, w.score, double, func(s Score, d Double) Triple { return Triple(s) + Triple(d) })
	computeds.Derive(triple, triples)
	order := computeds.Sorted(computeds.Map(w.shown, triple, same), computeds.Ascending)
	ranks := mirror(t, order.Ranks().Stream())
	computeds.Derive(place, computeds.Convert(order.Ranks(), func(rank int) Place { w.trip(); return Place(rank) }))
	last := follow(t, computeds.Top(computeds.Convert(order.Ranks(), same), 2, computeds.Descending), triple)
	return func() {
		last()
		want := valuesOf(w.shown.All(), w.score)
		require.Equal(t, []int{len(want), len(want), len(want), len(want)},
			[]int{double.Count(), triple.Count(), place.Count(), len(ranks)})
		for rank, key := range sorted(want, cmp.Compare) {
			d, _ := double.Get(key)
			tr, _ := triple.Get(key)
			p, _ := place.Get(key)
			require.Equal(t, []int{2 * int(want[key]), 3 * int(want[key]), rank, rank},
				[]int{int(d), int(tr), int(p), ranks[key]})
		}
	}
}

const maxScore = 6

// change makes one random change to the world.
func (w *world) change(t *rapid.T, bar *computeds.Property[Score]) {
	keys := append(slices.Collect(w.All()), core.Key{})
	key := rapid.SampledFrom(keys).Draw(t, "key")
	some := func() []core.Key { return rapid.SliceOfN(rapid.SampledFrom(keys), 0, 6).Draw(t, "keys") }
	score := Score(rapid.IntRange(0, maxScore).Draw(t, "score"))
	weight := Weight(rapid.OneOf(rapid.Float64(), rapid.Float64Range(-1, 1),
		rapid.SampledFrom([]float64{0.1, math.NaN(), math.Inf(1), math.Inf(-1), math.MaxFloat64})).Draw(t, "weight"))
	changes := []func(){
		func() { w.Spawn(w.score.Of(score), w.weight.Of(weight)) },
		func() { w.score.Set(key, score) },
		func() { w.SpawnMany(3, w.score.Of(score)) },
		func() { w.Spawn(w.weight.Of(weight)) },
		func() { w.weight.Set(key, weight) },
		func() { w.score.Remove(key) },
		func() { w.hidden.Set(key, Hidden{}) },
		func() { w.hidden.Remove(key) },
		func() { w.Edit(key, w.score.Of(score), w.hidden.Of(Hidden{})) },
		func() { w.Edit(key, w.score.Without(), w.hidden.Without()) },
		func() { w.Destroy(key) },
		func() { w.Clone(key) },
		func() { w.Clone(key, w.score.Without()) },
		func() { w.EditMany(some(), w.score.Of(score)) },
		func() { w.EditMany(some(), w.score.Without(), w.weight.Of(weight)) },
		func() { w.EditMany(some(), w.hidden.Without()) },
		func() { w.DestroyMany(some()) },
		func() { bar.Set(score) },
		func() {
			if p, ok := w.score.Ref(key); ok {
				*p = score
			} else if score == 0 {
				w.Clear()
			}
		},
	}
	changes[rapid.IntRange(0, len(changes)-1).Draw(t, "change")]()
}

func TestComputedsEqualRecomputing(t *testing.T) {
	checkModel(t, func(*rapid.T, *world, func(), func()) []func() { return nil })
}

// checkModel takes further steps, which may call change, and add to make more computeds.
func checkModel(t *testing.T, moreSteps func(t *rapid.T, w *world, change, add func()) []func()) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld()
		if rapid.Bool().Draw(t, "sparse") {
			w = newWorld(database.Sparse())
		}
		bar := computeds.NewProperty(w.DB, Score(2))
		change := func() { w.change(t, bar) }

		// Whatever is armed runs in the next callback, of any of these kinds.
		var armed []func()
		fire := func() {
			if last := len(armed) - 1; last >= 0 {
				fn := armed[last]
				armed = armed[:last]
				fn()
			}
		}
		w.shown.Events().Subscribe(func(database.Event) { fire() })
		w.score.Changed().Subscribe(func(database.ValueEvent[Score]) { fire() })
		computeds.Top(w.scores(), 2, computeds.Ascending).Events().Subscribe(func(database.Event) { fire() })
		computeds.Sum(w.scores()).Stream().Subscribe(func(Score) { fire() })

		var checks []func()
		kinds := []kind{aggregates, floats, indexes, stacked, derived}
		add := func() {
			if len(kinds) > 0 {
				i := rapid.IntRange(0, len(kinds)-1).Draw(t, "kind")
				next := kinds[i]
				kinds = slices.Delete(kinds, i, i+1)
				check := next(t, w, bar)
				checks = append(checks, check)
			}
		}
		for range rapid.IntRange(0, len(kinds)).Draw(t, "early") {
			add()
		}
		steps := []func(){
			change, change, change, add,
			func() { armed = append(armed, change) },
			func() { armed = append(armed, add) },
			func() {
				w.Hold()
				for range 4 {
					change()
				}
				w.Release()
			},
		}
		steps = append(steps, moreSteps(t, w, change, add)...)
		for range 15 {
			for _, step := range rapid.SliceOfN(rapid.IntRange(0, len(steps)-1), 1, 6).Draw(t, "steps") {
				w.guard(steps[step])
			}
			w.guard(w.Settle)
			w.fuse = 0
			for _, check := range checks {
				check()
			}
			require.Empty(t, w.errors)
		}
	})
}

// guard calls fn, under a guard if trip may panic.
func (w *world) guard(fn func()) {
	if w.fuse <= 0 {
		fn()
	} else if failure, ok := errors.AsType[*core.PanicError](w.Guard(fn)); ok && !errors.Is(failure, errTripped) {
		panic(failure.Value) // which may be rapid's way to end a run
	}
}

func TestComputedsSurvivePanics(t *testing.T) {
	checkModel(t, func(t *rapid.T, w *world, _, _ func()) []func() {
		arm := func() {
			w.Settle() // a function that fails its retry too would wait for its computed's next change
			w.fuse = rapid.IntRange(1, 12).Draw(t, "fuse")
		}
		return []func(){arm, arm}
	})
}

// Rule 13.
func TestComputedsSurviveRunaways(t *testing.T) {
	checkModel(t, func(t *rapid.T, w *world, change, add func()) []func() {
		var loop *database.Deferred[int]
		loop = database.NewDeferred(w.DB, "runaway", func(generation int) {
			if generation > 125 {
				rapid.SampledFrom([]func(){change, change, change, add}).Draw(t, "last")()
			}
			loop.Call(generation + 1)
		})
		runAway := func(start func()) func() {
			return func() {
				start()
				require.Len(t, w.errors, 1)
				require.ErrorIs(t, w.errors[0], database.ErrCascade)
				w.errors = nil
			}
		}
		return []func(){
			runAway(func() { loop.Call(1) }),
			runAway(func() { w.AtSettle("runaway", func() { loop.Call(1) }); w.Settle() }),
		}
	})
}

func TestComputedsFollowHistory(t *testing.T) {
	checkModel(t, func(t *rapid.T, w *world, _, _ func()) []func() {
		journal, err := w.NewJournal()
		require.NoError(t, err)
		require.NoError(t, journal.Include(w.score, w.weight))
		checkpoint := journal.Checkpoint()
		var image *database.Image
		return []func(){
			func() { checkpoint = journal.Checkpoint() },
			func() {
				if journal.Reaches(checkpoint) {
					require.NoError(t, journal.Rewind(checkpoint))
				}
			},
			func() {
				if image == nil {
					image = new(database.Image)
					require.NoError(t, w.Capture(image))
				} else {
					require.NoError(t, w.Restore(image))
					image = nil
				}
			},
		}
	})
}
