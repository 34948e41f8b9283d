package replication

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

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
	if s.room.Replaying() {
		return nil, errors.New("replication: " + noClientsInReplay)
	}
	c, err := newClient(s.schema, mirror, options)
	if err != nil {
		return nil, err
	}
	conn, admission, err := s.admitLocal(c.hello)
	if err != nil {
		return nil, fmt.Errorf("replication: %w", err)
	}
	c.local = &local{server: s, conn: conn, latency: c.latency, jitter: c.jitter, dice: rand.New(rand.NewPCG(1, uint64(len(s.sessions))))}
	conn.local = c.local
	c.start(&line{link: &link{socket: c.local, sever: func() {}}, local: conn, greeting: 2*c.latency + c.jitter}, s.welcomeFor(conn, admission))
	close(c.stopped)
	return c, nil
}

// admitLocal is the handshake of a local client.
func (s *Server) admitLocal(h hello) (*connection, admission, error) {
	c := s.newConnection()
	c.hello, c.dialect = h, s.dialects[""]
	c.features.Store(allFeatures)
	c.stamps = s.takesStamps(c)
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

// Delayed has a client of [Server.Connect] behave as on a slow link. Each input, call and update takes latency of the room's
// time, and up to jitter more, and they stay in order. The delays are the same in every run.
func Delayed(latency, jitter time.Duration) DialOption {
	return func(d *dialer) { d.latency, d.jitter = max(latency, 0), max(jitter, 0) }
}

// A local stands in for the network and the goroutines between a client and its connection.
type local struct {
	socket // nil: only Write is used
	server *Server
	conn   *connection
	ended  bool

	latency, jitter time.Duration
	dice            *rand.Rand
	up, down        []packet
}

// A packet is a message on its way.
type packet struct {
	data []byte
	due  time.Duration // in the room's Uptime
}

func (l *local) newPacket(data []byte) packet {
	return packet{slices.Clone(data), l.server.room.Uptime() + l.latency + time.Duration(l.dice.Int64N(int64(l.jitter)+1))}
}

// Write passes an input or a call to the server.
func (l *local) Write(_ context.Context, _ websocket.MessageType, message []byte) error {
	if l.conn.ctx.Err() == nil {
		l.up = append(l.up, l.newPacket(message))
		l.server.room.Wake()
	}
	return nil
}

// deliver gives the server the messages that have reached it.
func (l *local) deliver() {
	for ; len(l.up) != 0 && l.up[0].due <= l.server.room.Uptime(); l.up = l.up[1:] {
		select {
		case l.conn.inputs <- l.up[0].data:
		default:
			l.conn.end(fmt.Errorf("%w: more than %d messages at once", ErrLimit, cap(l.conn.inputs)))
		}
	}
	if len(l.up) != 0 {
		l.server.wakeIn(l.up[0].due - l.server.room.Uptime())
	}
}

// fetch gives a client the updates that have reached it, and then the session's end.
func (l *local) fetch(c *Client) {
	if l.ended {
		return
	}
	l.server.finishRound()
	conn := l.conn
	for conn.next != nil || len(conn.updates) != 0 {
		if conn.next == nil {
			conn.next = new(<-conn.updates)
		}
		if conn.next.after != nil && conn.ctx.Err() != nil { // these are the last updates, and there is no later chance
			conn.next.after.await(time.After(goodbye / 2))
		}
		if conn.next.after != nil && !conn.next.after.isDurable() {
			break
		}
		l.down = append(l.down, l.newPacket(conn.next.data))
		conn.recycle(conn.next.data)
		conn.next = nil
	}
	over := conn.ctx.Err() != nil // after which the room may not tick again
	for ; len(l.down) != 0 && len(c.arrived) < cap(c.arrived) && (over || l.down[0].due <= l.server.room.Uptime()); l.down = l.down[1:] {
		c.arrived <- arrival{message: bytes.NewBuffer(l.down[0].data), line: c.line.Load()}
	}
	if over {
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
		l.awaitCommits(c.ID())
	}
	return nil
}

// awaitCommits gives the store time to sync what the client is waiting for. Otherwise the room would run hundreds of ticks
// meanwhile, and a different number in each run. The wait is limited, because a store that has failed needs further ticks.
func (l *local) awaitCommits(client ID) {
	const patience = 250 * time.Millisecond
	s := l.server
	s.finishRound()
	if to := s.sessions[client]; to != nil {
		oldest := to.job.after
		if len(to.undurable) != 0 {
			oldest = to.undurable[0].after
		}
		if oldest != nil {
			oldest.await(time.After(patience))
		}
	}
}
