package metrics

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

// Plugin returns the plugin "metrics", which provides a room's *[Meter]. One
// serves any number of rooms.
func Plugin(registry prometheus.Registerer) *app.Plugin {
	return app.NewPlugin("metrics",
		app.Service(func(room *app.Room) (*Meter, error) { return Attach(room, registry) }),
	)
}

// A Meter exports one room. Its methods are for the goroutine that owns the world.
type Meter struct {
	room     *app.Room
	registry prometheus.Registerer
	scope    *app.Scope             // nil until the room starts
	waiting  []prometheus.Collector // for that
	times    times
	sizes    groupSizes
	gauges   []gauge

	period, untilSample int // in ticks
}

type gauge struct {
	prometheus.Gauge
	read func() float64
}

// Attach returns a room's meter, and adds its system, "metrics". That fails to
// start while another room of the same name is on the registry.
func Attach(room *app.Room, registry prometheus.Registerer) (*Meter, error) {
	if registry == nil {
		return nil, errors.New("metrics: the registry is nil: make one with prometheus.NewRegistry")
	}
	m := &Meter{
		room:     room,
		registry: prometheus.WrapRegistererWith(prometheus.Labels{"room": room.Name()}, registry),
		times:    newTimes(room),
		sizes:    newGroupSizes(room.DB()),
		period:   ticksPerSample(room.Pace()),
	}
	m.waiting = append(m.times.collectors(), m.sizes.vector,
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "shoal_inbox_depth", Help: "Posts and calls that wait for the loop.",
		}, func() float64 { return float64(room.InboxDepth()) }),
		prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "shoal_observers_ended_total", Help: "Observers that were ended for falling behind.",
		}, func() float64 { return float64(room.DB().Hub().FellBehind()) }),
	)
	err := errors.Join(
		m.Gauge("shoal_entities", "Living entities.", func() float64 { return float64(room.DB().Count()) }),
		room.Add("metrics", app.Logic{Start: m.start}, app.In(app.Shutdown)), // it needs no turn in the tick
	)
	if err != nil {
		return nil, fmt.Errorf("metrics: %w", err)
	}
	return m, nil
}

// Gauge adds a gauge, with the room's label. read is called on the loop whenever
// the entities are counted, and must not change the world. A name that is taken
// or not valid is an error here or, if the room has yet to start, then.
func (m *Meter) Gauge(name, help string, read func() float64) error {
	if read == nil {
		panic("metrics: gauge " + name + " has a nil function: give it one")
	}
	g := gauge{prometheus.NewGauge(prometheus.GaugeOpts{Name: name, Help: help}), read}
	if err := m.register(g.Gauge); err != nil {
		return err
	}
	m.gauges, m.untilSample = append(m.gauges, g), 0
	return nil
}

func (m *Meter) start(scope *app.Scope) error {
	m.scope = scope
	for _, collector := range m.waiting {
		if err := m.register(collector); err != nil {
			return err
		}
	}
	m.waiting = nil
	scope.Defer(m.room.Timings().Subscribe(m.ticked, core.As(scope.Actor())))
	scope.Defer(m.room.Overruns().Subscribe(m.times.overran, core.As(scope.Actor())))
	return nil
}

func (m *Meter) register(collector prometheus.Collector) error {
	if m.scope == nil {
		m.waiting = append(m.waiting, collector)
		return nil
	}
	err := m.registry.Register(collector)
	if _, taken := errors.AsType[prometheus.AlreadyRegisteredError](err); taken {
		return fmt.Errorf("metrics: %s is on the registry already: give each room its own app.Name, and each gauge its own name: %w", describe(collector), err)
	} else if err != nil {
		return fmt.Errorf("metrics: %w", err)
	}
	m.scope.Defer(func() { m.registry.Unregister(collector) })
	return nil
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
}

// ticksPerSample spares a fixed loop all but one count a second. Any other room's
// next tick may be long in coming.
func ticksPerSample(pace app.Pace) int {
	if pace.OnDemand || pace.Manual {
		return 1
	}
	return int(time.Second / pace.Delta)
}

// label makes a name fit for Prometheus, which takes only UTF-8.
func label(name string) string { return strings.ToValidUTF8(name, "\uFFFD") }
