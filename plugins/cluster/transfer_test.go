package cluster_test

import (
	"context"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/cluster"
)

var slowSave = flag.Int("slow-save", 4<<20, "how many bytes to save over a slow link")

const tenMegabits = 10_000_000 / 8 // bytes in a second

// Sent all at once, the snapshots would keep pings waiting until the client gave up on the connection.
func TestSavesCrossASlowLinkOnceAndKeepTheConnection(t *testing.T) {
	for _, rooms := range []int{1, 8} {
		t.Run(fmt.Sprint(rooms, " rooms"), func(t *testing.T) {
			h := newHarbour(t)
			link := newSlowLink(t, h.server.URL(), tenMegabits)
			p := h.joinAt(link.url)
			for i := range rooms {
				p.open(fmt.Sprint("room", i)).fill(*slowSave / rooms)
			}
			require.NoError(t, p.Close())
			assert.Zero(t, p.conn.Stats().Reconnects)
			assert.Less(t, int(link.sent.Load()), *slowSave/2*3)
			assert.Less(t, int(h.stream("OBJ_shoal_snapshots").CachedInfo().State.Bytes), *slowSave/10*11)
			require.Equal(t, 1, h.join().open("room0").count())
		})
	}
}

const chunkWrite = "PUB $O.shoal_snapshots.C."

func TestASaveGoesOnFromTheChunkWhoseAnswerWasLost(t *testing.T) {
	h := newHarbour(t)
	p := h.joinMortal()
	z := p.open("north")
	z.fill(2 << 20) // five chunks
	sprung := p.wire.set(trap{text: chunkWrite, times: 3, late: true})
	saved := ask(z, z.gate.Saver().Begin)
	next(t, sprung)
	sent := p.conn.Stats().OutBytes
	h.until("the chunk is sent again", func() bool { return p.conn.Stats().OutBytes > sent+500<<10 || !p.conn.IsConnected() })
	p.wire.hold(false)
	require.NoError(t, next(t, saved))
	assert.EqualValues(t, 5+1, h.stream("OBJ_shoal_snapshots").CachedInfo().State.LastSeq, "each chunk is stored once, and then the name")

	objects, err := h.js.ObjectStore(t.Context(), "shoal_snapshots")
	require.NoError(t, err)
	data, err := objects.GetBytes(t.Context(), h.record("north").Snapshots[0].Name) // which checks its digest
	require.NoError(t, err)
	assert.Greater(t, len(data), 2<<20)
}

func TestASaveThatRunsOutOfTimeLeavesNoChunks(t *testing.T) {
	h := newHarbour(t)
	p := h.joinAt(newSlowLink(t, h.server.URL(), tenMegabits).url, cluster.TransferLimit(time.Second))
	z := p.open("north")
	z.fill(10 << 20)
	require.ErrorIs(t, z.save(), context.DeadlineExceeded)
	assert.Zero(t, h.messages("OBJ_shoal_snapshots"))
	z.fill(0)
}
