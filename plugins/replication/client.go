package replication

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// ErrOffline says that an input was not sent because the client is between
// connections.
var ErrOffline = errors.New("the client is reconnecting")

// A Client mirrors its view of a server's world into a database, where groups,
// systems and observers follow it like any other change. If its connection drops
// it reconnects by itself, and the entities that stayed in view keep their keys.
//
// The mirror changes only in [Client.Next], [Client.Poll] and [Client.System], which
// are for the goroutine that owns the database. All else is safe on any.
//
// Each update is one change of the mirror: see [database.DB.Together]. Updates that are
// taken inside a loop or a callback are applied, one by one, when that has ended.
type Client struct {
	dialer
	mirror  *mirror
	welcome atomic.Pointer[welcome] // the first of its session

	ctx       context.Context // done when the session is over
	end       context.CancelCauseFunc
	stopped   chan struct{} // closed when its goroutines are
	line      atomic.Pointer[line]
	arrived   chan arrival
	spare     chan *bytes.Buffer
	wake      atomic.Pointer[app.Room]
	backlog   backlog
	roundTrip time.Duration // of the first handshake
	calls     calls
	local     *local // nil unless it is from Server.Connect
}

// An arrival is an update that waits to be applied.
type arrival struct {
	message    *bytes.Buffer
	line       *line
	relocation *relocation // if it is not nil, there is no update
}

func (a arrival) superseded() bool { return a.line != nil && a.line.superseded.Load() }

// supersede drops the updates of a lost line, as the next begins with a full one. Left
// waiting, they would take that line's room, and keep it from reading heartbeats.
func (c *Client) supersede(lost *line) {
	lost.superseded.Store(true) // first, so that none is applied after one that is dropped
	for {
		select {
		case <-c.arrived:
		default:
			return
		}
	}
}

// Next waits for an update, applies it and settles the world. Once the session is
// over and its updates are applied, it returns the reason.
func (c *Client) Next(ctx context.Context) (Update, error) {
	if c.local != nil {
		if err := c.local.await(ctx, c); err != nil {
			return Update{}, err
		}
	}
	for {
		select {
		case a, open := <-c.arrived:
			if !a.superseded() && !c.takeRelocation(a) {
				return c.accept(a, open)
			}
		case <-ctx.Done():
			return Update{}, ctx.Err()
		}
	}
}

// Poll is [Client.Next] for a program with a loop of its own. It applies the updates
// that have arrived, without waiting, and returns the last of them, or false.
func (c *Client) Poll() (last Update, ok bool, err error) {
	if c.local != nil {
		c.local.fetch(c)
	}
	for range window + 1 { // all that can wait, and the end
		select {
		case a, open := <-c.arrived:
			if a.superseded() || c.takeRelocation(a) {
				continue
			}
			update, err := c.accept(a, open)
			if err != nil {
				return last, ok, err
			}
			last, ok = update, true
		default:
			return last, ok, nil
		}
	}
	return last, ok, nil
}

// accept applies an update and settles the world or, if that is held, puts the update off.
func (c *Client) accept(a arrival, open bool) (update Update, err error) {
	switch db := c.mirror.db; {
	case !open:
		if err = context.Cause(c.ctx); !c.backlog.queued { // which may have their replies
			c.calls.abandon(err)
		}
	case db.Held():
		update, err = c.putOff(a)
	default:
		if update, err = c.apply(a); err == nil {
			db.Settle()
		}
	}
	if err != nil {
		return Update{}, fmt.Errorf("replication: %w", err)
	}
	return update, nil
}

func (c *Client) apply(a arrival) (Update, error) {
	moved := a.line.session != c.mirror.session
	if moved {
		c.mirror.enterRoom(a.line.session)
	}
	update, err := c.mirror.apply(a.message.Bytes())
	if err != nil {
		c.abort(err)
		return Update{}, err
	}
	a.line.acknowledge()
	if c.recycle(a.message); moved {
		c.mirror.deliver([]func(){func() { app.BusOf[Moved](c.mirror.db).Publish(Moved{a.line.session.url}) }})
	}
	return update, nil
}

// abort ends the session after an update has failed, and drops those that build on it.
func (c *Client) abort(err error) {
	c.end(err)
	c.calls.abandon(err)
	if c.backlog.updates = nil; c.local != nil {
		c.local.fetch(c)
	}
	for range c.arrived {
	}
}

func (c *Client) recycle(buffer *bytes.Buffer) {
	if !oversized(buffer.Len(), buffer.Cap()) {
		select {
		case c.spare <- buffer:
		default:
		}
	}
}

// System returns the logic of a system that polls the client in each tick, and
// publishes the last [Update] on the room's bus. It closes the client when it stops,
// and fails the room if the server ends the session.
func (c *Client) System() app.Logic {
	return app.Logic{
		Start: func(scope *app.Scope) error {
			if scope.Room().DB() != c.mirror.db {
				return errors.New("replication: the client mirrors into another world: dial it with this room's DB")
			}
			c.wake.Store(scope.Room())
			return nil
		},
		Run: func(core.Step) {
			update, ok, err := c.Poll()
			if ok {
				app.BusOf[Update](c.mirror.db).Publish(update)
			}
			if !errors.Is(err, ErrQuit) {
				c.wake.Load().Fail(err)
			}
		},
		Stop: c.Close,
	}
}

// Send sends an input, which the schema must have. Keys in it are the mirror's. It
// waits only while the socket is full; if ctx ends then, the connection drops.
func Send[T any](ctx context.Context, c *Client, input T) error {
	if err := c.send(ctx, reflect.ValueOf(&input).Elem()); err != nil {
		return fmt.Errorf("replication: sending %v: %w", reflect.TypeFor[T](), err)
	}
	return nil
}

func (c *Client) send(ctx context.Context, value reflect.Value) error {
	n := slices.IndexFunc(c.catalog.inputs, func(e compiled) bool { return e.goType == value.Type() })
	if n < 0 {
		return errors.New("the schema has no such input")
	}
	line := c.line.Load() // first, so that keys of one room never go to the next
	message, err := c.encode(binary.AppendUvarint(nil, uint64(n+1)), c.catalog.inputs[n].codec, value)
	switch {
	case err != nil:
		return err
	case c.ctx.Err() != nil:
		return context.Cause(c.ctx)
	case ctx.Err() != nil:
		return ctx.Err()
	case line == nil:
		return ErrOffline
	}
	if err := line.socket.Write(ctx, websocket.MessageBinary, message); err != nil {
		return fmt.Errorf("%w: %w", ErrOffline, err)
	}
	return nil
}

// encode appends a value to a message. What the server would put the client out for is only an error here.
func (c *Client) encode(message []byte, codec *codec, value reflect.Value) ([]byte, error) {
	w := &writer{data: message, number: c.mirror.number}
	codec.encode(w, value)
	if err := c.checkSize(w.data); err != nil {
		return nil, err
	}
	check := &reader{data: w.data[len(message):], key: core.KeyFromBits}
	codec.decode(check, reflect.New(value.Type()).Elem())
	return w.data, check.err
}

func (c *Client) checkSize(message []byte) error {
	if len(message) > c.welcome.Load().InputSize {
		return fmt.Errorf("%w: it has %d bytes, and the server takes %d", ErrLimit, len(message), c.welcome.Load().InputSize)
	}
	return nil
}

// ID returns the name that the server knows the client by.
func (c *Client) ID() ID { return c.welcome.Load().Client }

// Token returns the session's secret, for [Resume].
func (c *Client) Token() string { return c.welcome.Load().Token }

// DB returns the database that the client mirrors into.
func (c *Client) DB() *database.DB { return c.mirror.db }

// Close leaves the server, and waits for the client's goroutines. The mirror keeps
// its entities, and unanswered calls fail. Closing twice is harmless.
func (c *Client) Close() {
	if c.end(ErrQuit); c.local != nil {
		c.local.conn.end(ErrQuit)
	}
	<-c.stopped
	c.calls.abandon(context.Cause(c.ctx))
}
