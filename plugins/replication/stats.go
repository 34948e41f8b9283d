package replication

import (
	"iter"
	"strconv"
	"time"

	"github.com/shoal-ecs/shoal/app"
)

// ClientStats are the measures of one connected client.
type ClientStats struct {
	Client ID
	// RoundTrip is that of its link with nothing queued, or zero until it has been measured.
	RoundTrip time.Duration
	// BytesSent counts those of all its session's updates.
	BytesSent uint64
	// Corrections counts those that its [Predictor] has reported.
	Corrections uint64
}

// Stats yields the measures of each connected client.
func (s *Server) Stats() iter.Seq[ClientStats] {
	return func(yield func(ClientStats) bool) {
		for _, to := range s.seats {
			if to != nil && to.conn != nil && !yield(ClientStats{to.id, to.conn.pacer.measuredRoundTrip(), to.job.sent.Load(), to.inputs.corrections}) {
				return
			}
		}
	}
}

// ClientCount returns how many clients are connected. Those that are [Dropped], and may
// come back, are not among them.
func (s *Server) ClientCount() int {
	count := len(s.tape.connected)
	for _, session := range s.seats {
		if session != nil && session.conn != nil {
			count++
		}
	}
	return count
}

// Measures returns [Server.Stats] as metrics, for the Export of a metrics.Meter.
func (s *Server) Measures() []app.Measure {
	each := func(value func(ClientStats) float64) iter.Seq2[string, float64] {
		return func(yield func(string, float64) bool) {
			for stats := range s.Stats() {
				if !yield(strconv.FormatUint(uint64(stats.Client), 10), value(stats)) {
					return
				}
			}
		}
	}
	return []app.Measure{{
		Name: "shoal_client_round_trip_seconds", Help: "The round trip of a client's link, with nothing queued.", Label: "client",
		Values: each(func(c ClientStats) float64 { return c.RoundTrip.Seconds() }),
	}, {
		Name: "shoal_client_sent_bytes_total", Help: "Bytes of the updates sent to a client.", Label: "client", Counter: true,
		Values: each(func(c ClientStats) float64 { return float64(c.BytesSent) }),
	}, {
		Name: "shoal_client_corrections_total", Help: "Corrections of its prediction that a client has reported.", Label: "client", Counter: true,
		Values: each(func(c ClientStats) float64 { return float64(c.Corrections) }),
	}}
}
