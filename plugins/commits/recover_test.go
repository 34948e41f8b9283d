package commits_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/attributes"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

type Lamp struct{ Oil int }

// lamps is a plugin with a component, an attribute and timers. A lamp comes in each tick, and burns for five.
func lamps() *app.Plugin {
	return app.NewPlugin("lamps",
		app.System("light", func(db *database.DB, lamp *database.Component[Lamp]) (app.Logic, error) {
			colour, err := attributes.New[int](db, "colour")
			return app.Task(func(step core.Step) {
				colour.Set(db.Spawn(lamp.Of(Lamp{int(step.Tick)})), int(step.Tick))
			}), err
		}),
		app.System("burn", func(db *database.DB, lamp *database.Component[Lamp]) app.Logic {
			late := reactive.PerMember(func(core.Key) reactive.Trigger[struct{}] { return reactive.Delay(80 * time.Millisecond) })
			return reactive.ToEntity(groups.New(db, groups.With(lamp)), late, func(key core.Key) { db.Destroy(key) })
		}))
}

func TestARecoveredRoomGoesOnBitForBit(t *testing.T) {
	d := new(disk)
	s := openShop(t, app.Manual(), lamps(), commits.Plugin(d))
	for range 20 {
		_, _ = s.sell()
		s.tick()
	}
	require.Len(t, d.crash().records, 41, "a snapshot, and a record for each tick and each flush")
	assert.EqualValues(t, 20, s.log.DurableTick())
	again := openShop(t, app.Manual(), lamps(), commits.Plugin(d.crash()))
	for range 10 {
		require.Equal(t, s.snapshot(), again.snapshot())
		s.tick()
		again.tick()
	}
}

func TestALogKeepsTheDataOfAnAbsentPluginDormant(t *testing.T) {
	d := new(disk)
	s := openShop(t, app.Manual(), lamps(), commits.Plugin(d))
	s.tick()
	s.tick()
	d = d.crash()
	_, err := tryShop(t, app.Manual(), commits.Plugin(d))
	require.ErrorContains(t, err, `of plugin "lamps"`, "though the snapshot had no lamp")

	without := openShop(t, app.Manual(), commits.Plugin(d, commits.Saving(snapshots.Dormant())))
	keys := slices.Collect(without.DB().All())
	without.DB().Destroy(keys[1])
	without.DB().Spawn()
	without.tick()

	back := openShop(t, app.Manual(), lamps(), commits.Plugin(d.crash()))
	lamp := database.Register[Lamp](back.DB())
	value, _ := lamp.Get(keys[2])
	assert.Equal(t, Lamp{2}, value)
	assert.Equal(t, 1, lamp.Count())
}

func TestANewerProgramMigratesTheLogOnce(t *testing.T) {
	d := new(disk)
	s := openShop(t, app.Manual(), commits.Plugin(d))
	s.gold.Set(till(), Gold{5})
	s.tick()
	type oldGold struct{ Coins int }
	cents := commits.Saving(snapshots.Migrate(1, func(old oldGold) (Gold, error) { return Gold{100 * old.Coins}, nil }))
	d = d.crash()
	newer := openShop(t, app.Manual(), commits.Plugin(d, cents))
	_, _ = newer.sell()
	newer.tick()
	assert.Equal(t, 501, reopen(t, d, cents).coins())
}

func TestAComponentThatIsLeftToSnapshots(t *testing.T) {
	d, option := new(disk), commits.SnapshotOnly[Position]()
	s := openShop(t, app.Manual(), commits.Plugin(d, option, commits.SnapshotEvery(time.Hour)))
	old, lost := s.DB().Spawn(s.position.Of(Position{1})), s.DB().Spawn(s.position.Of(Position{1}))
	s.tick()
	s.position.Set(old, Position{2})
	require.NoError(t, s.StepBy(time.Hour))
	young := s.DB().Spawn(s.position.Of(Position{3}))
	s.position.Set(young, Position{4})
	s.position.Remove(lost)
	s.tick()
	s.position.Set(old, Position{9})
	s.position.Set(young, Position{9})
	s.gold.Set(old, Gold{1}) // a move to another table
	s.tick()
	at := func(s *shop, key core.Key) float64 {
		p, _ := s.position.Get(key)
		return p.X
	}
	crashed := reopen(t, d)
	assert.Equal(t, []float64{2, 4}, []float64{at(crashed, old), at(crashed, young)})
	assert.False(t, crashed.position.Has(lost))
	require.NoError(t, s.Close())
	assert.InDelta(t, 9, at(reopen(t, d), old), 0)
}

func TestSnapshotsTrimTheLog(t *testing.T) {
	d := new(disk)
	s := openShop(t, app.Manual(), commits.Plugin(d, commits.LeastLog(2000)))
	for range 200 {
		_, _ = s.sell()
		s.tick()
		require.Less(t, len(d.crash().records), 20)
	}
	assert.Equal(t, 200, reopen(t, d).coins())
}

func TestALateComponentAndARestoreAreLogged(t *testing.T) {
	d := new(disk)
	s := openShop(t, app.Manual(), commits.Plugin(d))
	before := s.snapshot()
	_, _ = s.sell()
	s.tick()
	require.NoError(t, snapshots.Unmarshal(s.DB(), before))
	s.tick()
	assert.Zero(t, reopen(t, d).coins())
	database.Register[Lamp](s.DB()).Set(till(), Lamp{1})
	s.tick()
	lamp, _ := database.Register[Lamp](openShop(t, app.Manual(), app.Component[Lamp](), commits.Plugin(d.crash())).DB()).Get(till())
	assert.Equal(t, Lamp{1}, lamp)
}

func TestOnlyATornLastRecordIsDropped(t *testing.T) {
	d := new(disk)
	s := openShop(t, app.Manual(), commits.Plugin(d))
	for range 3 {
		_, _ = s.sell()
		require.NoError(t, s.log.Flush(t.Context()))
	}
	for size := range len(d.crash().records[3].Data) {
		torn := d.crash()
		torn.records[3].Data = torn.records[3].Data[:size]
		require.Equal(t, 2, reopen(t, torn).coins())
	}
	for want, damage := range map[string]func(*disk){
		"record 1: .*checksum":            func(d *disk) { d.records[0].Data[40]++ },
		"record 3: .*checksum":            func(d *disk) { d.records[2].Data[5]++ },
		"record 2: .*missing":             func(d *disk) { d.records = slices.Delete(d.records, 1, 2) },
		"record 1: .*missing":             func(d *disk) { d.records = d.records[1:] },
		"record 4: .*written as record 3": func(d *disk) { d.records[3].Data = d.records[2].Data },
		"record 4: .*version 3":           func(d *disk) { d.records[3].Data = commits.Seal([]byte{3}) },
	} {
		damaged := d.crash()
		damage(damaged)
		before := damaged.crash()
		_, err := tryShop(t, app.Manual(), commits.Plugin(damaged))
		require.Error(t, err, want)
		assert.Regexp(t, want, err.Error())
		assert.Equal(t, before, damaged)
	}
}

func TestARoomStartsFromAnOldSaveOnlyOnce(t *testing.T) {
	saves, d := snapshots.Dir(t.TempDir()), new(disk)
	old := openShop(t, app.Manual(), snapshots.Plugin(saves))
	_, _ = old.sell()
	require.NoError(t, old.Close())
	s := openShop(t, app.Manual(), commits.Plugin(d, commits.From(saves)))
	_, _ = s.sell()
	s.tick()
	assert.Equal(t, 2, reopen(t, d, commits.From(saves)).coins())
}

func TestMistakesStopTheStart(t *testing.T) {
	for want, option := range map[string]fx.Option{
		"store is nil":         commits.Plugin(nil),
		"nil function":         commits.PluginFrom[*app.Room](nil),
		"Backlog(0)":           commits.Plugin(new(disk), commits.Backlog(0)),
		"no component has":     commits.Plugin(new(disk), commits.SnapshotOnly[Lamp]()),
		"snapshots plugin too": app.NewPlugin("both", commits.Plugin(new(disk)), snapshots.Plugin(snapshots.Dir(t.TempDir()))),
		"permission denied":    commits.PluginFrom(func(*app.Room) commits.Store { return &disk{failure: os.ErrPermission} }),
		"cannot save":          app.NewPlugin("both", commits.Plugin(new(disk)), app.Component[struct{ F func() }]()),
	} {
		_, err := tryShop(t, app.Manual(), option)
		assert.ErrorContains(t, err, want)
	}
}

var writeFixture = flag.Bool("fixture", false, "write the fixture of a new format version")

func fixturePath(number uint64) string {
	return filepath.Join("testdata", "version1", fmt.Sprint(number, ".record"))
}

func fixture(t testing.TB) *disk {
	t.Helper()
	d := new(disk)
	for number := uint64(1); number <= 3; number++ {
		data, err := os.ReadFile(fixturePath(number))
		require.NoError(t, err)
		d.records = append(d.records, commits.Record{Number: number, Data: data})
	}
	return d
}

func fixtureOptions() fx.Option {
	return app.NewPlugin("fixture", app.Component[Position](database.Name("position"), database.Sparse()), app.Component[database.Unsaved]())
}

func TestEveryReleaseOpensVersion1(t *testing.T) {
	if *writeFixture {
		d := new(disk)
		s := openShop(t, app.OnDemand(), fixtureOptions(), commits.Plugin(d))
		require.NoError(t, s.log.Do(t.Context(), func() error {
			db := s.DB()
			gone := db.Spawn(s.gold.Of(Gold{7}))
			db.Spawn(database.Named(core.Entity().Forge("ann")), s.gold.Of(Gold{8}), s.position.Of(Position{1.5}))
			db.Spawn(database.Register[database.Unsaved](db).Of(database.Unsaved{}))
			db.Destroy(gone)
			return nil
		}))
		_, err := commits.Request(t.Context(), s.log, "first sale", s.sell)
		require.NoError(t, err)
		require.Len(t, d.crash().records, 3, "the room's first tick had a record of its own: try again")
		for _, r := range d.crash().records {
			require.NoError(t, os.WriteFile(fixturePath(r.Number), r.Data, 0o600))
		}
	}
	s := openShop(t, app.OnDemand(), fixtureOptions(), commits.Plugin(fixture(t)))
	coins, err := commits.Request(t.Context(), s.log, "first sale", s.sell)
	require.NoError(t, err)
	assert.Equal(t, 1, coins)
	require.NoError(t, s.Do(t.Context(), func() error {
		position, _ := s.position.Get(core.Entity().Forge("ann"))
		assert.Equal(t, Position{1.5}, position)
		assert.Equal(t, 1, s.coins())
		assert.Equal(t, 2, s.DB().Count())
		assert.EqualValues(t, 1, s.DB().Spawn().Slot())
		return nil
	}))
}

func FuzzLog(f *testing.F) {
	unsealed := func(i int) []byte {
		data := fixture(f).records[i].Data
		return data[:len(data)-4]
	}
	f.Add(unsealed(0), unsealed(1), unsealed(2))
	travel := travelFixture(f).disks["town"].records
	f.Add(travel[0].Data[:len(travel[0].Data)-4], travel[1].Data[:len(travel[1].Data)-4], []byte{})
	f.Fuzz(func(t *testing.T, first, second, third []byte) {
		d := new(disk)
		for i, data := range [][]byte{first, second, third} {
			d.records = append(d.records, commits.Record{Number: uint64(i + 1), Data: commits.Seal(slices.Clone(data))})
		}
		room, err := app.NewRoom(app.Manual(), app.Logger(silence))
		require.NoError(t, err)
		database.Register[Gold](room.DB(), database.Name("gold"))
		database.Register[Position](room.DB(), database.Name("position"), database.Sparse())
		store := newRealm()
		store.disks[room.Name()] = d
		log, err := commits.Attach(room, store)
		require.NoError(t, err)
		_, err = commits.NewGate(log)
		require.NoError(t, err)
		if err = room.Start(); err == nil {
			require.NoError(t, room.DB().Check())
		}
		var panicked *core.PanicError
		require.NotErrorAs(t, room.Close(), &panicked)
	})
}
