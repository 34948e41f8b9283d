package timeline_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

func (w *world) journal() *database.Journal {
	journal, err := w.NewJournal()
	require.NoError(w.t, err)
	return journal
}

func (w *world) fullCheckpoint(journal *database.Journal) database.Checkpoint {
	checkpoint, err := journal.FullCheckpoint()
	require.NoError(w.t, err)
	return checkpoint
}

// However the timeline and another journal take turns to rewind a game, it equals one
// that was given only the inputs that remain.
func TestAnotherJournalMayRewindAGame(t *testing.T) {
	type moment struct {
		checkpoint database.Checkpoint
		inputs     int
		at         time.Duration
	}
	rapid.Check(t, func(t *rapid.T) {
		l := anyGame(t)
		g := newGame(t, l)
		journal := g.journal()
		require.NoError(t, journal.Include(g.score))
		var inputs []input
		var moments []moment
		earliest := time.Duration(0)
		for range 16 {
			switch action := rapid.IntRange(0, 5).Draw(t, "action"); {
			case action == 0:
				g.advance(g.Now())
				moments = append(moments, moment{g.fullCheckpoint(journal), len(inputs), g.Now()})
			case action == 1 && len(moments) > 0:
				moments = moments[:rapid.IntRange(1, len(moments)).Draw(t, "moment")]
				to := moments[len(moments)-1]
				require.NoError(t, journal.Rewind(to.checkpoint))
				require.Equal(t, to.at, g.Now())
				inputs, earliest = inputs[:to.inputs], min(earliest, to.at)
			case action == 2:
				to := max(g.Now()-time.Duration(rapid.Int64Range(0, int64(window)).Draw(t, "back")), earliest)
				require.NoError(t, g.Rewind(to))
				inputs = slices.DeleteFunc(inputs, func(in input) bool { return in.at > to })
				moments = slices.DeleteFunc(moments, func(m moment) bool { return m.at > to })
			default:
				inputs = append(inputs, anyInput(t, g.Now()))
				g.apply(inputs[len(inputs)-1])
				earliest = max(earliest, g.Now()-window)
			}
			g.log = slices.DeleteFunc(g.log, func(r record) bool { return r.At > g.Now() })
		}
		straight := newGame(t, l)
		for _, in := range inputs {
			straight.apply(in)
		}
		straight.advance(g.Now())
		require.Equal(t, straight.describe(), g.describe())
	})
}

func TestAnyRewindTakesTheTimelineBack(t *testing.T) {
	w := newWorld(t)
	level, source, follower := w.field(), w.spawn(0, -1), w.spawn(2)
	w.add(w.negative("low"))
	w.advance(second)
	journal := w.journal()
	before := journal.Checkpoint()
	future := func() []record {
		require.NoError(t, level.Follow(follower, level.Of(source), timeline.InRate, 1))
		w.spawn(-1)
		return slices.Clone(w.advance(time.Minute))
	}
	first := future()
	require.Len(t, first, 2)

	require.NoError(t, journal.Rewind(before))
	assert.Equal(t, second, w.Now())
	assert.Empty(t, w.advance(time.Hour), "no case that was undone ends")
	assert.False(t, level.Unfollow(follower, level.Of(source)))
	require.NoError(t, journal.Rewind(before))
	assert.Equal(t, first, future())
}

func TestRememberSharesTheWorldWithAJournal(t *testing.T) {
	w := newWorld(t)
	journal, key := w.journal(), w.spawn(1)
	require.NoError(t, w.Remember(time.Minute))
	w.advance(second)
	w.set(key, 2)
	journal.Close()
	w.advance(2 * second)
	require.NoError(t, w.Rewind(0))
	assert.Equal(t, 1.0, w.level(key).At(0))
}

func TestARewindThatASubscriberPreventsLeavesTheTime(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.Remember(time.Minute))
	w.advance(second)
	w.History().Subscribe(func(database.HistoryEvent) { w.Journal().Seal() })
	require.ErrorIs(t, w.Rewind(1), database.ErrUnreachable)
	assert.Equal(t, second, w.Now())
}

func TestAHandlerMayRewindTheWorld(t *testing.T) {
	w := newWorld(t)
	journal := w.journal()
	before := journal.Checkpoint()
	key := w.spawn(1, -3, 1)
	rule := w.negative("low")
	rule.Begin = func(timeline.Event) { require.NoError(t, journal.Rewind(before)) }
	predict := rule.Predict
	rule.Predict = func(c *timeline.Case) timeline.Prediction {
		assert.True(t, w.Alive(key))
		return predict(c)
	}
	w.add(rule)
	assert.Len(t, w.advance(time.Hour), 1)
}

func TestARewindMayPassAStateThatWasLoadedByHand(t *testing.T) {
	w := newWorld(t)
	level, source, follower := w.field(), w.spawn(0, -1), w.spawn(2)
	w.add(w.negative("low"))
	empty, err := stateOf(w.DB).MarshalBinary()
	require.NoError(t, err)
	journal := w.journal()
	before := journal.Checkpoint()
	require.NoError(t, level.Follow(follower, level.Of(source), timeline.InRate, 1))
	w.advance(time.Minute)
	require.NoError(t, stateOf(w.DB).UnmarshalBinary(empty))

	require.NoError(t, journal.Rewind(before))
	after, err := stateOf(w.DB).MarshalBinary()
	require.NoError(t, err)
	assert.Equal(t, empty, after)
}

func TestARoomOnDemandWakesForAnotherJournalsRewind(t *testing.T) {
	room, w := newRoom(t, func(*world, timeline.Event) {}, app.Manual(), app.OnDemand())
	require.NoError(t, room.Start())
	w.spawn(5, -1)
	journal := w.journal()
	before := w.fullCheckpoint(journal)
	require.NoError(t, room.StepBy(time.Minute))
	require.Empty(t, room.Woken())
	require.NoError(t, journal.Rewind(before))
	assert.Len(t, room.Woken(), 1)
}

func TestSubscribersOfARewindFindBothClocksBack(t *testing.T) {
	room, w := newRoom(t, func(*world, timeline.Event) {}, app.Manual())
	require.NoError(t, w.Remember(time.Minute))
	require.NoError(t, room.Start())
	key := w.spawn(1)
	require.NoError(t, room.StepBy(second))
	require.NoError(t, room.StepBy(second))
	w.Destroy(key)
	var seen []time.Duration
	w.gauges.Added().Subscribe(func(database.Event) { seen = append(seen, w.Now(), room.Now().Elapsed) })
	require.NoError(t, w.Rewind(second+1))
	assert.Equal(t, []time.Duration{second + 1, second}, seen)
}

func TestRememberAllKeepsEveryComponent(t *testing.T) {
	type Later int
	w := newWorld(t)
	score := database.Register[Score](w.DB)
	key := w.Spawn(score.Of(Score{1}))
	require.NoError(t, w.Remember(time.Minute))
	w.advance(second)
	require.NoError(t, w.RememberAll(time.Minute))
	later := database.Register[Later](w.DB)
	later.Set(key, 1)
	w.advance(2 * second)
	w.Edit(key, score.Of(Score{2}), later.Of(2))

	past, _, err := timeline.Past(later, key, second)
	require.NoError(t, err)
	assert.Equal(t, Later(1), past)
	_, _, err = timeline.Past(score, key, 0)
	require.ErrorIs(t, err, timeline.ErrWindow)
	require.NoError(t, w.Rewind(second))
	now, _ := score.Get(key)
	assert.Equal(t, Score{1}, now)
}

func TestRememberAllRefusesAComponentThatWouldAlias(t *testing.T) {
	w := newWorld(t)
	database.Register[[]int](w.DB)
	require.ErrorContains(t, w.RememberAll(time.Minute), "[]int")
	assert.Nil(t, w.Journal())
}

// A fickle state fails as it is told to.
type fickle struct{ marshal, unmarshal func() error }

func (f *fickle) MarshalBinary() ([]byte, error) {
	if f.marshal != nil {
		return nil, f.marshal()
	}
	return nil, nil
}

func (f *fickle) UnmarshalBinary([]byte) error {
	if f.unmarshal != nil {
		return f.unmarshal()
	}
	return nil
}

func (w *world) addState(name string, state database.State) {
	_, err := w.AddState(name, state)
	require.NoError(w.t, err)
}

func TestALoadThatFailsLeavesTheWindow(t *testing.T) {
	w, state := newWorld(t), new(fickle)
	w.addState("unwilling", state)
	require.NoError(t, w.Remember(time.Minute))
	w.advance(second)
	data := save(t, w.DB)
	state.unmarshal = func() error { return assert.AnError }
	require.ErrorIs(t, snapshots.Unmarshal(w.DB, data), assert.AnError)
	state.unmarshal = nil
	assert.NoError(t, w.Rewind(0))
}

func TestAStateThatCannotBeMarshalledLeavesTheRestRemembered(t *testing.T) {
	w, count := newWorld(t), 1
	w.addState("count", codec.State(&count))
	w.addState("broken", &fickle{marshal: func() error { return assert.AnError }})
	require.NoError(t, w.Remember(time.Minute))
	require.ErrorIs(t, w.AdvanceTo(second), assert.AnError)
	count++
	w.spawn()
	require.NoError(t, w.Rewind(0))
	assert.Zero(t, w.Count())
	assert.Equal(t, 1, count)
}

// Whichever call of the user's panics, the run goes on with the same events.
func TestAPanicLosesAndRepeatsNoEvent(t *testing.T) {
	run := func(failing int) (log []record, calls int) {
		w := newWorld(t)
		call := func() {
			if calls++; calls == failing {
				panic("boom")
			}
		}
		w.addState("state", &fickle{marshal: func() error { call(); return nil }})
		require.NoError(t, w.Remember(time.Hour))
		rule := w.negative("low")
		predict := rule.Predict
		rule.Predict = func(c *timeline.Case) timeline.Prediction { call(); return predict(c) }
		rule.Begin = func(e timeline.Event) { w.set(e.Key(0), -1, 1); call() }
		rule.End = func(e timeline.Event) { w.Destroy(e.Key(0)); call() }
		w.add(rule)
		for i := range 3 {
			w.spawn(float64(i+1), -1)
		}
		advance := func() { w.advance(time.Minute) }
		if w.Guard(advance) != nil {
			advance()
		}
		failing = 0
		log, w.log = w.log, nil
		require.NoError(t, w.Rewind(0))
		require.Equal(t, log, w.advance(time.Minute))
		return log, calls
	}
	want, calls := run(0)
	require.Len(t, want, 6)
	for failing := 1; failing <= calls/2; failing++ {
		got, _ := run(failing)
		require.Equal(t, want, got, "call %d panics", failing)
	}
}

func TestAPanicForOneFollowerLeavesTheOthersRight(t *testing.T) {
	w, cursed := newWorld(t), false
	level, err := timeline.NewField("level", w.gauge, func(g *Gauge) *timeline.Scalar {
		if cursed && g.Level.At(0) == 13 {
			panic("boom")
		}
		return &g.Level
	})
	require.NoError(t, err)
	source, unlucky, other := w.spawn(), w.spawn(13), w.spawn(1)
	require.NoError(t, errors.Join(
		level.Follow(unlucky, level.Of(source), timeline.InRate, 1), level.Follow(other, level.Of(source), timeline.InRate, 1)))
	cursed = true
	require.Error(t, w.Guard(func() { w.set(source, 0, 1); w.Settle() }))
	assert.Equal(t, 2.0, w.level(other).At(second))
	require.Error(t, w.Guard(func() { w.Destroy(source) }))
	assert.Equal(t, 1.0, w.level(other).At(second))
}

func TestPredictionsAndLinksAreRightAfterACascade(t *testing.T) {
	w := newWorld(t)
	level, source, follower := w.field(), w.spawn(1000), w.spawn(2)
	require.NoError(t, level.Follow(follower, level.Of(source), timeline.InRate, 1))
	w.add(w.negative("low"))
	w.advance(0)
	score := database.Register[Score](w.DB)
	score.Added().Subscribe(func(database.ValueEvent[Score]) { w.Spawn(score.Of(Score{})) })
	w.set(source, 1000, -1)
	w.Spawn(score.Of(Score{}))
	require.Len(t, w.reported, 1)
	require.ErrorIs(t, w.reported[0], database.ErrCascade)
	assert.Equal(t, []record{event("low", "begin", 2*second+1, follower)}, w.advance(time.Minute))
}

func TestARuleAddedInTheMiddleOfAChangeStartsOutTrue(t *testing.T) {
	changes := map[string]func(w *world, goes core.Key){
		"single": func(w *world, goes core.Key) { w.Destroy(w.spawn(-1)); w.gauge.Remove(goes) },
		"bulk": func(w *world, goes core.Key) {
			keys := make([]core.Key, 3)
			w.SpawnInto(keys, w.gauge.Of(Gauge{timeline.Constant(-1)}))
			w.DestroyMany(append(keys, goes))
		},
		"restore": func(w *world, _ core.Key) {
			from := newWorld(t)
			from.spawn(-1)
			require.NoError(t, snapshots.Unmarshal(w.DB, save(t, from.DB)))
		},
		"rewind": func(w *world, _ core.Key) {
			require.NoError(t, w.Rewind(0))
		},
	}
	for name, change := range changes {
		for _, when := range []database.EventType{database.Added, database.Removing, database.Removed} {
			t.Run(name+"/"+when.String(), func(t *testing.T) {
				w := newWorld(t)
				stays := w.spawn(-1)
				require.NoError(t, w.Remember(time.Minute))
				w.advance(second)
				goes := w.spawn(-1)
				if name == "rewind" {
					w.Destroy(stays)
				}
				added := false
				w.gauges.Events().Subscribe(func(e database.Event) {
					if e.Type == when && !added {
						added = true
						w.add(w.negative("low"))
					}
				})
				change(w, goes)
				want := []record{event("low", "begin", w.Now(), stays)}
				assert.Equal(t, want, w.advance(time.Minute))
			})
		}
	}
}
