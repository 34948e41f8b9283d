package replication

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/coder/websocket"

	"github.com/shoal-ecs/shoal/database"
)

// Connect joins a client that needs no socket, no goroutine and no real time, for tests. It is what apptest.Join calls.
// The room must be [app.Manual], and one goroutine must own both its world and the mirror.
//
// The client is [Joined] before Connect returns, and is sent the same bytes as any other. Its inputs and calls are
// published in the next tick, and [InputRate] limits only how many there are in one. Its [Client.Poll] applies the
// updates of the ticks so far. Its [Client.Next], and so [Call], runs ticks of the room until there is an update.
func (s *Server) Connect(mirror *database.DB, options ...DialOption) (*Client, error) {
	if !s.room.Pace().Manual || mirror == s.db {
		return nil, errors.New("replication: Connect needs a manual room, and a mirror that is not the room's own world")
	}
	c, err := newClient(s.schema, mirror, options)
	if err != nil {
		return nil, err
	}
	conn, admission, err := s.admitLocal(c.hello)
	if err != nil {
		return nil, fmt.Errorf("replication: %w", err)
	}
	c.local = &local{server: s, conn: conn}
	c.start(&line{link: &link{socket: c.local, sever: c.local.overflow}, local: conn}, s.welcomeFor(conn, admission))
	close(c.stopped)
	return c, nil
}

// admitLocal is the handshake of a local client.
func (s *Server) admitLocal(h hello) (*connection, admission, error) {
	c := s.newConnection()
	c.hello, c.dialect = h, s.dialects[""]
	c.features.Store(allFeatures)
	request, err := http.NewRequestWithContext(c.ctx, http.MethodGet, "/", http.NoBody)
	if err == nil {
		c.user, err = s.authenticate(request, h.Credentials)
	}
	if err != nil {
		c.end(fmt.Errorf("%w: %s", ErrDenied, err.Error()))
	}
	s.room.Fail(s.db.Guard(func() { s.admit(c) }))
	if len(c.admitted) == 0 {
		return nil, admission{}, context.Cause(c.ctx)
	}
	return c, <-c.admitted, nil
}

// A local stands in for the network and the goroutines between a client and its connection.
type local struct {
	socket // nil: only Write is used
	server *Server
	conn   *connection
	ended  bool
}

// Write passes an input or a call to the server.
func (l *local) Write(_ context.Context, _ websocket.MessageType, message []byte) error {
	select {
	case l.conn.inputs <- slices.Clone(message):
		l.server.room.Wake()
	default:
		l.overflow()
	}
	return nil
}

func (l *local) overflow() {
	l.conn.end(fmt.Errorf("%w: more than %d messages at once", ErrLimit, cap(l.conn.inputs)))
}

// fetch gives a client the updates that the server has made, and then the session's end.
func (l *local) fetch(c *Client) {
	if l.ended {
		return
	}
	l.server.finishRound()
	conn := l.conn
	for len(c.arrived) < cap(c.arrived) {
		if conn.next == nil && len(conn.updates) != 0 {
			conn.next = new(<-conn.updates)
		}
		if conn.next == nil || conn.next.after != nil && !conn.next.after.isDurable() {
			break
		}
		c.arrived <- arrival{bytes.NewBuffer(slices.Clone(conn.next.data)), c.line.Load()}
		conn.recycle(conn.next.data)
		conn.next = nil
	}
	if conn.ctx.Err() != nil {
		c.end(context.Cause(conn.ctx))
	}
	if l.ended = c.ctx.Err() != nil; l.ended {
		conn.end(context.Cause(c.ctx))
		close(c.arrived)
	}
}

// await runs ticks until the client has an update, or its session or ctx has ended.
func (l *local) await(ctx context.Context, c *Client) error {
	for l.fetch(c); len(c.arrived) == 0 && !l.ended && ctx.Err() == nil; l.fetch(c) {
		if err := l.server.room.Step(); err != nil && l.conn.ctx.Err() == nil {
			return fmt.Errorf("replication: %w", err)
		}
	}
	return nil
}
