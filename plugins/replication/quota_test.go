package replication

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAQuotaFallsWhileTheLoopHelpsAndThenEnds(t *testing.T) {
	const tick = 16 * time.Millisecond
	var q quota
	for _, round := range []struct {
		updates int
		helped  time.Duration
		want    int
	}{{400, 0, 0}, {400, tick, 300}, {300, tick / 16, 338}, {10, tick, leastQuota}, {32, 0, 36}, {35, 0, 0}} {
		q.adapt(round.updates, round.helped, tick)
		assert.Equal(t, round.want, q.updates, "%+v", round)
	}
}

func TestSeatsThatMissARoundGoFirstInTheNext(t *testing.T) {
	seats := []*session{{id: 1}, {id: 2}, {id: 3}}
	var q quota
	var served []ID
	for range 3 {
		for to := range q.inTurn(seats) {
			if served = append(served, to.id); len(served)%2 == 0 {
				break
			}
		}
	}
	assert.Equal(t, []ID{1, 2, 3, 1, 2, 3}, served)
}
