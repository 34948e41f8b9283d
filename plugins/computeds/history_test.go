package computeds_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/computeds"
)

func (w *world) journal(t *testing.T) *database.Journal {
	journal, err := w.NewJournal()
	require.NoError(t, err)
	require.NoError(t, journal.Include(w.score))
	return journal
}

// origins makes one computed of each sort that waits for settling, and records the
// origins of their events.
func (w *world) origins() *[]database.Origin {
	scores, origins := w.scores(), new([]database.Origin)
	note := func(e database.Event) { *origins = append(*origins, e.Origin) }
	w.below(10).Added().Subscribe(note)
	computeds.Top(scores, 1, computeds.Ascending).Added().Subscribe(note)
	computeds.CountBy(scores).Stream().Subscribe(func(d computeds.Diff[Score, int]) { *origins = append(*origins, d.Origin) })
	computeds.Sum(scores).Stream().Subscribe(func(Score) { *origins = append(*origins, w.Origin()) })
	return origins
}

func TestWhatARewindUndidIsNotLive(t *testing.T) {
	w := newWorld()
	key, journal := w.spawn(1)[0], w.journal(t)
	origins := w.origins()
	before := journal.Checkpoint()
	w.hidden.Set(key, Hidden{})
	w.Settle()

	*origins = nil
	w.hidden.Remove(key) // so the rewind itself has nothing to announce
	require.NoError(t, journal.Rewind(before))
	w.Settle()
	assert.Equal(t, []database.Origin{database.Rewound, database.Rewound, database.Rewound, database.Rewound}, *origins)
}

func TestWhatARewindLeftStaysLive(t *testing.T) {
	w := newWorld()
	journal, origins := w.journal(t), w.origins()
	*origins = nil
	w.spawn(1)
	before := journal.Checkpoint()
	w.Spawn()
	require.NoError(t, journal.Rewind(before))
	w.Settle()
	assert.Equal(t, []database.Origin{database.Live, database.Live, database.Live, database.Live}, *origins)
}

func TestALiveSpawnAfterARewindIsDerivedAtOnce(t *testing.T) {
	w := newWorld()
	double, journal := database.Register[Double](w.DB), w.journal(t)
	computeds.Derive(double, computeds.Convert(w.scores(), func(s Score) Double { return Double(2 * s) }))
	require.NoError(t, journal.Rewind(journal.Checkpoint()))
	assert.True(t, double.Has(w.spawn(1)[0]))
}

// runAway calls last in the last generation of a cascade, so that ErrCascade drops
// what it queues.
func (w *world) runAway(t *testing.T, last func()) {
	var loop *database.Deferred[int]
	loop = database.NewDeferred(w.DB, "runaway", func(generation int) {
		if generation == 128 {
			last()
		}
		loop.Call(generation + 1)
	})
	loop.Call(1)
	require.Len(t, w.errors, 1)
	require.ErrorIs(t, w.errors[0], database.ErrCascade)
}

// Rule 13.
func TestWhatIsMadeOrClosedInARunawayIsTrue(t *testing.T) {
	w := newWorld()
	keys, closed := w.spawn(1, 2), w.scores()
	var double *database.Component[Double]
	var diffs *[]computeds.Diff[core.Key, Score]
	var events *[]database.Event
	w.runAway(t, func() {
		double, diffs, events = doubleTheHigh(w), record(w.scores().Stream()), record(w.below(10).Replay())
		closed.Close()
		w.score.Set(keys[0], 3)
	})
	w.Settle()
	assert.Equal(t, map[core.Key]Double{keys[0]: 6, keys[1]: 4}, valuesOf(w.All(), double))
	assert.Zero(t, closed.Count())
	assert.Len(t, *diffs, 2)
	assert.Len(t, *events, 2)
}

// Rule 13.
func TestAMapThatFeedsOnItselfStarvesNoOtherComputed(t *testing.T) {
	w := newWorld()
	key, looping := w.spawn(1)[0], computeds.NewProperty(w.DB, false)
	var total *computeds.Value[Score]
	total = computeds.Sum(computeds.Map(w.shown, w.score, func(s Score) Score {
		if looping.Get() {
			return total.Get() + 1
		}
		return s
	}))
	double := doubleTheHigh(w)
	looping.Set(true)
	w.score.Set(key, 2)
	w.Settle()
	require.Len(t, w.errors, 1)
	assert.Equal(t, map[core.Key]Double{key: 4}, valuesOf(w.All(), double))

	looping.Set(false)
	w.Settle()
	assert.Len(t, w.errors, 1)
	assert.Equal(t, Score(2), total.Get())
}

// Rule 13.
func TestAnEntityWhoseDestroyWasDroppedIsDerived(t *testing.T) {
	w := newWorld()
	key, double := w.spawn(1)[0], database.Register[Double](w.DB)
	computeds.Derive(double, computeds.Convert(w.scores(), func(s Score) Double { return Double(2 * s) }))
	w.hidden.Set(key, Hidden{})
	var loop *database.Deferred[int]
	loop = database.NewDeferred(w.DB, "runaway", func(generation int) {
		switch loop.Call(generation + 1); generation {
		case 127:
			w.hidden.Remove(key) // which is applied after the next call, when key is doomed
		case 128:
			w.Destroy(key)
		}
	})
	loop.Call(1)
	w.Settle()
	require.Len(t, w.errors, 1)
	assert.Equal(t, map[core.Key]Double{key: 2}, valuesOf(w.All(), double))
}
