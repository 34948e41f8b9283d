package app

import (
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/core"
)

// A Timing says how much real time a tick took, and where it went.
type Timing struct {
	Step    core.Step
	Took    time.Duration  // by the whole tick, until observers have been sent its events
	Inbox   time.Duration  // by posts and calls
	Systems []SystemTiming // the enabled ones whose turn it was, in order
}

// A SystemTiming is the real time of a system's turn, with the reactions that
// it caused.
type SystemTiming struct {
	Name string
	Took time.Duration
}

// Clone returns a copy that shares nothing with t.
func (t Timing) Clone() Timing {
	t.Systems = slices.Clone(t.Systems)
	return t
}

// Timings returns the stream of each tick's timing. A tick is timed only if the
// stream has a listener when it begins. Like [Room.Overruns], it is not for logic
// that must be deterministic. Any goroutine may call it.
func (r *Room) Timings() *core.Stream[Timing] { return r.stopwatch.source.Stream() }

// A stopwatch times one tick after another, in the same memory.
type stopwatch struct {
	source  *core.Source[Timing]
	running bool
	began   time.Time
	lastLap time.Duration // since began
	timing  Timing
}

func (w *stopwatch) start(step core.Step) {
	if w.running = w.source.Subscribed() || w.source.Observed(); w.running {
		w.timing = Timing{Step: step, Systems: w.timing.Systems[:0]}
		w.began, w.lastLap = time.Now(), 0
	}
}

// lap returns the time since the last lap, with one reading of the clock.
func (w *stopwatch) lap() time.Duration {
	if !w.running {
		return 0
	}
	last := w.lastLap
	w.lastLap = time.Since(w.began)
	return w.lastLap - last
}

func (w *stopwatch) charge(system string) {
	w.timing.Systems = append(w.timing.Systems, SystemTiming{system, w.lap()})
}

func (w *stopwatch) publish() {
	w.running, w.timing.Took = false, time.Since(w.began)
	w.source.Publish(w.timing)
}
