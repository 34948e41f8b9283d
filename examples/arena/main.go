// Arena is a game server made of a few small plugins. Run it, and open the
// address that it prints.
//
// Its soak test has rooms open and close on loopback, and clients quit, reconnect
// and vanish, in them and in one room that lasts. Between rounds it counts the
// goroutines and the live heap, and it fails if either grows. It takes seconds
// unless it is told otherwise:
//
//	go test ./examples/arena -run Soak -v -timeout 0 -soak 20m
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/examples/arena/bots"
	"github.com/shoal-ecs/shoal/examples/arena/digest"
	"github.com/shoal-ecs/shoal/examples/arena/online"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/examples/arena/web"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// run returns the exit code.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	s, err := parseFlags(args, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}

	switch game := newGame(s, stderr); {
	case s.replay != "":
		err = runAgain(ctx, s, stdout, stderr)
	case s.headless:
		err = simulate(ctx, game, s.ticks, stdout)
	case s.record != "":
		err = serve(ctx, app.NewPlugin("recorded arena", game, printState(stdout)), s.addr, s.lag, stdout)
	default:
		err = serve(ctx, game, s.addr, s.lag, stdout)
	}
	if err != nil {
		fmt.Fprintln(stderr, "arena:", err)
		return 1
	}
	return 0
}

// newGame lists the plugins of a run, apart from the web server.
func newGame(s settings, stderr io.Writer) *app.Plugin {
	parts := []fx.Option{
		app.Logger(slog.New(slog.NewTextHandler(stderr, nil))),
		fx.Supply(&space.Field{Seed: s.seed, Bodies: s.bodies}, bots.Count(s.bots), online.Seats(seats)),
		bots.Plugin,
		online.Plugin, // which brings the rest along
	}
	if s.data != "" {
		parts = append(parts, snapshots.Plugin(snapshots.Dir(s.data), snapshots.Every(s.saveEvery)))
	}
	if s.record != "" {
		parts = append(parts, recorder(s))
	}
	if s.inspect != "" {
		parts = append(parts, inspection(s.inspect, s.edit))
	}
	return app.NewPlugin("arena", parts...)
}

// serve runs the game in real time, until ctx is cancelled or the room fails.
func serve(ctx context.Context, game *app.Plugin, addr string, lag time.Duration, stdout io.Writer) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return fmt.Errorf("%w: choose another address with -addr", err)
	}
	defer listener.Close()
	if lag != 0 {
		listener = laggingListener{listener, lag / 2}
	}
	room, err := app.Open(ctx, game, web.Plugin, fx.Supply(fx.Annotate(listener, fx.As(new(net.Listener)))))
	if err != nil {
		return err
	}
	fmt.Fprintf(stdout, "Play at http://%s (Ctrl-C stops the server)\n", listener.Addr())
	select {
	case <-ctx.Done():
	case <-room.Done():
	}
	return room.Close()
}

// simulate runs the game flat out, with no network, and prints a summary.
func simulate(ctx context.Context, game *app.Plugin, ticks int, stdout io.Writer) error {
	room, err := app.Open(ctx, game, app.Manual())
	if err != nil {
		return err
	}
	defer room.Close()
	began := time.Now()
	for tick := range ticks {
		if ctx.Err() != nil {
			return fmt.Errorf("stopped after %d of %d ticks: %w", tick, ticks, context.Cause(ctx))
		}
		if err := room.Step(); err != nil {
			return err
		}
	}
	summary, err := summarize(room, uint64(ticks), time.Since(began))
	if err != nil {
		return err
	}
	if err := room.Close(); err != nil { // which saves
		return err
	}
	_, err = io.WriteString(stdout, summary)
	return err
}

func summarize(room *app.Room, ticks uint64, took time.Duration) (string, error) {
	state, err := digest.Of(room.DB())
	return fmt.Sprintf("ticks %d\nage %d\nentities %d\ntook %v\nstate %s\n",
		ticks, room.Now().Tick, room.DB().Count(), took.Round(time.Millisecond), state), err
}
