package metrics

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/shoal-ecs/shoal/app"
)

// Export adds measures, such as those of a replication server's clients, until the room stops. They are
// read, and can fail, as with [Meter.Gauge].
func (m *Meter) Export(measures ...app.Measure) error {
	for _, measure := range measures {
		s := &sampler{Measure: measure, desc: prometheus.NewDesc(measure.Name, measure.Help, []string{measure.Label}, nil)}
		if err := m.register(s); err != nil {
			return err
		}
		m.samplers, m.untilSample = append(m.samplers, s), 0
	}
	return nil
}

// A sampler keeps what the loop has read of a measure, for a scrape.
type sampler struct {
	app.Measure
	desc   *prometheus.Desc
	latest atomic.Pointer[[]prometheus.Metric]
}

func (s *sampler) sample() {
	kind := prometheus.GaugeValue
	if s.Counter {
		kind = prometheus.CounterValue
	}
	var series []prometheus.Metric
	for of, value := range s.Values {
		series = append(series, prometheus.MustNewConstMetric(s.desc, kind, value, label(of)))
	}
	s.latest.Store(&series)
}

func (s *sampler) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- s.desc }

func (s *sampler) Collect(metrics chan<- prometheus.Metric) {
	if latest := s.latest.Load(); latest != nil {
		for _, metric := range *latest {
			metrics <- metric
		}
	}
}
