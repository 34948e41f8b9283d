package commits_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func TestAnEntityTravelsWithItsChildren(t *testing.T) {
	apptest.CheckLeaks(t)
	r := newRealm()
	town, cave := openInn(t, r, "town"), openInn(t, r, "cave")
	_, err := town.gate.Bring(t.Context(), ann(), nil)
	require.ErrorIs(t, err, commits.ErrNotFound)
	assert.Equal(t, "nowhere", whereIsAnn(t, r))
	town.bringAnn()
	_, err = cave.gate.Bring(t.Context(), ann(), cave.spawnAnn)
	require.ErrorContains(t, err, `it is in room "town"`)

	town.do(func() error { return town.gate.Send(ann(), "cave") })
	assert.Equal(t, "cave", whereIsAnn(t, r))
	assert.Equal(t, commits.Departed{Name: ann(), To: "cave"}, <-town.departed)
	arrival := <-cave.arrived
	key, err := cave.gate.Bring(t.Context(), ann(), nil)
	require.NoError(t, err)
	assert.Equal(t, commits.Arrived{Key: key, Name: ann(), From: "town"}, arrival)
	assert.Equal(t, []int{0, 7}, []int{town.purse(), cave.purse()})

	cave.do(func() error { return cave.gate.PutAway(key) })
	assert.Empty(t, whereIsAnn(t, r))
	town.bringAnn()
	assert.Empty(t, (<-town.arrived).From)
	assert.Equal(t, []int{7, 0}, []int{town.purse(), cave.purse()})

	town.do(func() error { town.DB().Destroy(ann()); return nil })
	assert.Equal(t, "nowhere", whereIsAnn(t, r))
	assert.Zero(t, len(town.reported)+len(cave.reported)+len(town.arrived)+len(cave.arrived))
}

// The rooms are started from what each write of a journey left, and then again from what each write of that recovery left.
func TestAKillAtAnyWriteLeavesTheEntityInOnePlace(t *testing.T) {
	for name, begin := range map[string]func(*inn){"brought": (*inn).bringAnn, "spawned": func(n *inn) { n.do(n.spawnAnn) }} {
		t.Run(name, func(t *testing.T) {
			r := newRealm()
			town, cave := openInn(t, r, "town"), openInn(t, r, "cave")
			begin(town)
			r.crashes()
			town.do(func() error { return town.gate.Send(ann(), "cave") })
			<-cave.arrived
			cave.do(func() error { return cave.gate.PutAway(ann()) })
			town.bringAnn()
			crashes := r.crashes()
			require.Greater(t, len(crashes), 8)
			for _, left := range crashes {
				for _, again := range findAnn(t, left) {
					findAnn(t, again)
				}
			}
		})
	}
}

// findAnn returns what a kill could have left meanwhile.
func findAnn(t *testing.T, r *realm) []*realm {
	t.Helper()
	inns := []*inn{openInn(t, r, "cave"), openInn(t, r, "town")}
	for _, n := range inns {
		if _, err := n.gate.Bring(t.Context(), ann(), nil); err != nil && !isElsewhere(err) {
			require.ErrorIs(t, err, commits.ErrNotFound) // the town has her, but has yet to tell the store
		}
	}
	require.ElementsMatch(t, []int{0, 7}, []int{inns[0].purse(), inns[1].purse()})
	defer func() { require.NoError(t, errors.Join(inns[0].Close(), inns[1].Close())) }()
	return r.crashes()
}

func TestOfManyLogInsAtOnceOneRoomWins(t *testing.T) {
	r := newRealm()
	inns := []*inn{openInn(t, r, "town"), openInn(t, r, "cave")}
	var created atomic.Int32
	for range 20 { // at first she has to be created, and then she is put away
		var clients sync.WaitGroup
		var admitted [2]atomic.Int32
		for i := range 6 {
			clients.Go(func() {
				n := inns[i%2]
				_, err := n.gate.Bring(t.Context(), ann(), func() error { created.Add(1); return n.spawnAnn() })
				if !isElsewhere(err) && assert.NoError(t, err) {
					admitted[i%2].Add(1)
				}
			})
		}
		clients.Wait()
		require.ElementsMatch(t, []int32{0, 3}, []int32{admitted[0].Load(), admitted[1].Load()})
		winner := inns[admitted[1].Load()/3]
		require.Equal(t, 7, winner.purse())
		winner.do(func() error { return winner.gate.PutAway(ann()) })
	}
	assert.EqualValues(t, 1, created.Load())
}

func TestAFailedCreationLeavesTheNameFree(t *testing.T) {
	r := newRealm()
	town := openInn(t, r, "town")
	for want, create := range map[string]func() error{
		"no such class":    func() error { return errors.Join(town.spawnAnn(), errors.New("no such class")) },
		"did not spawn it": func() error { town.DB().Spawn(); return nil },
	} {
		_, err := town.gate.Bring(t.Context(), ann(), create)
		require.ErrorContains(t, err, want)
		assert.Equal(t, "nowhere", whereIsAnn(t, r))
		town.do(func() error { assert.Equal(t, 1, town.DB().Count()); return nil })
	}
	r.crashes()
	town.bringAnn()
	for _, left := range r.crashes() { // in the first of these, the name is reserved and nothing more
		again := openInn(t, left, "town")
		again.bringAnn()
		assert.Equal(t, 7, again.purse())
	}
}

func TestAnEntityWhoseNameIsTakenComesBack(t *testing.T) {
	r := newRealm()
	town, cave := openInn(t, r, "town"), openInn(t, r, "cave")
	town.bringAnn()
	cave.do(cave.spawnAnn)
	r.crashes()
	require.ErrorIs(t, cave.log.Do(t.Context(), func() error { return cave.gate.PutAway(ann()) }), commits.ErrNameTaken)
	require.ErrorIs(t, <-cave.reported, commits.ErrNameTaken)
	assert.Equal(t, "cave", (<-cave.arrived).From)
	assert.Equal(t, 7, cave.purse())
	for _, left := range r.crashes() {
		again := openInn(t, left, "cave")
		again.do(func() error { return nil })
		assert.Equal(t, 7, again.purse())
		assert.Equal(t, "town", whereIsAnn(t, left))
	}
}

type Title struct{ Text string }

func TestAnEntityThatCannotBeSpawnedIsPutAway(t *testing.T) {
	r := newRealm()
	town, cave := openInn(t, r, "town", app.Component[Title]()), openInn(t, r, "cave")
	town.bringAnn()
	town.do(func() error {
		database.Register[Title](town.DB()).Set(ann(), Title{"Dame"})
		return town.gate.Send(ann(), "cave")
	})
	require.ErrorContains(t, <-cave.reported, "Title")
	_, err := cave.gate.Bring(t.Context(), ann(), cave.spawnAnn)
	require.ErrorContains(t, err, "so it is put away")
	assert.Empty(t, whereIsAnn(t, r))
	town.bringAnn()
	assert.Equal(t, 7, town.purse())
}

func TestWhatCannotLeaveStays(t *testing.T) {
	town := openInn(t, newRealm(), "town", app.Component[Title]())
	town.bringAnn()
	town.do(func() error {
		db := town.DB()
		ship := db.Spawn(database.Named(core.Entity().Forge("ship")))
		db.Edit(ann(), town.tree.Under(ship))
		huge := db.Spawn(database.Named(core.Entity().Forge("huge")), database.Register[Title](db).Of(Title{strings.Repeat("x", 512<<10)}))
		nameless := db.Spawn()
		count := db.Count()
		for want, err := range map[string]error{
			"no name":             town.gate.PutAway(nameless),
			"no such entity":      town.gate.PutAway(core.Entity().Forge("bob")),
			"already":             town.gate.Send(ann(), "town"),
			"0 bytes":             town.gate.Send(ann(), ""),
			"is below it":         town.gate.PutAway(ship),
			"the limit is 524288": town.gate.PutAway(huge),
		} {
			assert.Contains(t, fmt.Sprint(err), want)
		}
		assert.Equal(t, count, db.Count())
		return nil
	})
	require.NoError(t, town.Close())
	require.ErrorIs(t, town.gate.PutAway(ann()), app.ErrStopped)
	_, err := town.gate.Bring(t.Context(), core.Entity().Forge("bob"), town.spawnAnn)
	require.ErrorIs(t, err, app.ErrStopped)
}

func TestTheWorldCannotGoBackPastAJourney(t *testing.T) {
	r := newRealm()
	town := openInn(t, r, "town")
	db := town.DB()
	var journal *database.Journal
	for name, journey := range []func(){
		town.bringAnn,
		func() { town.do(func() error { return town.gate.PutAway(ann()) }) },
		town.bringAnn,
		func() { town.do(func() error { db.Destroy(ann()); return nil }) },
	} {
		var checkpoint database.Checkpoint
		var before []byte
		town.do(func() (err error) {
			journal, _ = db.NewJournal()
			before = town.snapshot()
			return snapshots.Unmarshal(db, before)
		})
		town.do(func() error { checkpoint = journal.Checkpoint(); return nil })
		journey()
		require.ErrorContains(t, town.Do(t.Context(), func() error { return journal.Rewind(checkpoint) }), "seal", name)
		require.ErrorContains(t, town.Do(t.Context(), func() error { return snapshots.Unmarshal(db, before) }), "lost or doubled", name)
	}
}

func TestAWorldFromOutsideStopsARoomThatHasTravellers(t *testing.T) {
	r := newRealm()
	town := openInn(t, r, "town")
	town.bringAnn()
	empty, err := snapshots.Marshal(database.New())
	require.NoError(t, err)
	require.ErrorContains(t, town.log.Do(t.Context(), func() error { return snapshots.Unmarshal(town.DB(), empty) }), "commits.travel")
	assert.Equal(t, 7, openInn(t, r, "town").purse())
}

func TestWhatIsUndoneInTimeMovesNobody(t *testing.T) {
	r := newRealm()
	town := openInn(t, r, "town")
	db := town.DB()
	town.bringAnn()
	town.do(func() error {
		assert.Equal(t, assert.AnError, db.Transact(func() error {
			assert.NoError(t, town.gate.Send(ann(), "cave"))
			return assert.AnError
		}))
		journal, _ := db.NewJournal()
		defer journal.Close()
		checkpoint := journal.Checkpoint()
		db.Destroy(ann())
		return journal.Rewind(checkpoint)
	})
	assert.Equal(t, "town", whereIsAnn(t, r))
	assert.Equal(t, 7, town.purse())
}

func TestAnEntityLeavesFromACallbackAndAtShutdown(t *testing.T) {
	r := newRealm()
	hall := openInn(t, r, "hall", app.System("door", func(gate *commits.Gate, arrivals *app.Bus[commits.Arrived]) app.Logic {
		return reactive.ToEvent(reactive.On(arrivals.Stream()), func(e commits.Arrived) { assert.NoError(t, gate.Send(e.Key, "cave")) })
	}))
	cave := openInn(t, r, "cave", app.System("log out", func(gate *commits.Gate) app.Logic {
		return app.Task(func(core.Step) { assert.NoError(t, gate.PutAway(ann())) })
	}, app.In(app.Shutdown)))
	town := openInn(t, r, "town")
	town.do(func() error { // her purse comes from a reaction to a spawn that is still queued
		db := town.DB()
		defer db.Added().Subscribe(func(e database.Event) {
			if name, _ := db.NameOf(e.Key); name == ann() {
				db.Spawn(town.gold.Of(Gold{7}), town.tree.Under(e.Key))
			}
		})()
		return db.Transact(func() error { return town.gate.Send(db.Spawn(database.Named(ann())), "hall") })
	})
	assert.Equal(t, "hall", (<-cave.arrived).From)
	require.NoError(t, cave.Close())
	assert.Empty(t, whereIsAnn(t, r))
	town.bringAnn()
	assert.Equal(t, []int{7, 0}, []int{town.purse(), hall.purse()})
}

func TestTimersAndMigrationsApplyToTravellers(t *testing.T) {
	r := newRealm()
	type Silver struct{ Coins int }
	var setups atomic.Int32
	var left time.Duration
	var timers reactive.Timers
	welcome := func(timers *reactive.Timers) fx.Option {
		return app.NewPlugin("welcome", app.System("greet", func(db *database.DB, title *database.Component[Title]) app.Logic {
			return reactive.Setup(groups.New(db, groups.With(title)), func(core.Key) { setups.Add(1) }, reactive.Travel())
		}), app.System("expire", func(db *database.DB, title *database.Component[Title]) app.Logic {
			hour := reactive.PerMember(func(core.Key) reactive.Trigger[struct{}] { return reactive.Delay(time.Hour) })
			return reactive.ToEntity(groups.New(db, groups.With(title)), hour, func(core.Key) {}, reactive.Travel(), reactive.WithTimers(timers))
		}))
	}
	town := openInn(t, r, "town", welcome(new(reactive.Timers)), app.Component[Silver](database.Name("wage")))
	town.bringAnn()
	town.do(func() error {
		town.DB().Edit(ann(), database.Register[Title](town.DB()).Of(Title{}), database.Register[Silver](town.DB()).Of(Silver{3}))
		return nil
	})
	town.do(func() error { return town.gate.PutAway(ann()) })

	type Copper struct{ Pieces int }
	rooms := app.NewRooms(app.OnDemand(), commits.Travel, welcome(&timers), app.Component[Gold](database.Name("gold")), app.Component[Copper](database.Name("wage")),
		commits.Plugin(r, commits.Saving(snapshots.Migrate(1, func(old Silver) (Copper, error) { return Copper{10 * old.Coins}, nil }))))
	defer rooms.Close()
	room, err := logIn(t.Context(), rooms, "cave", ann())
	require.NoError(t, err)
	require.NoError(t, room.Do(t.Context(), func() error {
		wage, _ := database.Register[Copper](room.DB()).Get(ann())
		assert.Equal(t, Copper{30}, wage)
		left, _ = timers.Left(ann())
		return nil
	}))
	assert.EqualValues(t, 1, setups.Load())
	assert.Positive(t, left)
}

func TestLostAnswersOfTheStoreDoubleNothing(t *testing.T) {
	r := newRealm()
	town, cave := openInn(t, r, "town"), openInn(t, r, "cave")
	town.do(town.spawnAnn)
	r.loseAnswers(assert.AnError)
	require.ErrorIs(t, town.log.Do(t.Context(), func() error { return town.gate.Send(ann(), "cave") }), commits.ErrUncertain)
	<-cave.arrived
	<-town.departed
	r.loseAnswers(nil)
	require.Eventually(t, func() bool { return cave.log.Do(t.Context(), func() error { return nil }) == nil }, time.Minute, time.Millisecond)
	assert.Equal(t, []int{0, 7}, []int{town.purse(), cave.purse()})
	assert.Empty(t, cave.arrived)
}

func TestThoseWhoArePutAwayCostARoomNothing(t *testing.T) {
	sizeAfter := func(characters int) int {
		r := newRealm()
		town := openInn(t, deafRealm{r}, "town") // while the receiver has a name locked, the room keeps its visit
		for i := range characters {
			town.do(func() error {
				return town.gate.PutAway(town.DB().Spawn(database.Named(core.Entity().Forge(fmt.Sprint(i)))))
			})
			<-town.departed
		}
		require.NoError(t, town.Close())
		return len(r.disks["town"].records[0].Data)
	}
	assert.InDelta(t, sizeAfter(1), sizeAfter(50), 8)
}

func TestAGateNeedsItsStoreAndALogNeedsItsGate(t *testing.T) {
	_, err := tryShop(t, commits.Plugin(new(disk)), commits.Travel)
	require.ErrorContains(t, err, "no EntityStore")
	r := newRealm()
	town := openInn(t, r, "town")
	town.bringAnn()
	require.NoError(t, town.Close())
	_, err = tryShop(t, app.Name("town"), commits.Plugin(r))
	require.ErrorContains(t, err, "needs commits.Travel")
}

// travelFixture is a room that was killed with Ann in it, and with Bob's departure logged but not yet in his entry.
func travelFixture(t testing.TB) *realm {
	t.Helper()
	read := func(name string) []byte {
		data, err := os.ReadFile("testdata/version2/" + name)
		require.NoError(t, err)
		return data
	}
	r := newRealm()
	r.disks["town"] = &disk{records: []commits.Record{{Number: 1, Data: read("1.record")}, {Number: 2, Data: read("2.record")}}}
	for _, name := range []string{"ann", "bob", "cat"} {
		entry := commits.Entry{Revision: 1, For: "town", Data: read(name + ".entry")}
		if name == "cat" {
			entry.Revision, entry.For = 2, ""
		}
		r.entries[core.Entity().Forge(name)] = entry
	}
	return r
}

func TestAPausedRoomStoresItsDepartures(t *testing.T) {
	r := newRealm()
	town := openInn(t, r, "town")
	town.bringAnn()
	require.NoError(t, town.Pause())
	for range 3 { // by the last, nothing else wakes the room
		require.NoError(t, town.Do(t.Context(), func() error { return town.gate.PutAway(ann()) }))
		<-town.departed
		assert.Empty(t, whereIsAnn(t, r))
		durable, err := app.Call(t.Context(), town.Room, func() (<-chan error, error) { return town.log.WhenDurable(), nil })
		require.NoError(t, err)
		require.NoError(t, <-durable)
		town.bringAnn()
	}
}

// A deafRealm tells no room of the entities that wait for it, so no room's receiver locks a name.
type deafRealm struct{ *realm }

func (deafRealm) Await(ctx context.Context, _ string) ([]core.Key, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestANameCanLeaveAgainAsSoonAsItsLastVisitIsDurable(t *testing.T) {
	r := newRealm()
	town := openInn(t, deafRealm{r}, "town", app.Manual())
	require.NoError(t, town.spawnAnn())
	require.NoError(t, town.gate.PutAway(ann()))
	require.NoError(t, town.spawnAnn())
	require.ErrorContains(t, town.gate.PutAway(ann()), "only just left")
	require.NoError(t, town.log.Flush(t.Context()))

	cave := openInn(t, r, "cave")
	cave.bringAnn()
	cave.do(func() error { cave.DB().Destroy(ann()); return nil })
	require.NoError(t, town.gate.Send(ann(), "cave"))
	require.NoError(t, town.log.Flush(t.Context()))
	cave.bringAnn()
	assert.Equal(t, 7, cave.purse())
	assert.Equal(t, []string{"", "town"}, []string{(<-cave.arrived).From, (<-cave.arrived).From})
}

func TestTravellersOfAPluginThatIsDormantOrDropped(t *testing.T) {
	r, bob := newRealm(), core.Entity().Forge("bob")
	titles := app.NewPlugin("titles", app.Component[Title]())
	open := func(plugin fx.Option, options ...snapshots.Option) (*shop, *commits.Gate) {
		town := openShop(t, plugin, app.OnDemand(), commits.Plugin(r, commits.Saving(options...)), commits.Travel)
		return town, town.log.Gate()
	}
	town, gate := open(titles)
	require.NoError(t, town.log.Do(t.Context(), func() error {
		db := town.DB()
		title := database.Register[Title](db).Of(Title{"Dame"})
		db.Spawn(title, relations.HierarchyOf(db).Under(db.Spawn(database.Named(ann()))))
		return gate.PutAway(db.Spawn(database.Named(bob), title, town.gold.Of(Gold{7})))
	}))
	require.NoError(t, town.Close())

	town, gate = open(fx.Options(), snapshots.Dormant())
	require.ErrorContains(t, town.log.Do(t.Context(), func() error { return gate.PutAway(ann()) }), `dormant component "commits_test.Title"`)
	require.NoError(t, town.log.Do(t.Context(), func() error { return gate.PutAway(till()) }))
	_, err := gate.Bring(t.Context(), bob, nil)
	require.ErrorContains(t, err, `of plugin "titles"`)
	require.NoError(t, town.Close())

	town, _ = open(titles)
	require.NoError(t, town.Close())
	assert.Equal(t, 1, database.Register[Title](town.DB()).Count())

	town, gate = open(fx.Options(), snapshots.Drop("titles"))
	_, err = gate.Bring(t.Context(), bob, nil)
	require.NoError(t, err)
	require.NoError(t, town.log.Do(t.Context(), func() error { return gate.PutAway(ann()) }))
	require.NoError(t, town.Close())
	gold, _ := town.gold.Get(bob)
	assert.Equal(t, Gold{7}, gold)
}

func TestLogInsAtOnceOpenARoomOnce(t *testing.T) {
	rooms := app.NewRooms(app.OnDemand(), app.Component[Gold](), commits.Plugin(newRealm()), commits.Travel)
	var players sync.WaitGroup
	for range 8 {
		players.Go(func() {
			_, err := logIn(t.Context(), rooms, "town", ann())
			assert.NoError(t, err)
		})
	}
	players.Wait()
	require.NoError(t, rooms.Close())
}

func TestEveryReleaseOpensVersion2(t *testing.T) {
	bob, cat := core.Entity().Forge("bob"), core.Entity().Forge("cat")
	r := travelFixture(t)
	town, cave := openInn(t, r, "town"), openInn(t, r, "cave")
	assert.Equal(t, bob, (<-cave.arrived).Name)
	assert.Equal(t, 7, town.purse())
	_, err := cave.gate.Bring(t.Context(), cat, nil)
	require.NoError(t, err)
	cave.do(func() error {
		his, _ := cave.gold.Get(bob)
		hers, _ := cave.gold.Get(cat)
		assert.Equal(t, []Gold{{8}, {9}}, []Gold{his, hers})
		return nil
	})
}

func FuzzEntry(f *testing.F) {
	cat := core.Entity().Forge("cat")
	sound := travelFixture(f).entries[cat].Data
	f.Add(sound[:len(sound)-4])
	f.Fuzz(func(t *testing.T, data []byte) {
		r := newRealm()
		r.entries[cat] = commits.Entry{Revision: 2, Data: commits.Seal(append([]byte{}, data...))}
		town := openInn(t, r, "town")
		_, err := town.gate.Bring(t.Context(), cat, nil)
		town.do(func() error {
			assert.Equal(t, err == nil, town.DB().Alive(cat))
			return town.DB().Check()
		})
	})
}
