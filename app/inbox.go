package app

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/shoal-ecs/shoal/internal/mailbox"
)

// ErrInboxFull says that a room has as many posts waiting as its [InboxSize]
// allows. The post was not accepted.
var ErrInboxFull = errors.New("app: the room's inbox is full")

// inbox is what reaches the loop from outside.
type inbox struct {
	posts      mailbox.Mailbox[func()]
	inboxAgent agent
}

// Post has fn run on the loop at the start of the next tick, after those posted
// before it. It never waits: it fails with [ErrInboxFull] or [ErrStopped]. What
// it accepts runs unless the room fails or never starts. Any goroutine may call
// it. A closure cannot be recorded; a [Command] can.
func (r *Room) Post(fn func()) error {
	if fn == nil {
		panic("app: Post of a nil function: to make a room tick, use Wake")
	}
	if r.Recorded() {
		fn = r.watched(fn)
	}
	return r.post(fn)
}

func (r *Room) post(fn func()) error {
	switch _, err := r.posts.Post(fn); {
	case errors.Is(err, mailbox.ErrClosed):
		return roomError{r.name, ErrStopped}
	case err != nil:
		return roomError{r.name, fmt.Errorf("%w: its InboxSize is %d", ErrInboxFull, r.inboxSize)}
	}
	r.Wake()
	return nil
}

// InboxDepth returns how many posts and calls are waiting. Any goroutine may call
// it.
func (r *Room) InboxDepth() int { return r.posts.Len() }

func (r *Room) drainInbox() {
	r.tape.commands.Replay()
	r.tape.inPost = true
	r.posts.Drain(r.performPost)
	r.tape.inPost = false
}

func (r *Room) performPost(task func()) {
	if !r.failed() {
		r.perform(&r.inboxAgent, task)
	}
}

// Do runs fn on the loop, as [Room.Post] does, waits for it and returns its error.
// If it returns ctx's error, fn has not run and never will; once fn has begun, Do
// waits for it. If the room stops first, the error has [ErrStopped] and [Room.Err].
//
// Any goroutine may call it but the room's own, which would wait for itself. With
// [Debug] on, that mistake panics.
func (r *Room) Do(ctx context.Context, fn func() error) error { return r.do(ctx, fn, r.Post) }

func (r *Room) do(ctx context.Context, fn func() error, post func(func()) error) error {
	var (
		err      error
		claimed  atomic.Bool
		returned = make(chan struct{})
	)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := post(func() {
		if claimed.CompareAndSwap(false, true) {
			err = fn()
			close(returned)
		}
	}); err != nil {
		return err
	}
	if r.turn.heldByCaller() {
		claimed.Store(true) // so that fn never runs
		panic(r.waitsForItself("Do or Call", "call the function directly, or use Post"))
	}
	warning := "a call is still waiting: is it made on the room's own loop, or to a manual room that nobody steps?"
	if !r.began.Load() {
		warning = "a call is still waiting: it was made before the room started. " + callLater
	}
	defer r.warnLater(warning).Stop()
	for cancelled := ctx.Done(); ; {
		select {
		case <-returned:
			return err
		case <-cancelled:
			if cancelled = nil; claimed.CompareAndSwap(false, true) {
				return r.unanswered(context.Cause(ctx))
			}
		case <-r.finished:
			select {
			case <-returned:
				return err
			default:
				if cause := r.Err(); cause != nil {
					return fmt.Errorf("%w: %w", ErrStopped, cause)
				}
				return ErrStopped
			}
		}
	}
}

const callLater = "In an fx.Invoke, or a start hook listed in the room, use Post; or make the call in a start hook outside app.New"

func (r *Room) unanswered(cause error) error {
	if !r.began.Load() {
		return roomError{r.name, fmt.Errorf("%w: the room has not started. %s", cause, callLater)}
	}
	if r.manual {
		return roomError{r.name, fmt.Errorf("%w: the room is manual, so a call runs only when another goroutine steps it", cause)}
	}
	return cause
}

// warnLater logs unless its timer is stopped in time. With [Debug] off, that is all
// the help there is for a goroutine that waits for itself.
func (r *Room) warnLater(message string) *time.Timer {
	return time.AfterFunc(r.patience, func() { r.log.Warn(message, "waited", r.patience) })
}

// Call is [Room.Do] for a function with a result.
func Call[T any](ctx context.Context, r *Room, fn func() (T, error)) (result T, err error) {
	err = r.Do(ctx, func() (err error) {
		result, err = fn()
		return err
	})
	return result, err
}
