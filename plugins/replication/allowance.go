package replication

import (
	"fmt"
	"math"
	"sync"
	"time"
)

// An allowance is a session's token bucket. Its connections share it, so that
// reconnecting does not fill it.
type allowance struct {
	rate, burst float64

	mu   sync.Mutex
	left float64
	asOf time.Time
}

func newAllowance(rate, burst int) *allowance {
	return &allowance{rate: float64(rate), burst: float64(burst), left: float64(burst)}
}

func (a *allowance) spend(now time.Time) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.refill(now, max(a.burst, a.left))
	if a.left < 1 {
		return fmt.Errorf("%w: more than %.0f messages a second, or %.0f at once", ErrLimit, a.rate, a.burst)
	}
	a.left--
	return nil
}

// excuse refills the bucket past its burst, after a time in which the server read
// nothing. What the client sent meanwhile will seem to come at once.
func (a *allowance) excuse(now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.refill(now, math.Inf(1))
}

func (a *allowance) refill(now time.Time, most float64) {
	if now.After(a.asOf) {
		a.left, a.asOf = min(most, a.left+now.Sub(a.asOf).Seconds()*a.rate), now
	}
}
