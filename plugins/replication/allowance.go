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
	if now.After(a.asOf) {
		a.left, a.asOf = min(a.burst, a.left+now.Sub(a.asOf).Seconds()*a.rate), now
	}
	if a.left < 1 {
		return fmt.Errorf("%w: more than %.0f messages a second, or %.0f at once", ErrLimit, a.rate, a.burst)
	}
	a.left--
	return nil
}
