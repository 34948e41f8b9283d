package replay_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reactivex/rxgo/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/async"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/replay"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

type (
	Account struct {
		Owner string
		Gold  int
	}
	Age     struct{ Time time.Duration }
	Rating  struct{ Stars int }
	Deposit struct {
		Owner string
		Gold  int
	}
)

func named(owner string) core.Key { return core.Entity().Forge(owner) }

func newDeposit(room *app.Room, account *database.Component[Account]) (*app.Command[Deposit], error) {
	return app.NewCommand(room, "deposit", func(d Deposit) error {
		key, _ := room.DB().GetOrSpawn(named(d.Owner), account.Of(Account{Owner: d.Owner}))
		account.Update(key, func(a *Account) { a.Gold += d.Gold })
		return nil
	})
}

// bank ages every account, and closes those that are overdrawn.
var bank = app.NewPlugin("bank",
	app.Service(newDeposit),
	app.System("age", func(db *database.DB, account *database.Component[Account], age *database.Component[Age]) app.Logic {
		accounts := groups.New(db, groups.With(account))
		return app.Task(func(step core.Step) {
			for key := range accounts.All() {
				old, _ := age.Get(key)
				age.Set(key, Age{old.Time + step.Delta})
				if a, _ := account.Get(key); a.Gold < 0 {
					db.Destroy(key)
				}
			}
		})
	}),
)

var quiet = app.Logger(slog.New(slog.DiscardHandler))

func deposit(t testing.TB, room *app.Room, owner string, gold int) {
	command, _ := app.ServiceOf[*app.Command[Deposit]](room)
	require.NoError(t, command.Post(Deposit{owner, gold}))
}

func stateOf(t testing.TB, room *app.Room) []byte {
	data, err := snapshots.Marshal(room.DB(), snapshots.WithUnsaved())
	require.NoError(t, err)
	return data
}

func tempFile(t testing.TB) string { return filepath.Join(t.TempDir(), "room.rec") }

func load(t testing.TB, path string) *replay.Recording {
	recording, err := replay.File(path).Load()
	require.NoError(t, err)
	return recording
}

// trade runs ticks of uneven lengths with deposits in them, and returns the state before the first and after each.
func trade(t testing.TB, room *apptest.Room, ticks int) (states [][]byte) {
	states = append(states, stateOf(t, room.Room))
	for i := range ticks {
		deposit(t, room.Room, fmt.Sprint("owner ", i%7), i%5-1)
		require.NoError(t, room.StepBy(time.Duration(90+i%21)*time.Millisecond))
		states = append(states, stateOf(t, room.Room))
	}
	return states
}

func recordTrade(t testing.TB, ticks int, options ...replay.Option) (path string, states [][]byte) {
	path = tempFile(t)
	room := apptest.Start(t, bank, replay.Record(path, options...))
	states = trade(t, room, ticks)
	require.NoError(t, room.Close())
	return path, states
}

func TestAPlayerStepsAndSeeks(t *testing.T) {
	path, states := recordTrade(t, 100, replay.SnapshotEvery(2*time.Second), replay.Labels(map[string]string{"map": "dunes"}))
	recording := load(t, path)
	assert.Empty(t, recording.Warnings())
	assert.Equal(t, map[string]string{"map": "dunes"}, recording.Labels())

	player, err := recording.Open(t.Context(), bank)
	require.NoError(t, err)
	defer player.Close()
	for _, want := range states[1:] {
		require.NoError(t, player.Step())
		require.Equal(t, want, stateOf(t, player.Room()))
	}
	require.ErrorIs(t, player.Step(), io.EOF)
	for _, tick := range []uint64{50, 51, 3, 0, 100, 99, 21, 20} {
		require.NoError(t, player.Seek(t.Context(), tick))
		require.Equal(t, states[tick], stateOf(t, player.Room()), "tick %d", tick)
	}
	require.ErrorContains(t, player.Seek(t.Context(), 101), "goes from 0 to 100")
}

// failures is a test that notes its fatal errors.
type failures struct {
	testing.TB
	text string
}

func (f *failures) Fatalf(format string, arguments ...any) {
	f.text = fmt.Sprintf(format, arguments...)
	runtime.Goexit()
}

func failureOfReplay(t *testing.T, path string, options ...fx.Option) string {
	f, done := &failures{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		apptest.Replay(f, replay.File(path), options...)
	}()
	<-done
	return f.text
}

func TestAPanicLeavesAFileThatReproducesIt(t *testing.T) {
	audit := app.System("audit", func(account *database.Component[Account]) app.Logic {
		return app.Task(func(core.Step) {
			if a, _ := account.Get(named("ann")); a.Gold == 13 {
				panic("unlucky")
			}
		})
	})
	path := tempFile(t)
	room := apptest.Start(t, bank, audit, replay.Record(path, replay.Last(3*time.Second)))
	deposit(t, room.Room, "ann", 6)
	trade(t, room, 200)
	assert.NoFileExists(t, path)
	deposit(t, room.Room, "ann", 7)
	require.ErrorContains(t, room.ExpectStop(time.Second), "unlucky")

	first, last := load(t, path).Ticks()
	assert.EqualValues(t, 201, last)
	assert.InDelta(t, 45, last-first, 18, "three to six seconds are kept")
	assert.Contains(t, load(t, path).Failure(), "unlucky")
	assert.Contains(t, failureOfReplay(t, path, bank, audit), `tick 201: app: room "main": panic in audit: unlucky`)

	fixed := apptest.Replay(t, replay.File(path), bank)
	ann, _ := database.Register[Account](fixed.DB()).Get(named("ann"))
	assert.Equal(t, 13, ann.Gold)
}

func TestMapOrderIsNamedByTickEntityAndComponent(t *testing.T) {
	rate := app.System("rate", func(rating *database.Component[Rating]) app.Logic {
		return app.Task(func(step core.Step) {
			if step.Tick != 12 {
				return
			}
			votes, stars := map[int]bool{}, 0
			for i := range 1000 {
				votes[i] = true
			}
			for vote := range votes {
				stars = stars*31 + vote
			}
			rating.Set(named("ann"), Rating{stars})
		})
	})
	for every, tick := range map[int]uint64{1: 12, 5: 15} {
		path := tempFile(t)
		room := apptest.Start(t, bank, rate, replay.Record(path, replay.CheckEvery(every)))
		deposit(t, room.Room, "bob", 1)
		deposit(t, room.Room, "ann", 1)
		trade(t, room, 20)
		ann, _ := room.DB().Resolve(named("ann"))
		require.NoError(t, room.Close())

		_, err := replay.File(path).Replay(t.Context(), bank, rate)
		difference, ok := errors.AsType[*replay.Difference](err)
		require.True(t, ok, err)
		assert.Equal(t, []any{tick, ann, "replay_test.Rating"}, []any{difference.Tick, difference.Entity, difference.Component})
		assert.Equal(t, tick-uint64(every), difference.Agreed)
		assert.ErrorContains(t, err, fmt.Sprintf("differs at tick %d: replay_test.Rating of entity %v is", tick, ann))
	}
}

func TestEachKindOfDifferenceIsNamed(t *testing.T) {
	type meddling = func(db *database.DB)
	nothing := func(*database.DB) {}
	meddle := func(fn meddling) fx.Option {
		return app.System("meddle", func(db *database.DB, _ *database.Component[Rating]) app.Logic {
			return app.Task(func(core.Step) { fn(db) }).If(func(step core.Step) bool { return step.Tick == 3 })
		})
	}
	spawn := func(db *database.DB) { db.Spawn() }
	destroy := func(db *database.DB) { db.Destroy(named("ann")) }
	add := func(db *database.DB) { database.Register[Rating](db).Set(named("ann"), Rating{}) }
	remove := func(db *database.DB) { database.Register[Account](db).Remove(named("ann")) }
	for _, c := range []struct {
		recorded, replayed meddling
		want               string
	}{
		{spawn, nothing, "lives only in the recording"},
		{nothing, spawn, "lives only in the replay"},
		{destroy, nothing, "lives only in the replay"},
		{nothing, destroy, "lives only in the recording"},
		{add, nothing, "Rating only in the recording"},
		{nothing, add, "Rating of entity"},
		{remove, nothing, "Account only in the replay"},
		{nothing, remove, "Account only in the recording"},
	} {
		path := tempFile(t)
		room := apptest.Start(t, bank, meddle(c.recorded), replay.Record(path))
		deposit(t, room.Room, "ann", 1)
		room.Tick(5)
		require.NoError(t, room.Close())
		failure := failureOfReplay(t, path, bank, meddle(c.replayed))
		assert.Contains(t, failure, "at tick 3")
		assert.Contains(t, failure, c.want)
	}
}

func TestAClosureThatChangesTheWorldIsNamedByItsCallSite(t *testing.T) {
	path := tempFile(t)
	room := apptest.Start(t, bank, replay.Record(path))
	account := database.Register[Account](room.DB())
	deposit(t, room.Room, "ann", 1)
	require.NoError(t, room.Post(func() { account.Update(named("ann"), func(*Account) {}) }), "this one changes nothing")
	room.Tick(3)
	_, _, line, _ := runtime.Caller(0)
	require.NoError(t, room.Post(func() { account.Set(named("ann"), Account{Gold: 9}) }))
	room.Tick(3)
	require.NoError(t, room.Close())

	_, err := replay.File(path).Replay(t.Context(), bank, quiet)
	difference, ok := errors.AsType[*replay.Difference](err)
	require.True(t, ok, err)
	assert.EqualValues(t, 4, difference.Tick)
	assert.Equal(t, []string{fmt.Sprintf("a closure that was posted at replay/replay_test.go:%d changed the world", line+1)}, difference.Unrecorded)
	assert.ErrorContains(t, err, difference.Unrecorded[0])
}

func TestAClosureThatOnlyRunsCommandsIsReplayed(t *testing.T) {
	// The system's own closure is posted again in the replay, and its command must not count twice.
	fees := app.System("fees", func(room *app.Room, command *app.Command[Deposit]) app.Logic {
		return app.Task(func(core.Step) {
			assert.NoError(t, command.Run(Deposit{"bank", 1}))
			assert.NoError(t, room.Post(func() { assert.NoError(t, command.Run(Deposit{"tax", 1})) }))
		})
	})
	path := tempFile(t)
	room := apptest.Start(t, bank, fees, replay.Record(path))
	command, _ := app.ServiceOf[*app.Command[Deposit]](room.Room)
	require.NoError(t, room.Post(func() { assert.NoError(t, command.Run(Deposit{"ann", 5})) }))
	room.Tick(3)
	require.NoError(t, room.Close())

	var log bytes.Buffer
	replayed := apptest.Replay(t, replay.File(path), bank, fees, app.Logger(slog.New(slog.NewTextHandler(&log, nil))))
	assert.Equal(t, 3, replayed.DB().Count())
	assert.Empty(t, log.String())
}

func TestAnInputThatNothingTakesIsADifference(t *testing.T) {
	path, _ := recordTrade(t, 3)
	assert.Contains(t, failureOfReplay(t, path, app.Component[Account](), app.Component[Age]()), `tick 1: app: a recorded input was not applied: nothing took "deposit"`)
}

var errBusy = errors.New("busy")

// outside has every source of input but clients. calls counts what reaches the outside.
func outside(items chan rxgo.Item, calls *atomic.Int64) *app.Plugin {
	return app.NewPlugin("outside", bank, transforms.Plugin2D,
		app.System("interest", func(account *database.Component[Account]) app.Logic {
			return reactive.ToEvent(reactive.From[int](rxgo.FromChannel(items)), func(gold int) {
				account.Update(named("ann"), func(a *Account) { a.Gold = a.Gold*2%1000 + gold })
			})
		}),
		app.System("rate", func(db *database.DB, account *database.Component[Account], rating *database.Component[Rating]) app.Logic {
			return async.New(groups.New(db, groups.With(account), groups.Without(rating)),
				func(core.Key) int { return 0 },
				func(context.Context, int) (int, error) {
					if n := calls.Add(1); n%3 == 0 {
						return int(n), nil
					}
					return 0, fmt.Errorf("the agency is %w", errBusy)
				},
				func(r async.Result[int]) {
					if errors.Is(r.Err, errBusy) {
						r.Value = -1
					}
					rating.Set(r.Key, Rating{10*r.Value + r.Attempts})
				},
				async.Workers(2), async.Retry(1, 50*time.Millisecond, time.Second), async.RetryIf(func(err error) bool { return errors.Is(err, errBusy) }),
			).System()
		}),
		app.System("clock", func(db *database.DB, age *database.Component[Age], pose *database.Component[transforms.Transform2D], unsaved *database.Component[database.Unsaved]) app.Logic {
			apply := func(now time.Time) {
				db.GetOrSpawn(named("clock"), unsaved.Of(database.Unsaved{}), pose.Of(transforms.Transform2D{}))
				age.Set(named("clock"), Age{time.Duration(now.UnixNano())})
			}
			var (
				inlet  *app.Inlet
				record func(time.Time)
			)
			return app.Logic{
				Start: func(scope *app.Scope) error {
					inlet = scope.NewInlet("real clock")
					record = app.Recordable(inlet, "time", apply)
					return nil
				},
				Run: func(core.Step) {
					if !inlet.Replay() {
						now := time.Now()
						record(now)
						apply(now)
					}
				},
			}
		}),
		app.System("mail", func(account *database.Component[Account]) app.Logic {
			return app.Logic{Start: func(scope *app.Scope) error {
				same := func(_ context.Context, events rxgo.Observable) rxgo.Observable { return events }
				app.Pipe(scope, account.Events(), same, func(database.ValueEvent[Account]) error { calls.Add(3); return nil })
				return nil
			}}
		}),
	)
}

func TestEverySourceOfInputIsReplayedFromEverySnapshot(t *testing.T) {
	var calls atomic.Int64
	items, path, saves := make(chan rxgo.Item), tempFile(t), t.TempDir()
	game := []fx.Option{outside(items, &calls), snapshots.Plugin(snapshots.Dir(saves)), replay.Record(path, replay.SnapshotEvery(100*time.Millisecond))}
	room := apptest.Start(t, game...)
	space, _ := app.ServiceOf[*transforms.Space2D](room.Room)
	rating, states := database.Register[Rating](room.DB()), [][]byte{nil}
	deposit(t, room.Room, "ann", 1)
	for i := range 40 {
		items <- rxgo.Of(i)
		pose := transforms.Transform2D{}
		pose.Position[0] = float64(i)
		require.NoError(t, space.Queue().Push(named("clock"), uint64(i%9), pose))
		deposit(t, room.Room, fmt.Sprint("owner ", i), 1)
		room.Tick(1)
		states = append(states, stateOf(t, room.Room))
	}
	room.Await(func() bool {
		states = append(states, stateOf(t, room.Room))
		return rating.Count() == 41
	})
	require.NotZero(t, space.Queue().Stats().Applied)
	require.NoError(t, room.Close())
	require.NoError(t, os.RemoveAll(saves))
	calls.Store(0)

	assert.Equal(t, states[len(states)-1], stateOf(t, apptest.Replay(t, replay.File(path), game...).Room))
	player, err := load(t, path).Open(t.Context(), game...)
	require.NoError(t, err)
	for tick := 40; tick > 0; tick-- {
		require.NoError(t, player.Seek(t.Context(), uint64(tick)))
		require.Equal(t, states[tick], stateOf(t, player.Room()), "tick %d", tick)
	}
	require.NoError(t, player.Close())
	assert.Zero(t, calls.Load(), "a replay does no work and sends no mail")
	assert.NoDirExists(t, saves, "and saves nothing")
	assert.NoFileExists(t, path+".1", "and records nothing")
}

func TestItemsThatCannotBeRecordedAreNamed(t *testing.T) {
	items, path := make(chan rxgo.Item, 1), tempFile(t)
	run := app.System("run", func(db *database.DB) app.Logic {
		return app.Drive(rxgo.FromChannel(items), func(func()) { db.Spawn() })
	})
	room := apptest.Start(t, run, replay.Record(path))
	items <- rxgo.Of(func() {})
	room.Await(func() bool { return room.DB().Count() == 1 })
	require.NoError(t, room.Close())
	assert.Regexp(t, `item of observable 1.* from .*run: observables.* could not be recorded`, failureOfReplay(t, path, run))
}

func TestARoomWithItsOwnLoopIsRecordedWhilePausedAndStopping(t *testing.T) {
	path := tempFile(t)
	var final []byte
	game := []fx.Option{bank, app.OnDemand(), app.System("final", func(room *app.Room) app.Logic {
		return app.Task(func(core.Step) { final = stateOf(t, room) })
	}, app.In(app.Shutdown))}
	room, err := app.Open(t.Context(), append(game, replay.Record(path))...)
	require.NoError(t, err)
	command, _ := app.ServiceOf[*app.Command[Deposit]](room)
	require.NoError(t, command.Do(t.Context(), Deposit{"ann", 1}))
	require.NoError(t, room.Pause())
	require.NoError(t, command.Do(t.Context(), Deposit{"bob", 2}))
	require.NoError(t, room.Advance(t.Context()))
	deposit(t, room, "cy", 3)
	require.NoError(t, room.Close())

	want := final
	require.NoError(t, apptest.Replay(t, replay.File(path), game...).Close())
	assert.Equal(t, want, final)
}

func TestTheLastMinutesStayWithinTheirMemory(t *testing.T) {
	const limit = 16 << 10
	path := tempFile(t)
	room := apptest.Start(t, bank, replay.Record(path, replay.Last(time.Hour), replay.CheckEvery(1), replay.MaxBytes(limit)))
	recorder, _ := app.ServiceOf[*replay.Recorder](room.Room)
	for range 2 {
		states := trade(t, room, 500)
		require.NoError(t, recorder.Save())
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.InDelta(t, limit*3/4, info.Size(), limit/4)
		assert.Equal(t, states[500], stateOf(t, apptest.Replay(t, replay.File(path), bank).Room))
	}
	_, last := load(t, path+".1").Ticks()
	assert.EqualValues(t, 500, last, "the first file is kept")
}

func TestAFileThatWasCutShortReplaysAsFarAsItGoes(t *testing.T) {
	path, states := recordTrade(t, 6, replay.SnapshotEvery(300*time.Millisecond))
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	reached := -1
	for size := range data {
		recording, err := replay.Parse(data[:size])
		if err != nil {
			require.Equal(t, -1, reached, "size %d: %v", size, err)
			continue
		}
		require.Len(t, recording.Warnings(), 1)
		if _, last := recording.Ticks(); int(last) != reached {
			reached++
			assert.Contains(t, recording.Warnings()[0], fmt.Sprintf("only as far as tick %d", reached))
			require.Equal(t, states[reached], stateOf(t, apptest.Replay(t, recording, bank, quiet).Room))
		}
	}
	assert.Equal(t, 6, reached)
}

func TestAReplayWarnsOfOtherBuildSettings(t *testing.T) {
	path, _ := recordTrade(t, 1)
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	recording, err := replay.Parse(reseal(bytes.Replace(data, []byte(`"go":"go1`), []byte(`"go":"go0`), 1)))
	require.NoError(t, err)
	var log bytes.Buffer
	apptest.Replay(t, recording, bank, app.Logger(slog.New(slog.NewTextHandler(&log, nil))))
	assert.Contains(t, log.String(), `recorded by a build with go=\"go0`)
}

func TestWhatCannotBeRecordedIsRefusedAtTheStart(t *testing.T) {
	type Handle struct{ Close func() }
	missing := filepath.Join(t.TempDir(), "missing", "room.rec")
	for want, options := range map[string][]fx.Option{
		"Last(0s): it must be positive": {replay.Record(tempFile(t), replay.Last(0))},
		"path of the recording":         {replay.Record("")},
		"cannot record to " + missing:   {replay.Record(missing)},
		"no such file":                  {replay.Record(missing, replay.Last(time.Minute))},
		"replay.Saving":                 {replay.Record(tempFile(t)), app.Component[Handle]()},
		`command "close" could not`: {app.Service(func(room *app.Room) (*app.Command[Handle], error) {
			return app.NewCommand(room, "close", func(Handle) error { return nil })
		})},
	} {
		_, err := app.Open(t.Context(), append(options, quiet)...)
		require.ErrorContains(t, err, want)
	}
	_, err := replay.Parse([]byte("shoal recording\n\x02"))
	require.ErrorContains(t, err, "format version 2")
}

func TestARequestHasAReply(t *testing.T) {
	counter := app.Service(func(room *app.Room) (*app.Request[int, int], error) {
		return app.NewRequest(room, "spawn", func(n int) (int, error) {
			room.DB().SpawnMany(n)
			return room.DB().Count(), nil
		})
	})
	path := tempFile(t)
	room, err := app.Open(t.Context(), counter, replay.Record(path))
	require.NoError(t, err)
	request, _ := app.ServiceOf[*app.Request[int, int]](room)
	count, err := request.Call(t.Context(), 3)
	require.NoError(t, errors.Join(err, room.Close()))
	assert.Equal(t, 3, count)

	replayed := apptest.Replay(t, replay.File(path), counter)
	assert.Equal(t, 3, replayed.DB().Count())
	request, _ = app.ServiceOf[*app.Request[int, int]](replayed.Room)
	_, err = request.Call(t.Context(), 1)
	require.ErrorContains(t, err, "takes no commands")
}
