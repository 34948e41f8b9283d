package computeds_test

// This file builds random compositions of the computeds across relations, changes the world at
// random, and compares each computed with a naive recomputation.

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

type (
	Likes struct{ Much int }
	Holds struct{ Much int }
)

type (
	keySet   = map[core.Key]bool
	elements = map[core.Key]Score
)

// Each of these is a live thing, with a function that works the same out from scratch.
type (
	modelSet struct {
		database.Members
		naive func() keySet
	}
	modelCollection struct {
		*computeds.Collection[Score]
		naive func() elements
	}
	modelLinks struct {
		database.Links[Score]
		naive func(from core.Key) []computeds.Entry[Score] // the far ends in order, with the data
	}
)

type linkedWorld struct {
	*world
	t     *rapid.T
	likes *relations.Relation[Likes]
	holds *relations.Relation[Holds]
	bar   *computeds.Property[Score]

	sets        []modelSet
	collections []modelCollection
	links       []modelLinks
	checks      []func()
	epoch       int                // the naive results are remembered while it stays the same
	visits      map[core.Key]int   // how often a computed has looked at a link that leads from each entity
	island      keySet             // the entities that no change touches
	heard       []map[core.Key]int // for each computed, how often its subscribers have heard of each entity
}

// A countingGraph counts the work that computeds do, as the links that they look at.
type countingGraph struct {
	database.LinkGraph
	visits map[core.Key]int
}

func (g countingGraph) Reverse() database.LinkGraph {
	return countingGraph{g.LinkGraph.Reverse(), g.visits}
}

func (g countingGraph) First(from core.Key) database.DirectedLink {
	g.visits[from]++
	return g.LinkGraph.First(from)
}

func (g countingGraph) Link(id database.LinkID) database.DirectedLink {
	l := g.LinkGraph.Link(id)
	g.visits[l.From]++
	return l
}

func remembered[T any](w *linkedWorld, naive func() T) func() T {
	var result T
	at := -1
	return func() T {
		if at != w.epoch {
			result, at = naive(), w.epoch
		}
		return result
	}
}

func (w *linkedWorld) where(test func(core.Key) bool) keySet {
	set := keySet{}
	for key := range w.All() {
		if test(key) {
			set[key] = true
		}
	}
	return set
}

func addRelation[R ~struct{ Much int }](w *linkedWorld, r *relations.Relation[R]) {
	much := func(data R) Score { return Score(struct{ Much int }(data).Much) }
	scored := func(links database.Links[R]) database.Links[Score] {
		return database.Links[Score]{Graph: countingGraph{links.Graph, w.visits}, Data: func(id database.LinkID) Score { return much(links.Data(id)) }}
	}
	w.links = append(w.links, modelLinks{scored(r.ToTargets()), func(from core.Key) (far []computeds.Entry[Score]) {
		for target := range r.Targets(from) {
			data, _ := r.Get(from, target)
			far = append(far, computeds.Entry[Score]{Key: target, Value: much(data)})
		}
		return far
	}}, modelLinks{scored(r.ToSources()), func(from core.Key) (far []computeds.Entry[Score]) {
		for source := range r.Sources(from) {
			data, _ := r.Get(source, from)
			far = append(far, computeds.Entry[Score]{Key: source, Value: much(data)})
		}
		return far
	}})
}

func newLinkedWorld(t *rapid.T) *linkedWorld {
	w := &linkedWorld{world: newWorld(), t: t, visits: map[core.Key]int{}}
	w.likes, w.holds = relations.Many[Likes](w.DB), relations.One[Holds](w.DB, relations.Stored(database.Sparse()))
	w.bar = computeds.NewProperty(w.DB, Score(1))
	addRelation(w, w.likes)
	addRelation(w, w.holds)
	everyone, high := groups.New(w.DB), func(s Score) bool { return s > 1 }
	w.addSet(everyone, func() keySet { return w.where(w.Alive) })
	w.addSet(w.shown, func() keySet { return w.where(func(key core.Key) bool { return !w.hidden.Has(key) }) })
	w.addSet(computeds.Filter(everyone, w.score, high), func() keySet {
		return w.where(func(key core.Key) bool { s, _ := w.score.Get(key); return high(s) })
	})
	w.addCollection(computeds.Map(everyone, w.score, same), func() elements { return valuesOf(w.All(), w.score) })
	return w
}

func (w *linkedWorld) addSet(set database.Members, naive func() keySet) {
	naive = remembered(w, naive)
	w.sets = append(w.sets, modelSet{set, naive})
	last, heard := map[core.Key]database.EventType{}, map[core.Key]int{}
	w.heard = append(w.heard, heard)
	set.Replay().Subscribe(func(e database.Event) {
		require.Equal(w.t, last[e.Key]%database.Removed+1, e.Type, set.Name())
		require.Equal(w.t, e.Type != database.Removed, set.Contains(e.Key), "%v of %s", e.Type, set.Name())
		if last[e.Key] = e.Type; e.Type != database.Removing {
			heard[e.Key]++
		}
	})
	w.checks = append(w.checks, func() {
		maps.DeleteFunc(last, func(_ core.Key, what database.EventType) bool { return what == database.Removed })
		require.Equal(w.t, keysOf(naive()), slices.SortedFunc(set.All(), core.Key.Compare), set.Name())
		require.Equal(w.t, keysOf(naive()), keysOf(last), "the events of "+set.Name())
	})
}

func (w *linkedWorld) addCollection(c *computeds.Collection[Score], naive func() elements) {
	naive = remembered(w, naive)
	w.collections = append(w.collections, modelCollection{c, naive})
	mirrored, heard := mirror(w.t, c.Stream()), map[core.Key]int{}
	w.heard = append(w.heard, heard)
	c.Stream().Subscribe(func(d computeds.Diff[core.Key, Score]) { heard[d.Key]++ })
	w.checks = append(w.checks, func() {
		require.Equal(w.t, naive(), maps.Collect(c.All()), c.Stream().Name())
		require.Equal(w.t, naive(), mirrored, "the diffs of "+c.Stream().Name())
	})
}

// forEach adds a collection that has an element for some of the members.
func (w *linkedWorld) forEach(c *computeds.Collection[Score], members modelSet, naive func(core.Key) (Score, bool)) {
	w.addCollection(c, func() elements {
		all := elements{}
		for key := range members.naive() {
			if value, ok := naive(key); ok {
				all[key] = value
			}
		}
		return all
	})
}

func pick[T any](w *linkedWorld, label string, from []T) T {
	return from[rapid.IntRange(0, len(from)-1).Draw(w.t, label)]
}

// compose adds one computed, made from those that exist.
func (w *linkedWorld) compose() {
	a, b, c, links := pick(w, "a", w.sets), pick(w, "b", w.sets), pick(w, "c", w.collections), pick(w, "links", w.links)
	name := computeds.Name(fmt.Sprint("computed ", len(w.checks)))
	kinds := []func(a, b modelSet, c modelCollection, links modelLinks, name computeds.Option){
		w.composeSets, w.composeHaving, w.composeReachable, w.composeAggregate, w.composeAggregate, w.composeInherit, w.composeRollUp,
	}
	if w.island == nil { // a join would link the island to the rest
		kinds = append(kinds, w.composeJoin)
	}
	pick(w, "kind", kinds)(a, b, c, links, name)
}

func (w *linkedWorld) composeSets(a, b modelSet, _ modelCollection, _ modelLinks, name computeds.Option) {
	op := rapid.IntRange(0, 2).Draw(w.t, "operation")
	combine := []func(a, b database.Members, options ...computeds.Option) *computeds.Group{computeds.Union, computeds.Intersection, computeds.Difference}[op]
	w.addSet(combine(a.Members, b.Members, name), func() keySet {
		return w.where(func(key core.Key) bool {
			x, y := a.naive()[key], b.naive()[key]
			return []bool{x || y, x && y, x && !y}[op]
		})
	})
}

func (w *linkedWorld) composeHaving(a, b modelSet, _ modelCollection, links modelLinks, name computeds.Option) {
	count := func(key core.Key) (inside int) {
		for _, far := range links.naive(key) {
			if b.naive()[far.Key] {
				inside++
			}
		}
		return inside
	}
	op := rapid.IntRange(0, 3).Draw(w.t, "quantifier")
	if op == 3 {
		counts := computeds.CountFor(a.Members, links.Links, b.Members, name)
		w.forEach(computeds.Convert(counts, func(n int) Score { return Score(n) }), a, func(key core.Key) (Score, bool) { return Score(count(key)), true })
		return
	}
	having := []func(database.Members, database.Links[Score], database.Members, ...computeds.Option) *computeds.Group{
		computeds.HavingSome[Score], computeds.HavingNone[Score], computeds.HavingAll[Score],
	}[op]
	w.addSet(having(a.Members, links.Links, b.Members, name), func() keySet {
		return w.where(func(key core.Key) bool {
			n := count(key)
			return a.naive()[key] && []bool{n > 0, n == 0, n == len(links.naive(key))}[op]
		})
	})
}

func (w *linkedWorld) composeReachable(a, _ modelSet, _ modelCollection, links modelLinks, name computeds.Option) {
	w.addSet(computeds.Reachable(a.Members, links.Links, name), func() keySet {
		reached := keySet{}
		for todo := keysOf(a.naive()); len(todo) != 0; todo = todo[1:] {
			for _, far := range links.naive(todo[0]) {
				if !reached[far.Key] {
					reached[far.Key], todo = true, append(todo, far.Key)
				}
			}
		}
		return reached
	})
}

// hash depends on the order of the terms and on their keys.
func hash(own Score, terms iter.Seq2[core.Key, Score]) Score {
	for key, term := range terms {
		own = (3*own + term + Score(key.Slot())) % 101
	}
	return own
}

func pairs(entries []computeds.Entry[Score]) iter.Seq2[core.Key, Score] {
	return func(yield func(core.Key, Score) bool) {
		for i := 0; i < len(entries) && yield(entries[i].Key, entries[i].Value); i++ {
		}
	}
}

func (w *linkedWorld) composeAggregate(a, _ modelSet, c modelCollection, links modelLinks, name computeds.Option) {
	form := rapid.IntRange(0, 2).Draw(w.t, "terms")
	terms := []computeds.Terms[Score]{
		computeds.Over(links.Links, c.Collection),
		computeds.OverData(links.Links, w.tripping),
		computeds.OverBoth(links.Links, c.Collection, func(data, element Score) Score { return w.tripping(data*element + w.bar.Get()) }),
	}[form]
	naive := func(key core.Key) (all []computeds.Entry[Score]) {
		for _, far := range links.naive(key) {
			if element, ok := c.naive()[far.Key]; ok || form == 1 {
				all = append(all, computeds.Entry[Score]{Key: far.Key, Value: []Score{element, far.Value, far.Value*element + w.bar.Get()}[form]})
			}
		}
		return all
	}
	best := func(live *computeds.Collection[computeds.Entry[Score]], order func(a, b Score) int) {
		flatten := func(e computeds.Entry[Score]) Score { return e.Value + Score(e.Key.Slot())<<8 }
		w.forEach(computeds.Convert(live, flatten), a, func(key core.Key) (Score, bool) {
			values := maps.Collect(pairs(naive(key)))
			if len(values) == 0 {
				return 0, false
			}
			first := sorted(values, order)[0]
			return flatten(computeds.Entry[Score]{Key: first, Value: values[first]}), true
		})
	}
	switch rapid.IntRange(0, 4).Draw(w.t, "aggregate") {
	case 0:
		w.forEach(computeds.SumFor(a.Members, terms, name), a, func(key core.Key) (Score, bool) { return sum(maps.Collect(pairs(naive(key)))), true })
	case 1:
		best(computeds.MinFor(a.Members, terms, name), computeds.Ascending)
	case 2:
		best(computeds.MaxFor(a.Members, terms, name), computeds.Descending)
	case 3:
		w.forEach(computeds.FirstFor(a.Members, terms, name), a, func(key core.Key) (Score, bool) {
			all := naive(key)
			return append(all, computeds.Entry[Score]{})[0].Value, len(all) != 0
		})
	default:
		reduce := func(all iter.Seq2[core.Key, Score]) Score { return w.tripping(hash(w.bar.Get(), all)) }
		w.forEach(computeds.ReduceFor(a.Members, terms, reduce, name), a, func(key core.Key) (Score, bool) { return hash(w.bar.Get(), pairs(naive(key))), true })
	}
}

func (w *linkedWorld) composeInherit(a, _ modelSet, c modelCollection, links modelLinks, name computeds.Option) {
	w.forEach(computeds.Inherit(a.Members, links.Links, c.Collection, name), a, func(key core.Key) (Score, bool) {
		for range w.Count() {
			if element, ok := c.naive()[key]; ok {
				return element, true
			}
			key = append(links.naive(key), computeds.Entry[Score]{})[0].Key
		}
		return 0, false
	})
}

func (w *linkedWorld) composeRollUp(a, _ modelSet, c modelCollection, links modelLinks, name computeds.Option) {
	var live *computeds.Collection[Score]
	var combine func(own Score, below iter.Seq2[core.Key, Score]) Score
	switch rapid.IntRange(0, 2).Draw(w.t, "roll-up") {
	case 0:
		live = computeds.RollUpSum(a.Members, links.Links, c.Collection, name)
		combine = func(own Score, below iter.Seq2[core.Key, Score]) Score { return own + sum(maps.Collect(below)) }
	case 1:
		live = computeds.RollUpMax(a.Members, links.Links, c.Collection, name)
		combine = func(own Score, below iter.Seq2[core.Key, Score]) Score {
			if results := slices.Collect(maps.Values(maps.Collect(below))); len(results) != 0 {
				own += slices.Max(results)
			}
			return own
		}
	default:
		combine = func(own Score, below iter.Seq2[core.Key, Score]) Score { return hash(own+w.bar.Get(), below) }
		live = computeds.RollUp(a.Members, links.Links, c.Collection, func(own Score, below iter.Seq2[core.Key, Score]) Score {
			return w.tripping(combine(own, below))
		}, name)
	}
	w.addCollection(live, func() elements {
		results := elements{}
		for range w.Count() { // those on a cycle, or above one, never get their turn
			for key := range w.All() {
				below, ready := links.naive(key), true
				for i := range below {
					result, ok := results[below[i].Key]
					below[i].Value, ready = result, ready && ok
				}
				if ready {
					results[key] = combine(c.naive()[key], pairs(below))
				}
			}
		}
		maps.DeleteFunc(results, func(key core.Key, _ Score) bool { return !a.naive()[key] })
		return results
	})
}

func (w *linkedWorld) composeJoin(_, _ modelSet, c modelCollection, _ modelLinks, name computeds.Option) {
	other := pick(w, "other", w.collections)
	join := computeds.NewJoin(c.Collection, other.Collection, name)
	matches := func(near, far modelCollection) func(core.Key) []computeds.Entry[Score] {
		return func(from core.Key) (all []computeds.Entry[Score]) {
			value, ok := near.naive()[from]
			for _, key := range keysOf(far.naive()) {
				if ok && far.naive()[key] == value {
					all = append(all, computeds.Entry[Score]{Key: key, Value: value})
				}
			}
			return all
		}
	}
	w.links = append(w.links, modelLinks{join.ToRight(), matches(c, other)}, modelLinks{join.ToLeft(), matches(other, c)})
}

func (w *linkedWorld) anyKey() core.Key {
	keys := keysOf(w.where(func(key core.Key) bool { return !w.island[key] }))
	return pick(w, "key", append(keys, core.Key{}))
}

func (w *linkedWorld) small() int { return rapid.IntRange(0, 3).Draw(w.t, "small") }

// write makes a change that no group hears of before the world settles.
func (w *linkedWorld) write() {
	key, other := w.anyKey(), w.anyKey()
	pick(w, "write", []func(){
		func() { w.likes.Link(key, other, Likes{w.small()}) },
		func() { w.holds.Link(key, other, Holds{w.small()}) },
		func() { w.likes.Unlink(key, other) },
		func() { w.holds.UnlinkAll(key) },
		func() {
			if w.island == nil { // functions read it for every entity
				w.bar.Set(Score(w.small()))
			}
		},
		func() {
			if s, ok := w.score.Ref(key); ok {
				*s = Score(w.small())
			}
		},
	})()
}

func (w *linkedWorld) change() {
	key := w.anyKey()
	pick(w, "change", []func(){
		w.write, w.write, w.write, w.write,
		func() {
			if w.Count() < 9+len(w.island) {
				w.Spawn(w.score.Of(Score(w.small())), w.likes.To(key, Likes{w.small()}), w.holds.To(w.anyKey(), Holds{w.small()}))
			}
		},
		func() {
			w.Edit(key, w.likes.To(w.anyKey(), Likes{w.small()}), w.likes.To(w.anyKey(), Likes{w.small()}))
		},
		func() { w.score.Set(key, Score(w.small())) },
		func() { w.score.Remove(key) },
		func() { w.hidden.Set(key, Hidden{}) },
		func() { w.hidden.Remove(key) },
		func() { w.Destroy(key) },
	})()
}

// historySteps returns steps that rewind, restore, travel and change in bulk.
func (w *linkedWorld) historySteps() []func() {
	journal, err := w.NewJournal()
	require.NoError(w.t, err)
	require.NoError(w.t, journal.IncludeAll())
	checkpoint := journal.Checkpoint()
	image := new(database.Image)
	capture := func() { require.NoError(w.t, w.Capture(image)) }
	capture()
	return []func(){
		func() { checkpoint = journal.Checkpoint() },
		func() {
			if journal.Reaches(checkpoint) {
				require.NoError(w.t, journal.Rewind(checkpoint))
			}
		},
		capture,
		func() { require.NoError(w.t, w.Restore(image)) },
		func() {
			if key := w.anyKey(); !key.IsZero() {
				keys := slices.Compact(slices.SortedFunc(slices.Values(append(slices.Collect(w.likes.Targets(key)), key)), core.Key.Compare))
				parcel, err := w.Export(keys)
				require.NoError(w.t, err)
				w.WithOrigin(database.Departed, func() { w.DestroyMany(keys) })
				_, err = w.Import(parcel)
				require.NoError(w.t, err)
			}
		},
		func() { w.Together(func() { w.change(); w.change(); w.change() }) },
	}
}

func (w *linkedWorld) settleAndCheck() {
	w.guard(w.Settle)
	w.fuse = 0
	w.epoch++
	for _, check := range w.checks {
		check()
	}
	for _, links := range w.links {
		want, got := [][2]core.Key{}, [][2]core.Key{}
		for key := range w.shown.All() {
			for _, far := range links.naive(key) {
				if w.score.Has(key) && w.score.Has(far.Key) {
					want = append(want, [2]core.Key{key, far.Key})
				}
			}
		}
		for row := range computeds.Rows2(w.shown, w.score, computeds.Via(links.Links, w.score)) {
			got = append(got, [2]core.Key{row.A.Key, row.B.Key})
		}
		require.Equal(w.t, want, got, "the rows of "+links.Graph.Name())
	}
	for _, err := range w.errors {
		require.ErrorIs(w.t, err, computeds.ErrCycle)
	}
	w.errors = nil
}

func TestCompositionsAcrossRelationsMatchARecomputation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newLinkedWorld(t)
		w.spawn(0, 1, 2, 3, 0, 2)
		var armed []func() // whatever is armed runs in the next callback
		fire := func() {
			if last := len(armed) - 1; last >= 0 {
				fn := armed[last]
				armed = armed[:last]
				fn()
			}
		}
		w.shown.Events().Subscribe(func(database.Event) { fire() })
		w.likes.Unlinked().Subscribe(func(relations.Event[Likes]) { fire() })
		w.score.Changed().Subscribe(func(database.ValueEvent[Score]) { fire() })
		for range rapid.IntRange(0, 6).Draw(t, "early") {
			w.compose()
		}
		steps := append(w.historySteps(), w.change, w.change, w.change, w.change, w.change, w.change, w.change, w.change, w.compose,
			func() { armed = append(armed, pick(w, "armed", []func(){w.change, w.compose})) },
			func() {
				w.Settle()
				w.fuse = rapid.IntRange(1, 12).Draw(t, "fuse")
			})
		for range 12 {
			for range rapid.IntRange(1, 6).Draw(t, "steps") {
				w.guard(pick(w, "step", steps))
			}
			w.settleAndCheck()
		}
	})
}

// A glitch is an event that the same settling takes back. However many inputs change, and by however
// many paths, subscribers hear of each entity of each computed once at most.
func TestCompositionsAcrossRelationsHaveNoGlitches(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newLinkedWorld(t)
		w.spawn(0, 1, 2, 3, 0, 2, 1)
		for range 8 {
			w.compose()
		}
		for range 12 {
			w.settleAndCheck()
			for _, heard := range w.heard {
				clear(heard)
			}
			for range rapid.IntRange(1, 6).Draw(t, "writes") {
				w.write()
			}
			w.Settle()
			for i, heard := range w.heard {
				for key, times := range heard {
					require.Equal(t, 1, times, "%v in computed %d", key, i)
				}
			}
		}
	})
}

// The world has an island of linked entities that no change touches. No computed may look at it again,
// and what they do look at is bounded by the size of the rest.
func TestCompositionsAcrossRelationsWorkOnlyWhereTheChangeIs(t *testing.T) {
	const compositions = 6
	rapid.Check(t, func(t *rapid.T) {
		w := newLinkedWorld(t)
		island := w.spawn(slices.Repeat([]Score{0, 1, 2, 3}, 5)...)
		for i, key := range island[1:] {
			w.likes.Link(key, island[i], Likes{1})
			w.holds.Link(key, island[i/2], Holds{2})
		}
		w.island = w.where(w.Alive)
		w.spawn(0, 1, 2, 3)
		for range compositions {
			w.compose()
		}
		w.settleAndCheck()
		for range 20 {
			clear(w.visits)
			w.change()
			w.settleAndCheck()
			links, total := 0, 0
			for key := range w.All() {
				if !w.island[key] {
					links += 1 + w.likes.TargetCount(key) + w.holds.TargetCount(key)
				}
			}
			for key, visits := range w.visits {
				require.False(t, w.island[key], "a computed looked at the island")
				total += visits
			}
			require.LessOrEqual(t, total, 8*compositions*(links+1))
		}
	})
}
