package app

import (
	"errors"
	"fmt"
	"strings"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Fail stops the room with an error, skipping the rest of the tick. It does
// nothing if err is nil. Any goroutine may call it.
func (r *Room) Fail(err error) {
	if err == nil {
		return
	}
	r.mu.Lock()
	r.err = errors.Join(r.err, roomError{r.name, err})
	r.mu.Unlock()
	r.posts.Close() // nothing more would run
	r.Stop()
}

// Err returns every error that the room has failed with, or nil. Any goroutine
// may call it.
func (r *Room) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// A roomError says which room an error is of, after the package's name.
type roomError struct {
	room  string
	cause error
}

func (e roomError) Error() string {
	return fmt.Sprintf("app: room %q: %s", e.room, strings.TrimPrefix(e.cause.Error(), "app: "))
}

func (e roomError) Unwrap() error { return e.cause }

func (r *Room) report(err error) {
	switch {
	case errors.Is(err, database.ErrCascade):
		r.Fail(err)
	case r.onError != nil:
		r.protect(func() { r.onError(err) })
	default:
		r.logError("system error", err)
	}
}

func (r *Room) logError(message string, err error) {
	r.log.Error(message, append([]any{"error", err}, stackOf(err)...)...)
}

// stackOf returns the stack of a panic as the arguments of a log call, or nil.
func stackOf(err error) []any {
	if panicked, ok := errors.AsType[*core.PanicError](err); ok {
		return []any{"stack", string(panicked.Stack)}
	}
	return nil
}
