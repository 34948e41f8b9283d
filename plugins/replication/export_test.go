package replication

import (
	"bytes"
	"context"
	"io"
	"reflect"
	"time"

	"github.com/coder/websocket"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// These reach the decoders without a socket, for the fuzz targets.

func UpdateDecoder(schema Schema, db *database.DB) (func([]byte) error, error) {
	catalog, err := schema.compile()
	if err != nil {
		return nil, err
	}
	columns, err := catalog.columns(db)
	if err != nil {
		panic(err)
	}
	m := newMirror(db, columns)
	return func(message []byte) error { _, err := m.apply(message); return err }, nil
}

// DeltaDecoder is UpdateDecoder for what follows a welcome.
func DeltaDecoder(schema Schema, db *database.DB, message []byte) (func([]byte) error, error) {
	catalog, err := schema.compile()
	if err != nil {
		return nil, err
	}
	welcome, err := catalog.parseWelcome(message)
	if err != nil {
		return nil, err
	}
	columns, err := catalog.columns(db)
	if err != nil {
		panic(err)
	}
	m := newMirror(db, columns)
	m.negotiate(&welcome)
	return func(message []byte) error { _, err := m.apply(message); return err }, nil
}

// WithoutFeatures has a client say hello as one of release 1 does.
func WithoutFeatures() DialOption { return func(d *dialer) { d.hello.Features = nil } }

// PreferPartial has every selection be partial that can be, however much it must check.
func (s *Server) PreferPartial() { s.selector.slack = 1 << 30 }

// LookedAt counts the entities that the selection of a client's last update has looked at.
func (s *Server) LookedAt(client ID) int {
	j := &s.sessions[client].job
	return max(len(j.picks), len(j.checked))
}

// Subscriptions counts the sets and indexes that the server follows.
func (s *Server) Subscriptions() int { return len(s.selector.followed) }

func (s *Server) DecodeInput(message []byte) error {
	return s.publish(&session{id: 1, dialect: s.dialects[""], takesMessages: true, keyOf: core.KeyFromBits}, message)
}

// MessageDecoder is UpdateDecoder for a client that has made a call of each of the schema's requests.
func MessageDecoder(schema Schema, db *database.DB) (func([]byte) error, error) {
	c, err := newClient(schema, db, nil)
	if err != nil {
		return nil, err
	}
	c.mirror.negotiate(&welcome{Features: c.hello.Features, Messages: c.catalog.messages})
	for i := range c.catalog.requests {
		request := &c.catalog.requests[i]
		c.calls.waiting = append(c.calls.waiting, &call{number: uint64(i + 1), request: request, reply: reflect.New(request.replyType).Elem(), finish: func(error) {}})
	}
	return func(message []byte) error { _, err := c.mirror.apply(message); return err }, nil
}

func (s *Server) EncodeInput(number int, value any) []byte {
	w, inlet := &writer{number: core.Key.Bits}, s.inlets[number]
	defer inlet.value.SetZero()
	inlet.value.Set(reflect.ValueOf(value))
	w.uint(uint64(number + 1))
	inlet.encode(w, inlet.value)
	return w.data
}

func (s *Server) DecodeWelcome(message []byte) error {
	_, err := s.catalog.parseWelcome(message)
	return err
}

func DecodeHello(message []byte) error {
	_, err := parseHello(message)
	return err
}

// CompileInput checks a type without the cost of instantiating Input for it.
func CompileInput(t reflect.Type) error {
	_, err := (&compiler{input: true}).compile(t, "T")
	return err
}

// Encoded counts the entities that the server has looked at.
func (s *Server) Encoded() int { return int(s.cache.lives) }

// Waiting counts the updates that have arrived and have not been taken.
func (c *Client) Waiting() int { return len(c.arrived) }

// Withheld counts the entities that a client's last update had no room for.
func (s *Server) Withheld(client ID) int {
	s.finishRound()
	return len(s.sessions[client].view.lags)
}

// ForgiveDebts lets each client have its next update, whatever its last one cost.
func (s *Server) ForgiveDebts() {
	s.finishRound()
	for _, session := range s.sessions {
		session.credit.bytes = max(session.credit.bytes, 0)
	}
}

// JoinPieces reads binary messages as a client does, and returns the first update among them.
func JoinPieces(messages ...[]byte) ([]byte, error) {
	l := &line{link: newLink(&recording{messages: messages}, io.NopCloser(nil), time.Hour)}
	var update bytes.Buffer
	err := l.nextUpdate(&update)
	return update.Bytes(), err
}

type recording struct {
	socket
	messages [][]byte
}

func (r *recording) Reader(context.Context) (websocket.MessageType, io.Reader, error) {
	if len(r.messages) == 0 {
		return 0, nil, io.ErrUnexpectedEOF
	}
	first := r.messages[0]
	r.messages = r.messages[1:]
	return websocket.MessageBinary, bytes.NewReader(first), nil
}

// Welcome returns the one that the client was given.
func (c *Client) Welcome() any { return *c.welcome.Load() }

// Exchange passes the messages of another implementation through a client of Connect, and returns the updates that have come for it.
func (c *Client) Exchange(sent [][]byte) (updates [][]byte) {
	for _, message := range sent {
		_ = c.local.Write(c.ctx, websocket.MessageBinary, message)
	}
	for c.local.fetch(c); len(c.arrived) != 0; {
		a := <-c.arrived
		a.line.acknowledge()
		updates = append(updates, a.message.Bytes())
	}
	return updates
}
