package cluster_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/cluster"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/commits/storetest"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func TestTheStoreConforms(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) func() commits.Store {
		h := newHarbour(t)
		return func() commits.Store { return h.joinAt(h.server.URL()).Store() }
	})
}

func (p *process) session() commits.Session {
	session, err := p.Store().Open(p.Context(), "main")
	require.NoError(p, err)
	return session
}

// batchOf returns records of the given sizes, each filled with its number.
func batchOf(first uint64, sizes ...int) (b commits.Batch) {
	for i, size := range sizes {
		number := first + uint64(i)
		b.Records = append(b.Records, commits.Record{Number: number, Data: bytes.Repeat([]byte{byte(number)}, size)})
	}
	return b
}

func (h *harbour) expect(session commits.Session, want commits.Batch) {
	h.Helper()
	got, err := session.Read(h.Context())
	require.NoError(h, err)
	require.True(h, assert.ObjectsAreEqual(want.Records, got), "%d records, and %d were wanted", len(got), len(want.Records))
}

const logWrite = "PUB shoal.commits."

func TestAWriteGoesOnFromTheSegmentThatFailed(t *testing.T) {
	for name, deliver := range map[string]bool{"it was lost": false, "its answer was lost": true} {
		t.Run(name, func(t *testing.T) {
			h := newHarbour(t)
			p := h.join()
			session, batch := p.session(), batchOf(1, 10, 2<<20)
			ctx, cancel := context.WithCancel(t.Context())
			sprung := p.wire.set(trap{text: logWrite, times: 5, deliver: deliver}) // the last, which fits in one read
			go func() { <-sprung; cancel() }()
			require.ErrorIs(t, session.Write(ctx, batch), context.Canceled)

			batch = batchOf(1, 10, 2<<20, 10)
			require.NoError(t, session.Write(t.Context(), batch))
			assert.Equal(t, 1+5+1, h.messages("shoal_commits"))
			h.expect(h.join().session(), batch)
		})
	}
}

func TestAnAbandonedRecordIsLeftOutAndRemoved(t *testing.T) {
	h := newHarbour(t)
	victim := h.join()
	session := victim.session()
	require.NoError(t, session.Write(t.Context(), batchOf(1, 10)))
	sprung := victim.wire.set(trap{text: logWrite, times: 4, fatal: true})
	go func() { <-sprung; victim.conn.Close() }()
	require.Error(t, session.Write(t.Context(), batchOf(2, 3<<20)))

	session = h.join().session()
	h.expect(session, batchOf(1, 10))
	require.NoError(t, session.Write(t.Context(), batchOf(2, 20)))
	assert.Less(t, h.stream("shoal_commits").CachedInfo().State.Bytes, uint64(1000))
	h.expect(session, batchOf(1, 10, 20))
}

func TestALogThatHasLostASegmentOfItsSnapshotIsNotEmpty(t *testing.T) {
	for lost, name := range []string{"first", "middle", "last"} {
		t.Run(name, func(t *testing.T) {
			h := newHarbour(t)
			p := h.join()
			batch := batchOf(1, 10, 1<<20)
			batch.TrimBefore = 2
			require.NoError(t, p.session().Write(t.Context(), batch))
			logs := h.stream("shoal_commits")
			require.EqualValues(t, 3, logs.CachedInfo().State.Msgs)
			require.NoError(t, logs.DeleteMsg(t.Context(), logs.CachedInfo().State.FirstSeq+uint64(lost)))
			_, err := p.session().Read(t.Context())
			require.ErrorIs(t, err, snapshots.ErrCorrupt)
			require.ErrorContains(t, err, "record 2")
		})
	}
}

func TestAReadGoesOnAfterItsConnectionIsCut(t *testing.T) {
	h := newHarbour(t)
	p := h.joinMortal()
	session, batch := p.session(), batchOf(1, 10, 2<<20, 10)
	require.NoError(t, session.Write(t.Context(), batch))
	// The server sends that window to a connection that is gone.
	sprung := p.wire.set(trap{text: "PUB $JS.API.CONSUMER.MSG.NEXT.shoal_commits", times: 2, deliver: true})
	h.expect(session, batch)
	next(t, sprung)
}

func TestABusyWriterIsFenced(t *testing.T) {
	h := newHarbour(t)
	busy, ended, written := h.joinAt(h.server.URL()).session(), make(chan error), 0
	go func() {
		var err error
		for ; err == nil; written++ {
			err = busy.Write(t.Context(), batchOf(uint64(written+1), 10))
		}
		ended <- err
	}()
	records, err := h.join().session().Read(t.Context())
	require.NoError(t, err)
	require.ErrorIs(t, next(t, ended), commits.ErrFenced)
	assert.Len(t, records, written-1)
}

func TestADeletedWorldIsEmptyAndItsWriterFenced(t *testing.T) {
	h := newHarbour(t)
	p := h.join()
	session := p.session()
	require.NoError(t, session.Write(t.Context(), batchOf(1, 10)))
	for range 2 {
		require.NoError(t, p.Store().Delete(t.Context(), "main"))
	}
	require.ErrorIs(t, session.Write(t.Context(), batchOf(2, 10)), commits.ErrFenced)
	h.expect(p.session(), commits.Batch{})
}

func TestALogCrossesASlowLinkAndKeepsTheConnection(t *testing.T) {
	h := newHarbour(t)
	link := newSlowLink(t, h.server.URL(), 10_000_000/8)
	p := h.joinAt(link.url)
	session, batch := p.session(), batchOf(1, 4<<20)
	require.NoError(t, session.Write(t.Context(), batch))
	h.expect(session, batch)
	assert.Less(t, link.sent.Load(), int64(9<<19))
	assert.Zero(t, p.conn.Stats().Reconnects)
}

func TestTheLogsStreamIsMadeWhenNeededAndMustKeepAll(t *testing.T) {
	h := newHarbour(t)
	p := h.join(cluster.Capacity(64 << 20))
	p.open("north")
	_, err := h.js.Stream(t.Context(), "shoal_commits")
	require.ErrorIs(t, err, jetstream.ErrStreamNotFound)
	p.session()
	assert.EqualValues(t, 64<<20, h.stream("shoal_commits").CachedInfo().Config.MaxBytes)

	h.resize("shoal_commits", func(c *jetstream.StreamConfig) { c.MaxMsgsPerSubject = 1000 })
	_, err = h.join().Store().Open(t.Context(), "main")
	require.ErrorContains(t, err, "must have no max_msgs_per_subject")
}
