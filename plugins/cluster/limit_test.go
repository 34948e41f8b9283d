package cluster_test

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/cluster"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func TestAnOutboxIsLimitedInBytes(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	z, notes := p.open("north"), strings.Repeat("x", 511<<10)
	var err error
	z.do(func(db *database.DB) {
		for range 100 {
			if err = z.gate.Send(db.Spawn(z.cargo.Of(Cargo{Notes: notes})), "south"); err != nil {
				break
			}
		}
		assert.Equal(t, []int{65, 1}, []int{z.gate.PendingCount(), db.Count()})
		z.room.Fail(err) // which spares the test the saves
	})
	require.ErrorIs(t, err, cluster.ErrFull)
}

func TestARoomWithTooManyRefusalsLeavesTheRestWaiting(t *testing.T) {
	h := newHarbour(t)
	p := h.joinMortal()
	publish := func(from, to int) {
		var handOffs []map[string]any
		for number := from; number <= to; number++ {
			handOffs = append(handOffs, map[string]any{"number": number, "parcel": []byte("rot")})
		}
		message, err := cbor.Marshal(map[string]any{"version": 1, "from": "west", "id": "WEST", "handoffs": handOffs})
		require.NoError(t, err)
		_, err = h.js.Publish(t.Context(), "shoal.handoff.north", message)
		require.NoError(t, err)
	}
	publish(1, 4096)
	publish(4097, 4099)
	z := p.open("north")
	refused := func() int { return len(ask(z, z.gate.Refused)) }
	h.until("the first message is refused", func() bool { return refused() >= 4096 })
	h.until("it is purged, and the second is not", func() bool { return h.messages("shoal_handoffs") <= 1 })
	assert.Equal(t, []int{4096, 1}, []int{refused(), h.messages("shoal_handoffs")})
	z.do(func(*database.DB) { z.gate.Discard(func(cluster.Refusal) bool { return true }) })
	h.until("the rest come", func() bool { return refused() == 3 })
}

func TestTheStreamsHaveTheStatedLimits(t *testing.T) {
	h := newHarbour(t)
	h.join()
	assert.EqualValues(t, 65536, h.stream("shoal_handoffs").CachedInfo().Config.MaxMsgsPerSubject)
	assert.EqualValues(t, 64<<20, h.stream("shoal_aside").CachedInfo().Config.MaxBytes)
	assert.Equal(t, jetstream.DiscardOld, h.stream("shoal_aside").CachedInfo().Config.Discard)
}

func TestRefusalsAreLimitedInBytes(t *testing.T) {
	h := newHarbour(t)
	p := h.join(cluster.Lease(time.Minute))
	for number := 1; number <= 65; number++ {
		message, err := cbor.Marshal(map[string]any{"version": 1, "from": "west", "id": "WEST", "handoffs": []map[string]any{
			{"number": number, "parcel": make([]byte, 512<<10)},
		}})
		require.NoError(t, err)
		_, err = h.js.Publish(t.Context(), "shoal.handoff.north", message)
		require.NoError(t, err)
	}
	fetched := p.wire.set(trap{text: `"seq":66`, late: true})
	z := p.open("north")
	next(t, fetched) // so the loop has been given all 65
	p.wire.hold(false)
	refused := func() int { return len(ask(z, z.gate.Refused)) }
	h.until("32 MiB are refused", func() bool { return refused() >= 64 })
	tick := ask(z, z.room.Now).Tick
	h.until("a whole tick passes", func() bool { return ask(z, z.room.Now).Tick > tick+1 })
	require.Equal(t, 64, refused())
	z.do(func(*database.DB) { z.gate.Discard(func(cluster.Refusal) bool { return true }) })
	h.until("the last comes", func() bool { return refused() == 1 })
	z.do(func(*database.DB) { z.room.Fail(assert.AnError) }) // which spares the test the saves
}

func TestASaveThatStallsNamesItsLimitAndTheRoomGoesOn(t *testing.T) {
	const limit = 200 * time.Millisecond
	for want, limits := range map[string]struct{ transfer, timeout time.Duration }{
		"the cluster's limit of 200ms": {limit, time.Hour},
		"snapshots.Timeout":            {time.Hour, limit},
	} {
		t.Run(want, func(t *testing.T) {
			h := newHarbour(t)
			p := h.join(cluster.TransferLimit(limits.transfer))
			room, err := app.NewRoom(app.Name("north"), app.OnDemand(), app.Logger(quiet()))
			require.NoError(t, err)
			z := &zone{harbour: h, room: room}
			z.gate, err = cluster.Attach(room, p.Node, cluster.Saving(snapshots.Timeout(limits.timeout)))
			require.NoError(t, err)
			require.NoError(t, room.Start())

			p.wire.hold(true)
			err = z.save()
			p.wire.hold(false)
			require.ErrorContains(t, err, `cannot save world "north": NATS did not finish within `+want)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			assert.Empty(t, h.record("north").Snapshots)
			h.until("a later save succeeds", func() bool { return z.save() == nil })
		})
	}
}

func TestALoadThatStallsNamesItsLimitAndLosesNothing(t *testing.T) {
	h := newHarbour(t)
	p, slow := h.join(), h.join(cluster.TransferLimit(200*time.Millisecond))
	p.open("north").retireWith("ark")
	slow.wire.set(trap{text: "GET.OBJ_shoal_snapshots", late: true})
	_, err := slow.tryOpen(t.Context(), "north", app.System("mender", func() app.Logic {
		return app.Logic{Stop: func() { slow.wire.hold(false) }} // so that the lease can be given up
	}))
	require.ErrorContains(t, err, "NATS did not finish within the cluster's limit of 200ms")
	assert.True(t, p.open("north").has("ark"))
}

func TestANodeSweepsByItself(t *testing.T) {
	h := newHarbour(t)
	h.join(cluster.Lease(shortLease), cluster.TransferLimit(10*time.Millisecond))
	objects, err := h.js.ObjectStore(t.Context(), "shoal_snapshots")
	require.NoError(t, err)
	_, err = objects.PutString(t.Context(), "north.uncommitted", "stray")
	require.NoError(t, err)
	h.until("the stray is gone", func() bool { return h.messages("OBJ_shoal_snapshots") == 0 })
}

func TestAServerMustTakeMessagesOf576KiB(t *testing.T) {
	t.Parallel()
	require.ErrorContains(t, tryJoin(t.Context(), serve(t, &server.Options{JetStream: true, MaxPayload: 576<<10 - 1})), "raise it to at least 589824")
	require.NoError(t, tryJoin(t.Context(), serve(t, &server.Options{JetStream: true, MaxPayload: 576 << 10})))
}

func TestJoinWarnsOfPingsThatAreTooRareForTheLease(t *testing.T) {
	h := newHarbour(t)
	other := newWire(t, strings.TrimPrefix(h.server.URL(), "nats://"))
	for interval, warns := range map[time.Duration]bool{time.Second: false, 2 * time.Second: true} {
		conn, err := cluster.Connect(h.server.URL()+","+other.url(), nats.PingInterval(interval))
		require.NoError(t, err)
		t.Cleanup(conn.Close)
		var log bytes.Buffer
		node, err := cluster.Join(t.Context(), conn, cluster.Logger(slog.New(slog.NewTextHandler(&log, nil))))
		require.NoError(t, err)
		require.NoError(t, node.Close())
		assert.Equal(t, warns, strings.Contains(log.String(), "lower nats.PingInterval"), interval)
	}
}

func TestJoinRefusesStreamsThatWouldDiscard(t *testing.T) {
	for want, c := range map[string]struct {
		stream string
		change func(*jetstream.StreamConfig)
	}{
		"no max_msgs_per_subject": {"OBJ_shoal_snapshots", func(c *jetstream.StreamConfig) { c.MaxMsgsPerSubject = 5 }},
		"discard new":             {"OBJ_shoal_snapshots", func(c *jetstream.StreamConfig) { c.Discard = jetstream.DiscardOld }},
		"discard_new_per_subject": {"shoal_handoffs", func(c *jetstream.StreamConfig) { c.DiscardNewPerSubject = false }},
	} {
		t.Run(want, func(t *testing.T) {
			h := newHarbour(t)
			require.NoError(t, tryJoin(t.Context(), h.server.URL()))
			h.resize(c.stream, c.change)
			err := tryJoin(t.Context(), h.server.URL())
			require.ErrorContains(t, err, c.stream)
			require.ErrorContains(t, err, want)
		})
	}
}
