// Builds compiles Go packages in the order of their imports. It is the model for an event-driven
// tool: a room of optional plugins inside an ordinary fx application.
//
//	builds [flags] [patterns]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// optionalPlugins are those that -without can leave out.
var optionalPlugins = map[string]*app.Plugin{
	"events":   eventsPlugin,
	"progress": progressPlugin,
	"sizes":    sizesPlugin,
	"timings":  timingsPlugin,
}

// savesPlugin saves the build as it goes. The data of a plugin that is left out stays in the save.
var savesPlugin = snapshots.PluginFrom(func(s settings) snapshots.Store { return snapshots.Dir(s.data) },
	snapshots.Every(time.Second/4), snapshots.Dormant())

func optionalNames() []string { return slices.Sorted(maps.Keys(optionalPlugins)) }

func main() { os.Exit(run(context.Background(), os.Args[1:], os.Stdout, os.Stderr)) }

// run returns the exit code.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	complain := func(err error) { fmt.Fprintln(stderr, "builds:", printable(err.Error())) }
	s, err := parseSettings(args, stdout, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		complain(fmt.Errorf("%w (see -help)", err))
		return 2
	}
	packages, err := list(ctx, s)
	if err != nil {
		complain(err)
		return 1
	}
	final, err := build(ctx, s, packages)
	if err != nil {
		complain(err)
	}
	if err != nil || final.Failed > 0 {
		return 1
	}
	return 0
}

// build runs the application until the room stops or a signal comes, and prints the summary.
func build(ctx context.Context, s settings, packages listing) (figures, error) {
	out, result := newConsole(s), new(summary)
	application := fx.New(
		fx.Supply(s, packages, out, result),
		fx.Provide(newCompiler),
		logging,
		app.New(roomOptions(s)...),
		web,
	)
	stopped := application.Wait() // from here until Stop, a signal is a clean stop
	if err := application.Start(ctx); err != nil {
		return figures{}, errors.Join(err, application.Stop(ctx))
	}
	<-stopped
	stopping, cancel := context.WithTimeout(ctx, application.StopTimeout())
	defer cancel()
	err := application.Stop(stopping)
	if stopping.Err() != nil { // the room may still be writing the summary
		return figures{}, err
	}
	for _, line := range result.lines {
		out.println(line)
	}
	if f := result.final; err == nil && f.Built+f.Failed+f.Blocked < f.Packages {
		err = errors.New("interrupted")
	}
	return result.final, err
}

func roomOptions(s settings) []fx.Option {
	options := []fx.Option{app.OnDemand(), app.Configure(app.Logger), summaryPlugin}
	for _, name := range optionalNames() {
		if !slices.Contains(s.without, name) {
			options = append(options, optionalPlugins[name])
		}
	}
	if s.data != "" {
		options = append(options, savesPlugin)
	}
	return options
}
