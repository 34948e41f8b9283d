package async

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"time"

	"github.com/shoal-ecs/shoal/database"
)

// An Option configures a [Pool].
type Option func(*config)

type config struct {
	workers                int
	timeout                time.Duration
	retries                int
	firstWait, longestWait time.Duration
	retryIf                func(error) bool // nil to retry every error
	inputs                 []database.AnyComponent
}

// Workers sets how many attempts may be in progress at once. The default is GOMAXPROCS.
func Workers(n int) Option { return func(c *config) { c.workers = n } }

// Timeout limits each attempt, in real time. One that takes longer fails, whatever it goes on to
// return. The default is 0, which is no limit.
func Timeout(limit time.Duration) Option { return func(c *config) { c.timeout = limit } }

// Retry gives a member up to n more attempts after its first fails. The first retry waits for
// first, and each later one twice as long as the one before, up to longest. The waits are in
// simulation time, and hold no worker.
func Retry(n int, first, longest time.Duration) Option {
	return func(c *config) { c.retries, c.firstWait, c.longestWait = n, first, longest }
}

// RetryIf limits [Retry] to the errors that temporary accepts. It runs on the loop.
func RetryIf(temporary func(error) bool) Option { return func(c *config) { c.retryIf = temporary } }

// RestartOn names the components that the input is read from. When a member has one of them
// written, added or removed, its attempt is cancelled, the result is dropped, and its work begins
// again with all its retries. That holds also for a member whose result has been applied.
func RestartOn(components ...database.AnyComponent) Option {
	return func(c *config) { c.inputs = append(c.inputs, components...) }
}

func configure(options []Option) config {
	c := config{workers: runtime.GOMAXPROCS(0)}
	for _, option := range options {
		option(&c)
	}
	return c
}

func (c *config) check(db *database.DB) error {
	switch {
	case c.workers < 1:
		return fmt.Errorf("async: Workers(%d): the least is 1", c.workers)
	case c.timeout < 0:
		return fmt.Errorf("async: Timeout(%v) is negative: use 0 for no limit", c.timeout)
	case c.retries < 0 || c.firstWait < 0 || c.longestWait < c.firstWait:
		return fmt.Errorf("async: Retry(%d, %v, %v): none may be negative, and the longest wait is at least the first",
			c.retries, c.firstWait, c.longestWait)
	}
	for _, input := range c.inputs {
		if input == nil || input.DB() != db {
			return errors.New("async: RestartOn a component that is nil, or of another world")
		}
	}
	return nil
}

func (c *config) isTemporary(err error) bool {
	if recorded, ok := errors.AsType[*recordedError](err); ok {
		return recorded.temporary
	}
	return c.retryIf == nil || c.retryIf(err)
}

// retryAfter returns how long a member waits after a number of failed attempts, the last with err.
func (c *config) retryAfter(failures int, err error) (wait time.Duration, ok bool) {
	if failures > c.retries || !c.isTemporary(err) {
		return 0, false
	}
	longest := min(c.longestWait, math.MaxInt64/2) // so that adding the room's time cannot overflow
	if doublings := failures - 1; c.firstWait <= longest>>doublings {
		return c.firstWait << doublings, true
	}
	return longest, true
}
