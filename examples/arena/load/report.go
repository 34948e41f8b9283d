package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

// A stopwatch times the server's ticks. Read them once the room has stopped.
type stopwatch struct {
	running atomic.Bool
	began   time.Time
	ticks   []time.Duration
}

func (w *stopwatch) plugin() *app.Plugin {
	start := app.Task(func(core.Step) { w.began = time.Now() })
	stop := app.Task(func(core.Step) {
		if w.running.Load() {
			w.ticks = append(w.ticks, time.Since(w.began))
		}
	})
	return app.NewPlugin("stopwatch",
		app.System("stopwatch.start", func() app.Logic { return start }, app.In(app.Early), app.Before("timeline.advance")),
		app.System("stopwatch.stop", func() app.Logic { return stop }, app.In(app.Output), app.After("replication.send", "timeline.wake")),
	)
}

func report(stdout io.Writer, players []player, ticks []time.Duration, length time.Duration) {
	var latencies []time.Duration
	fewest := math.MaxInt
	for _, p := range players {
		latencies, fewest = append(latencies, p.latencies...), min(fewest, p.updates)
	}
	fmt.Fprintf(stdout, "clients %d\ntick %s\nlatency %s\nupdates %.1f a second, for the client with the fewest\n",
		len(players), percentiles(ticks), percentiles(latencies), float64(fewest)/length.Seconds())
}

// percentiles sorts the samples, and describes them by nearest rank.
func percentiles(samples []time.Duration) string {
	if len(samples) == 0 {
		return "has no samples: give a longer -time"
	}
	slices.Sort(samples)
	at := func(percent int) time.Duration { return samples[(len(samples)*percent-1)/100].Round(time.Microsecond) }
	return fmt.Sprintf("p50 %v p90 %v p99 %v max %v samples %d", at(50), at(90), at(99), at(100), len(samples))
}
