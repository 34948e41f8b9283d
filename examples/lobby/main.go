// Lobby serves tables of Nim over HTTP. Each is a room that sleeps between moves
// and outlasts a restart. docs/tutorial.md builds it step by step.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	var config Config
	addr := flag.String("addr", "127.0.0.1:8080", "where to listen")
	flag.StringVar(&config.Dir, "dir", "tables", "where to save")
	flag.DurationVar(&config.Wait, "wait", 10*time.Minute, "how long a table waits for its players")
	flag.DurationVar(&config.Turn, "turn", 2*time.Minute, "the time limit of a turn")
	flag.IntVar(&config.Tables, "tables", 1000, "the most tables at once")
	flag.IntVar(&config.Spectators, "spectators", 1000, "the most spectators at once")
	flag.Parse()

	// Listening comes first, so that a second run fails before it touches the saves.
	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = serve(ctx, listener, config)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// serve runs a lobby until ctx ends, and closes the listener.
func serve(ctx context.Context, listener net.Listener, config Config) error {
	lobby, err := OpenLobby(ctx, config)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	server, failed := NewServer(lobby), make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	log.Printf("listening on http://%s", listener.Addr())
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	// The tables close first, or Shutdown would wait for their spectators.
	err = errors.Join(err, lobby.Close())
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return errors.Join(err, server.Shutdown(ctx))
}
