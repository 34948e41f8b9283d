package commits

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/shoal-ecs/shoal/app"
)

var (
	// ErrUncertain says that a call has run, but is not known to be durable. Its effects are in the world, and become
	// durable if the store recovers before the room stops. To retry safely, use [Request].
	ErrUncertain = errors.New("commits: the call has run, but is not known to be durable")
	// ErrUnavailable says that a call was refused without running, because the store is failing.
	ErrUnavailable = errors.New("commits: the call has not run, because the store is failing")
)

func uncertain(cause error) error { return fmt.Errorf("%w: %w", ErrUncertain, cause) }

// A call is a function that runs on the loop, and whose caller waits for the next record to be durable.
type call struct {
	fn      func() error // nil for a flush
	result  error
	outcome chan error // gets one value
	next    *call      // in the inbox

	mu             sync.Mutex // is held while fn runs
	ran, withdrawn bool
}

func newCall(fn func() error) *call { return &call{fn: fn, outcome: make(chan error, 1)} }

// answerAll tells calls that have run that they are durable, or why they may not be. In that case it withholds
// their own errors, which may rest on changes that are lost. It empties the list.
func answerAll(calls *[]*call, failure error) {
	for _, c := range *calls {
		switch {
		case failure == nil:
			c.outcome <- c.result
		case c.fn == nil:
			c.outcome <- failure
		default:
			c.outcome <- uncertain(failure)
		}
	}
	*calls = nil
}

// inbox lists the calls that wait in the room's inbox, in the same order. A room that fails drops its
// posts, and their callers must still be answered.
type inbox struct {
	mu          sync.Mutex
	first, last *call
	closed      bool
	runFirst    func() // what is posted for each
}

func (in *inbox) post(room *app.Room, c *call) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		return app.ErrStopped
	}
	if err := room.Post(in.runFirst); err != nil {
		return err
	}
	if in.first == nil {
		in.first = c
	} else {
		in.last.next = c
	}
	in.last = c
	return nil
}

func (in *inbox) check() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		return app.ErrStopped
	}
	return nil
}

// take returns the first call, or nil.
func (in *inbox) take() *call {
	in.mu.Lock()
	defer in.mu.Unlock()
	c := in.first
	if c != nil {
		in.first, c.next = c.next, nil
	}
	return c
}

func (in *inbox) close(reason error) {
	in.mu.Lock()
	in.closed = true
	in.mu.Unlock()
	for c := in.take(); c != nil; c = in.take() {
		c.outcome <- reason
	}
}

// Do runs fn on the room's loop, and returns its error once the tick that it ran in is durable. That includes what
// systems did in reaction within the tick. An error from fn undoes nothing: for that, use [database.DB.Transact] in fn.
//
// If fn has run and the store fails, ctx ends or the room stops, the error has [ErrUncertain] and the cause. With
// any other error of its own, such as [ErrUnavailable], fn has not run and never will. Do never returns while fn runs.
//
// Any goroutine may call it but the room's own, which would wait for itself; see [Log.Flush].
func (l *Log) Do(ctx context.Context, fn func() error) error {
	c := l.post(ctx, fn)
	select {
	case err := <-c.outcome:
		return err
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.withdrawn = true
	select {
	case err := <-c.outcome:
		return err
	default:
	}
	if c.ran {
		return uncertain(context.Cause(ctx))
	}
	return context.Cause(ctx)
}

// Begin is [Log.Do] for a caller that keeps many calls in flight. It returns once fn is in the room's inbox, and the channel
// gets one value: what Do would have returned. ctx limits only the wait for that, which lasts while the [Backlog] is full.
// The calls of one goroutine run in order.
func (l *Log) Begin(ctx context.Context, fn func() error) <-chan error {
	return l.post(ctx, fn).outcome
}

func (l *Log) post(ctx context.Context, fn func() error) *call {
	if fn == nil {
		panic("commits: Do or Begin of a nil function")
	}
	c := newCall(fn)
	err := l.admit(ctx)
	if err == nil {
		err = l.inbox.post(l.room, c)
	}
	if err != nil {
		c.outcome <- err
	}
	return c
}

// Call is [Log.Do] for a function with a result.
func Call[T any](ctx context.Context, l *Log, fn func() (T, error)) (result T, err error) {
	err = l.Do(ctx, func() (err error) {
		result, err = fn()
		return err
	})
	return result, err
}

// admit waits until the room has started, and while the backlog is full.
func (l *Log) admit(ctx context.Context) error {
	if l.room.Replaying() {
		return fmt.Errorf("%w: %w", ErrUnavailable, errReplay)
	}
	for ctx.Err() == nil {
		b := l.writer.barrier.Load()
		if b == nil {
			return nil
		}
		if b.err != nil {
			return fmt.Errorf("%w: %w", ErrUnavailable, b.err)
		}
		select {
		case <-b.lifted:
		case <-l.room.Done():
			return l.stopped()
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (l *Log) runFirst() {
	c := l.inbox.take()
	if c == nil { // the log has closed
		return
	}
	l.current = c
	l.guard(c.run)
	if l.current = nil; c.ran {
		l.calls = append(l.calls, c)
		l.commitIfPaused()
	}
}

func (c *call) run() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ran = !c.withdrawn; c.ran {
		c.result = c.fn()
	}
}
