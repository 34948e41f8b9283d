package replication

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/shoal-ecs/shoal/database"
)

// A DialOption configures [Dial].
type DialOption func(*dialer)

// Credentials sets the text that the server's [Authenticate] hook gets.
func Credentials(text string) DialOption { return func(d *dialer) { d.hello.Credentials = text } }

// Resume takes over the session that has a [Client.Token], rather than joining.
func Resume(token string) DialOption { return func(d *dialer) { d.hello.Token = token } }

// HTTPClient sets the client that connects, with its cookies, proxy and TLS settings.
// In a browser it has no effect.
func HTTPClient(client *http.Client) DialOption { return func(d *dialer) { d.http = client } }

type dialer struct {
	url     string
	http    *http.Client
	hello   hello
	catalog *catalog

	latency, jitter time.Duration // see Delayed
}

// Dial joins the server at a ws, wss, http or https URL, and returns a client that
// mirrors into db. It registers the schema's components there, so call it on the
// goroutine that owns db, after declaring any kinds. ctx limits only the joining.
func Dial(ctx context.Context, url string, schema Schema, db *database.DB, options ...DialOption) (*Client, error) {
	c, err := newClient(schema, db, options)
	if err != nil {
		return nil, err
	}
	if c.url = url; c.latency != 0 || c.jitter != 0 {
		return nil, errors.New("replication: Delayed is for Server.Connect: to delay a socket, use apptest.NewRelay")
	}
	first, welcome, err := c.join(func() (*line, welcome, error) { return c.connect(ctx, defaultTimeout) })
	if err != nil {
		return nil, fmt.Errorf("replication: %w", err)
	}
	c.start(first, welcome)
	go c.run(first)
	return c, nil
}

func newClient(schema Schema, db *database.DB, options []DialOption) (*Client, error) {
	catalog, err := schema.compile()
	if err != nil {
		return nil, err
	}
	c := &Client{
		dialer:  dialer{catalog: catalog, hello: hello{Protocol: protocolVersion, Fingerprint: catalog.fingerprint}},
		stopped: make(chan struct{}), arrived: make(chan arrival, window), spare: make(chan *bytes.Buffer, 2),
	}
	c.hello.Features = features(allFeatures).names()
	for _, option := range options {
		option(&c.dialer)
	}
	columns, err := catalog.columns(db)
	if err != nil {
		return nil, err
	}
	c.mirror, c.backlog.turn, c.calls.writing = newMirror(db, columns), newTurn(db), make(chan struct{}, 1)
	c.mirror.inbox.init(db, catalog.events, &c.calls)
	return c, nil
}

// start begins the session that a welcome has opened.
func (c *Client) start(first *line, w welcome) {
	c.begun(first, w)
	c.mirror.negotiate(first.session)
	c.ctx, c.end = context.WithCancelCause(context.Background())
	c.roundTrip = first.greeting
	c.line.Store(first)
}

// begun notes a session, which is the client's first or one in a room that it has travelled to.
func (c *Client) begun(first *line, w welcome) {
	w.url, first.session = c.url, &w
	c.hello.Token, c.hello.Holder, c.hello.Arriving = w.Token, w.Holder, false
	c.welcome.Store(&w)
}

func (d *dialer) connect(ctx context.Context, timeout time.Duration) (*line, welcome, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	socket, under, err := d.open(ctx)
	if err != nil {
		return nil, welcome{}, err
	}
	l := &line{link: newLink(socket, under, timeout), owing: make(chan struct{}, 1)}
	keep := context.AfterFunc(ctx, func() { l.hangUp(context.Cause(ctx)) }) // the cause may be a Close
	w, err := d.greet(l)
	if !keep() {
		err = context.Cause(ctx)
	}
	if err != nil {
		l.hangUp(err)
		return nil, welcome{}, err
	}
	l.timeout = milliseconds(w.Timeout)
	return l, w, nil
}

func milliseconds(n int64) time.Duration {
	return time.Duration(min(max(n, 0), (24*time.Hour).Milliseconds())) * time.Millisecond
}

func (d *dialer) greet(l *line) (welcome, error) {
	began := time.Now()
	defer func() { l.greeting = time.Since(began) }()
	h := d.hello
	if h.Ticket != "" {
		h.Credentials = ""
	}
	text, err := json.Marshal(h)
	if err == nil {
		err = l.write(websocket.MessageText, text)
	}
	var message bytes.Buffer
	if err == nil {
		err = l.receive(&message, websocket.MessageText, maxWelcome)
	}
	if err != nil {
		return welcome{}, l.explain(err)
	}
	return d.catalog.parseWelcome(message.Bytes())
}

func (c *catalog) parseWelcome(data []byte) (w welcome, err error) {
	switch {
	case json.Unmarshal(data, &w) != nil:
	case w.Fingerprint != c.fingerprint:
		return w, fmt.Errorf("%w: %s", ErrMismatch, c.difference(slices.Concat(w.Schema, w.Messages)))
	case w.Client != 0 && w.Token != "" && w.Timeout > 0 && c.fits(w.Precisions):
		return w, nil
	}
	return w, fmt.Errorf("%w: the first message is not a welcome", ErrMalformed)
}

func isFinal(err error) bool {
	_, ok := errors.AsType[Cause](err)
	return ok
}

// run keeps the client connected until its session is over.
func (c *Client) run(l *line) {
	defer close(c.stopped)
	var err error
	for err == nil {
		err = c.follow(l)
		if c.line.Store(nil); !isFinal(err) {
			lost := l
			if l, _, err = c.retry(milliseconds(lost.session.Reconnect), err); err == nil {
				l.session = lost.session
				c.supersede(lost)
			}
		}
		if m, moved := errors.AsType[*move](err); moved {
			l, err = c.relocate(m)
		}
		if err == nil {
			c.line.Store(l)
		}
	}
	c.end(err)
	close(c.arrived)
	c.notify()
}

func (c *Client) notify() {
	if room := c.wake.Load(); room != nil {
		room.Wake()
	}
}

// follow runs a line, and returns why it ended.
func (c *Client) follow(l *line) error {
	ctx, end := context.WithCancelCause(c.ctx)
	var parts sync.WaitGroup
	parts.Go(func() {
		<-ctx.Done()
		l.hangUp(context.Cause(ctx))
	})
	parts.Go(func() {
		c.writeCalls(ctx, l)
		l.reply(ctx)
	})
	end(l.explain(c.listen(l)))
	parts.Wait()
	return context.Cause(ctx)
}

func (c *Client) listen(l *line) error {
	for {
		var message *bytes.Buffer
		select {
		case message = <-c.spare:
		default:
			message = new(bytes.Buffer)
		}
		if err := l.nextUpdate(message); err != nil {
			return err
		}
		select {
		case c.arrived <- arrival{message: message, line: l}:
			c.notify()
		case <-c.ctx.Done():
			return nil
		}
	}
}

// retry tries to connect until a time has passed. Its pauses grow, and vary
// so that the clients of one outage do not all come back at once.
func (c *Client) retry(limit time.Duration, lost error) (*line, welcome, error) {
	ctx, cancel := context.WithTimeout(c.ctx, limit)
	defer cancel()
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		select {
		case <-ctx.Done():
			return nil, welcome{}, cmp.Or(context.Cause(c.ctx), fmt.Errorf("%w: %w", ErrExpired, lost))
		case <-time.After(rand.N(pause)):
		}
		c.hello.Attempt++
		l, w, err := c.connect(ctx, max(milliseconds(c.welcome.Load().Timeout), time.Second))
		if err == nil || isFinal(err) {
			return l, w, err
		}
	}
}
