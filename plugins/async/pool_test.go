package async_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"go.uber.org/goleak"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/async"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	question int
	answer   int
	work     func(context.Context, question) (answer, error)
)

// A rig is a room whose pool answers questions.
type rig struct {
	*apptest.Room
	questions *database.Component[question]
	answers   *database.Component[answer]
	pool      *async.Pool
	results   []async.Result[answer]
	onApply   func(core.Key)
	log       strings.Builder
}

func start(t *testing.T, run work, options []async.Option, roomOptions ...fx.Option) *rig {
	t.Helper()
	r := new(rig)
	system := func(db *database.DB, questions *database.Component[question], answers *database.Component[answer]) app.Logic {
		r.questions, r.answers = questions, answers
		input := func(key core.Key) question { q, _ := questions.Get(key); return q }
		r.pool = async.New(groups.New(db, groups.With(questions), groups.Without(answers)), input, run, func(result async.Result[answer]) {
			r.results = append(r.results, result)
			if answers.Set(result.Key, result.Value); r.onApply != nil {
				r.onApply(result.Key)
			}
		}, append(options, async.RestartOn(questions))...)
		return r.pool.System()
	}
	logger := app.Logger(slog.New(slog.NewTextHandler(&r.log, nil)))
	r.Room = apptest.Start(t, append(roomOptions, app.OnDemand(), logger, app.System("answer", system))...)
	return r
}

func (r *rig) ask(q question) core.Key { return r.DB().Spawn(r.questions.Of(q)) }

func (r *rig) values() (values []answer) {
	for _, result := range r.results {
		values = append(values, result.Value)
	}
	return values
}

// think takes as many seconds as the question says. It returns an answer even if it is cancelled.
func think(ctx context.Context, q question) (answer, error) {
	select {
	case <-ctx.Done():
	case <-time.After(time.Duration(q) * time.Second):
	}
	return answer(q), nil
}

// ignoreContext is think for a function that cannot be cancelled.
func ignoreContext(_ context.Context, q question) (answer, error) {
	return think(context.Background(), q)
}

func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func TestWorkersTakeMembersInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, think, []async.Option{async.Workers(2)})
		running := computeds.Count(r.pool.Running())
		keys := []core.Key{r.ask(50), r.ask(10), r.ask(20), r.ask(5)}
		r.Pass(time.Second)
		assert.Equal(t, keys[:2], slices.Collect(r.pool.Running().All()))
		r.Pass(39 * time.Second)
		assert.Equal(t, []answer{10, 20, 5}, r.values())
		assert.Equal(t, 1, running.Get())
		r.Pass(time.Hour)
		assert.Equal(t, async.Result[answer]{Key: keys[0], Value: 50, Attempts: 1}, r.results[3])
		assert.Zero(t, running.Get())
		assert.Less(t, r.Now().Tick, uint64(15), "the room sleeps while it waits")
	})
}

func TestAStaleResultIsNeverApplied(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*rig, core.Key)
		want   []answer
	}{
		"destroyed": {func(r *rig, key core.Key) { r.DB().Destroy(key) }, nil},
		"left":      {func(r *rig, key core.Key) { r.answers.Set(key, 0) }, nil},
		"written":   {func(r *rig, key core.Key) { r.questions.Set(key, 7) }, []answer{7}},
		"replaced":  {func(r *rig, key core.Key) { r.DB().Destroy(key); r.ask(7) }, []answer{7}},
		"rejoined":  {func(r *rig, key core.Key) { r.questions.Remove(key); r.questions.Set(key, 7) }, []answer{7}},
	} {
		for when, pause := range map[string]time.Duration{"running": 0, "returned": time.Hour} {
			bubble(t, name+" when "+when, func(t *testing.T) {
				r := start(t, think, nil)
				key := r.ask(100)
				r.Tick(1)
				time.Sleep(pause)
				c.change(r, key)
				r.Pass(10 * time.Second) // too short for an attempt that was not cancelled
				assert.Equal(t, c.want, r.values())
				assert.Zero(t, r.pool.Running().Count())
				assert.Empty(t, r.log.String())
			})
		}
	}
}

func TestOneResultCanMakeTheNextStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, think, []async.Option{async.Workers(2)})
		first, second := r.ask(1), r.ask(2)
		r.onApply = func(key core.Key) {
			if key == first {
				r.questions.Set(second, 3)
			}
		}
		r.Tick(1)
		time.Sleep(time.Minute) // both results wait for one turn
		r.Pass(time.Minute)
		assert.Equal(t, []answer{1, 3}, r.values())
	})
}

func TestAttemptsForOneEntityDoNotOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var inUse sync.Mutex
		r := start(t, func(ctx context.Context, q question) (answer, error) {
			if !inUse.TryLock() {
				return 0, errors.New("overlap")
			}
			defer inUse.Unlock()
			defer time.Sleep(time.Second / 2) // it cleans up
			return think(ctx, q)
		}, []async.Option{async.Workers(4)})
		key := r.ask(100)
		r.Tick(1)
		r.answers.Set(key, 0)
		r.answers.Remove(key)
		r.Pass(time.Hour)
		assert.Equal(t, []async.Result[answer]{{Key: key, Value: 100, Attempts: 1}}, r.results)
	})
}

func TestFailuresAreResults(t *testing.T) {
	for want, run := range map[string]work{
		"EOF":                                    func(context.Context, question) (answer, error) { return 0, io.EOF },
		"panic in answer: broken (pool_test.go:": func(context.Context, question) (answer, error) { panic("broken") },
		"runtime.Goexit":                         func(context.Context, question) (answer, error) { runtime.Goexit(); return 0, nil },
		"timed out after 5s: context deadline":   think,
		"deadline exceeded: killed":              func(ctx context.Context, _ question) (answer, error) { <-ctx.Done(); return 0, errors.New("killed") },
		"deadline exceeded: it did not return":   ignoreContext,
	} {
		bubble(t, want, func(t *testing.T) {
			r := start(t, run, []async.Option{async.Timeout(5 * time.Second)})
			r.ask(100)
			r.Pass(7 * time.Second)
			require.Len(t, r.results, 1)
			require.ErrorContains(t, r.results[0].Err, want)
			assert.Equal(t, strings.Contains(want, "deadline"), errors.Is(r.results[0].Err, context.DeadlineExceeded))
			r.Pass(time.Hour)
			assert.Len(t, r.results, 1)
		})
	}
}

func TestAnAbandonedAttemptKeepsItsWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, ignoreContext, []async.Option{async.Workers(1)})
		key := r.ask(100)
		r.Tick(1)
		r.questions.Set(key, 1)
		r.Pass(99 * time.Second)
		assert.Empty(t, r.results)
		assert.Contains(t, r.log.String(), "abandoned")
		r.Pass(3 * time.Second)
		assert.Equal(t, []answer{1}, r.values())
	})
}

func TestRetriesBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		var at []int
		r := start(t, func(_ context.Context, q question) (answer, error) {
			if q == 0 {
				return 0, io.ErrClosedPipe
			}
			at = append(at, int(time.Since(began)/time.Second))
			return 0, io.EOF
		}, []async.Option{
			async.Workers(1), async.Retry(5, 10*time.Second, time.Minute),
			async.RetryIf(func(err error) bool { return errors.Is(err, io.EOF) }),
		})
		retried, refused := r.ask(1), r.ask(0)
		r.Pass(time.Hour)
		assert.Equal(t, []int{0, 10, 30, 70, 130, 190}, at)
		assert.Equal(t, []async.Result[answer]{
			{Key: refused, Err: io.ErrClosedPipe, Attempts: 1}, {Key: retried, Err: io.EOF, Attempts: 6},
		}, r.results)

		at = nil
		key := r.ask(1)
		r.Pass(time.Second)
		r.DB().Destroy(key)
		r.Pass(time.Hour)
		assert.Len(t, at, 1, "a member that leaves is not retried")
	})
}

// No bubble: Await waits for the goroutines, and not for the days of back-off.
func TestManyLongRetries(t *testing.T) {
	fail := func(context.Context, question) (answer, error) { return 0, io.EOF }
	r := start(t, fail, []async.Option{async.Retry(100, time.Hour, 24*time.Hour)})
	r.ask(1)
	r.Await(func() bool { return len(r.results) == 1 })
	assert.Equal(t, 101, r.results[0].Attempts)
	assert.Equal(t, (1+2+4+8+16+95*24)*time.Hour, r.Now().Elapsed.Truncate(time.Hour))

	r = start(t, fail, []async.Option{async.Retry(1, math.MaxInt64, math.MaxInt64)})
	r.ask(1)
	r.Await(func() bool { _, waits := r.NextWake(); return waits })
	r.Pass(time.Hour)
	assert.Empty(t, r.results)
}

func TestUnfinishedWorkBeginsAgainAfterARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		saves := snapshots.Plugin(snapshots.Dir(t.TempDir()))
		r := start(t, think, []async.Option{async.Workers(1)}, saves)
		r.ask(1)
		r.ask(100)
		r.ask(2)
		r.Pass(10 * time.Second)
		began := time.Now()
		require.NoError(t, r.Close())
		assert.Zero(t, time.Since(began), "the attempt was cancelled")
		assert.Equal(t, []answer{1}, r.values())

		r = start(t, think, nil, saves)
		r.Pass(time.Hour)
		assert.ElementsMatch(t, []answer{100, 2}, r.values())
	})
}

func TestAHungAttemptDoesNotHangClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, ignoreContext, []async.Option{async.Workers(3)})
		r.DB().SpawnMany(3, r.questions.Of(100))
		r.Tick(1)
		began := time.Now()
		require.NoError(t, r.Close())
		assert.Equal(t, time.Second, time.Since(began))
		assert.Equal(t, 3, strings.Count(r.log.String(), "abandoned"))
		time.Sleep(time.Hour)
		assert.Empty(t, r.results)
	})
}

func TestARewindRestartsOnlyTheWorkThatItUndoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room := apptest.Start(t, app.OnDemand())
		db := room.DB()
		questions := database.Register[question](db)
		started, applied := map[question]int{}, map[answer]int{}
		input := func(key core.Key) question { q, _ := questions.Get(key); started[q]++; return q }
		pool := async.New(groups.New(db, groups.With(questions)), input, think, func(r async.Result[answer]) { applied[r.Value]++ }, async.Workers(3))
		require.NoError(t, room.Add("answer", pool.System()))
		journal, err := db.NewJournal()
		require.NoError(t, err)

		for _, q := range []question{1, 100, 10, 200, 50} {
			db.Spawn(questions.Of(q))
		}
		room.Pass(5 * time.Second) // 1 is applied, and 50 waits
		checkpoint := journal.Checkpoint()
		room.Pass(10 * time.Second) // 10 is applied, and 50 begins
		require.NoError(t, journal.Rewind(checkpoint))
		room.Pass(time.Hour)
		assert.Equal(t, map[question]int{1: 1, 100: 1, 200: 1, 10: 2, 50: 2}, started)
		assert.Equal(t, map[answer]int{1: 1, 100: 1, 200: 1, 10: 2, 50: 1}, applied)
	})
}

func TestResultsWaitWhileTheSystemIsDisabled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, think, []async.Option{async.Workers(2)})
		r.ask(1)
		gone := r.ask(2)
		r.Tick(1)
		require.NoError(t, r.SetEnabled("answer", false))
		r.ask(3)
		r.Pass(time.Minute)
		r.DB().Destroy(gone)
		assert.Empty(t, r.results)
		require.NoError(t, r.SetEnabled("answer", true))
		r.Pass(time.Minute)
		assert.Equal(t, []answer{1, 3}, r.values())
	})
}

func TestApplyMayRemoveItsSystem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, think, []async.Option{async.Workers(2)})
		r.DB().SpawnMany(3, r.questions.Of(1))
		r.onApply = func(core.Key) { assert.NoError(t, r.Remove("answer")) }
		r.Pass(time.Minute)
		assert.Len(t, r.results, 1)
		assert.Zero(t, r.pool.Running().Count())

		r.onApply = nil
		require.NoError(t, r.Add("again", r.pool.System(), app.Every(3)))
		r.Pass(time.Minute)
		assert.Len(t, r.results, 3)
	})
}

// Rule 10.
func TestRunningTellsOfAMemberThatIsDestroyed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, think, nil)
		events := apptest.Record(t, r.pool.Running().Events())
		r.pool.Running().Removing().Subscribe(func(e database.Event) { assert.True(t, r.questions.Has(e.Key)) })
		key := r.ask(100)
		r.Tick(1)
		r.DB().Destroy(key)
		r.Pass(time.Minute)
		events.Expect(database.Event{Key: key, Type: database.Added},
			database.Event{Key: key, Type: database.Removing}, database.Event{Key: key, Type: database.Removed})
	})
}

type list struct{ Items []int }

func (l list) Clone() list { return list{slices.Clone(l.Items)} }

func poolOf[In any](members database.Members, in In, use func(In), options ...async.Option) app.Logic {
	run := func(_ context.Context, in In) (any, error) { use(in); return nil, nil }
	return async.New(members, func(core.Key) In { return in }, run, func(async.Result[any]) {}, options...).System()
}

func TestTheWorkGetsAClone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room, own, runs := apptest.Start(t), list{[]int{1}}, 0
		room.DB().Spawn()
		require.NoError(t, room.Add("spoil", poolOf(groups.New(room.DB()), own, func(l list) { l.Items[0] = 0; runs++ })))
		room.Tick(5)
		assert.Equal(t, []int{1}, own.Items)
		assert.Equal(t, 1, runs, "a member that stays is left alone")
	})
}

func TestMistakesAreErrorsAtTheStart(t *testing.T) {
	room, other := apptest.Start(t), database.New()
	all := groups.New(room.DB())
	with := func(option async.Option) app.Logic { return poolOf(all, 0, func(int) {}, option) }
	shared := with(async.Workers(1))
	require.NoError(t, room.Add("first", shared))
	for want, logic := range map[string]app.Logic{
		"Workers(0)":           with(async.Workers(0)),
		"Timeout(-1s)":         with(async.Timeout(-time.Second)),
		"Retry(1, 1s, 0s)":     with(async.Retry(1, time.Second, 0)),
		"RestartOn":            with(async.RestartOn(database.Register[question](other))),
		"set of another world": poolOf(groups.New(other), 0, func(int) {}),
		"copies would share":   poolOf(all, []int{}, func([]int) {}),
		"running already":      shared,
	} {
		assert.ErrorContains(t, room.Add("second", logic), want)
	}
}

func TestAnIdleTurnAllocatesNothing(t *testing.T) {
	r := start(t, think, nil, app.Debug(false))
	r.ask(1000)
	r.Tick(2)
	assert.Zero(t, testing.AllocsPerRun(100, func() { _ = r.Step() }))
}

func TestAPhaseThatRunsOnceIsRefused(t *testing.T) {
	system := func(db *database.DB) app.Logic {
		run := func(context.Context, core.Key) (answer, error) { return 0, nil }
		return async.New(groups.New(db), func(key core.Key) core.Key { return key }, run, func(async.Result[answer]) {}).System()
	}
	for _, phase := range []app.Phase{app.Startup, app.Shutdown} {
		_, err := app.Open(t.Context(), app.Logger(slog.New(slog.DiscardHandler)), app.System("answer", system, app.In(phase)))
		require.ErrorContains(t, err, "the "+string(phase)+" phase runs only once")
	}
}
