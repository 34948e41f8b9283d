package cluster_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/cluster"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

func TestAnEntityTravelsWithItsNameComponentsAndChildren(t *testing.T) {
	h := newHarbour(t)
	var setups, teardowns int
	lifecycle := app.System("count", func(db *database.DB, cargo *database.Component[Cargo]) app.Logic {
		return reactive.Lifecycle(groups.New(db, groups.With(cargo)), func(core.Key) { setups++ }, func(core.Key) { teardowns++ })
	})
	north, south, ark := h.join().open("north", lifecycle), h.join().open("south", lifecycle), ships.Forge("ark")
	arrivals := make(chan cluster.Arrived, 1)
	south.do(func(db *database.DB) {
		db.SpawnMany(7)
		app.BusOf[cluster.Arrived](db).Stream().Subscribe(func(a cluster.Arrived) {
			assert.Equal(t, database.Live, db.Origin())
			assert.Equal(t, 2, south.tree.ChildCount(a.Key))
			arrivals <- a
		})
	})
	north.do(func(db *database.DB) {
		ship := db.Spawn(database.Named(ark), north.tree.Under(db.Spawn()))
		boat := db.Spawn(north.cargo.Of(Cargo{Tons: 1}), north.tree.Under(ship))
		db.Spawn(north.cargo.Of(Cargo{Tons: 2}), north.tree.Under(boat))
		db.Spawn(north.cargo.Of(Cargo{Tons: 3}), north.tree.Under(ship))
		sunk := db.Spawn(north.tree.Under(ship))
		db.Spawn(north.tree.Under(sunk))
		for range db.All() { // what is queued before it goes along, or not
			db.Edit(ship, north.cargo.Of(Cargo{Tons: 9, Tow: boat}))
			assert.NoError(t, north.gate.Send(ark, "south"))
			assert.NoError(t, north.gate.Send(ark, "west"))
			db.Destroy(sunk)
			break
		}
		assert.Equal(t, 1, db.Count())
	})
	arrived := next(t, arrivals)
	assert.Equal(t, "north", arrived.From)
	south.do(func(db *database.DB) {
		party := slices.Collect(south.tree.Subtree(ark))
		var cargo []Cargo
		for _, key := range party {
			c, _ := south.cargo.Get(key)
			cargo = append(cargo, c)
		}
		assert.Equal(t, arrived.Key, party[0])
		assert.Equal(t, []Cargo{{Tons: 9, Tow: party[1]}, {Tons: 1}, {Tons: 2}, {Tons: 3}}, cargo)
		assert.Equal(t, 7+4, db.Count())
		assert.Equal(t, []int{4, 0}, []int{setups, teardowns})
	})
	assert.Equal(t, 1, h.messages("shoal_handoffs"))
	require.NoError(t, north.room.Close())
}

func TestWhatIsSpawnedAndSentInOneLoopLeavesComplete(t *testing.T) {
	p := newHarbour(t).join()
	smuggling := app.System("smuggle", func(db *database.DB, cargo *database.Component[Cargo], hidden *database.Component[Contraband]) app.Logic {
		return reactive.Setup(groups.New(db, groups.With(cargo)), func(key core.Key) { hidden.Set(key, Contraband{Crates: 2}) })
	})
	north, south := p.open("north", smuggling), p.open("south", smuggling)
	arrivals := make(chan [2]int, 4) // the size of each party, and its leader's crates
	south.do(func(db *database.DB) {
		app.BusOf[cluster.Arrived](db).Stream().Subscribe(func(a cluster.Arrived) {
			hidden, _ := database.Register[Contraband](db).Get(a.Key)
			arrivals <- [2]int{len(slices.Collect(south.tree.Subtree(a.Key))), hidden.Crates}
		})
	})
	north.do(func(db *database.DB) {
		barrel, err := db.NewPrefab()
		check(err)
		gun, err := db.NewPrefab(north.tree.WithChildren(barrel))
		check(err)
		refitted, plain := db.Spawn(), db.Spawn()
		for range db.All() {
			db.Spawn(gun.Value(), north.tree.Under(refitted))
			for _, key := range []core.Key{db.Spawn(north.tree.WithChildren(gun, gun)), db.Spawn(north.cargo.Of(Cargo{})), refitted, plain} {
				check(north.gate.Send(key, "south"))
			}
			break
		}
		assert.Zero(t, db.Count())
	})
	require.False(t, t.Failed())
	for _, want := range [][2]int{{5, 0}, {1, 2}, {3, 0}, {1, 0}} {
		assert.Equal(t, want, next(t, arrivals))
	}
}

func TestWhatIsSentBeforeItsTargetIsDestroyedGetsAway(t *testing.T) {
	p := newHarbour(t).join()
	type Moored struct{}
	mooring := func(db *database.DB) *relations.Relation[Moored] {
		return relations.One[Moored](db, relations.DieWithTarget())
	}
	north, south := p.open("north", app.Service(mooring)), p.open("south", app.Service(mooring))
	north.do(func(db *database.DB) {
		wreck := db.Spawn()
		boat := db.Spawn(mooring(db).To(wreck, Moored{}))
		for range db.All() {
			assert.NoError(t, north.gate.Send(db.Spawn(north.tree.Under(wreck)), "south"))
			assert.NoError(t, north.gate.Send(db.Spawn(), "south"))
			assert.NoError(t, north.gate.Send(boat, "south"))
			db.Destroy(wreck)
			break
		}
	})
	north.drainInto(south)
	assert.Equal(t, []int{0, 3}, []int{north.count(), south.count()})
}

// Each step of a hand-off is a message to NATS. The process dies as it sends one, which
// arrives or not, and its room resumes from its newest snapshot or the one before.
func TestAHandOffSurvivesADeathAtEveryStep(t *testing.T) {
	const (
		upload = "PUB $O.shoal_snapshots.M."
		purge  = "PUB $JS.API.STREAM.PURGE.shoal_handoffs"
	)
	steps := map[string]trap{
		"sender uploads":       {text: upload},
		"sender uploads again": {text: upload, times: 2},
		"sender commits":       {text: "PUB $JS.API.STREAM.PURGE.OBJ"}, // which follows the commit
		"sender publishes":     {text: "PUB shoal.handoff.south"},
		"sender nudges":        {text: "PUB shoal.nudge.south"},
		"receiver uploads":     {text: upload},
		"receiver saves again": {text: upload, times: 2},
		"receiver purges":      {text: purge},
	}
	t.Parallel()
	for name, step := range steps {
		for _, variant := range []struct{ delivered, older bool }{{false, false}, {true, false}, {true, true}} {
			t.Run(fmt.Sprintf("%s/%+v", name, variant), func(t *testing.T) {
				step.deliver, step.fatal = variant.delivered, true
				dieAt(newHarbour(t), step, strings.HasPrefix(name, "sender"), variant.older)
			})
		}
	}
}

func dieAt(h *harbour, step trap, senderDies, older bool) {
	victim, survivor := h.join(cluster.Lease(shortLease/2)), h.joinMortal()
	sender, receiver, dying := survivor, victim, "south"
	if senderDies {
		sender, receiver, dying = victim, survivor, "north"
	}
	zones := map[string]*zone{"north": sender.open("north"), "south": receiver.open("south")}
	zones["north"].spawn("ark", 1)
	for _, z := range []*zone{zones["north"], zones["north"], zones["south"], zones["south"]} {
		require.NoError(h, z.save())
	}
	sprung := victim.wire.set(step)
	require.NoError(h, zones["north"].send("ark", "south"))
	if !senderDies {
		zones["south"].await("ark")
		zones["south"].room.Stop()
	}
	next(h, sprung)
	victim.kill()
	h.until("the lease runs out", func() bool { _, owned := survivor.Locate(dying); return !owned })
	if older {
		h.damage(dying)
	}
	zones[dying] = survivor.open(dying)
	zones["north"].drainInto(zones["south"])
	assert.NotEqual(h, zones["north"].has("ark"), zones["south"].has("ark"))
	assert.Empty(h, ask(zones["south"], zones["south"].gate.Refused), "a second copy would be refused for its name")
}

func TestWhatIsPublishedAgainArrivesOnce(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	north, south := p.open("north"), p.open("south")
	north.do(func(db *database.DB) { assert.NoError(t, north.gate.Send(db.Spawn(), "south")) })
	north.drainInto(south)
	first, err := h.stream("shoal_handoffs").GetMsg(t.Context(), 1)
	require.NoError(t, err)
	require.NoError(t, south.room.Close())
	assert.Zero(t, h.messages("shoal_handoffs"), "a clean stop purges what it has read")

	_, err = h.js.Publish(t.Context(), first.Subject, first.Data)
	require.NoError(t, err)
	south = p.open("south")
	north.drainInto(south)
	assert.Equal(t, 1, south.count())
}

func TestARoomKeepsItsSubjectShort(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	north, south := p.open("north"), p.open("south")
	north.drainInto(south)
	first, err := h.stream("shoal_handoffs").GetMsg(t.Context(), 1)
	require.NoError(t, err)
	for range 300 {
		_, err = h.js.PublishAsync(first.Subject, first.Data)
		require.NoError(t, err)
	}
	next(t, h.js.PublishAsyncComplete())
	h.until("the room purges", func() bool { return h.messages("shoal_handoffs") < 256 })
}

func TestNamesCannotReachEachOthersSubjects(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	sender := p.open("sender")
	var zones []*zone
	for _, name := range []string{"a", "A", "a.b", "a=2Eb", "a b", "*", ">", "a.>", ".", "süß", strings.Repeat(".", 200)} {
		zones = append(zones, p.open(name))
		sender.spawn(name, 1)
		require.NoError(t, sender.send(name, name))
	}
	for _, z := range zones {
		z.await(z.room.Name())
	}
	for _, z := range zones {
		assert.Equal(t, 1, z.count())
	}
	assert.Len(t, p.Locations(), len(zones)+1)
	assert.Zero(t, h.join(cluster.Namespace("other")).open("a").count())
}

func TestSendRefusesAndTheEntityStays(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	early := app.System("early", func(db *database.DB, gate *cluster.Gate) app.Logic {
		return app.Logic{Start: func(*app.Scope) error {
			key := db.Spawn()
			defer db.Destroy(key)
			assert.ErrorContains(t, gate.Send(key, "south"), "the room has yet to load its world")
			return nil
		}, Stop: func() { assert.ErrorIs(t, gate.Send(ships.Forge("ark"), "south"), app.ErrStopped) }}
	})
	z := p.open("north", early)
	z.spawn("ark", 1)
	require.ErrorContains(t, z.send("nobody", "south"), "there is no such entity")
	require.ErrorContains(t, z.send("ark", "north"), "it is there already")
	for _, name := range []string{"caf\xe9", "a\nb", "a`b"} {
		require.ErrorContains(t, z.send("ark", name), "printable text")
	}
	require.ErrorContains(t, z.send("ark", ""), "from 1 to 200 bytes")
	require.ErrorContains(t, z.send("ark", strings.Repeat("x", 201)), "from 1 to 200 bytes")
	z.do(func(*database.DB) { z.cargo.Set(ships.Forge("ark"), Cargo{Notes: strings.Repeat("x", 512<<10)}) })
	require.ErrorContains(t, z.send("ark", "south"), "the limit is 524288")
	z.do(func(db *database.DB) {
		for key := range db.All() {
			assert.NoError(t, z.gate.Send(key, "south"))
		}
	})
	require.ErrorContains(t, next(t, z.errors), "the limit is 524288")
	assert.True(t, z.has("ark"))

	z.do(func(*database.DB) { z.cargo.Set(ships.Forge("ark"), Cargo{Notes: strings.Repeat("x", 511<<10)}) })
	south := p.open("south")
	z.spawn("tug", 1)
	z.do(func(db *database.DB) {
		assert.NoError(t, z.gate.Send(db.Clone(ships.Forge("ark")), "south"))
		assert.NoError(t, z.gate.Send(db.Clone(ships.Forge("ark")), "south"))
	})
	z.drainInto(south)
	assert.Equal(t, 2, south.count())
	require.NoError(t, z.room.Close())
}

func TestTheLoopGoesOnWhileTheNetworkDoesNot(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	north, south := p.open("north"), h.join().open("south")
	p.wire.hold(true)
	for range 4 {
		north.do(func(db *database.DB) {
			for range 1024 {
				assert.NoError(t, north.gate.Send(db.Spawn(), "south"))
			}
		})
	}
	north.spawn("ark", 1)
	require.ErrorIs(t, north.send("ark", "south"), cluster.ErrFull)
	assert.Equal(t, 4096, north.gate.PendingCount())
	p.wire.hold(false)
	h.until("all arrive", func() bool { return south.count() == 4096 })
	assert.Equal(t, 1, north.count())
}

func TestAFullRoomHoldsUpNoOther(t *testing.T) {
	h := newHarbour(t)
	p := h.joinMortal()
	config := h.stream("shoal_handoffs").CachedInfo().Config
	config.MaxMsgsPerSubject = 1
	_, err := h.js.UpdateStream(t.Context(), config)
	require.NoError(t, err)
	north, south := p.open("north"), p.open("south")
	for i, name := range []string{"first", "second"} {
		north.spawn(name, 1)
		require.NoError(t, north.send(name, "closed"))
		h.until("it is published, if there is room", func() bool { return north.gate.PendingCount() == i })
	}
	require.ErrorContains(t, next(t, north.errors), `hand-offs are held up: to room "closed"`)
	north.drainInto(south)

	config.MaxMsgsPerSubject = 10
	_, err = h.js.UpdateStream(t.Context(), config)
	require.NoError(t, err)
	closed := p.open("closed")
	closed.await("second")
	assert.True(t, closed.has("first"))
}

func TestAMessageThatCannotBeDecodedIsSetAside(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	north, south := p.open("north"), p.open("south")
	for _, junk := range []string{"junk\r\n", "\xa0"} {
		_, err := h.js.Publish(t.Context(), "shoal.handoff.south", []byte(junk))
		require.NoError(t, err)
		north.drainInto(south)
		require.ErrorIs(t, next(t, south.errors), cluster.ErrSetAside)
		kept, err := h.stream("shoal_aside").GetLastMsgForSubject(t.Context(), "shoal.aside.handoff.south")
		require.NoError(t, err)
		assert.Equal(t, junk, string(kept.Data))
		assert.Contains(t, kept.Header.Get("Shoal-Reason"), "it is not a hand-off")
	}
}

func TestAHandOffThatCannotBeSpawnedIsKept(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	north, south := p.open("north", app.Component[Contraband]()), p.open("south")
	south.spawn("ark", 0)
	south.spawn("tug", 0)
	for _, name := range []string{"smuggler", "ark", "tug"} {
		north.spawn(name, 1)
		north.do(func(db *database.DB) {
			if name == "smuggler" {
				database.Register[Contraband](db).Set(ships.Forge(name), Contraband{3})
			}
		})
		require.NoError(t, north.send(name, "south"))
		require.ErrorIs(t, next(t, south.errors), cluster.ErrSetAside)
	}
	refused := ask(south, south.gate.Refused)
	require.Len(t, refused, 3)
	assert.Equal(t, "north", refused[0].From)
	require.ErrorContains(t, refused[0].Err, "Contraband")
	require.ErrorContains(t, refused[1].Err, "an entity here has the name")

	south.do(func(db *database.DB) {
		south.gate.Discard(func(r cluster.Refusal) bool { return r.Name == ships.Forge("tug") })
		db.Clear()
		south.gate.Retry()
		assert.Len(t, south.gate.Refused(), 1)
	})
	assert.True(t, south.has("ark"))
	require.NoError(t, south.room.Close())
	south = p.open("south", app.Component[Contraband]())
	assert.True(t, south.has("smuggler"))
	assert.Equal(t, 2, south.count())
	assert.Empty(t, ask(south, south.gate.Refused))
}

func TestARunningRoomCannotGoBackPastAHandOff(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	var line *timeline.Timeline
	north, south := p.open("north", timeline.Plugin, fx.Populate(&line)), p.open("south")
	north.spawn("ark", 1)
	north.do(func(*database.DB) { assert.NoError(t, line.Remember(time.Hour, north.cargo)) })
	saved := ask(north, func() []byte { data, _ := snapshots.Marshal(north.room.DB()); return data })
	before := ask(north, line.Now)
	north.do(func(*database.DB) {})
	require.NoError(t, north.send("ark", "south"))
	south.await("ark")
	after := ask(north, line.Now)
	north.do(func(*database.DB) {})
	north.spawn("mistake", 1)

	try := func(fn func() error) error { return north.room.Do(t.Context(), fn) }
	require.ErrorIs(t, try(func() error { return line.Rewind(before) }), timeline.ErrWindow)
	require.NoError(t, try(func() error { _, _, err := timeline.Past(north.cargo, ships.Forge("ark"), before); return err }))
	require.NoError(t, try(func() error { return line.Rewind(after) }))
	require.ErrorContains(t, try(func() error { return snapshots.Unmarshal(north.room.DB(), saved) }), "would be lost or doubled")
	assert.Zero(t, north.count())
}

func TestSavingGivesARoomItsOptions(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	north := p.open("north")
	north.spawn("ark", 1)
	require.NoError(t, north.send("ark", "south"))

	room, err := app.NewRoom(app.Name("south"), app.OnDemand(), app.Logger(quiet()))
	require.NoError(t, err)
	south := &zone{harbour: h, room: room}
	_, err = cluster.Attach(room, p.Node, cluster.Saving(snapshots.Drop("cluster_test.Cargo")))
	require.NoError(t, err)
	require.NoError(t, room.Start())
	south.await("ark")
}

func TestWhatIsPutUnderASentEntityFindsItGone(t *testing.T) {
	north := newHarbour(t).join().open("north")
	north.do(func(db *database.DB) {
		ship, quay := db.Spawn(), db.Spawn()
		crate := db.Spawn(north.tree.Under(quay))
		db.Hold()
		check(north.gate.Send(ship, "south"))
		db.Spawn(north.tree.Under(ship))
		check(north.tree.SetParent(crate, ship)) // it is judged in its turn
		db.Release()
		assert.ElementsMatch(t, []core.Key{quay, crate}, slices.Collect(db.All()))
		assert.Equal(t, []core.Key{crate}, slices.Collect(north.tree.Children(quay)))
	})
}
