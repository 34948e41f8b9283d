package replication

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// pace runs a pacer for 40 simulated seconds of 20 updates a second, over a link whose
// bandwidth is given for each time. It describes the second half.
func pace(size int, latency time.Duration, bandwidth func(time.Duration) int) (oldest time.Duration, updates, probes int) {
	type answer struct {
		at  time.Time
		ack bool
	}
	var (
		p       = pacer{roundTrip: firstRoundTrip, limit: firstLimit}
		start   = time.Unix(0, 0)
		free    = start
		answers []answer
	)
	for elapsed := time.Duration(0); elapsed < 40*time.Second; elapsed += time.Second / 20 {
		now := start.Add(elapsed)
		if elapsed == 20*time.Second {
			oldest, updates, probes = 0, 0, 0
		}
		for ; len(answers) != 0 && !answers[0].at.After(now); answers = answers[1:] {
			if a := answers[0]; a.ack {
				p.acknowledge(a.at)
			} else {
				p.answer(a.at)
			}
		}
		if now.After(free) {
			free = now
		}
		var probe bool
		if p.sent.updates-p.acknowledged < window && p.ready(now) {
			free = free.Add(time.Duration(size) * time.Second / time.Duration(bandwidth(elapsed)))
			oldest, updates, probe = max(oldest, free.Add(latency).Sub(now)), updates+1, p.update(size, now)
			if p.sent.updates%ackEvery == 0 {
				answers = append(answers, answer{free.Add(2 * latency), true})
			}
		} else {
			probe = p.probe(now)
		}
		if probe {
			answers, probes = append(answers, answer{free.Add(2 * latency), false}), probes+1
		}
	}
	return oldest, updates, probes
}

func TestAFastLinkGetsEveryUpdateAndNoProbe(t *testing.T) {
	for _, latency := range []time.Duration{0, 20 * time.Millisecond, 150 * time.Millisecond, 400 * time.Millisecond} {
		for _, before := range []int{1 << 20, 5000} {
			_, updates, probes := pace(2000, latency, func(at time.Duration) int {
				if at < 10*time.Second {
					return before
				}
				return 1 << 20
			})
			assert.Equal(t, []int{400, 0}, []int{updates, probes}, "latency %v, after %d bytes a second", latency, before)
		}
	}
}

func TestASlowLinkIsKeptBusyButShort(t *testing.T) {
	for _, latency := range []time.Duration{0, 20 * time.Millisecond, 150 * time.Millisecond} {
		for _, size := range []int{500, 4000, 40_000} {
			// From the tenth second, the link carries five updates a second.
			oldest, updates, _ := pace(size, latency, func(at time.Duration) int {
				if at < 10*time.Second {
					return 1 << 24
				}
				return 5 * size
			})
			assert.Less(t, oldest, time.Second, "latency %v, size %d", latency, size)
			assert.Greater(t, updates, 85, "latency %v, size %d", latency, size)
		}
	}
}
