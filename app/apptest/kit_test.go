package apptest_test

import (
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reactivex/rxgo/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"go.uber.org/goleak"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errBroken = errors.New("broken")

// A trial is a test that may fail without failing the one around it.
type trial struct {
	testing.TB
	failures []string
	cleanups []func()
}

func (t *trial) Output() io.Writer { return io.Discard }
func (t *trial) Cleanup(fn func()) { t.cleanups = append(t.cleanups, fn) }

func (t *trial) Errorf(format string, args ...any) {
	t.failures = append(t.failures, fmt.Sprintf(format, args...))
}

func (t *trial) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	runtime.Goexit()
}

// fails checks that test fails exactly once, with a message that has want in it.
func fails(t *testing.T, want string, test func(testing.TB)) {
	t.Helper()
	inner, done := &trial{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		test(inner)
	}()
	<-done
	for _, cleanup := range slices.Backward(inner.cleanups) {
		cleanup()
	}
	require.Len(t, inner.failures, 1, "want %s", want)
	assert.Contains(t, inner.failures[0], want)
}

func system(logic app.Logic) fx.Option {
	return app.System("tried", func() app.Logic { return logic })
}

var breaksInTick2 = system(app.Task(func(step core.Step) {
	if step.Tick == 2 {
		panic(errBroken)
	}
}))

func TestARoomsTroublesFailTheTest(t *testing.T) {
	fails(t, `did not start: app: the program needs plugin "absent"`, func(t testing.TB) { apptest.Start(t, app.Needs("absent")) })
	fails(t, "tick 2: ", func(t testing.TB) { apptest.Start(t, breaksInTick2).Tick(5) })
	fails(t, "tick 2: ", func(t testing.TB) { apptest.Start(t, breaksInTick2).Pass(time.Second) })
	fails(t, "reported: broken", func(t testing.TB) { apptest.Start(t).DB().Report(errBroken) })
	fails(t, "the room failed: ", func(t testing.TB) { apptest.Start(t, system(app.Logic{Stop: func() { panic(errBroken) }})) })
}

func TestATestMayExpectTrouble(t *testing.T) {
	var reported error
	room := apptest.Start(t, breaksInTick2, app.OnError(func(err error) { reported = err }))
	room.DB().Report(errBroken)
	require.ErrorIs(t, reported, errBroken)
	require.ErrorContains(t, room.ExpectStop(time.Second), "broken")
	assert.EqualValues(t, 2, room.Now().Tick)

	room = apptest.Start(t)
	require.NoError(t, room.Post(room.Stop))
	require.NoError(t, room.ExpectStop(time.Second))
	fails(t, "still running after 1s", func(t testing.TB) { _ = apptest.Start(t).ExpectStop(time.Second) })
}

func TestPassIsExact(t *testing.T) {
	room := apptest.Start(t, app.Debug(false)) // for speed
	room.Pass(time.Hour)
	assert.Equal(t, uint64(60*60*60), room.Now().Tick)
	assert.Equal(t, time.Hour, room.Now().Elapsed)

	room = apptest.Start(t, app.TickRate(10))
	room.Pass(250 * time.Millisecond)
	assert.Equal(t, core.Step{Tick: 3, Delta: 50 * time.Millisecond, Elapsed: 250 * time.Millisecond}, room.Now())
}

func TestARoomOnDemandTicksOnlyWhenItAsks(t *testing.T) {
	const delta = 100 * time.Millisecond
	var ticks []time.Duration
	room := apptest.Start(t, app.OnDemand(), app.TickRate(10), system(app.Task(func(step core.Step) { ticks = append(ticks, step.Elapsed) })))
	require.NoError(t, room.Post(func() { room.WakeAt(time.Minute) }))
	room.Pass(time.Hour)
	assert.Equal(t, []time.Duration{0, time.Minute, time.Hour}, ticks)

	for _, restless := range []func(*apptest.Room){(*apptest.Room).Wake, func(r *apptest.Room) { r.WakeAt(0) }} {
		room, ticks = apptest.Start(t, app.OnDemand(), app.TickRate(10)), nil
		require.NoError(t, room.Add("restless", app.Task(func(step core.Step) {
			if ticks = append(ticks, step.Elapsed); step.Elapsed < time.Second {
				room.WakeAt(time.Second)
			} else {
				restless(room)
			}
		})))
		room.Pass(time.Second + 2*delta + 1)
		assert.Equal(t, []time.Duration{0, time.Second, time.Second, time.Second + delta, time.Second + 2*delta, time.Second + 2*delta + 1}, ticks)
	}
}

func TestInABubbleAPipelineWakesARoomOnDemand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room, items := apptest.Start(t, app.OnDemand()), make(chan rxgo.Item)
		go func() {
			time.Sleep(time.Hour)
			items <- rxgo.Of(7)
		}()
		var arrived time.Duration
		require.NoError(t, room.Add("driven", app.Drive(rxgo.FromChannel(items), func(int) { arrived = room.Now().Elapsed })))
		began := time.Now()
		room.Pass(24 * time.Hour)
		assert.Equal(t, time.Hour, arrived)
		assert.Equal(t, 24*time.Hour, time.Since(began))
		assert.Equal(t, 24*time.Hour, room.Now().Elapsed)
	})
}

func TestInABubbleAPipelineKeepsStepWithTheRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room, items := apptest.Start(t, app.TickRate(1)), make(chan rxgo.Item)
		go func() {
			time.Sleep(2500 * time.Millisecond)
			items <- rxgo.Of(7)
		}()
		var arrived uint64
		require.NoError(t, room.Add("driven", app.Drive(rxgo.FromChannel(items), func(int) { arrived = room.Now().Tick })))
		room.Tick(5)
		assert.Equal(t, uint64(3), arrived)
	})
}

type list []int

func (l list) Clone() list { return slices.Clone(l) }

func TestRecordKeepsCopiesAndHandsThemOverOnce(t *testing.T) {
	source := core.NewSource[list](core.NewHub(nil), "lists")
	lists, reused := apptest.Record(t, source.Stream()), list{1}
	source.Publish(reused)
	reused[0] = 2
	source.Publish(reused)
	assert.Equal(t, []list{{1}, {2}}, lists.Take())
	lists.Expect()

	fails(t, "cannot record pointers", func(t testing.TB) {
		apptest.Record(t, core.NewSource[*int](core.NewHub(nil), "pointers").Stream())
	})
}

func TestExpectShowsBothSides(t *testing.T) {
	for message, want := range map[string][]int{"nothing": nil, "1 in all:\n\t1": {1}, "2 in all:\n\t2\n\t1": {2, 1}, "3 in all:": {1, 2, 3}} {
		fails(t, "numbers gave 2 in all:\n\t1\n\t2\nbut the test expects "+message, func(t testing.TB) {
			source := core.NewSource[int](core.NewHub(nil), "numbers")
			numbers := apptest.Record(t, source.Stream())
			source.Publish(1)
			source.Publish(2)
			numbers.Expect(want...)
		})
	}
}

func TestCollectWaitsOutsideABubble(t *testing.T) {
	apptest.CheckLeaks(t)
	room := apptest.Start(t, Poison)
	deaths := apptest.Collect[Died](t, app.BusOf[Died](room.DB()).Stream().Observe(t.Context()))
	for range 100 {
		victim := room.DB().Spawn()
		room.Tick(1)
		deaths.Expect(Died{victim})
	}
}

func TestCollectFails(t *testing.T) {
	fails(t, "gave 1 in all:", func(t testing.TB) { apptest.Collect[int](t, rxgo.Just(1)()).Expect(1, 2) })
	synctest.Test(t, func(t *testing.T) {
		fails(t, "gave nothing", func(t testing.TB) { apptest.Collect[int](t, rxgo.Never()).Expect(1) })
		fails(t, "gave 2 in all:", func(t testing.TB) { apptest.Collect[int](t, rxgo.Just(1, 2)()).Expect(1) })
		fails(t, "failed: broken", func(t testing.TB) { apptest.Collect[int](t, rxgo.Thrown(errBroken)).Expect() })
		fails(t, "of type string", func(t testing.TB) { apptest.Collect[int](t, rxgo.Just("one")()).Expect() })
	})
}

// twins returns two rooms with one entity each. The second strays in its second tick.
func twins(t testing.TB, stray func(*database.Component[Health], core.Key)) (rooms [2]*apptest.Room) {
	for i := range rooms {
		rooms[i] = apptest.Start(t)
		health := database.Register[Health](rooms[i].DB(), database.Name("health"))
		key := rooms[i].DB().Spawn(health.Of(Health(math.NaN())))
		require.NoError(t, rooms[i].Add("stray", app.Task(func(step core.Step) {
			if i == 1 && step.Tick == 2 {
				stray(health, key)
			}
		})))
	}
	return rooms
}

func TestAgreeNamesTheFirstDifference(t *testing.T) {
	type component = *database.Component[Health]
	key := fmt.Sprint(database.New().Spawn())
	for want, stray := range map[string]func(component, core.Key){
		"after tick 2: health of entity K is NaN in the first, and 1 in the second": func(c component, key core.Key) { c.Set(key, 1) },
		"entity K has health only in the first":                                     func(c component, key core.Key) { c.Remove(key) },
		"entity K lives only in the first":                                          func(c component, key core.Key) { c.DB().Destroy(key) },
		"lives only in the second":                                                  func(c component, _ core.Key) { c.DB().Spawn() },
		"Died only in the second": func(c component, key core.Key) {
			database.Register[Died](c.DB()).Set(key, Died{})
		},
	} {
		rooms := twins(t, stray)
		apptest.Agree(rooms[0], rooms[1], 1)
		fails(t, strings.ReplaceAll(want, "K", key), func(t testing.TB) {
			rooms := twins(t, stray)
			apptest.Agree(rooms[0], rooms[1], 2)
		})
	}
}

func TestCheckLeaksFindsAPluginsGoroutine(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	waitsFor := func(done func(*app.Scope) <-chan struct{}) fx.Option {
		return system(app.Logic{Start: func(s *app.Scope) error {
			go func() { <-done(s) }()
			return nil
		}})
	}
	fails(t, "TestCheckLeaksFindsAPluginsGoroutine", func(t testing.TB) {
		apptest.CheckLeaks(t)
		apptest.Start(t, waitsFor(func(*app.Scope) <-chan struct{} { return release }))
	})

	apptest.CheckLeaks(t)
	apptest.Start(t, waitsFor(func(s *app.Scope) <-chan struct{} { return s.Context().Done() }))
}

func TestDebugIsOnUnlessTheTestTurnsItOff(t *testing.T) {
	assert.False(t, apptest.Start(t, app.Debug(false)).DB().Debugging())

	room := apptest.Start(t)
	assert.True(t, room.DB().Debugging())
	require.NoError(t, room.Post(func() { _ = room.Room.Close() }))
	require.ErrorContains(t, room.ExpectStop(time.Second), "Close on the loop")
}
