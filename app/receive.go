package app

import (
	"context"
	"slices"
	"strconv"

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
//
// A recording keeps the items. A replay delivers those, and does not subscribe to the observable.
func Receive[T any](s *Scope, observable rxgo.Observable, fn func(T)) (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	r := &receiver[T]{scope: s, ctx: ctx, fn: fn, emptied: make(chan struct{}, 1)}
	r.items.Limit = receiveLimit
	record, recordEnd := s.recordItems(ctx, cancel, &r.item, r.call)
	if r.record = record; s.room.replaying {
		return cancel
	}
	pipeline := core.Consume(ctx, observable, r.accept)
	go func() {
		if err := pipeline.Wait(); ctx.Err() == nil {
			s.post(func() { // behind the last items
				if err != nil && ctx.Err() == nil {
					s.Report(err)
				}
				recordEnd()
				cancel() // or the scope's context would keep this one
			})
		}
	}()
	return cancel
}

// recordItems gives a receiver the lowest number that no other of the system's has, as its kind in recordings.
// The number is free again when ctx ends.
func (s *Scope) recordItems(ctx context.Context, cancel func(), item any, apply func()) (record, recordEnd func()) {
	if !s.room.replaying && !s.room.Recorded() {
		return func() {}, func() {}
	}
	if s.items == nil {
		s.items = s.NewInlet("observables")
	}
	n := slices.IndexFunc(s.receivers, func(other context.Context) bool { return other.Err() != nil })
	if n < 0 {
		n, s.receivers = len(s.receivers), append(s.receivers, nil)
	}
	itemKind, endKind := "item of observable "+strconv.Itoa(n+1), "end of observable "+strconv.Itoa(n+1)
	s.receivers[n] = ctx
	delete(s.items.kinds, itemKind)
	delete(s.items.kinds, endKind)
	end := s.items.RecordableVariable(endKind, new(bool), cancel)
	return s.items.RecordableVariable(itemKind, item, apply), func() {
		if ctx.Err() == nil { // else the number may be another's by now
			end()
		}
	}
}

type receiver[T any] struct {
	scope   *Scope
	ctx     context.Context
	fn      func(T)
	item    T // the one that is being delivered
	record  func()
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
	for _, r.item = range items {
		r.call()
	}
	r.item = *new(T)
}

func (r *receiver[T]) call() {
	if s := r.scope; r.ctx.Err() == nil && !s.panicked {
		r.record()
		s.panicked = !s.room.protect(func() { r.fn(r.item) })
	}
}

// post has task called in the system's next turn. Any goroutine may call it.
func (s *Scope) post(task func()) {
	_, _ = s.posted.Post(task) // it has no limit, and is never closed
	s.room.Wake()
}
