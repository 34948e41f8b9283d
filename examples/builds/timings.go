package main

import (
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

// timingsPlugin saves how long each package took to build, and names the slowest. In a run
// without it those times lie dormant in the save.
var timingsPlugin = app.NewPlugin("timings", buildPlugin,
	app.System("timings.record", recordTimings),
	app.System("timings.summary", summarizeTimings, app.In(app.Shutdown)),
)

type took time.Duration

func recordTimings(times *database.Component[took], events *app.Bus[finished]) app.Logic {
	return reactive.ToEvent(reactive.On(events.Stream()), func(e finished) { times.Set(e.Key, took(e.Took)) })
}

func summarizeTimings(g *graph, times *database.Component[took], s *summary) app.Logic {
	slowest := computeds.Max(computeds.Map(g.builtPackages, times, func(t took) time.Duration { return time.Duration(t) }))
	return app.Task(func(core.Step) {
		if p := slowest.Get(); !p.Key.IsZero() {
			s.add("slowest %s %v", g.sourceOf(p.Key).Path, p.Value.Round(time.Millisecond))
		}
	})
}
