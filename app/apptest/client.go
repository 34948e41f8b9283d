package apptest

import "github.com/shoal-ecs/shoal/database"

// A Server can give a test a client that needs no socket. A *replication.Server is one.
type Server[Client, Option any] interface {
	Connect(mirror *database.DB, options ...Option) (Client, error)
}

// A Client mirrors part of a room's world. A *replication.Client is one.
type Client[Update any] interface {
	Poll() (last Update, ok bool, err error)
	Close()
}

// Join connects a client to a room's server, with no socket and no real time, and ends the test if the server
// refuses it. The client has a new database as its mirror. It is polled after each tick of [Room.Tick] and
// [Room.Pass], and closed when the test ends. To see why its session has ended, poll it yourself.
func Join[C Client[Update], Option, Update any](r *Room, server Server[C, Option], options ...Option) C {
	r.t.Helper()
	mirror := database.New(database.Debug(true))
	r.t.Cleanup(mirror.Close)
	client, err := server.Connect(mirror, options...)
	if err != nil {
		r.t.Fatalf("apptest: the client did not join: %v", err)
	}
	r.t.Cleanup(client.Close)
	*r.polls = append(*r.polls, func() { _, _, _ = client.Poll() }) // the next poll returns the error again
	return client
}
