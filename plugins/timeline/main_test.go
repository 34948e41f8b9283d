package timeline_test

import (
	"flag"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

func TestMain(m *testing.M) {
	// These are defaults: the command line is parsed later, and wins.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	goleak.VerifyTestMain(m)
}

const (
	second      = time.Second
	millisecond = time.Millisecond
)

type Gauge struct{ Level timeline.Scalar }

// A record is one call of a handler.
type record struct {
	rule, handler string
	timeline.Event
}

// A world has gauges, and logs its rules' events.
type world struct {
	*database.DB
	*timeline.Timeline
	t        require.TestingT
	gauge    *database.Component[Gauge]
	gauges   *groups.Group
	log      []record
	reported []error
}

func newWorld(t require.TestingT) *world {
	w := &world{t: t, log: []record{}}
	w.DB = database.New(database.OnError(func(err error) { w.reported = append(w.reported, err) }))
	w.Timeline, w.gauge = timeline.Of(w.DB), database.Register[Gauge](w.DB)
	w.gauges = groups.New(w.DB, groups.With(w.gauge))
	return w
}

// add starts a rule whose handlers are logged, whether or not it has any.
func (w *world) add(rule timeline.Rule) (remove func()) {
	logged := func(name string, handler func(timeline.Event)) func(timeline.Event) {
		return func(e timeline.Event) {
			if w.log = append(w.log, record{rule.Name, name, e}); handler != nil {
				handler(e)
			}
		}
	}
	rule.Begin, rule.End = logged("begin", rule.Begin), logged("end", rule.End)
	if rule.Repeat != nil {
		rule.Repeat = logged("repeat", rule.Repeat)
	}
	remove, err := w.Add(rule)
	require.NoError(w.t, err)
	return remove
}

// negative is the rule that holds while a gauge is below zero.
func (w *world) negative(name string) timeline.Rule {
	return timeline.Rule{Name: name, For: timeline.Cases(w.gauges), Predict: func(c *timeline.Case) timeline.Prediction {
		g, _ := timeline.Read(c, 0, w.gauge)
		return g.Level.Below(timeline.Constant(0))
	}}
}

func (w *world) spawn(terms ...float64) core.Key {
	return w.Spawn(w.gauge.Of(Gauge{timeline.Polynomial(w.Now(), terms...)}))
}

func (w *world) set(key core.Key, terms ...float64) {
	w.gauge.Set(key, Gauge{timeline.Polynomial(w.Now(), terms...)})
}

func (w *world) level(key core.Key) timeline.Scalar {
	g, ok := w.gauge.Get(key)
	require.True(w.t, ok)
	return g.Level
}

// advance returns the events on the way.
func (w *world) advance(to time.Duration) []record {
	first := len(w.log)
	require.NoError(w.t, w.AdvanceTo(to))
	return w.log[first:]
}

func event(rule, handler string, at time.Duration, keys ...core.Key) record {
	return record{rule, handler, timeline.EventOf(at, keys...)}
}

func left(r record) record {
	r.Left = true
	return r
}
