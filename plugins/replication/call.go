package replication

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/coder/websocket"
)

var (
	// ErrRefused is in the error of a call that the server has answered with an error. That error's text is the server's.
	ErrRefused = errors.New("the server has refused the request")
	// ErrUnanswered is in the error of a call whose session or context has ended first. The server may or may not have run it.
	ErrUnanswered = errors.New("the call may have run, but has no answer")
)

// A Result is the outcome of a call.
type Result[Reply any] struct {
	Reply Reply
	Err   error
}

// Call sends a [Request], and applies updates until it has the reply. The mirror then has the state that the call has caused,
// though a [Budget] can put off the news of entities that are neither the client's own nor named in the reply.
// If the connection drops, the call goes on with the next one, and the server still runs it once.
//
// Like [Client.Next], it is for the goroutine that owns the mirror. It fails inside a loop or a callback, and
// for a client whose [Client.System] is running: use [Begin] there.
func Call[Reply, T any](ctx context.Context, c *Client, request T) (Reply, error) {
	var result Result[Reply]
	result.Err = c.await(ctx, &request, &result.Reply)
	return result.Reply, result.Err
}

// Begin is [Call] for a program that polls its client anyway. Any goroutine may call it. It returns once the
// request is sent, or is kept for the next connection, and ctx limits only that. The channel gets one
// result, when the update with the reply has been applied. A client may have 64 calls unanswered.
func Begin[Reply, T any](ctx context.Context, c *Client, request T) <-chan Result[Reply] {
	results, reply := make(chan Result[Reply], 1), new(Reply)
	c.begin(ctx, &request, reply, func(err error) { results <- Result[Reply]{*reply, err} })
	return results
}

// calls are a client's unanswered calls. Any goroutine may use them.
type calls struct {
	writing chan struct{} // holds a value while calls are written, so that they go in order

	mu       sync.Mutex
	waiting  []*call // in the order of their numbers
	numbered uint64
}

type call struct {
	number  uint64
	request *messageType
	message []byte
	reply   reflect.Value
	finish  func(error) // is called once
}

func (c *Client) await(ctx context.Context, request, reply any) error {
	if c.mirror.db.Held() || c.wake.Load() != nil {
		return fmt.Errorf("replication: calling %v: Call cannot apply updates in a loop, a callback or a running room: use Begin", pointee(request))
	}
	outcome, fresh := make(chan error, 1), reflect.New(pointee(reply)) // a late reply must not reach the caller's variable
	c.begin(ctx, request, fresh.Interface(), func(err error) { outcome <- err })
	for len(outcome) == 0 {
		if _, err := c.Next(ctx); err != nil && len(outcome) == 0 {
			return unanswered(pointee(request), err)
		}
	}
	variable(reply).Set(fresh.Elem())
	return <-outcome
}

func unanswered(request reflect.Type, cause error) error {
	return fmt.Errorf("replication: calling %v: %w: %w", request, ErrUnanswered, cause)
}

func (c *Client) begin(ctx context.Context, request, reply any, finish func(error)) {
	if err := c.addCall(ctx, variable(request), &call{reply: variable(reply), finish: finish}); err != nil {
		finish(fmt.Errorf("replication: calling %v: %w", pointee(request), err))
	} else if l := c.line.Load(); l != nil {
		c.writeCalls(ctx, l)
	}
}

func (c *Client) addCall(ctx context.Context, request reflect.Value, next *call) error {
	n, err := c.catalog.requestOf(request.Type(), next.reply.Type())
	if err != nil {
		return err
	}
	next.request = &c.catalog.requests[n]
	cs := &c.calls
	cs.mu.Lock()
	defer cs.mu.Unlock()
	body, err := c.encode(nil, next.request.body, request) // under the lock, so that keys of one room never go to the next
	switch {
	case err != nil:
		return err
	case c.ctx.Err() != nil:
		return context.Cause(c.ctx)
	case ctx.Err() != nil:
		return ctx.Err()
	case len(cs.waiting) == maxCalls:
		return fmt.Errorf("%w: %d calls are unanswered", ErrLimit, maxCalls)
	}
	w := writer{data: []byte{extendedMessage, callMessage}}
	w.uint(cs.numbered + 1)
	w.uint(uint64(n))
	next.message = slices.Concat(w.data, body)
	if err := c.checkSize(next.message); err != nil {
		return err
	}
	cs.numbered++
	next.number, cs.waiting = cs.numbered, append(cs.waiting, next)
	return nil
}

// writeCalls writes the unanswered calls that a line has not carried yet. If it cannot, the line
// is severed, and the next one carries them.
func (c *Client) writeCalls(ctx context.Context, l *line) {
	cs := &c.calls
	select {
	case cs.writing <- struct{}{}:
		defer func() { <-cs.writing }()
	case <-ctx.Done():
		if c.ctx.Err() == nil { // a client that is closing must still say so
			l.sever()
		}
		return
	}
	cs.mu.Lock()
	waiting := slices.Clone(cs.waiting)
	cs.mu.Unlock()
	if l.session != c.welcome.Load() { // the client has travelled since the caller chose the line
		return
	}
	for _, next := range waiting {
		if next.number <= l.lastCall {
			continue
		}
		if l.socket.Write(ctx, websocket.MessageBinary, next.message) != nil {
			l.sever()
			return
		}
		l.lastCall = next.number
	}
}

// take removes a call, or returns nil if it is not waiting.
func (cs *calls) take(number uint64) *call {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	i := slices.IndexFunc(cs.waiting, func(c *call) bool { return c.number == number })
	if i < 0 {
		return nil
	}
	found := cs.waiting[i]
	cs.waiting = slices.Delete(cs.waiting, i, i+1)
	return found
}

// abandon fails the calls of a session that is over.
func (cs *calls) abandon(cause error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.waiting {
		c.finish(unanswered(c.request.goType, cause))
	}
	cs.waiting = nil
}

// A refusal is a handler's error, as the client has it.
type refusal struct {
	text   string
	causes []error // ErrRefused, and the error of the schema that it stands for, if any
}

func (r *refusal) Error() string   { return r.text }
func (r *refusal) Unwrap() []error { return r.causes }

func readRefusal(r *reader, request *messageType) error {
	listed := r.string()
	err := &refusal{printable(r.string()), []error{ErrRefused}}
	for _, candidate := range request.errs {
		if shorten(candidate.Error(), maxReason) == listed {
			err.causes = append(err.causes, candidate)
		}
	}
	return err
}
