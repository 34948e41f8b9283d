package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/examples/zones/travel"
	"github.com/shoal-ecs/shoal/plugins/cluster"
)

// courtesy is how long a process lets others go first, for each zone that it has. That
// spreads the zones. Nothing else depends on it: of those that try, only one succeeds.
const courtesy = 20 * time.Millisecond

// serve is a zone process. It runs any zone that has no owner until ctx ends, and then
// hands its zones over.
func serve(ctx context.Context, s settings, log *slog.Logger, stdout io.Writer) error {
	conn, err := dial(s, log)
	if err != nil {
		return err
	}
	defer conn.Close()
	address := addressOf(os.Getpid())
	node, err := cluster.Join(ctx, conn, append(s.nodeOptions(log), cluster.Address(address))...)
	if err != nil {
		return unlessStopped(ctx, err)
	}

	rooms := app.NewRooms(app.Logger(log), fx.Supply(node), s.plugin(), travel.Plugin, reporting(address))
	var opening atomic.Int64
	node.StandBy(func(ctx context.Context, zone string) error {
		load := len(rooms.List()) + int(opening.Add(1)) - 1
		defer opening.Add(-1)
		if err := sleep(ctx, time.Duration(load)*courtesy+rand.N(courtesy)); err != nil {
			return err
		}
		if _, taken := node.Locate(zone); taken {
			return nil
		}
		_, err := rooms.Open(ctx, zone)
		return err
	})
	fmt.Fprintln(stdout, address, "stands by")

	<-ctx.Done()
	return node.Close()
}

// dial pings often enough to leave a silent server before the lease runs out.
func dial(s settings, log *slog.Logger) (*nats.Conn, error) {
	return cluster.Connect(s.url, nats.PingInterval(s.lease/10), nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		log.Warn("trouble with NATS", "error", err)
	}))
}

// addressOf names a process of this machine. A real server would give the address that
// its players connect to.
func addressOf(pid int) string {
	host, _ := os.Hostname() // the pid will do by itself
	return fmt.Sprintf("%s/%d", host, pid)
}

// unlessStopped drops an error that came of being told to stop.
func unlessStopped(ctx context.Context, err error) error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx)) {
		return nil
	}
	return err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
