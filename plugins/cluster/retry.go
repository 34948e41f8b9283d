package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A final error is one that trying again would not cure.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

// overdue is [context.DeadlineExceeded] with the name of the limit.
type overdue string

func (o overdue) Error() string { return "NATS did not finish within " + string(o) }

func (overdue) Unwrap() error { return context.DeadlineExceeded }

// firstPause comes before the first repeat of a request.
const firstPause = 5 * time.Millisecond

// patience is how long a small request gets. NATS drops those that arrive while a
// stream has no leader, so an owner must ask several times within its lease.
func (c *config) patience() time.Duration { return c.lease / 4 }

// persist calls try until it succeeds or fails for good, or ctx ends. A request that
// timed out may have been carried out, so try must be safe to repeat.
func (n *Node) persist(ctx context.Context, try func(context.Context) error) error {
	return n.retry(ctx, n.patience(), 2*n.patience(), try)
}

// setUp is persist for joining, whatever the lease.
func (n *Node) setUp(ctx context.Context, try func(context.Context) error) error {
	return n.retry(ctx, setUpPatience, setUpPatience, try)
}

// retry doubles a try's limit each time it is reached, up to the longest. That should be
// no more than the work can need: a try that NATS has dropped is waited out in full,
// however soon NATS is back.
func (n *Node) retry(ctx context.Context, limit, longest time.Duration, try func(context.Context) error) error {
	for pause := firstPause; ; pause = min(2*pause, n.patience()/4) {
		err := n.attempt(ctx, limit, try)
		if err == nil || isFinal(err) {
			return err
		}
		if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrTimeout) {
			limit = min(2*limit, longest)
		}
		if !sleep(ctx, pause) {
			if cause := context.Cause(ctx); !errors.Is(err, cause) {
				return fmt.Errorf("%w, after: %w", cause, err)
			}
			return err
		}
	}
}

// attempt sends nothing while the connection is down, when the client would keep it
// and send it much later.
func (n *Node) attempt(ctx context.Context, limit time.Duration, try func(context.Context) error) error {
	switch {
	case n.conn.IsClosed():
		return nats.ErrConnectionClosed
	case !n.conn.IsConnected():
		return nats.ErrDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return try(ctx)
}

func isFinal(err error) bool {
	_, marked := errors.AsType[final](err)
	return marked || errors.Is(err, nats.ErrConnectionClosed) || errors.Is(err, nats.ErrMaxPayload)
}

// isConflict reports whether a write was refused for expecting another revision.
func isConflict(err error) bool {
	return errors.Is(err, jetstream.ErrKeyRevisionMismatch) || errors.Is(err, jetstream.ErrKeyExists)
}

// endingWith returns a context that ends with either of two, and has the cause of that one.
func endingWith(ctx, other context.Context) (context.Context, func()) {
	ctx, end := context.WithCancelCause(ctx)
	if other.Err() != nil {
		end(context.Cause(other))
	}
	stop := context.AfterFunc(other, func() { end(context.Cause(other)) })
	return ctx, func() { stop(); end(nil) }
}

// sleep reports whether it slept to the end.
func sleep(ctx context.Context, d time.Duration) bool { return bell(nil).wait(ctx, d) }

// A bell wakes a goroutine. Rings that it has yet to hear count as one.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// wait returns at a ring or after d, and reports false if ctx has ended.
func (b bell) wait(ctx context.Context, d time.Duration) bool {
	select {
	case <-b:
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
