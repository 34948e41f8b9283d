package cluster_test

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/cluster"
	"github.com/shoal-ecs/shoal/plugins/cluster/embedded"
)

// restart stops the server, calls meanwhile, and starts it on the same port.
func (h *harbour) restart(meanwhile func()) {
	address, err := url.Parse(h.server.URL())
	require.NoError(h, err)
	port, err := strconv.Atoi(address.Port())
	require.NoError(h, err)
	h.server.Close()
	meanwhile()
	h.start(embedded.Port(port))
}

func (h *harbour) resize(stream string, change func(*jetstream.StreamConfig)) {
	config := h.stream(stream).CachedInfo().Config
	change(&config)
	_, err := h.js.UpdateStream(h.Context(), config)
	require.NoError(h, err)
}

func TestASaveBeforeTheLoadIsRefused(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	z := p.open("north")
	z.spawn("ark", 1)
	require.NoError(t, z.room.Close())
	_, err := p.tryOpen(t.Context(), "north", app.System("eager", func(gate *cluster.Gate) app.Logic {
		return app.Logic{Start: func(*app.Scope) error { return <-gate.Saver().Begin() }}
	}))
	require.ErrorContains(t, err, "the room has not loaded its world")
	assert.True(t, p.open("north").has("ark"))
}

func TestANodeThatIsSlowToResumeARoomDoesNotBringItBack(t *testing.T) {
	h := newHarbour(t)
	p, slow := h.join(), h.join()
	require.NoError(t, p.open("match").room.Close())
	asked, proceed, results := make(chan bool), make(chan bool), make(chan error, 2)
	stop := slow.StandBy(func(_ context.Context, room string) error {
		for range 2 {
			asked <- true
			<-proceed
			_, err := slow.tryOpen(t.Context(), room)
			results <- err
		}
		return nil
	})
	next(t, asked)
	stop()
	z := p.open("match")
	z.gate.Retire()
	next(t, z.room.Done())
	assert.Equal(t, []string{"match"}, p.Retired())
	proceed <- true
	next(t, asked)
	require.NoError(t, p.Delete(t.Context(), "match"))
	proceed <- true
	for range 2 {
		require.ErrorContains(t, next(t, results), "retired or deleted since")
	}
	assert.Empty(t, p.Retired())
}

func TestNothingIsPublishedWhileSavesFail(t *testing.T) {
	h := newHarbour(t)
	p := h.joinMortal()
	north, south := p.open("north"), p.open("south")
	north.spawn("ark", 1)
	h.resize("OBJ_shoal_snapshots", func(c *jetstream.StreamConfig) { c.MaxBytes = 1 })
	require.NoError(t, north.send("ark", "south"))
	for range 4 {
		require.ErrorContains(t, next(t, north.errors), "maximum bytes exceeded")
	}
	assert.Zero(t, h.messages("shoal_handoffs"))
	h.resize("OBJ_shoal_snapshots", func(c *jetstream.StreamConfig) { c.MaxBytes = -1 })
	south.await("ark")
}

func TestAMessageIsPurgedOnlyWhenBothSnapshotsHaveIt(t *testing.T) {
	h := newHarbour(t)
	victim, survivor := h.joinMortal(), h.join()
	north, south := survivor.open("north"), victim.open("south")
	require.NoError(t, south.save())
	// The room is not stopped, since its last save would hide a purge that came too soon.
	purged := victim.wire.set(trap{text: "PUB $JS.API.STREAM.PURGE.shoal_handoffs", deliver: true, fatal: true})
	north.spawn("ark", 1)
	require.NoError(t, north.send("ark", "south"))
	next(t, purged)
	h.until("the purge is done", func() bool { return h.stream("shoal_handoffs").CachedInfo().State.FirstSeq > 1 })
	victim.kill()
	h.damage("south")
	assert.True(t, next(t, survivor.standBy()).has("ark"))
}

func TestACleanStopLeavesNothingToSendAgain(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	north := p.open("north")
	north.spawn("ark", 1)
	require.NoError(t, north.send("ark", "south"))
	require.NoError(t, north.room.Close())
	require.NoError(t, p.open("north").room.Close())
	assert.Equal(t, 1, h.messages("shoal_handoffs"))
	require.ErrorIs(t, p.Delete(t.Context(), "south"), cluster.ErrInUse)
}

func TestARoomThatFailsAsItRetiresIsResumed(t *testing.T) {
	h := newHarbour(t)
	z := h.join().open("match")
	h.resize("OBJ_shoal_snapshots", func(c *jetstream.StreamConfig) { c.MaxBytes = 1 })
	z.gate.Retire()
	next(t, z.room.Done())
	require.ErrorContains(t, z.room.Err(), "maximum bytes exceeded")
	assert.Equal(t, listing{}, h.record("match"))
}

func TestARoomWhoseEntryGoesBackIsNotStuck(t *testing.T) {
	h := newHarbour(t)
	p, other := h.joinMortal(), h.joinMortal()
	z := p.open("north")
	z.spawn("ark", 1)
	require.NoError(t, z.save())
	backup := filepath.Join(t.TempDir(), "backup")
	h.restart(func() { require.NoError(t, os.CopyFS(backup, os.DirFS(h.folder))) })
	for range 20 {
		require.NoError(t, z.save())
	}
	h.restart(func() { h.folder = backup })
	next(t, z.room.Done())
	require.ErrorIs(t, z.room.Err(), cluster.ErrFenced)
	assert.True(t, next(t, other.standBy()).has("ark"))
}

func TestALapsedLeaseKeepsTheRoomPaused(t *testing.T) {
	h := newHarbour(t)
	p := h.joinMortal()
	z := p.open("north")
	p.wire.hold(true)
	h.until("the room pauses", z.room.Paused)
	z.room.Resume()
	h.until("it pauses again", z.room.Paused)
	p.wire.hold(false)
	h.until("it goes on", func() bool { return !z.room.Paused() })
}

func TestAnObjectThatDoesNotReadBackIsNotCommitted(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	z := p.open("north")
	z.do(func(db *database.DB) { db.Spawn(z.cargo.Of(Cargo{Notes: strings.Repeat("x", 16<<20)})) })
	// As a chunk that the client has sent again would, this lands among those of the first try.
	var once sync.Once
	_, err := h.js.Conn().Subscribe("$O.shoal_snapshots.C.*", func(m *nats.Msg) {
		once.Do(func() { assert.NoError(t, h.js.Conn().Publish(m.Subject, []byte("out of turn"))) })
	})
	require.NoError(t, errors.Join(err, h.js.Conn().Flush()))
	require.NoError(t, z.room.Close())
	assert.Equal(t, 1, p.open("north").count())
}

func TestAHandOffOfALaterVersionWaits(t *testing.T) {
	h := newHarbour(t)
	message, err := cbor.Marshal(map[string]any{"version": 2, "handoffs": "of another form"})
	require.NoError(t, err)
	p := h.join()
	_, err = h.js.Publish(t.Context(), "shoal.handoff.north", message)
	require.NoError(t, err)
	z := p.open("north")
	require.ErrorContains(t, next(t, z.errors), "needs a later release")
	require.NoError(t, z.room.Close())
	assert.Equal(t, 1, h.messages("shoal_handoffs"))
}

func TestASweepTakesMarkersAndSparesRoomsOfTheSameName(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	for _, room := range []string{"gone", "again"} {
		z := p.open(room)
		z.gate.Retire()
		next(t, z.room.Done())
		require.NoError(t, p.Delete(t.Context(), room))
	}
	p.open("again")
	h.until("only the pulse and one room are left", func() bool {
		_, err := p.Sweep(t.Context(), nil)
		return err == nil && h.messages("KV_shoal_rooms") == 2
	})
	assert.NotEmpty(t, h.record("again").Holder)
}
