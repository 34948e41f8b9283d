// Load measures the arena under many players. It starts an arena of its own on a
// loopback port, flies real connections in it for a set time, and prints
// percentiles of the server's ticks and of the players' latency.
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
	"sync"
	"syscall"
	"time"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/examples/arena/online"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/examples/arena/web"
)

const (
	maxClients      = 1000
	maxTime         = 10 * time.Minute
	bodiesPerClient = 10 // so that the field grows with the crowd
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// run returns the exit code.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	flags := flag.NewFlagSet("load", flag.ContinueOnError)
	flags.SetOutput(stderr)
	clients := flags.Int("clients", 32, "the number of connections")
	length := flags.Duration("time", 5*time.Second, "how long to measure, once all have joined")
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
	case flags.NArg() > 0:
		fmt.Fprintf(stderr, "load: unexpected argument %q: -h lists the flags\n", flags.Arg(0))
	case *clients < 1 || *clients > maxClients:
		fmt.Fprintf(stderr, "load: -clients is %d: want 1 to %d\n", *clients, maxClients)
	case *length <= 0 || *length > maxTime:
		fmt.Fprintf(stderr, "load: -time is %v: want more than 0, up to %v\n", *length, maxTime)
	default:
		if err := measure(ctx, *clients, *length, stdout); err != nil {
			fmt.Fprintln(stderr, "load:", err)
			return 1
		}
		return 0
	}
	return 2
}

func measure(ctx context.Context, clients int, length time.Duration, stdout io.Writer) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	watch := new(stopwatch)
	room, err := app.Open(ctx, web.Plugin, watch.plugin(),
		app.Logger(slog.New(slog.DiscardHandler)),
		fx.Supply(&space.Field{Seed: 1, Bodies: clients * bodiesPerClient}, online.Seats(clients)),
		fx.Provide(func() net.Listener { return listener }),
	)
	if err != nil {
		return err
	}
	defer room.Close()

	var joining, flying sync.WaitGroup
	flight, land := context.WithCancelCause(ctx) // the first failure ends it for all
	defer flying.Wait()
	defer land(nil)
	players := make([]player, clients)
	joining.Add(clients)
	for i := range players {
		flying.Go(func() {
			err := players[i].join(flight, "ws://"+listener.Addr().String()+"/play", i+1)
			if joining.Done(); err == nil {
				err = players[i].fly(flight, &watch.running)
			}
			land(fmt.Errorf("client %d: %w", i+1, err))
		})
	}
	joining.Wait()

	watch.running.Store(true)
	select {
	case <-time.After(length):
	case <-flight.Done():
		return context.Cause(flight)
	}
	watch.running.Store(false)
	land(nil)
	flying.Wait()
	if err := room.Close(); err != nil {
		return err
	}
	report(stdout, players, watch.ticks, length)
	return nil
}
