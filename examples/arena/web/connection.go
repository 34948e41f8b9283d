package web

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
)

// A connection is what the loop knows of a player's socket: the view of a ship.
type connection struct {
	ctx    context.Context // done when the connection is over
	end    context.CancelCauseFunc
	frames chan *frame // holds the latest, until it is sent
}

// offer replaces the frame that waits. Only the loop calls it, so it cannot block.
func (c *connection) offer(f *frame) {
	select {
	case <-c.frames:
	default:
	}
	c.frames <- f
}

// play runs a player's connection from start to end.
func (s *server) play(w http.ResponseWriter, r *http.Request) {
	socket, err := websocket.Accept(w, r, nil) // which refuses pages of other origins
	if err != nil {
		return // Accept has answered
	}
	socket.SetReadLimit(maxMessageBytes)
	select {
	case s.seats <- struct{}{}:
		defer func() { <-s.seats }()
	default:
		hangUp(socket, errFull)
		return
	}

	c := &connection{frames: make(chan *frame, 1)}
	c.ctx, c.end = context.WithCancelCause(r.Context())
	// Cancelling a read or a write drops the socket, so those get a context that
	// outlasts c.ctx by time enough to say goodbye.
	ctx, drop := context.WithCancel(context.Background())
	defer drop()
	var halves sync.WaitGroup
	halves.Go(func() { c.end(s.listen(ctx, c, socket)) })
	halves.Go(func() { c.end(s.send(ctx, c, socket)) })
	<-c.ctx.Done()
	defer time.AfterFunc(time.Second, drop).Stop()
	hangUp(socket, context.Cause(c.ctx)) // which interrupts both halves
	halves.Wait()
}

// hangUp closes a socket, with the reason if the client can use one.
func hangUp(socket *websocket.Conn, cause error) {
	if errors.Is(cause, context.Canceled) || errors.Is(cause, app.ErrStopped) {
		cause = errStopping
	} else if errors.Is(cause, app.ErrInboxFull) {
		cause = errBusy
	}
	if f, ok := errors.AsType[farewell](cause); ok {
		socket.Close(f.status, f.reason)
	}
	_ = socket.CloseNow() // it fails if the socket is closed already
}

// listen gives the player a ship, and passes their orders to it.
func (s *server) listen(ctx context.Context, c *connection, socket *websocket.Conn) error {
	name, err := readName(ctx, socket)
	if err != nil {
		return err
	}
	key, err := app.Call(c.ctx, s.room, func() (core.Key, error) { return s.roster.join(name, c), nil })
	if err != nil {
		return err
	}
	s.names.Store(key, name)
	defer s.names.Delete(key)

	var second time.Time
	for count := 1; ; count++ {
		o, err := read[order](ctx, socket)
		if err != nil {
			return err
		}
		if time.Since(second) >= time.Second {
			second, count = time.Now(), 1
		}
		if count > maxMessageRate {
			return errTooFast
		}
		if err := s.room.Post(func() { s.helm.Set(key, ships.Helm(*o)) }); err != nil {
			return err
		}
	}
}

// send writes frames, each with the news that the player has not had.
func (s *server) send(ctx context.Context, c *connection, socket *websocket.Conn) error {
	for heard := 0; ; {
		select {
		case <-c.ctx.Done():
			return nil
		case f := <-c.frames:
			if f.News = s.feed.Since(heard); len(f.News) > 0 {
				heard = f.News[len(f.News)-1].Number
			}
			ctx, cancel := context.WithTimeout(ctx, patience)
			err := wsjson.Write(ctx, socket, f)
			cancel()
			if err != nil {
				return err
			}
		}
	}
}
