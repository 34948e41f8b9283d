package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/examples/arena/digest"
	"github.com/shoal-ecs/shoal/examples/arena/web"
	"github.com/shoal-ecs/shoal/plugins/inspector"
	"github.com/shoal-ecs/shoal/plugins/replay"
)

// recorder stores what a replay needs in order to list the same plugins.
func recorder(s settings) *app.Plugin {
	return replay.Record(s.record, replay.Labels(map[string]string{
		"seed": strconv.FormatUint(s.seed, 10), "bodies": strconv.Itoa(s.bodies), "bots": strconv.Itoa(s.bots),
		"served": strconv.FormatBool(!s.headless),
	}))
}

// printState prints the state of a room that stops without having failed.
func printState(stdout io.Writer) fx.Option {
	return app.System("print-state", func(room *app.Room) app.Logic {
		return app.Task(func(core.Step) {
			state, err := digest.Of(room.DB())
			if err == nil {
				_, err = fmt.Fprintln(stdout, "state", state)
			}
			room.Fail(err)
		}).If(func(core.Step) bool { return room.Err() == nil })
	}, app.In(app.Shutdown))
}

// recordedGame lists the plugins of a recorded run.
func recordedGame(recording *replay.Recording, stderr io.Writer) ([]fx.Option, error) {
	labels := recording.Labels()
	s, err := parseFlags([]string{"-seed=" + labels["seed"], "-bodies=" + labels["bodies"], "-bots=" + labels["bots"]}, io.Discard)
	if err != nil {
		return nil, fmt.Errorf("it is no recording of the arena: %w", err)
	}
	if labels["served"] == "true" {
		return []fx.Option{newGame(s, stderr), web.News}, nil
	}
	return []fx.Option{newGame(s, stderr)}, nil
}

// runAgain replays a recording flat out, and prints a summary.
func runAgain(ctx context.Context, s settings, stdout, stderr io.Writer) error {
	recording, err := replay.File(s.replay).Load()
	if err != nil {
		return err
	}
	game, err := recordedGame(recording, stderr)
	if err != nil {
		return fmt.Errorf("%s: %w", s.replay, err)
	}
	if s.inspect != "" {
		return inspectReplay(ctx, recording, game, s.inspect, stdout)
	}
	began := time.Now()
	room, err := recording.Replay(ctx, game...)
	if err != nil {
		return err
	}
	first, last := recording.Ticks()
	summary, err := summarize(room, last-first, time.Since(began))
	if err == nil {
		_, err = io.WriteString(stdout, summary)
	}
	return errors.Join(err, room.Close())
}

// inspectReplay shows a recording in the inspector, until ctx is cancelled.
func inspectReplay(ctx context.Context, recording *replay.Recording, game []fx.Option, addr string, stdout io.Writer) error {
	page, err := inspector.Listen(addr)
	if err != nil {
		return err
	}
	defer page.Close()
	player, err := recording.Open(ctx, game...)
	if err != nil {
		return err
	}
	fmt.Fprintf(stdout, "Inspect the recording at %s (Ctrl-C stops the server)\n", page.URL())
	return errors.Join(page.Replay(ctx, player), player.Close())
}
