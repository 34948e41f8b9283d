package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/cluster"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func TestARoomHasOneOwnerWhomAllCanFind(t *testing.T) {
	h := newHarbour(t)
	nodes := []*process{h.join(), h.join(), h.join(), h.join()}
	errs := make([]error, len(nodes))
	var opening sync.WaitGroup
	for i, p := range nodes {
		opening.Go(func() { _, errs[i] = p.tryOpen(t.Context(), "north") })
	}
	opening.Wait()
	var owners []cluster.Location
	for i, err := range errs {
		if err == nil {
			owners = append(owners, cluster.Location{Room: "north", Address: nodes[i].address, Term: 1})
		} else {
			require.ErrorIs(t, err, cluster.ErrOwned)
		}
	}
	require.Len(t, owners, 1)
	for _, p := range append(nodes, h.join()) {
		assert.Equal(t, owners, p.Locations())
		_, err := p.tryOpen(t.Context(), "north")
		require.ErrorIs(t, err, cluster.ErrOwned)
		_, found := p.Locate("south")
		assert.False(t, found)
	}
}

func TestACleanShutdownHandsEverythingOver(t *testing.T) {
	h := newHarbour(t)
	first, second := h.join(), h.join()
	resumed := second.standBy()
	for i := range 10 {
		first.open(fmt.Sprint("room", i)).spawn("ark", i)
	}
	require.NoError(t, first.Close())
	for range 10 {
		z := next(t, resumed)
		cargo := ask(z, func() Cargo { c, _ := z.cargo.Get(ships.Forge("ark")); return c })
		assert.Equal(t, z.room.Name(), fmt.Sprint("room", cargo.Tons))
		at, _ := second.Locate(z.room.Name())
		assert.Equal(t, cluster.Location{Room: z.room.Name(), Address: second.address, Term: 2}, at)
	}
	_, err := first.tryOpen(t.Context(), "late")
	require.ErrorIs(t, err, cluster.ErrClosed)
}

// As in a rolling deployment, the room is handed over twice within a lease.
func TestANodeThatLostARoomToAnotherTakesItWhenThatOneStops(t *testing.T) {
	h := newHarbour(t)
	first, winner, loser := h.join(), h.join(), h.join(cluster.Lease(time.Minute))
	ctx, cancel := context.WithTimeout(t.Context(), patience/2)
	defer cancel()
	first.open("north")
	asked, lost, results := make(chan bool, 1), make(chan bool), make(chan error, 2)
	loser.StandBy(func(_ context.Context, room string) error {
		asked <- true
		select {
		case <-lost:
		case <-ctx.Done():
		}
		_, err := loser.tryOpen(ctx, room)
		results <- err
		return err
	})
	require.NoError(t, first.Close())
	next(t, asked)
	winner.open("north")
	close(lost)
	require.ErrorIs(t, next(t, results), cluster.ErrOwned)

	require.NoError(t, winner.Close())
	require.NoError(t, next(t, results))
}

func TestADeadOwnersRoomResumesFromItsLastSave(t *testing.T) {
	h := newHarbour(t)
	first := h.joinMortal()
	z := first.open("north")
	z.spawn("saved", 1)
	require.NoError(t, z.save())
	z.spawn("unsaved", 1)
	first.kill()
	z = next(t, h.join().standBy())
	assert.True(t, z.has("saved"))
	assert.False(t, z.has("unsaved"))
}

func TestAFrozenOwnerPausesAndCannotCommit(t *testing.T) {
	h := newHarbour(t)
	first := h.joinMortal()
	old := first.open("north")
	require.NoError(t, old.save())
	first.wire.hold(true)
	old.spawn("stale", 1)
	require.NoError(t, old.send("stale", "south"))
	late := ask(old, old.gate.Saver().Begin)
	h.until("the old owner pauses", old.room.Paused)

	second := h.join()
	z := next(t, second.standBy())
	z.spawn("fresh", 1)
	require.NoError(t, z.save())
	before := h.record("north")
	first.wire.hold(false)
	require.ErrorIs(t, next(t, late), cluster.ErrFenced)
	next(t, old.room.Done())
	require.ErrorIs(t, old.room.Err(), cluster.ErrFenced)
	assert.Equal(t, before, h.record("north"))
	assert.Zero(t, h.messages("shoal_handoffs"))
	assert.Greater(t, ask(z, z.gate.Term), old.gate.Term())
}

func TestAnOutageOfNATSPausesRoomsAndLosesNothing(t *testing.T) {
	h := newHarbour(t)
	first, second := h.join(cluster.Lease(6*shortLease)), h.joinMortal()
	z, resumed := first.open("north"), second.standBy()
	z.spawn("unsaved", 1)
	h.restart(func() {
		h.until("the room pauses", z.room.Paused)
		first.wire.hold(true) // the other is first to be back, and finds the owner silent for a whole lease
	})
	second.open("south")
	first.wire.hold(false)
	h.until("the room goes on", func() bool { return !z.room.Paused() })
	require.NoError(t, z.save())
	assert.True(t, z.has("unsaved"))
	assert.Empty(t, resumed)
}

func TestAWriteWhoseAnswerIsLostFencesNobody(t *testing.T) {
	h := newHarbour(t)
	p := h.join(cluster.Lease(4 * shortLease))
	sprung := p.wire.set(trap{text: "PUB $KV.shoal_rooms.room.north", deliver: true})
	z := p.open("north")
	next(t, sprung)
	sprung = p.wire.set(trap{text: `"snapshots":`, deliver: true})
	require.NoError(t, z.save())
	next(t, sprung)
	assert.EqualValues(t, 1, ask(z, z.gate.Term))
	require.NoError(t, z.room.Close())
}

func TestARoomThatFailsIsResumed(t *testing.T) {
	h := newHarbour(t)
	z := h.join().open("north")
	z.spawn("saved", 1)
	require.NoError(t, z.save())
	z.spawn("unsaved", 1)
	z.room.Fail(errors.New("a bug"))
	z = next(t, h.join().standBy())
	assert.Equal(t, 1, z.count())
}

func TestARoomThatCannotStartIsLeftAsItWas(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	broken := app.System("broken", func() app.Logic {
		return app.Logic{Start: func(*app.Scope) error { return errors.New("a bug") }}
	})
	_, err := p.tryOpen(t.Context(), "new", broken)
	require.ErrorContains(t, err, "a bug")
	assert.Equal(t, listing{Retired: true}, h.record("new"))

	require.NoError(t, p.open("old").room.Close())
	before := h.record("old")
	_, err = p.tryOpen(t.Context(), "old", broken)
	require.ErrorContains(t, err, "a bug")
	assert.Equal(t, before, h.record("old"))
}

func TestARetiredRoomRestsUntilItIsOpenedOrDeleted(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	retire := func(z *zone) {
		z.gate.Retire()
		next(t, z.room.Done())
		require.NoError(t, z.room.Err())
	}
	match, lobby := p.open("match"), p.open("lobby")
	match.spawn("winner", 1)
	require.ErrorContains(t, p.Delete(t.Context(), "match"), "it has not been retired")
	retire(match)

	lobby.spawn("latecomer", 1)
	require.NoError(t, lobby.send("latecomer", "match"))
	require.NoError(t, lobby.room.Close())
	require.ErrorContains(t, p.Delete(t.Context(), "match"), "hand-offs are waiting")
	lobby = next(t, h.join().standBy())
	assert.Equal(t, "lobby", lobby.room.Name())
	assert.Empty(t, h.record("match").Holder)

	h.until("the lobby has published again", func() bool { return lobby.gate.PendingCount() == 0 })
	retire(lobby)
	match = p.open("match")
	lobby = p.open("lobby")
	lobby.drainInto(match)
	assert.Equal(t, 2, match.count())
	retire(lobby)
	retire(match)
	for _, room := range []string{"match", "lobby", "never"} {
		require.NoError(t, p.Delete(t.Context(), room))
	}
	assert.Zero(t, h.messages("OBJ_shoal_snapshots"))
	assert.Zero(t, p.open("match").count())
}

func TestALargeWorldIsSavedInChunks(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	z, notes := p.open("north"), strings.Repeat("log ", 1<<20)
	z.do(func(db *database.DB) { db.Spawn(database.Named(ships.Forge("ark")), z.cargo.Of(Cargo{Notes: notes})) })
	require.NoError(t, z.room.Close())
	z = p.open("north")
	assert.Len(t, ask(z, func() Cargo { c, _ := z.cargo.Get(ships.Forge("ark")); return c }).Notes, len(notes))
}

func TestADamagedSnapshotIsPassedOverAndTwoStopTheStart(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	z := p.open("north")
	z.spawn("older", 1)
	require.NoError(t, z.save())
	z.spawn("newer", 1)
	require.NoError(t, z.room.Close())
	listed := h.record("north").Snapshots
	chunk := func(i int) string { return "$O.shoal_snapshots.C." + listed[i].NUID }
	h.damage("north")
	_, err := h.js.Publish(t.Context(), chunk(0), []byte("rot"))
	require.NoError(t, err)

	z = p.open("north")
	assert.Equal(t, 1, z.count())
	require.NoError(t, z.room.Close())
	assert.Equal(t, listed[1], h.record("north").Snapshots[1], "the sound one stays beside the new")

	h.damage("north")
	require.NoError(t, h.stream("OBJ_shoal_snapshots").Purge(t.Context(), jetstream.WithPurgeSubject(chunk(1))))
	_, err = p.tryOpen(t.Context(), "north")
	require.ErrorIs(t, err, snapshots.ErrCorrupt)
}

func TestOnlyTwoSnapshotsStayAndASweepTakesStrays(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	z := p.open("north")
	for range 5 {
		require.NoError(t, z.save())
	}
	const perSnapshot = 2 // a chunk and a name
	h.until("the old ones are gone", func() bool { return h.messages("OBJ_shoal_snapshots") == 2*perSnapshot })
	objects, err := h.js.ObjectStore(t.Context(), "shoal_snapshots")
	require.NoError(t, err)
	_, err = objects.PutString(t.Context(), "north.uncommitted", "stray")
	require.NoError(t, err)

	var strays map[string]uint64
	h.until("a sweep", func() bool { strays, err = p.Sweep(t.Context(), nil); return err == nil })
	assert.Equal(t, 3*perSnapshot, h.messages("OBJ_shoal_snapshots"), "it may be about to be committed")
	h.until("a second sweep", func() bool { _, err = p.Sweep(t.Context(), strays); return err == nil })
	assert.Equal(t, 2*perSnapshot, h.messages("OBJ_shoal_snapshots"))
}

func TestARecordThatCannotBeReadIsLeftAlone(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	for text, want := range map[string]string{`{"version":2}`: "use a later release", `[`: "cannot be read", `{"version":1}`: "is not a room's"} {
		_, err := h.js.Publish(t.Context(), "$KV.shoal_rooms.room.north", []byte(text))
		require.NoError(t, err)
		_, err = p.tryOpen(t.Context(), "north")
		require.ErrorContains(t, err, want)
		_, err = p.Sweep(t.Context(), nil)
		require.Error(t, err)
	}
}

func TestAHostResumesRoomsWithItsCommonOptions(t *testing.T) {
	h := newHarbour(t)
	z := h.join().open("north")
	z.spawn("ark", 1)
	var rooms *app.Rooms
	host := fxtest.New(t, fx.NopLogger, fx.Supply(h.connect(h.server.URL())), cluster.Host(), fx.Populate(&rooms),
		app.Host(app.Share[*cluster.Node](), cluster.Plugin(), app.Component[Cargo]())).RequireStart()
	require.NoError(t, z.room.Close())
	h.until("the host has the room", func() bool { return len(rooms.List()) == 1 })
	room := rooms.List()[0]
	count, err := app.Call(context.Background(), room, func() (int, error) { return room.DB().Count(), nil })
	require.NoError(t, err)
	assert.Equal(t, 1, count)
	host.RequireStop()
	assert.Empty(t, h.record("north").Holder)
}

func TestAHungRoomOfAHostIsNamedAndHoldsUpNoOther(t *testing.T) {
	h := newHarbour(t)
	var rooms *app.Rooms
	var node *cluster.Node
	host := fxtest.New(t, fx.NopLogger, fx.Supply(h.connect(h.server.URL())), cluster.Host(), fx.Populate(&rooms, &node),
		app.Host(app.Share[*cluster.Node](), app.OnDemand(), app.Logger(slog.New(slog.DiscardHandler)))).RequireStart()
	release := make(chan struct{})
	hang := app.System("hang", func() app.Logic { return app.Task(func(core.Step) { <-release }) }, app.In(app.Shutdown))
	for name, options := range map[string][]fx.Option{"local": nil, "north": {cluster.Plugin()}, "hung": {cluster.Plugin(), hang}} {
		_, err := rooms.Open(t.Context(), name, options...)
		require.NoError(t, err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	require.ErrorIs(t, host.Stop(ctx), context.DeadlineExceeded)
	h.until("only the hung room is left", func() bool { return len(rooms.List()) == 1 })
	assert.Empty(t, h.record("north").Holder)
	require.ErrorContains(t, rooms.Shutdown(ctx), `room "hung": it has not finished stopping`)
	close(release)
	require.NoError(t, node.Close())
}
