// This file limits how fast a client sends, by when it may have sent each message rather
// than by when that arrives.
//
// A network that stalls delivers its backlog at once. The server knows only that a message
// was sent after the last thing that the client has answered, so the bucket holds the burst
// plus the rate for the time since then. With a rate of 120 and a burst of 240:
//
//	the client answered what was sent 0.4 s ago   the bucket holds up to 288
//	the network has stalled for 5 s               it holds up to 840
//	the answers have caught up                    it holds up to 288 again

package replication

import (
	"fmt"
	"sync"
	"time"
)

// An allowance is a session's token bucket. Its connections share it, so that
// reconnecting does not fill it.
type allowance struct {
	rate, burst float64
	// calls is the bucket for calls. It has room for all that a client repeats when it reconnects.
	calls   *allowance
	stamped *allowance // the bucket for stamped inputs

	mu       sync.Mutex
	left     float64
	asOf     time.Time // when left was last refilled
	readUpTo time.Time // all that the client sent before this has been read
}

func newAllowance(rate, burst int, now time.Time) *allowance {
	a := newBucket(rate, burst, now)
	a.calls = newBucket(rate, max(burst, maxCalls), now)
	return a
}

func newBucket(rate, burst int, now time.Time) *allowance {
	return &allowance{rate: float64(rate), burst: float64(burst), left: float64(burst), asOf: now, readUpTo: now}
}

func (a *allowance) spend(now time.Time) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now.After(a.asOf) {
		a.left, a.asOf = a.left+now.Sub(a.asOf).Seconds()*a.rate, now
	}
	a.left = min(a.left, a.burst+max(0, now.Sub(a.readUpTo).Seconds())*a.rate)
	if a.left < 1 {
		return fmt.Errorf("%w: more than %.0f messages a second, or %.0f at once", ErrLimit, a.rate, a.burst)
	}
	a.left--
	return nil
}

// caughtUp notes that the client's later messages were all sent after a time.
func (a *allowance) caughtUp(to time.Time) {
	for _, other := range [...]*allowance{a.calls, a.stamped} {
		if other != nil {
			other.caughtUp(to)
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if to.After(a.readUpTo) {
		a.readUpTo = to
	}
}
