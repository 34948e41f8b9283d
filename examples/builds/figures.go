package main

import (
	"fmt"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/async"
	"github.com/shoal-ecs/shoal/plugins/computeds"
)

// figuresPlugin keeps the figures of the build true, for whichever plugins show them.
var figuresPlugin = app.NewPlugin("figures", buildPlugin, app.Provide(newFigures))

type figures struct {
	Packages int `json:"packages"`
	Built    int `json:"built"`
	Failed   int `json:"failed"`
	Blocked  int `json:"blocked"` // import a failed package, at any depth
	Running  int `json:"running"`

	LongestChain int `json:"longestChain"` // the most packages on any path of imports
	BuiltChain   int `json:"builtChain"`   // the same among those that are built
}

func (f figures) String() string {
	return fmt.Sprintf("built %d/%d failed %d blocked %d running %d chain %d/%d",
		f.Built, f.Packages, f.Failed, f.Blocked, f.Running, f.BuiltChain, f.LongestChain)
}

type liveFigures struct{ *computeds.Value[figures] }

func newFigures(g *graph, pool *async.Pool) liveFigures {
	longestChainIn := func(set database.Members) *computeds.Value[computeds.Entry[int]] {
		ones := computeds.Map(set, g.source, func(source) int { return 1 })
		return computeds.Max(computeds.RollUpMax(set, g.imports.ToTargets(), ones))
	}
	blocked := computeds.Count(computeds.Reachable(g.failedPackages, g.imports.ToSources()))
	packages, running := computeds.Count(g.packages), computeds.Count(pool.Running())
	built, failed := computeds.Count(g.builtPackages), computeds.Count(g.failedPackages)
	longestChain, builtChain := longestChainIn(g.packages), longestChainIn(g.builtPackages)
	return liveFigures{computeds.New(g.db, func() figures {
		return figures{
			Packages: packages.Get(), Built: built.Get(), Failed: failed.Get(), Blocked: blocked.Get(), Running: running.Get(),
			LongestChain: longestChain.Get().Value, BuiltChain: builtChain.Get().Value,
		}
	})}
}

// A summary is what main prints last, once the application has stopped. Plugins add their lines
// to it in the Shutdown phase.
type summary struct {
	lines []string
	final figures
}

func (s *summary) add(format string, args ...any) {
	s.lines = append(s.lines, fmt.Sprintf(format, args...))
}

var summaryPlugin = app.NewPlugin("summary", figuresPlugin,
	app.System("summary", func(live liveFigures, s *summary) app.Logic {
		return app.Task(func(core.Step) {
			f := live.Get()
			s.final = f
			s.add("longest-chain %d", f.LongestChain)
			s.add("packages %d built %d failed %d blocked %d", f.Packages, f.Built, f.Failed, f.Blocked)
		})
	}, app.In(app.Shutdown), app.AfterOptional("timings.summary", "sizes.summary")),
)
