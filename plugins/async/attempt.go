package async

// This file has all that happens off the loop. An attempt is one call of the user's function. It
// leaves up to two reports in its scheduler's mailbox:
//
//	usually:                      {returned}
//	if it ignores its context:    {abandoned}, a second after the cancellation; {returned}, if ever

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

// grace is how long the pool waits for a cancelled attempt to return.
const grace = time.Second

var (
	errExited    = errors.New("async: the work called runtime.Goexit")
	errAbandoned = errors.New("it did not return")
)

type attempt struct {
	key      core.Key
	cancel   context.CancelFunc
	returned chan struct{} // closed when the user's function has
	stale    bool          // its result must not be applied; only the loop uses this
}

// A report tells the loop how an attempt has ended.
type report struct {
	*attempt
	value     any
	err       error
	abandoned bool // the function has not returned, so its worker is not free
}

// A mailbox carries reports to the loop. It never holds more than two for each worker.
type mailbox struct {
	scope   *app.Scope
	mu      sync.Mutex
	reports []report
}

func (m *mailbox) post(r report) {
	m.mu.Lock()
	m.reports = append(m.reports, r)
	m.mu.Unlock()
	m.scope.Wake()
}

func (m *mailbox) take() (reports []report) {
	m.mu.Lock()
	defer m.mu.Unlock()
	reports, m.reports = m.reports, nil
	return reports
}

// launch calls run on a goroutine of its own.
func (m *mailbox) launch(key core.Key, timeout time.Duration, run runFunc) *attempt {
	a := &attempt{key: key, returned: make(chan struct{})}
	var ctx context.Context
	if timeout > 0 {
		ctx, a.cancel = context.WithTimeout(m.scope.Context(), timeout)
	} else {
		ctx, a.cancel = context.WithCancel(m.scope.Context())
	}
	stopWatching := context.AfterFunc(ctx, func() {
		select {
		case <-a.returned:
		case <-m.scope.Context().Done(): // the system's Stop does the waiting
		case <-time.After(grace):
			m.post(report{attempt: a, err: withTimeout(ctx, timeout, errAbandoned), abandoned: true})
		}
	})
	go func() {
		r := report{attempt: a, err: errExited}
		defer func() {
			if value := recover(); value != nil {
				r.err = core.NewPanicError(m.scope.Actor().Name(), value)
			}
			r.err = withTimeout(ctx, timeout, r.err)
			stopWatching()
			a.cancel()
			m.post(r)
			close(a.returned)
		}()
		r.value, r.err = run(ctx)
	}()
	return a
}

// withTimeout returns an attempt's error, which says so if the attempt ran out of time. A function
// that is cancelled often returns something else, such as "signal: killed".
func withTimeout(ctx context.Context, timeout time.Duration, err error) error {
	switch expired := ctx.Err(); {
	case !errors.Is(expired, context.DeadlineExceeded):
		return err
	case err == nil:
		err = expired
	case !errors.Is(err, expired):
		err = fmt.Errorf("%w: %w", expired, err)
	}
	return fmt.Errorf("async: timed out after %v: %w", timeout, err)
}
