package replication

import (
	"bytes"
	"context"
	_ "embed" // for the script
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
)

//go:embed client.js
var script string

// ServeHTTP runs a client's WebSocket until it closes. To a plain GET it serves the
// JavaScript client, as a module that connects to the URL it came from.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") == "" {
		serveScript(w, r)
		return
	}
	if s.room.Replaying() {
		http.Error(w, noClientsInReplay, http.StatusServiceUnavailable)
		return
	}
	if err := s.enter(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	defer s.handlers.Done()
	if !canHijack(w) {
		s.hinted.Do(func() { s.room.Logger().Error(cannotHijack, "writer", fmt.Sprintf("%T", w), "protocol", r.Proto) })
		http.Error(w, cannotHijack, http.StatusInternalServerError)
		return
	}

	c := s.newConnection()
	defer c.end(nil)
	socket, err := websocket.Accept(hijacker{w, &c.meter}, r, s.socketOptions(c))
	if err != nil {
		return // Accept has answered
	}
	socket.SetReadLimit(-1) // link.read has its own, and says why
	c.link = newLink(socket, &c.meter, s.timeout)
	s.door.arrive(c)
	defer s.door.leave(c)

	// The end comes from many sides, and hanging up is what interrupts the others.
	var parts sync.WaitGroup
	defer parts.Wait()
	defer c.end(nil) // should the hook panic
	parts.Go(func() {
		<-c.ctx.Done()
		s.door.retire(c)
		s.room.Wake()
		c.flush()
		c.hangUp(context.Cause(c.ctx))
	})
	if err := s.greet(c, r); err != nil {
		c.end(err)
		return
	}
	parts.Go(c.speak)
	c.end(c.listen(s.inputSize, s.room.Wake))
}

func serveScript(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, http.StatusText(http.StatusMethodNotAllowed), http.StatusMethodNotAllowed)
		return
	}
	w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("Access-Control-Allow-Origin", "*") // it is no secret; the socket checks origins
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(script))
}

// enter counts a handler, unless the server has stopped.
func (s *Server) enter() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return ErrStopped
	}
	s.handlers.Add(1)
	return nil
}

// These have no Cause, so a client that is reconnecting tries again.
var (
	errSlowHandshake = errors.New("the handshake took too long")
	errBusy          = errors.New("too many clients are shaking hands")
	errStaleAttempt  = errors.New("the client has made a later attempt")
)

// greet takes a connection from its hello to its welcome.
func (s *Server) greet(c *connection, r *http.Request) error {
	defer time.AfterFunc(s.timeout, func() { c.end(errSlowHandshake) }).Stop()
	var message bytes.Buffer
	c.meter.grant(maxHello)
	if err := c.read(&message, websocket.MessageText, maxHello); err != nil {
		return err
	}
	hello, err := parseHello(message.Bytes())
	if err != nil {
		return err
	}
	c.features.Store(uint32(featuresNamed(hello.Features)))
	if !s.door.enter(c) {
		if hello.Token != "" {
			return errBusy
		}
		return ErrFull
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	if hello.Ticket == "" { // a ticket is checked on the loop, where its entity is
		c.user, err = s.authenticate(r.WithContext(ctx), hello.Credentials)
	}
	if redirect, ok := errors.AsType[*move](err); ok {
		return redirect
	} else if err != nil {
		return fmt.Errorf("%w: %s", ErrDenied, err.Error())
	}
	if c.dialect = s.dialects[hello.Fingerprint]; c.dialect == nil {
		c.dialect = s.dialects[""]
		if err := s.welcome(c, admission{}); err != nil {
			return err
		}
		return fmt.Errorf("%w: the server's schema is %s, and the client's another", ErrMismatch, s.catalog.fingerprint)
	}

	c.address, _ = ctx.Value(addressKey{}).(string)
	c.hello, c.stamps = hello, s.takesStamps(c)
	select {
	case s.arrivals <- c:
		s.room.Wake()
	case <-c.ctx.Done():
	}
	select {
	case admission := <-c.admitted:
		c.allowance = admission.allowance
		c.allowance.caughtUp(time.Now()) // inputs follow the welcome
		c.speaking.Lock()
		defer c.speaking.Unlock()
		c.welcomed = true
		return s.welcome(c, admission)
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
}

func (s *Server) welcome(c *connection, a admission) error {
	text, err := json.Marshal(s.welcomeFor(c, a))
	if err != nil {
		return err
	}
	return c.write(websocket.MessageText, text)
}

func (s *Server) welcomeFor(c *connection, a admission) welcome {
	w := welcome{
		Client: a.client, Token: a.token, Fingerprint: c.dialect.fingerprint, Schema: c.dialect.definitions, Messages: c.dialect.messages,
		InputSize: s.inputSize, Timeout: s.timeout.Milliseconds(), Reconnect: s.reconnect.Milliseconds(),
		Features: features(c.features.Load()).names(), Holder: a.holder, Address: c.address,
	}
	if c.has(featureDeltas) {
		w.Precisions = c.dialect.precisions
	}
	if c.has(featurePrediction) {
		w.Prediction = s.predictionFor(c.dialect)
	}
	return w
}
