// This file keeps a room at its tick rate when the cores cannot compose all the updates that are due.
//
// The loop finishes what the composers have left of a round. If that takes over half a tick, the
// next round gets fewer updates, and the clients that miss it go first in the one after:
//
//	400 updates   the loop helps for 9 ms    the quota becomes 300
//	300 updates   the loop helps for 1 ms    it becomes 338

package replication

import (
	"iter"
	"time"
)

const (
	leastQuota = 32
	helpShare  = 2 // the loop may help for one in so many parts of a tick
)

// A quota limits the updates of a round.
type quota struct {
	updates int // or zero for no limit
	next    int // the seat that the next round starts at
}

// adapt takes the size of the last round, and how long the loop took to finish it.
func (q *quota) adapt(updates int, helped, tick time.Duration) {
	switch {
	case helped > tick/helpShare:
		q.updates = max(leastQuota, updates-updates/4)
	case updates < q.updates:
		q.updates = 0
	default:
		q.updates += (q.updates + 7) / 8
	}
}

// inTurn yields every seat. If the loop breaks, the next starts after the seat that it broke at.
func (q *quota) inTurn(seats []*session) iter.Seq[*session] {
	return func(yield func(*session) bool) {
		for i, left := q.next, len(seats); left > 0; i, left = i+1, left-1 {
			if i >= len(seats) {
				i = 0
			}
			if !yield(seats[i]) {
				q.next = i + 1
				return
			}
		}
	}
}
