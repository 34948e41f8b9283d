package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

// progressPlugin shows a bar on a terminal, and prints a line each second elsewhere.
var progressPlugin = app.NewPlugin("progress", figuresPlugin, app.System("progress", showProgress))

func showProgress(live liveFigures, c *console) app.Logic {
	period, show := time.Second, func(f figures) { c.println("progress " + f.String()) }
	if c.terminal != nil {
		period, show = time.Second/20, func(f figures) { c.setStatus(bar(f.Built+f.Failed+f.Blocked, f.Packages) + " " + f.String()) }
	}
	return app.Logic{
		Start: func(s *app.Scope) error {
			app.Pipe(s, live.Stream(), core.ThrottleLatest(period), func(f figures) error {
				if f.Packages > 0 { // else the graph has not been loaded
					show(f)
				}
				return nil
			})
			return nil
		},
		Stop: func() {
			if c.terminal != nil {
				c.setStatus("")
			}
		},
	}
}

func bar(done, total int) string {
	const width = 20
	return fmt.Sprintf("[%-*s]", width, strings.Repeat("=", width*done/max(total, 1)))
}
