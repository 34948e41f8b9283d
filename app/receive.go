package app

import (
	"context"

	"github.com/reactivex/rxgo/v2"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/internal/mailbox"
)

// receiveLimit is how many items of one observable may wait for the loop.
const receiveLimit = 4096

// Drive returns the logic of a system that calls fn with each item of an
// observable; see [Receive].
func Drive[T any](observable rxgo.Observable, fn func(T)) Logic {
	return Logic{Start: func(s *Scope) error {
		Receive(s, observable, fn)
		return nil
	}}
}

// Receive calls fn on the loop with each item of any observable, in order, until
// stop is called or the system stops. Items are delivered when it is the
// system's turn, ahead of its Run. Up to 4,096 wait for that; after those, the
// observable does.
//
// An error item, or one that is not a T, ends it and goes to [Scope.Report].
func Receive[T any](s *Scope, observable rxgo.Observable, fn func(T)) (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	r := &receiver[T]{scope: s, ctx: ctx, fn: fn, emptied: make(chan struct{}, 1)}
	r.items.Limit = receiveLimit
	pipeline := core.Consume(ctx, observable, r.accept)
	go func() {
		if err := pipeline.Wait(); ctx.Err() == nil {
			s.post(func() { // behind the last items
				if err != nil && ctx.Err() == nil {
					s.Report(err)
				}
				cancel() // or the scope's context would keep this one
			})
		}
	}()
	return cancel
}

type receiver[T any] struct {
	scope   *Scope
	ctx     context.Context
	fn      func(T)
	items   mailbox.Mailbox[T]
	emptied chan struct{} // tells accept that a full mailbox has space again
}

func (r *receiver[T]) accept(item T) error {
	for {
		first, err := r.items.Post(item)
		if first {
			r.scope.post(r.deliver)
		}
		if err == nil {
			return nil
		}
		select {
		case <-r.emptied:
		case <-r.ctx.Done():
			return r.ctx.Err()
		}
	}
}

func (r *receiver[T]) deliver() {
	items := r.items.Take()
	select {
	case r.emptied <- struct{}{}:
	default:
	}
	for _, item := range items {
		if s := r.scope; r.ctx.Err() == nil && !s.panicked {
			s.panicked = !s.room.protect(func() { r.fn(item) })
		}
	}
}

// post has task called in the system's next turn. Any goroutine may call it.
func (s *Scope) post(task func()) {
	_, _ = s.posted.Post(task) // it has no limit, and is never closed
	s.room.Wake()
}
