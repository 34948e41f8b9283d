package historytest

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A moment is a checkpoint, and all that was true at it.
type moment struct {
	journal    *database.Journal
	checkpoint database.Checkpoint
	state      string
	points     map[core.Key]point
	bags       map[core.Key]int
	charges    map[core.Key]charge
	played     int // seeds
}

func firstItem(b bag) int { return b.Items[0] }
func same[T any](v T) T   { return v }

// moment takes a full checkpoint if the world has states.
func (w *world) moment(journal *database.Journal, played int) moment {
	m := moment{journal: journal, state: w.describe(), played: played}
	m.points, m.bags, m.charges = valuesOf(w, w.point, same), valuesOf(w, w.bag, firstItem), valuesOf(w, w.charge, same)
	if m.checkpoint = journal.Checkpoint(); w.states != nil {
		var err error
		m.checkpoint, err = journal.FullCheckpoint()
		require.NoError(w.t, err)
	}
	return m
}

func (w *world) checkPast(then moment) {
	checkPast(w, w.point, then.checkpoint, same, then.points)
	checkPast(w, w.bag, then.checkpoint, firstItem, then.bags)
	checkPast(w, w.charge, then.checkpoint, same, then.charges)
}

// checkPast asks about every entity that had a value then, and every one that lives now.
func checkPast[T any, V comparable](w *world, c *database.Component[T], at database.Checkpoint, read func(T) V, want map[core.Key]V) {
	for key, value := range want {
		if got, ok := c.Past(key, at); !ok || read(got) != value {
			w.t.Fatalf("the past %s of %v is %v (%t), and was %v", c.Name(), key, got, ok, value)
		}
	}
	for key := range w.All() {
		_, had := want[key]
		if got, ok := c.Past(key, at); ok && !had {
			w.t.Fatalf("the past %s of %v is %v, and it had none", c.Name(), key, got)
		}
	}
}

// travel plays, checkpoints, forgets and rewinds at random, through any of the
// journals. It calls between after each step, which may open and close journals.
func (w *world) travel(random *rand.Rand, steps int, journals []*database.Journal, between func(moments []moment) []moment) (played []uint64) {
	var moments []moment
	for range steps {
		moments = append(moments, w.moment(journals[random.IntN(len(journals))], len(played)))
		at := random.IntN(len(moments))
		then := moments[at]
		w.checkPast(then)
		switch random.IntN(12) {
		case 0:
			then.journal.Forget(then.checkpoint)
			earlier := slices.DeleteFunc(slices.Clone(moments[:at]), func(m moment) bool { return m.journal == then.journal })
			moments = append(earlier, moments[at:]...)
		case 1, 2:
			if random.IntN(2) == 0 { // with writes that nobody has heard of yet
				w.play(random.Uint64())
			}
			require.NoError(w.t, then.journal.Rewind(then.checkpoint))
			require.Equal(w.t, then.state, w.describe())
			for _, later := range moments[at+1:] {
				if later.state != then.state && w.states == nil { // a change to a state alone is not in the log
					require.False(w.t, later.journal.Reaches(later.checkpoint), "a checkpoint in the undone future")
				}
			}
			moments, played = moments[:at+1], played[:then.played]
		default:
			played = append(played, random.Uint64())
			w.play(played[len(played)-1])
			w.checkPast(then)
		}
		moments = between(moments)
		for _, m := range moments {
			require.True(w.t, m.journal.Reaches(m.checkpoint), "a checkpoint that its own journal has not forgotten")
		}
	}
	return played
}

func keep(moments []moment) []moment { return moments }

// equalsStraight checks that a world is like one that never had the undone futures.
func (w *world) equalsStraight(straight *world, played []uint64) {
	for _, seed := range played {
		straight.play(seed)
	}
	require.Equal(w.t, straight.describe(), w.describe())
}

// Rules 10, 14 and 15: a rewound world is the world as it was, subscribers follow
// it, and it goes on like one that never had the undone future.
func TestRewindIsExact(t *testing.T) {
	forSeeds(t, 1, func(r *run, random *rand.Rand) {
		w := r.newWorld(random.IntN(4) != 0)
		played := w.travel(random, 80, []*database.Journal{w.startJournal()}, keep)
		w.equalsStraight(r.newWorld(false), played)
	})
}

// A journal records a write to a column in blocks, which have from 16 to 1,024 rows.
func TestRewindOfLongColumnsIsExact(t *testing.T) {
	forSeeds(t, 2, func(r *run, random *rand.Rand) {
		w, straight, n := r.newWorld(random.IntN(2) == 0), r.newWorld(false), []int{30, 60, 200, 1100}[random.IntN(4)]
		for _, w := range []*world{w, straight} {
			w.SpawnMany(n, w.point.Of(point{}), w.bag.Of(bag{[]int{0}}))
			w.SpawnMany(n/4, w.point.Of(point{}), w.charge.Of(1))
		}
		w.equalsStraight(straight, w.travel(random, 20, []*database.Journal{w.startJournal()}, keep))
	})
}

// Each journal includes one component, forgets at its own pace, and is now and then
// replaced. A rewind through any of them undoes the writes to all three.
func TestSeveralJournalsShareOneHistory(t *testing.T) {
	forSeeds(t, 1, func(r *run, random *rand.Rand) {
		w := r.newWorld(random.IntN(2) == 0)
		components := []database.AnyComponent{w.point, w.bag, w.charge}
		var journals []*database.Journal
		for _, c := range components {
			journals = append(journals, w.journalOf(c))
		}
		played := w.travel(random, 80, journals, func(moments []moment) []moment {
			if random.IntN(10) != 0 {
				return moments
			}
			i := random.IntN(len(journals))
			old := journals[i]
			journals[i] = w.journalOf(components[i])
			old.Close()
			return slices.DeleteFunc(moments, func(m moment) bool {
				if m.journal == old {
					require.ErrorIs(r.t, old.Rewind(m.checkpoint), database.ErrUnreachable)
				}
				return m.journal == old
			})
		})
		w.equalsStraight(r.newWorld(false), played)
	})
}

// The states come back too, and so does a component that was registered after IncludeAll.
func TestAFullCheckpointBringsBackEverything(t *testing.T) {
	forSeeds(t, 1, func(r *run, random *rand.Rand) {
		w, straight := r.newWorld(random.IntN(2) == 0), r.newWorld(false)
		journals := []*database.Journal{w.journalOf(), w.journalOf()}
		require.NoError(r.t, journals[random.IntN(2)].IncludeAll())
		for _, w := range []*world{w, straight} {
			w.extra = database.Register[extra](w.DB)
			w.addStates()
		}
		w.equalsStraight(straight, w.travel(random, 80, journals, keep))
		require.Zero(r.t, w.states.keyed.marshalled, "times that a keyed state was marshalled whole")
	})
}
