package metrics

import (
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// An Option configures [Plugin] or [Attach].
type Option func(*config)

type config struct{ buckets []float64 }

func configure(options []Option) (config, error) {
	c := config{buckets: prometheus.ExponentialBuckets(1.0/60/256, 2, 15)} // one ends at the default budget
	for _, option := range options {
		option(&c)
	}
	for i, end := range c.buckets {
		if end <= 0 || i > 0 && end <= c.buckets[i-1] {
			return c, fmt.Errorf("metrics: TickBuckets: each must be positive and above the last, and number %d is not", i+1)
		}
	}
	return c, nil
}

// TickBuckets sets where the buckets of the histogram of ticks end, in ascending order.
// By default they double from 65 µs to 1.07 s, and one ends at 1/60 s.
func TickBuckets(first time.Duration, more ...time.Duration) Option {
	var buckets []float64
	for _, end := range slices.Concat([]time.Duration{first}, more) {
		buckets = append(buckets, end.Seconds())
	}
	return func(c *config) { c.buckets = buckets }
}
