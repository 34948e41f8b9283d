package cluster_test

import (
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/cluster"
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
}
