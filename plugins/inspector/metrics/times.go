package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/shoal-ecs/shoal/app"
)

// times is what a room's timings and overruns add up to.
type times struct {
	room                     *app.Room
	ticks                    prometheus.Histogram
	inbox, overruns, skipped prometheus.Counter
	systems                  *prometheus.CounterVec
	bySystem                 map[string]prometheus.Counter // spares the vector's lock and hash
}

func newTimes(room *app.Room, buckets []float64) times {
	counter := func(name, help string) prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	return times{
		room: room,
		ticks: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "shoal_tick_seconds", Help: "Real time that each tick took.",
			Buckets: buckets,
		}),
		inbox:    counter("shoal_inbox_seconds_total", "Real time that posts and calls took in ticks."),
		overruns: counter("shoal_overruns_total", "Ticks that took too long, or after which ticks were skipped."),
		skipped:  counter("shoal_skipped_ticks_total", "Ticks that were skipped because the loop was too late."),
		systems: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "shoal_system_seconds_total", Help: "Real time that a system took, with the reactions that it caused.",
		}, []string{"system"}),
		bySystem: map[string]prometheus.Counter{},
	}
}

func (t *times) collectors() []prometheus.Collector {
	return []prometheus.Collector{t.ticks, t.inbox, t.overruns, t.skipped, t.systems}
}

func (t *times) ticked(timing app.Timing) {
	t.ticks.Observe(timing.Took.Seconds())
	t.inbox.Add(timing.Inbox.Seconds())
	known := len(t.bySystem)
	for _, system := range timing.Systems {
		counter, ok := t.bySystem[system.Name]
		if !ok {
			counter = t.systems.WithLabelValues(system.Name)
			t.bySystem[system.Name] = counter
		}
		counter.Add(system.Took.Seconds())
	}
	if len(t.bySystem) > known {
		t.forgetRemoved()
	}
}

// forgetRemoved keeps systems that come and go from piling up series.
func (t *times) forgetRemoved() {
	present := t.room.DescribeSystems()
	for name := range t.bySystem {
		if !slices.ContainsFunc(present, func(system app.SystemInfo) bool { return system.Name == name }) {
			delete(t.bySystem, name)
			t.systems.DeleteLabelValues(name)
		}
	}
}

func (t *times) overran(overrun app.Overrun) {
	t.overruns.Inc()
	t.skipped.Add(float64(overrun.Skipped))
}
