package computeds_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/batches"
	"github.com/shoal-ecs/shoal/plugins/computeds"
)

// rewrite writes every score in one loop.
func (w *world) rewrite(next func(Score) Score) {
	for s := range batches.New1(w.score).All() {
		*s = next(*s)
	}
}

// churn makes large and small changes, checks computeds against the world after each, and
// returns the events of a Top.
func churn(t *testing.T, seed uint64, traced bool) []database.Event {
	w, random := newWorld(), rand.New(rand.NewPCG(seed, 1))
	if traced {
		w.Hub().Trace(func(core.Span) {})
	}
	keys, k, scores := w.crowd(400), int(seed%6), w.scores()
	top, total, low := computeds.Top(scores, k, computeds.Descending), computeds.Sum(scores), w.below(100)
	texts := computeds.Map(w.shown, w.score, func(s Score) string { return fmt.Sprint(s) })
	ranks, events := top.Ranks(), record(top.Events())
	top.Removing().Subscribe(func(e database.Event) { assert.Contains(t, slices.Collect(top.All()), e.Key) })
	score := func() Score { return Score(random.IntN(600)) }
	for range 60 {
		for range 1 + random.IntN(2) {
			leaders, anyone := slices.Collect(top.All()), keys[random.IntN(len(keys))]
			switch random.IntN(16) {
			case 0:
				w.rewrite(func(s Score) Score { return s + score()%9 - 4 })
			case 1:
				w.rewrite(func(s Score) Score { return (s + score()%2*score()) % 600 })
			case 2:
				keys = append(keys, w.spawn(score(), score())...)
			case 3, 4:
				w.score.Set(anyone, score())
			case 5, 6, 7, 8, 9:
				w.DestroyMany(leaders)
			default:
				w.EditMany(leaders, w.score.Of(score()/2))
			}
		}
		*events = append(*events, database.Event{})
		before, told := slices.Collect(top.All()), len(*events)
		w.Settle()

		values := valuesOf(w.All(), w.score)
		want := slices.SortedFunc(maps.Keys(values), func(a, b core.Key) int { return cmp.Or(cmp.Compare(values[b], values[a]), a.Compare(b)) })[:k]
		require.Equal(t, want, slices.AppendSeq([]core.Key{}, top.All()))
		require.Equal(t, k, ranks.Count())
		for i, key := range want {
			rank, _ := ranks.Get(key)
			require.Equal(t, i, rank)
			require.Equal(t, computeds.Entry[Score]{Key: key, Value: values[key]}, top.List().Get()[i])
		}
		for _, e := range (*events)[told:] {
			require.NotEqual(t, slices.Contains(before, e.Key), slices.Contains(want, e.Key), "only net changes")
		}
		require.Equal(t, sum(values), total.Get())
		for key, s := range values {
			if text, _ := texts.Get(key); text != fmt.Sprint(s) || low.Contains(key) != (s < 100) {
				require.Fail(t, "an element is wrong", "%v has %v", key, s)
			}
		}
	}
	require.Empty(t, w.errors)
	return *events
}

func TestLargeAndSmallChangesAgreeWithTheWorld(t *testing.T) {
	for seed := range uint64(18) {
		require.Equal(t, churn(t, seed, false), churn(t, seed, true), "a trace changes nothing")
	}
}

func TestATopComparesMostElementsOnce(t *testing.T) {
	const n = 10000
	w, compares := newWorld(), 0
	w.crowd(n)
	top := computeds.Top(w.scores(), 10, func(a, b Score) int { compares++; return cmp.Compare(b, a) })
	compares = 0
	w.rewrite(func(s Score) Score { return s + 1 })
	w.Settle()
	assert.Less(t, compares, n+n/10)

	compares = 0
	for range n / 2 {
		leader, _ := top.At(0)
		w.Destroy(leader.Key)
		w.Settle()
	}
	leader, _ := top.At(0)
	assert.Equal(t, Score(n/2), leader.Value)
	assert.Less(t, compares, 500*n/2, "it does not look at all of them for each leader that goes")
}

func TestRewritingEverythingAllocatesNothing(t *testing.T) {
	w := newWorld()
	w.crowd(1000)
	scores, all := w.scores(), batches.New1(w.score)
	total, top := computeds.Sum(scores), computeds.Top(scores, 10, computeds.Descending)
	tick := func() {
		for s := range all.All() {
			*s = (*s + 3) % 1000
		}
		w.Settle()
	}
	for range 400 {
		tick()
	}
	assert.Zero(t, testing.AllocsPerRun(20, tick))
	assert.Equal(t, []int{499500, 10}, []int{int(total.Get()), top.Count()})
}

func TestPanicsInALargeChangeSpoilOnlyTheirElements(t *testing.T) {
	w := newWorld()
	keys := w.crowd(300)
	w.rewrite(func(s Score) Score { return s + 1000 })
	shares := computeds.Map(w.shown, w.score, func(s Score) Score { return s + 0/(s-1) })
	top := computeds.Top(w.scores(), 2, func(a, b Score) int { return cmp.Compare(b+0/(b-1), a+0/(a-1)) })
	w.Settle()
	w.fails(t, func() { w.rewrite(func(s Score) Score { return 1299 - s }) })
	elements := maps.Collect(shares.All())
	assert.Equal(t, []Score{2, 1298, 0}, []Score{elements[keys[297]], elements[keys[298]], elements[keys[299]]})
	assert.Equal(t, keys[:2], slices.Collect(top.All()))

	w.score.Set(keys[298], 5000)
	w.Settle()
	assert.Equal(t, []core.Key{keys[298], keys[0]}, slices.Collect(top.All()))
}

func TestARebuiltTopKeepsOrigins(t *testing.T) {
	w := newWorld()
	keys := w.crowd(100)
	events := record(computeds.Top(w.scores(), 1, computeds.Descending).Events())
	var arrivals []core.Key
	w.WithOrigin(database.Arrived, func() { arrivals = w.crowd(200) })
	w.Settle()
	assert.Equal(t, []database.Event{
		{Key: keys[99], Type: database.Removing, Origin: database.Live},
		{Key: keys[99], Type: database.Removed, Origin: database.Live},
		{Key: arrivals[199], Type: database.Added, Origin: database.Arrived},
	}, *events)
}

func TestSumsOfEverySize(t *testing.T) {
	w := newWorld()
	keys, scores := w.spawn(-3, 100, 7), w.scores()
	a := computeds.Sum(computeds.Convert(scores, func(s Score) int8 { return int8(s) }))
	b := computeds.Sum(computeds.Convert(scores, func(s Score) uint16 { return uint16(s) }))
	c := computeds.Sum(computeds.Convert(scores, func(s Score) int32 { return int32(-s) }))
	d := computeds.Sum(computeds.Convert(scores, func(s Score) float32 { return float32(s) / 2 }))
	w.score.Set(keys[2], 50)
	w.Settle()
	assert.Equal(t, []any{int8(-109), uint16(147), int32(-147), float32(73.5)}, []any{a.Get(), b.Get(), c.Get(), d.Get()})
}

func TestALoopsWritesFollowEntitiesThatComeAndGo(t *testing.T) {
	w := newWorld()
	keys, scores := w.spawn(1, 2, 3), w.scores()
	step := func() {
		w.rewrite(func(s Score) Score { return s + 1 })
		w.Settle()
		want := valuesOf(w.shown.All(), w.score)
		require.Equal(t, want, maps.Collect(scores.All()))
	}
	step()
	step()
	w.Destroy(keys[2])
	w.spawn(7) // in the same slot and row
	step()
	w.hidden.Set(keys[0], Hidden{})
	step()
	w.hidden.Remove(keys[0])
	step()
}

func TestAPanicInARebuildIsReportedEvenIfItDoesNotRepeat(t *testing.T) {
	w, armed := newWorld(), false
	keys := w.crowd(100)
	top := computeds.Top(w.scores(), 1, func(a, b Score) int {
		if armed {
			armed = false
			panic("once")
		}
		return cmp.Compare(b, a)
	})
	armed = true
	w.fails(t, func() { w.rewrite(func(s Score) Score { return -s }) })
	assert.Equal(t, keys[:1], slices.Collect(top.All()))
}
