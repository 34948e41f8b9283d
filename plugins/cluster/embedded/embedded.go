// Package embedded runs a NATS server with JetStream inside the program, on loopback,
// so that a cluster on one machine needs nothing installed. It is apart from package
// cluster so that a program which connects to real servers does not link one.
//
//	server, err := embedded.Start("data")
//	conn, err := cluster.Connect(server.URL())
//
// [Connect] does both, or connects to other servers if it is given their URL.
package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/shoal-ecs/shoal/plugins/cluster"
)

// startLimit allows for a server that checks its files after a crash.
const startLimit = time.Minute

// A Server is a NATS server in this process. It asks for no credentials, so any program
// on the machine can use it.
type Server struct{ nats *server.Server }

// An Option configures [Start].
type Option func(*config)

type config struct {
	port int
	log  *slog.Logger
}

// Port sets the port on 127.0.0.1. The default is any that is free.
func Port(port int) Option { return func(c *config) { c.port = port } }

// Logger sets where the server's warnings go. The default is [slog.Default].
func Logger(log *slog.Logger) Option { return func(c *config) { c.log = log } }

// Start starts a server that keeps its data in a folder, which it creates if need be and
// which no other server may be using. It syncs each write before it acknowledges it.
func Start(folder string, options ...Option) (*Server, error) {
	var c config
	for _, option := range options {
		option(&c)
	}
	s, err := start(folder, c)
	if err != nil {
		return nil, fmt.Errorf("embedded: cannot start a NATS server: %w", err)
	}
	return s, nil
}

func start(folder string, c config) (*Server, error) {
	switch {
	case folder == "":
		return nil, errors.New("it needs a folder for its data")
	case c.port < 0 || c.port > 65535:
		return nil, fmt.Errorf("%d is not a port", c.port)
	}
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: cmp.Or(c.port, server.RANDOM_PORT), NoSigs: true,
		JetStream: true, StoreDir: folder, SyncAlways: true,
	})
	if err != nil {
		return nil, err
	}
	log := &logger{cmp.Or(c.log, slog.Default()), make(chan error, 1)}
	s.SetLogger(log, false, false)
	s.Start()
	for began := time.Now(); err == nil && !s.ReadyForConnections(50*time.Millisecond); {
		select {
		case err = <-log.fatal:
		default:
			if time.Since(began) > startLimit {
				err = fmt.Errorf("it was not ready after %v", startLimit)
			}
		}
	}
	running := &Server{s}
	if err != nil {
		running.Close()
		return nil, err
	}
	return running, nil
}

// URL returns the address to connect to.
func (s *Server) URL() string { return s.nats.ClientURL() }

// Close stops the server, and waits for that. Closing twice is harmless.
func (s *Server) Close() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

// Connect is [cluster.Connect] if servers is not empty. Otherwise it starts a server in
// the folder, and connects to that. Calling closeAll ends the connection, and the server
// if there is one.
func Connect(servers, folder string, options ...nats.Option) (conn *nats.Conn, closeAll func(), err error) {
	stop := func() {}
	if servers == "" {
		s, err := Start(folder)
		if err != nil {
			return nil, nil, err
		}
		servers, stop = s.URL(), s.Close
	}
	if conn, err = cluster.Connect(servers, options...); err != nil {
		stop()
		return nil, nil, err
	}
	return conn, func() { conn.Close(); stop() }, nil
}
