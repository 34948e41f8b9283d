package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/async"
)

// buildPlugin builds each package that is ready, and stops the room when none is left.
var buildPlugin = app.NewPlugin("build", graphPlugin,
	app.Provide(newPool),
	app.System("build", (*async.Pool).System),
	app.System("build.print", printResults),
	app.System("build.end", func(g *graph, room *app.Room) app.Logic {
		return app.Task(func(core.Step) {
			if g.ready.Count() == 0 {
				room.Stop()
			}
		}).WakeOn(g.ready)
	}),
)

// finished is the event of a package that has been built, or has failed.
type finished struct {
	Key  core.Key
	Took time.Duration
	Err  error
}

func newPool(g *graph, s settings, compile compiler, events *app.Bus[finished]) *async.Pool {
	run := func(ctx context.Context, p source) (time.Duration, error) {
		began := time.Now()
		err := compile(ctx, p)
		return time.Since(began), err
	}
	apply := func(r async.Result[time.Duration]) {
		if r.Err == nil {
			g.built.Set(r.Key, built{})
		} else {
			g.failed.Set(r.Key, failed{})
		}
		events.Publish(finished{r.Key, r.Value, r.Err})
	}
	return async.New(g.ready, g.sourceOf, run, apply,
		async.Workers(s.workers),
		async.Timeout(s.timeout),
		async.Retry(2, time.Second, time.Minute),
		async.RetryIf(func(err error) bool { return errors.Is(err, context.DeadlineExceeded) }),
	)
}

// printResults prints on the loop. A slow reader then slows the build, and misses no line.
func printResults(g *graph, s settings, c *console, events *app.Bus[finished]) app.Logic {
	return app.Logic{Start: func(scope *app.Scope) error {
		app.Subscribe(scope, events.Stream(), func(e finished) {
			if path := g.sourceOf(e.Key).Path; e.Err != nil {
				c.println(fmt.Sprintf("FAIL %s: %v", path, e.Err))
			} else if s.verbose {
				c.println("ok " + path)
			}
		})
		return nil
	}}
}
