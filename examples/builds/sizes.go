package main

import (
	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

// sizesPlugin gives each built package its size, and adds those up. Its setup also runs for the
// packages that were built in a run without it.
var sizesPlugin = app.NewPlugin("sizes", graphPlugin,
	app.System("sizes.measure", measureSizes),
	app.System("sizes.summary", summarizeSizes, app.In(app.Shutdown)),
)

type size int64

func measureSizes(g *graph, sizes *database.Component[size]) app.Logic {
	measure := func(key core.Key) { sizes.Set(key, size(g.sourceOf(key).Bytes)) }
	return reactive.Setup(g.builtPackages, measure, reactive.Backfill())
}

func summarizeSizes(g *graph, sizes *database.Component[size], s *summary) app.Logic {
	total := computeds.Sum(computeds.Map(g.builtPackages, sizes, func(n size) size { return n }))
	return app.Task(func(core.Step) { s.add("built-bytes %d", total.Get()) })
}
