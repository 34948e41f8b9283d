package metrics

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

// Plugin returns the plugin "metrics", which provides a room's *[Meter]. One
// serves any number of rooms.
func Plugin(registry prometheus.Registerer, options ...Option) *app.Plugin {
	options = slices.Clone(options)
	return app.NewPlugin("metrics",
		app.Service(func(room *app.Room) (*Meter, error) { return Attach(room, registry, options...) }),
	)
}

// A Meter exports one room. Its methods are for the goroutine that owns the world.
type Meter struct {
	room       *app.Room
	registry   prometheus.Registerer
	started    bool
	collectors []prometheus.Collector // on the registry while the system has started
	times      times
	sizes      groupSizes
	gauges     []*gauge
	samplers   []*sampler

	period, untilSample int // in ticks
}

type gauge struct {
	prometheus.Gauge
	read func() float64
}

// Attach returns a room's meter, and adds its system, "metrics". That fails to
// start while another room of the same name is on the registry.
func Attach(room *app.Room, registry prometheus.Registerer, options ...Option) (*Meter, error) {
	if registry == nil {
		return nil, errors.New("metrics: the registry is nil: make one with prometheus.NewRegistry")
	}
	c, err := configure(options)
	if err != nil {
		return nil, err
	}
	m := &Meter{
		room:     room,
		registry: prometheus.WrapRegistererWith(prometheus.Labels{"room": room.Name()}, registry),
		times:    newTimes(room, c.buckets),
		sizes:    newGroupSizes(room.DB()),
		period:   ticksPerSample(room.Pace()),
	}
	m.collectors = append(m.times.collectors(), m.sizes.vector,
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "shoal_inbox_depth", Help: "Posts and calls that wait for the loop.",
		}, func() float64 { return float64(room.InboxDepth()) }),
		prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "shoal_observers_ended_total", Help: "Observers that were ended for falling behind.",
		}, func() float64 { return float64(room.DB().Hub().FellBehind()) }),
	)
	if _, err := m.Gauge("shoal_entities", "Living entities.", func() float64 { return float64(room.DB().Count()) }); err != nil {
		return nil, err
	}
	if err := room.Add("metrics", app.Logic{Start: m.start}, app.In(app.Shutdown)); err != nil { // it needs no turn in the tick
		return nil, fmt.Errorf("metrics: %w", err)
	}
	return m, nil
}

// Gauge adds a gauge, with the room's label, until remove is called or the room stops.
// read is called on the loop whenever the entities are counted, and must not change the
// world. A name that is taken or not valid is an error here or, if the room has yet to
// start, then.
func (m *Meter) Gauge(name, help string, read func() float64) (remove func(), err error) {
	if read == nil {
		panic("metrics: gauge " + name + " has a nil function: give it one")
	}
	g := &gauge{prometheus.NewGauge(prometheus.GaugeOpts{Name: name, Help: help}), read}
	if err := m.register(g); err != nil {
		return nil, err
	}
	m.gauges, m.untilSample = append(m.gauges, g), 0
	return func() {
		m.gauges = slices.DeleteFunc(slices.Clone(m.gauges), func(other *gauge) bool { return other == g })
		m.unregister(g)
	}, nil
}

func (m *Meter) start(scope *app.Scope) error {
	waiting := m.collectors
	m.started, m.collectors = true, nil
	scope.Defer(func() {
		for len(m.collectors) > 0 {
			m.unregister(m.collectors[0])
		}
		m.started = false
	})
	for _, collector := range waiting {
		if err := m.register(collector); err != nil {
			return err
		}
	}
	scope.Defer(m.room.Timings().Subscribe(m.ticked, core.As(scope.Actor())))
	scope.Defer(m.room.Overruns().Subscribe(m.times.overran, core.As(scope.Actor())))
	return nil
}

func (m *Meter) register(collector prometheus.Collector) (err error) {
	if m.started {
		err = m.registry.Register(collector)
	}
	if _, taken := errors.AsType[prometheus.AlreadyRegisteredError](err); taken {
		return fmt.Errorf("metrics: %s is on the registry already: give each room its own app.Name, and each gauge its own name: %w", describe(collector), err)
	} else if err != nil {
		return fmt.Errorf("metrics: %w", err)
	}
	m.collectors = append(m.collectors, collector)
	return nil
}

// unregister goes by identity, since the registry would remove any collector of that name.
func (m *Meter) unregister(collector prometheus.Collector) {
	if at := slices.Index(m.collectors, collector); at >= 0 {
		if m.collectors = slices.Delete(m.collectors, at, at+1); m.started {
			m.registry.Unregister(collector)
		}
	}
}

// describe takes a collector of one metric.
func describe(collector prometheus.Collector) *prometheus.Desc {
	descriptions := make(chan *prometheus.Desc, 1)
	collector.Describe(descriptions)
	return <-descriptions
}

func (m *Meter) ticked(timing app.Timing) {
	m.times.ticked(timing)
	if m.untilSample--; m.untilSample > 0 && !m.room.Paused() {
		return
	}
	m.untilSample = m.period
	m.sizes.sample()
	for _, g := range m.gauges {
		g.Set(g.read())
	}
	for _, s := range m.samplers {
		s.sample()
	}
}

// ticksPerSample spares a fixed loop all but one count a second. Any other room's
// next tick may be long in coming.
func ticksPerSample(pace app.Pace) int {
	if pace.OnDemand || pace.Manual {
		return 1
	}
	return int(time.Second.Round(pace.Delta) / pace.Delta)
}

// label makes a name fit for Prometheus, which takes only UTF-8.
func label(name string) string { return strings.ToValidUTF8(name, "\uFFFD") }
