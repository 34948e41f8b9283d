// Zones is a world that is too large for one process. Travellers cross between its
// zones, and when a process dies, the others resume its zones.
//
//	go run ./examples/zones                  # NATS and three processes, on this machine
//	go run ./examples/zones -check           # kill them, and count the travellers
//	go run ./examples/zones -join -nats URL  # one more process, on any machine
//
// Package travel is the game, and zone.go is the server. The rest starts servers,
// watches them and breaks them.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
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

	log := slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: slog.LevelWarn})).With("pid", os.Getpid())
	switch {
	case s.join:
		err = serve(followParent(ctx), s, log, stdout)
	case s.check:
		err = check(ctx, s, log, stdout)
	default:
		err = show(ctx, s, log, stdout)
	}
	if err != nil {
		fmt.Fprintln(stderr, "zones:", err)
		return 1
	}
	return 0
}
