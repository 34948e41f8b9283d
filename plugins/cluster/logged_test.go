package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/cluster"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// logging has the rooms that the process opens from now on kept in commit logs.
func (p *process) logging(options ...commits.Option) *process {
	p.roomOptions = []cluster.RoomOption{cluster.Commits(options...)}
	return p
}

// commit spawns a ship, and waits until that is durable.
func (z *zone) commit(name string) error {
	return z.gate.Log().Do(z.Context(), func() error {
		z.room.DB().Spawn(database.Named(ships.Forge(name)), z.cargo.Of(Cargo{Tons: 1}))
		return nil
	})
}

func TestAFailOverLosesNothingThatWasAcknowledged(t *testing.T) {
	h := newHarbour(t)
	victim, survivor := h.joinMortal().logging(), h.join().logging()
	var log *commits.Log
	z := victim.open("north", fx.Populate(&log))
	buy := func(z *zone, log *commits.Log, id int) {
		count, err := commits.Request(t.Context(), log, fmt.Sprint(id), func() (int, error) {
			z.room.DB().Spawn()
			return z.room.DB().Count(), nil
		})
		require.NoError(t, err)
		require.Equal(t, id+1, count)
	}
	for id := range 50 {
		buy(z, log, id)
	}
	victim.kill()

	z = next(t, survivor.standBy())
	buy(z, z.gate.Log(), 49)
	assert.Equal(t, 50, z.count())
	where, _ := survivor.Locate("north")
	assert.Equal(t, cluster.Location{Room: "north", Address: survivor.address, Term: 2}, where)
	assert.Zero(t, h.messages("OBJ_shoal_snapshots"))
}

func TestAFrozenOwnerCannotCommitToTheLog(t *testing.T) {
	h := newHarbour(t)
	frozen, other := h.joinMortal().logging(), h.join().logging()
	old := frozen.open("north")
	require.NoError(t, old.commit("ark"))
	frozen.wire.hold(true)
	late := make(chan error, 1)
	go func() { late <- old.commit("ghost") }()
	z := next(t, other.standBy())
	frozen.wire.hold(false)
	require.ErrorIs(t, next(t, late), commits.ErrUncertain)
	next(t, old.room.Done())
	require.ErrorIs(t, old.room.Err(), cluster.ErrFenced)

	require.NoError(t, z.commit("tug"))
	other.kill()
	z = h.joinMortal().logging().reopen("north")
	assert.Equal(t, []bool{true, true, false}, []bool{z.has("ark"), z.has("tug"), z.has("ghost")})
}

// reopen waits until a room's last owner has lost it.
func (p *process) reopen(name string, options ...fx.Option) (z *zone) {
	p.Helper()
	err := cluster.ErrOwned
	p.until("the lease runs out", func() bool {
		z, err = p.tryOpen(p.Context(), name, options...)
		return !errors.Is(err, cluster.ErrOwned)
	})
	require.NoError(p, err)
	return z
}

func TestAnOwnerThatFrozeBeforeOpeningTheLogDoesNotFenceItsSuccessor(t *testing.T) {
	h := newHarbour(t)
	frozen, other := h.joinMortal().logging(), h.joinMortal().logging()
	require.NoError(t, frozen.open("north").room.Close())
	sprung, result := frozen.wire.set(trap{text: "STREAM.MSG.GET.shoal_commits", late: true}), make(chan error)
	go func() { _, err := frozen.tryOpen(t.Context(), "north"); result <- err }()
	next(t, sprung)
	z := other.reopen("north")
	frozen.wire.hold(false)
	require.ErrorIs(t, next(t, result), cluster.ErrFenced)
	require.NoError(t, z.commit("ark"))
}

func TestARoomThatHasMovedToTheLogIsRefusedWithoutIt(t *testing.T) {
	h := newHarbour(t)
	old, p := h.join(), h.join().logging()
	z := old.open("north", app.Component[Contraband]())
	z.do(func(db *database.DB) {
		db.Spawn(database.Named(ships.Forge("ark")), database.Register[Contraband](db).Of(Contraband{1}))
	})
	require.NoError(t, z.room.Close())

	_, err := p.tryOpen(t.Context(), "north")
	require.ErrorContains(t, err, "Contraband")
	require.NoError(t, old.open("north", app.Component[Contraband]()).room.Close(), "a start that fails moves nothing")

	z = p.open("north", app.Component[Contraband]())
	assert.True(t, z.has("ark"))
	assert.Zero(t, h.messages("OBJ_shoal_snapshots"))
	require.ErrorContains(t, z.save(), "the room is kept in a commit log")
	require.NoError(t, z.room.Close())
	_, err = old.tryOpen(t.Context(), "north", app.Component[Contraband]())
	require.ErrorContains(t, err, "give cluster.Plugin the option cluster.Commits")
	assert.Equal(t, 2, h.version("north"), "release 1 refuses any but 1")

	require.NoError(t, h.stream("shoal_commits").Purge(t.Context()))
	_, err = p.tryOpen(t.Context(), "north", app.Component[Contraband]())
	require.ErrorIs(t, err, snapshots.ErrCorrupt)
}

func TestAMoveThatIsCutShortLeavesTheRoomInItsSnapshots(t *testing.T) {
	h := newHarbour(t)
	old, victim := h.joinMortal(), h.joinMortal().logging()
	require.NoError(t, old.open("north").room.Close())
	sprung := victim.wire.set(trap{text: `"log":true`, fatal: true})
	go func() { <-sprung; victim.conn.Close() }()
	_, err := victim.tryOpen(t.Context(), "north")
	require.Error(t, err)

	z := old.reopen("north")
	z.spawn("ark", 1)
	require.NoError(t, z.room.Close())
	assert.Equal(t, 1, h.version("north"))
	p := h.join().logging()
	require.NoError(t, p.open("north").room.Close())
	assert.True(t, p.open("north").has("ark"))
}

func TestAHandOffWritesNoMoreToTheLogsThanItsEntity(t *testing.T) {
	h := newHarbour(t)
	p := h.join().logging()
	north, south, plain := p.open("north"), p.open("south"), h.join().open("plain")
	for _, z := range []*zone{north, south} {
		z.fill(1 << 20)
		require.NoError(t, z.commit(z.room.Name()))
	}
	before := h.stream("shoal_commits").CachedInfo().State.Bytes
	require.NoError(t, north.send("north", "south"))
	south.await("north")
	require.NoError(t, south.commit("after"))
	assert.InDelta(t, before, h.stream("shoal_commits").CachedInfo().State.Bytes, 20_000)
	assert.Zero(t, h.messages("OBJ_shoal_snapshots"))

	south.drainInto(plain)
	plain.drainInto(north)
}

func TestALoggedHandOffSurvivesADeathAtEveryStep(t *testing.T) {
	steps := map[string]trap{
		"sender commits":          {text: "shoal parcel"},
		"sender publishes":        {text: "PUB shoal.handoff.south"},
		"sender nudges":           {text: "PUB shoal.nudge.south"},
		"receiver commits":        {text: "precious"},
		"receiver purges":         {text: "PUB $JS.API.STREAM.PURGE.shoal_handoffs"},
		"receiver trims at close": {text: "PUB $JS.API.STREAM.PURGE.shoal_commits"},
	}
	t.Parallel()
	for name, step := range steps {
		for _, delivered := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/", delivered), func(t *testing.T) {
				h := newHarbour(t)
				victim, survivor := h.join(cluster.Lease(shortLease/2)).logging(), h.joinMortal().logging()
				sender, receiver, dying := survivor, victim, "south"
				if strings.HasPrefix(name, "sender") {
					sender, receiver, dying = victim, survivor, "north"
				}
				zones := map[string]*zone{"north": sender.open("north"), "south": receiver.open("south")}
				north := zones["north"]
				north.do(func(db *database.DB) {
					db.Spawn(database.Named(ships.Forge("ark")), north.cargo.Of(Cargo{Notes: "precious"}))
				})
				require.NoError(t, north.commit("tug"))
				step.deliver, step.fatal = delivered, true
				sprung := victim.wire.set(step)
				require.NoError(t, north.send("ark", "south"))
				if strings.HasSuffix(name, "at close") {
					zones["south"].await("ark")
					zones["south"].room.Stop()
				}
				next(t, sprung)
				victim.kill()
				zones[dying] = survivor.reopen(dying)
				zones["north"].drainInto(zones["south"])
				left := name != "sender commits" || delivered
				assert.Equal(t, []bool{!left, left}, []bool{zones["north"].has("ark"), zones["south"].has("ark")})
				assert.Empty(t, ask(zones["south"], zones["south"].gate.Refused), "a second copy would be refused for its name")
			})
		}
	}
}

func TestNothingIsAcknowledgedOrPublishedWhileTheLogsAreFull(t *testing.T) {
	h := newHarbour(t)
	p := h.joinMortal().logging()
	north, south := p.open("north"), p.open("south")
	require.NoError(t, north.commit("ark"))
	h.resize("shoal_commits", func(c *jetstream.StreamConfig) {
		c.MaxBytes = int64(h.stream("shoal_commits").CachedInfo().State.Bytes) + 1
	})
	require.NoError(t, north.send("ark", "south"))
	require.ErrorContains(t, next(t, north.errors), "NATS has no space for the commit")
	require.ErrorIs(t, north.commit("tug"), commits.ErrUnavailable)
	assert.Zero(t, h.messages("shoal_handoffs"))
	h.resize("shoal_commits", func(c *jetstream.StreamConfig) { c.MaxBytes = -1 })
	south.await("ark")
	require.NoError(t, north.commit("tug"))
}

func TestALoggedRoomKeepsWhatItRefusedAndTakesTheLogsOptions(t *testing.T) {
	h := newHarbour(t)
	victim := h.joinMortal().logging()
	north, south := h.join().logging(commits.Saving(snapshots.Transient[Cargo]())).open("north"), victim.open("south")
	require.NoError(t, south.commit("ark"))
	north.spawn("ark", 7)
	require.NoError(t, north.send("ark", "south"))
	require.ErrorIs(t, next(t, south.errors), cluster.ErrSetAside)
	h.until("the message is purged", func() bool { return h.messages("shoal_handoffs") == 0 })
	victim.kill()

	south = h.join().logging().reopen("south")
	require.Len(t, ask(south, south.gate.Refused), 1)
	south.do(func(db *database.DB) {
		db.Clear()
		south.gate.Retry()
		assert.True(t, db.Alive(ships.Forge("ark")))
		assert.Zero(t, south.cargo.Count())
	})
}

func TestALoggedRoomRetiresWithNothingLeftToSendAndIsDeleted(t *testing.T) {
	h := newHarbour(t)
	p := h.join().logging()
	lastWord := app.System("evacuate", func(gate *cluster.Gate) app.Logic {
		return app.Task(func(core.Step) { assert.NoError(t, gate.Send(ships.Forge("ark"), "south")) })
	}, app.In(app.Shutdown))
	z := p.open("match", lastWord)
	require.NoError(t, errors.Join(z.commit("ark"), z.commit("wreck")))
	z.gate.Retire()
	next(t, z.room.Done())
	require.NoError(t, z.room.Err())
	assert.Equal(t, []string{"match"}, p.Retired())

	z = p.open("match")
	z.gate.Retire()
	next(t, z.room.Done())
	assert.Equal(t, 1, h.messages("shoal_handoffs"))
	require.NoError(t, p.Delete(t.Context(), "match"))
	assert.Zero(t, h.messages("shoal_commits"))
	assert.Zero(t, p.open("match").count())
}

func TestASweepTakesOnlyTheLogsOfRoomsThatAreGone(t *testing.T) {
	h := newHarbour(t)
	p := h.join().logging()
	require.NoError(t, p.open("north").room.Close())
	require.NoError(t, p.session().Write(t.Context(), batchOf(1, 10)))
	kept := h.messages("shoal_commits")
	_, err := h.js.Publish(t.Context(), "shoal.commits.room.GONE", []byte("left by a crash"))
	require.NoError(t, err)
	var strays map[string]uint64
	h.until("it is swept", func() bool {
		strays, _ = p.Sweep(context.Background(), strays)
		return h.messages("shoal_commits") <= kept
	})
	assert.Equal(t, kept, h.messages("shoal_commits"))
}

func TestAFailOverOnThreeServersSurvivesTheLossOfTheLogsLeader(t *testing.T) {
	t.Parallel()
	servers := startThree(t, 1<<30)
	var urls []string
	for _, s := range servers {
		urls = append(urls, s.ClientURL())
	}
	all := strings.Join(urls, ",")
	h := harbourAt(t, all)
	victim, survivor := h.joinAt(all, cluster.Lease(2*shortLease)).logging(), h.joinAt(all, cluster.Lease(2*shortLease)).logging()
	z := victim.open("north")
	z.fill(1 << 20)
	logs := h.stream("shoal_commits").CachedInfo()
	assert.Equal(t, 3, logs.Config.Replicas)
	assert.EqualValues(t, 256<<20, logs.Config.MaxBytes)

	acknowledged, ended := make(chan int), make(chan error, 1)
	go func() {
		defer close(acknowledged)
		for n := 0; ; n++ {
			if err := z.commit(fmt.Sprint(n)); err != nil {
				ended <- err
				return
			}
			acknowledged <- n
		}
	}()
	last := 0
	for last = range acknowledged {
		switch last {
		case 20: // the next commits are under way as the leader goes, and wait for the election
			go servers[slices.IndexFunc(servers, func(s *server.Server) bool { return s.Name() == logs.Cluster.Leader })].Shutdown()
		case 200:
			go victim.conn.Close()
		}
	}
	require.GreaterOrEqual(t, last, 200, next(t, ended))

	z = next(t, survivor.standBy())
	for n := range last + 1 {
		require.True(t, z.has(fmt.Sprint(n)), n)
	}
	assert.InDelta(t, 1+last+1, z.count(), 1, "the last call may have been durable")
	require.NoError(t, z.commit("after"))
}

func TestTheLogsHaveALimitBesideStreamsThatHaveNone(t *testing.T) {
	t.Parallel()
	url := serveThree(t, 1<<30)
	h := harbourAt(t, url)
	_, err := h.js.CreateObjectStore(t.Context(), jetstream.ObjectStoreConfig{Bucket: "shoal_snapshots", Replicas: 3})
	require.NoError(t, err)
	h.joinAt(url).logging().open("north")
	assert.EqualValues(t, 256<<20, h.stream("shoal_commits").CachedInfo().Config.MaxBytes)
}

func TestALogThatIsTooLargeForTheServersFailsAlone(t *testing.T) {
	t.Parallel()
	url := serveThree(t, 96<<20)
	p := harbourAt(t, url).joinAt(url).logging()
	north, south := p.open("north"), p.open("south")
	north.fill(20 << 20)
	require.ErrorContains(t, north.commit("ark"), "NATS has no space")
	require.NoError(t, south.commit("ark"))
	south.drainInto(p.open("west"))
}
