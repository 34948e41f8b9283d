package cluster_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/cluster"
)

// entryWrite is in the request that claims the room "match", and in the one that deletes it.
const entryWrite = "PUB $KV.shoal_rooms.room.match "

// retireWith adds a ship to a room, and retires it.
func (z *zone) retireWith(ship string) {
	z.Helper()
	z.spawn(ship, 1)
	z.gate.Retire()
	next(z, z.room.Done())
	require.NoError(z, z.room.Err())
}

func (p *process) beginDelete(room string) <-chan error {
	result := make(chan error, 1)
	go func() { result <- p.Delete(p.Context(), room) }()
	return result
}

func TestADeleteThatAnOpenOvertakesFailsAndTakesNothing(t *testing.T) {
	for _, again := range []string{"runs", "is retired again"} {
		t.Run("the room "+again, func(t *testing.T) {
			h := newHarbour(t)
			opener, deleter := h.join(), h.join()
			opener.open("match").retireWith("old")
			sprung := deleter.wire.set(trap{text: entryWrite, late: true})
			deleted := deleter.beginDelete("match")
			next(t, sprung)
			z := opener.open("match")
			if again != "runs" {
				z.retireWith("new")
			}
			deleter.wire.hold(false)
			require.ErrorIs(t, next(t, deleted), cluster.ErrInUse)
			assert.Equal(t, 2*len(h.record("match").Snapshots), h.messages("OBJ_shoal_snapshots"))
			if again == "runs" {
				z.retireWith("new")
			}
			z = opener.open("match")
			assert.True(t, z.has("old") && z.has("new"))
		})
	}
}

func TestAnOpenThatADeleteOvertakesMakesANewRoom(t *testing.T) {
	h := newHarbour(t)
	opener, deleter := h.join(), h.join()
	deleter.open("match").retireWith("old")
	sprung, opened := opener.wire.set(trap{text: entryWrite, late: true}), make(chan *zone, 1)
	go func() {
		z, err := opener.tryOpen(t.Context(), "match")
		assert.NoError(t, err)
		opened <- z
	}()
	next(t, sprung)
	require.NoError(t, deleter.Delete(t.Context(), "match"))
	opener.wire.hold(false)
	z := next(t, opened)
	require.NotNil(t, z.room)
	assert.Zero(t, z.count())
	assert.EqualValues(t, 1, ask(z, z.gate.Term))
	assert.Zero(t, h.messages("OBJ_shoal_snapshots"))
}

func TestADeleteWhoseAnswerIsLostSparesTheNextRoomOfThatName(t *testing.T) {
	for _, successor := range []string{"runs", "is retired"} {
		t.Run("the next "+successor, func(t *testing.T) {
			h := newHarbour(t)
			opener, deleter := h.join(), h.joinMortal()
			opener.open("match").retireWith("old")
			sprung := deleter.wire.set(trap{text: entryWrite, deliver: true, freeze: true})
			deleted := deleter.beginDelete("match")
			next(t, sprung)
			h.until("the room is deleted", func() bool { return len(opener.Retired()) == 0 })
			z := opener.open("match")
			if successor != "runs" {
				z.retireWith("new")
			}
			deleter.wire.hold(false)
			require.NoError(t, next(t, deleted), "it did delete the room")
			if successor == "runs" {
				z.retireWith("new")
			}
			z = opener.open("match")
			assert.Equal(t, []bool{false, true}, []bool{z.has("old"), z.has("new")})
		})
	}
}
