package reactive_test

// These tests save a world with one release of a system, and load it with another.

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func (w *world) marshal() []byte {
	data, err := snapshots.Marshal(w.db)
	require.NoError(w.t, err)
	return data
}

// A run is a world with the system "s", and what that has done.
type run struct {
	*world
	setups, teardowns map[core.Key]int
	warnings          bytes.Buffer
}

// A release is one version of a setup or a teardown.
type release struct {
	kind     string // "Setup", "Teardown", "Lifecycle", or "" for no system
	least    hull   // for When, or 0 for no When
	shielded bool   // the members are the ships with a shield, and not all ships
	collect  bool
	backfill bool
}

func (r release) hasSetup() bool    { return r.kind == "Setup" || r.kind == "Lifecycle" }
func (r release) hasTeardown() bool { return r.kind == "Teardown" || r.kind == "Lifecycle" }

func (r release) start(t *testing.T) *run {
	w := &run{setups: map[core.Key]int{}, teardowns: map[core.Key]int{}}
	w.world = openWorld(t, app.Logger(slog.New(slog.NewTextHandler(&w.warnings, &slog.HandlerOptions{Level: slog.LevelWarn}))))
	t.Cleanup(func() { _ = w.Close() })
	members := w.ships
	if r.shielded {
		members = groups.New(w.db, groups.With(w.hull, w.shield))
	}
	var options []reactive.Option
	if r.least != 0 {
		options = append(options, reactive.When(func(key core.Key) bool { h, _ := w.hull.Get(key); return h >= r.least }, w.hull))
	}
	if r.collect {
		options = append(options, reactive.Collect())
	}
	if r.backfill {
		options = append(options, reactive.Backfill())
	}
	setup := func(key core.Key) {
		assert.Equal(t, database.Live, w.db.Origin())
		w.setups[key]++
		w.notes("up")(key)
	}
	teardown := func(key core.Key) { w.teardowns[key]++; w.notes("down")(key) }
	switch r.kind {
	case "Setup":
		w.add("s", reactive.Setup(members, setup, options...))
	case "Teardown":
		w.add("s", reactive.Teardown(members, teardown, options...))
	case "Lifecycle":
		w.add("s", reactive.Lifecycle(members, setup, teardown, options...))
	}
	return w
}

func (r release) load(t *testing.T, save []byte) *run {
	w := r.start(t)
	require.NoError(t, snapshots.Unmarshal(w.db, save))
	return w
}

func allReleases() []release {
	all := []release{{}}
	for _, kind := range []string{"Setup", "Teardown", "Lifecycle"} {
		for _, least := range []hull{0, 10, 20} {
			for flags := range 8 {
				if r := (release{kind, least, flags&1 != 0, flags&2 != 0, flags&4 != 0}); !r.backfill || r.hasSetup() {
					all = append(all, r)
				}
			}
		}
	}
	return all
}

// A ship is a member of the test of all pairs.
type ship struct {
	key      core.Key
	peak     hull // before the save
	now      hull
	shielded bool
}

func (r release) includes(s ship) bool { return r.kind != "" && (s.shielded || !r.shielded) }

func TestNoChangeOfASetupOrATeardownStrandsAMember(t *testing.T) {
	for _, before := range allReleases() {
		t.Run(fmt.Sprint(before), func(t *testing.T) {
			old := before.start(t)
			var ships []ship
			for _, hulls := range [][2]hull{{1, 1}, {15, 15}, {25, 25}, {25, 1}} {
				for _, shielded := range []bool{false, true} {
					s := ship{old.ship(hulls[0]), hulls[0], hulls[1], shielded}
					if ships = append(ships, s); shielded {
						old.shield.Set(s.key, 1)
					}
					old.step(1)
					old.hull.Set(s.key, s.now)
				}
			}
			save := old.marshal()
			for _, after := range allReleases()[1:] {
				checkPair(t, before, after, ships, old.setups, save)
			}
		})
	}
}

func checkPair(t *testing.T, before, after release, ships []ship, earlier map[core.Key]int, save []byte) {
	w := after.load(t, save)
	w.step(1)
	atOnce := map[core.Key]int{}
	for _, s := range ships {
		atOnce[s.key] = w.setups[s.key]
		w.hull.Set(s.key, 99)
	}
	w.step(1)
	w.db.Clear()
	w.step(1)
	for _, s := range ships {
		about := fmt.Sprintf("%+v loaded by %+v", s, after)
		counted := before.includes(s) && s.peak >= before.least // as set up
		waited := before.includes(s) && !counted
		setups := 0
		switch {
		case !after.hasSetup() || !after.includes(s) || earlier[s.key] != 0:
		case waited || after.backfill || !counted && s.now < after.least:
			setups = 1
		case !counted:
			require.Contains(t, w.warnings.String(), "skipping restored members", about)
		}
		require.Equal(t, setups, w.setups[s.key], about)
		if s.now >= after.least {
			require.Equal(t, setups, atOnce[s.key], "without a write: "+about)
		} else {
			require.Zero(t, atOnce[s.key], about)
		}
		teardowns := 0
		if after.hasTeardown() && (after.includes(s) || counted) {
			teardowns = 1
		}
		require.Equal(t, teardowns, w.teardowns[s.key], about)
	}
	if before == after {
		require.Empty(t, w.warnings.String())
		require.Equal(t, save, after.load(t, save).marshal())
	}
	require.Empty(t, w.errs)
	require.NoError(t, w.Close())
}

func TestBackfillFindsWhatEarlierStartsSkipped(t *testing.T) {
	for _, kind := range []string{"Setup", "Lifecycle"} {
		w := release{}.start(t)
		w.ship(1)
		rejoined := w.ship(2)

		w = release{kind: kind}.load(t, w.marshal())
		assert.Contains(t, w.warnings.String(), "give it reactive.Backfill\" room=main system=s members=2")
		w.hull.Remove(rejoined)
		w.hull.Set(rejoined, 2)
		w.ship(3)
		w.step(1)
		assert.Len(t, w.setups, 2)
		if kind == "Setup" {
			release{}.load(t, w.marshal()) // the record of who was skipped does not keep the system from being removed
		}

		w = release{kind: kind}.load(t, w.marshal())
		assert.Empty(t, w.warnings.String())
		w = release{kind: kind, backfill: true}.load(t, w.marshal())
		w = release{kind: kind, backfill: true}.load(t, w.marshal()) // saved before its first turn
		rewind := w.checkpoint(true)
		w.step(2)
		w.expect("up 1")
		rewind()
		w.step(2)
		w.expect("up 1")
		w = release{kind: kind, backfill: true}.load(t, w.marshal())
		w.step(2)
		w.expect()
	}
}

func TestBackfillSetsUpThoseThatJoinedWhileItsStateWasDormant(t *testing.T) {
	for _, first := range [][]hull{nil, {1}} {
		r := release{kind: "Setup", backfill: true}
		w := r.start(t)
		for _, points := range first {
			w.ship(points)
		}
		without := release{}.start(t)
		require.NoError(t, snapshots.Unmarshal(without.db, w.marshal(), snapshots.Dormant("reactive/s"), snapshots.Logger(w.Logger())))
		without.ship(2)
		w = r.load(t, without.marshal())
		w.step(1)
		w.expect("up 2")
	}
}

// whileDormant has a program without the system load a save and change its world, and returns its save.
func whileDormant(t *testing.T, save []byte, change func(*run)) []byte {
	w := release{}.start(t)
	require.NoError(t, snapshots.Unmarshal(w.db, save, snapshots.Dormant("reactive/s"), snapshots.Logger(w.Logger())))
	change(w)
	return w.marshal()
}

func TestASetupSaysThatItSkipsThoseThatJoinedWhileItsStateWasDormant(t *testing.T) {
	for _, kind := range []string{"Setup", "Lifecycle"} {
		for _, first := range [][]hull{nil, {1}} {
			w := release{kind: kind}.start(t)
			for _, points := range first {
				w.ship(points)
			}
			save := whileDormant(t, w.marshal(), func(w *run) { w.ship(2) })
			w = release{kind: kind}.load(t, save)
			w.step(1)
			w.expect()
			assert.Contains(t, w.warnings.String(), "give it reactive.Backfill\" room=main system=s members=1")
			for _, save := range [][]byte{save, w.marshal()} {
				w = release{kind: kind, backfill: true}.load(t, save)
				w.step(1)
				w.expect("up 2")
			}
		}
	}
}

func TestAMemberThatLeftWhileTheStateWasDormantIsTornDown(t *testing.T) {
	for _, kind := range []string{"Teardown", "Lifecycle"} {
		r := release{kind: kind, shielded: true}
		w := r.start(t)
		var keys []core.Key
		for points := range hull(3) {
			keys = append(keys, w.db.Spawn(w.hull.Of(points), w.shield.Of(1)))
		}
		w = r.load(t, whileDormant(t, w.marshal(), func(w *run) {
			w.shield.Remove(keys[1])
			w.db.Destroy(keys[2])
		}))
		w.step(1)
		w.expect("down 1")
		w = r.load(t, w.marshal())
		w.step(1)
		w.expect()
	}
}

func TestAFilterWithANewFunctionStrandsNoMember(t *testing.T) {
	start := func(keep func(hull) bool) *world {
		w := newWorld(t)
		w.add("s", reactive.Lifecycle(computeds.Filter(w.ships, w.hull, keep), w.notes("up"), w.notes("down"), reactive.Backfill()))
		return w
	}
	w := start(func(h hull) bool { return h <= 2 })
	for points := range hull(3) {
		w.ship(points + 1)
	}
	w.db.Spawn(w.shield.Of(1)) // a transient component of another entity makes no difference
	w.step(1)
	w.expect("up 1", "up 2")
	save, err := snapshots.Marshal(w.db, snapshots.Transient[shield]())
	require.NoError(t, err)

	w = start(func(h hull) bool { return h >= 2 })
	require.NoError(t, snapshots.Unmarshal(w.db, save))
	w.step(1)
	w.expect("up 3", "down 1")
}

func TestBackfillIsRefusedWhereItCannotWork(t *testing.T) {
	w := newWorld(t)
	for want, logic := range map[string]app.Logic{
		"Teardown has no setup": reactive.Teardown(w.ships, w.notes(""), reactive.Backfill()),
		"with Unsaved":          reactive.Setup(w.ships, w.notes(""), reactive.Backfill(), reactive.Unsaved()),
		"or AllOrigins":         reactive.Setup(w.ships, w.notes(""), reactive.Backfill(), reactive.AllOrigins()),
	} {
		require.ErrorContains(t, w.Add("s", logic), want)
	}
}

func TestAFormerMemberIsTornDownBeforeItIsSetUpAgain(t *testing.T) {
	w := release{kind: "Lifecycle"}.start(t)
	key := w.ship(1)
	w = release{kind: "Lifecycle", shielded: true}.load(t, w.marshal())
	w.shield.Set(key, 1)
	w.step(1)
	w.expect("down 1", "up 1")
	w.db.Spawn(w.hull.Of(2), w.shield.Of(1))
	w.expect("up 2")
}

func TestAMemberThatLosesATransientComponentIsNotTornDown(t *testing.T) {
	r := release{kind: "Lifecycle", shielded: true}
	w := r.start(t)
	w.db.Spawn(w.hull.Of(1), w.shield.Of(1))
	save, err := snapshots.Marshal(w.db, snapshots.Transient[shield]())
	require.NoError(t, err)
	w = r.load(t, save)
	w.step(1)
	w.expect()
}

// Whatever waits in one kind of system, the next release handles it or says that it cannot.
func TestNoChangeOfTriggerOrKindLosesWhatWaitsSilently(t *testing.T) {
	delay := func(core.Key) reactive.Trigger[struct{}] { return reactive.Delay(2 * tick) }
	interval := func(core.Key) reactive.Trigger[int] { return reactive.Interval(2 * tick) }
	debounced := func(key core.Key) reactive.Trigger[struct{}] { return delay(key).Debounce(tick) }
	systems := map[string]func(w *world, fn func(core.Key)) app.Logic{
		"own delay": func(w *world, fn func(core.Key)) app.Logic {
			return reactive.ToEntity(w.ships, reactive.PerMember(delay), fn)
		},
		"own interval": func(w *world, fn func(core.Key)) app.Logic {
			return reactive.ToEntity(w.ships, reactive.PerMember(interval), fn)
		},
		"own debounce": func(w *world, fn func(core.Key)) app.Logic {
			return reactive.ToEntity(w.ships, reactive.PerMember(debounced), fn)
		},
		"own stream": func(w *world, fn func(core.Key)) app.Logic {
			return reactive.ToEntity(w.ships, reactive.PerMember(func(core.Key) reactive.Trigger[database.Event] { return reactive.On(w.db.Removed()) }), fn)
		},
		"changes": func(w *world, fn func(core.Key)) app.Logic {
			return reactive.ToEntity(w.ships, reactive.Changes(w.hull), fn)
		},
		"debounce": func(w *world, fn func(core.Key)) app.Logic {
			return reactive.ToEntity(w.ships, reactive.Changes(w.hull).Debounce(tick), fn)
		},
		"collected changes": func(w *world, fn func(core.Key)) app.Logic {
			return reactive.ToEntity(w.ships, reactive.Changes(w.hull), fn, reactive.Collect())
		},
		"collected values": func(w *world, fn func(core.Key)) app.Logic {
			return reactive.ToData(w.ships, reactive.Values(w.hull), func(key core.Key, _ hull) { fn(key) }, reactive.Collect())
		},
		"collected events": func(w *world, fn func(core.Key)) app.Logic {
			return reactive.ToEvent(reactive.Values(w.hull), func(hull) { fn(core.Key{}) }, reactive.Collect())
		},
		"debounced pass": func(w *world, fn func(core.Key)) app.Logic {
			return reactive.ToGroup(w.ships, reactive.Changes(w.hull).Debounce(tick), func(key core.Key, _ struct{}) { fn(key) })
		},
		"delayed pass": func(w *world, fn func(core.Key)) app.Logic {
			return reactive.ToGroup(w.ships, delay(core.Key{}), func(key core.Key, _ struct{}) { fn(key) })
		},
		"collected setup": func(w *world, fn func(core.Key)) app.Logic { return reactive.Setup(w.ships, fn, reactive.Collect()) },
		"teardown":        func(w *world, fn func(core.Key)) app.Logic { return reactive.Teardown(w.ships, fn) },
	}
	for before, oldLogic := range systems {
		if slices.Contains([]string{"own stream", "changes", "teardown"}, before) { // nothing is due in these
			continue
		}
		old := newWorld(t)
		old.add("s", oldLogic(old, func(core.Key) {}))
		old.hull.Set(old.ship(1), 2)
		save := old.marshal()
		for after, logic := range systems {
			w, calls := newWorld(t), 0
			w.add("s", logic(w, func(core.Key) { calls++ }))
			err := snapshots.Unmarshal(w.db, save)
			if before == after || strings.HasPrefix(before, "own") && strings.HasPrefix(after, "own") {
				require.NoError(t, err)
			}
			if err != nil {
				require.ErrorContains(t, err, `state "reactive/s"`)
				continue
			}
			w.step(3)
			assert.Equal(t, 1, calls+len(w.errs), "%s loaded by %s", before, after)
		}
	}
}

// Every release must open this file as it is. A Lifecycle of all ships with When(hull >= 10) saved it. It had skipped
// the ship with a hull of 11 and set up the one with 12, and the one with 3 was waiting.
func TestSavedMarksOpen(t *testing.T) {
	save, err := os.ReadFile("testdata/marks.shoal")
	require.NoError(t, err)
	w := release{kind: "Lifecycle", backfill: true}.load(t, save)
	w.step(1)
	w.expect("up 3", "up 11")
	w = release{kind: "Lifecycle", shielded: true}.load(t, save)
	w.step(1)
	w.expect("down 11", "down 12")
}

// Release 1 saved this file, with a Setup that had When(hull >= 10). The ship with a hull of 2 had been set up
// at 12, and the one with 3 was waiting.
func TestASetupOfRelease1MayChange(t *testing.T) {
	save, err := os.ReadFile("testdata/release1.shoal")
	require.NoError(t, err)
	for r, want := range map[release][]string{
		{kind: "Setup", least: 10}:      nil,
		{kind: "Setup", backfill: true}: {"up 3"},
		{kind: "Lifecycle"}:             {"up 3", "down 3", "down 2"},
		{kind: "Lifecycle", least: 10}:  {"down 2"},
	} {
		w := r.load(t, save)
		w.step(1)
		w.db.Clear()
		w.expect(want...)
		assert.Empty(t, w.warnings.String())
	}
}
