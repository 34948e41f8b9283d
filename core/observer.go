package core

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/reactivex/rxgo/v2"
)

// ErrBehind is the reason given to an observer that is ended for reading too
// slowly. What it read until then has no gaps.
var ErrBehind = errors.New("observer fell too far behind")

const (
	defaultBacklogBatches = 64
	defaultBacklogEvents  = 1 << 16
	// readAhead spares the reader a goroutine switch per event.
	readAhead = 256
)

// An ObserveOption configures [Stream.Observe], [Stream.ObserveBatches] or
// [Pipe].
type ObserveOption func(*observeConfig)

type observeConfig struct {
	batches, events int
	onEnd           []func(error)
}

// Backlog sets how far an observer may fall behind. It is ended when more than
// the given number of batches wait for it and those hold more than the given
// number of events, so neither one huge tick nor many tiny ones end a healthy
// reader. The defaults are 64 and 65,536.
func Backlog(batches, events int) ObserveOption {
	return func(c *observeConfig) { c.batches, c.events = batches, events }
}

// OnEnd has fn told why the observable ends, just before it completes: nil if
// the stream or its world closed, the context's cause, or [ErrBehind]. It runs
// on the observer's goroutine and must not block.
//
// The reason does not travel as an error item, because some RxGo operators pass
// those to their callbacks as nil values.
func OnEnd(fn func(error)) ObserveOption {
	return func(c *observeConfig) { c.onEnd = append(c.onEnd, fn) }
}

// Observe returns an RxGo observable of copies of the stream's events, as items
// of type T. It is live from this call, can be read once, and completes when
// ctx is cancelled or the world closes. Any goroutine may call it.
//
// Events arrive when the tick ends or, without an app, when the world is
// settled. The world never waits for the reader: one that exceeds its [Backlog]
// is ended, which is logged and told to [OnEnd].
//
// Observe panics if copies of T would alias; see [Cloner].
func (s *Stream[T]) Observe(ctx context.Context, options ...ObserveOption) rxgo.Observable {
	return s.mustObserve(ctx, false, options)
}

// ObserveBatches is like [Stream.Observe], but each item is a []T with all the
// events of one tick, which the reader owns. That spares RxGo's cost per item,
// which is some hundred nanoseconds.
func (s *Stream[T]) ObserveBatches(ctx context.Context, options ...ObserveOption) rxgo.Observable {
	return s.mustObserve(ctx, true, options)
}

func (s *Stream[T]) mustObserve(ctx context.Context, batched bool, options []ObserveOption) rxgo.Observable {
	items, err := s.observe(ctx, batched, options)
	if err != nil {
		panic(err)
	}
	return rxgo.FromChannel(items, rxgo.WithContext(ctx))
}

func (s *Stream[T]) observe(ctx context.Context, batched bool, options []ObserveOption) (<-chan rxgo.Item, error) {
	clone, err := Cloner[T]()
	if err != nil {
		return nil, fmt.Errorf("core: cannot observe %s: %w", s.name, err)
	}
	o := &observer[T]{
		observeConfig: observeConfig{batches: defaultBacklogBatches, events: defaultBacklogEvents},
		hub:           s.hub,
		batched:       batched,
		ready:         make(chan struct{}, 1),
	}
	for _, option := range options {
		option(&o.observeConfig)
	}
	if batched {
		o.out = make(chan rxgo.Item, 1)
	} else {
		o.out = make(chan rxgo.Item, readAhead)
	}
	o.ctx, o.cancel = context.WithCancelCause(ctx)
	o.sub = &Subscriber[T]{stream: s, observer: o, fn: o.collector(clone)}

	if !s.hub.enrol(o) {
		o.complete(nil)
		return o.out, nil
	}
	if !s.attach(o.sub) {
		o.finish()
	} else if s.onSubscribe != nil {
		s.hub.leaveErrand(func() { s.onSubscribe(o.sub) })
	}
	go func() {
		defer s.hub.discharge(o)
		o.complete(o.pump())
	}()
	return o.out, nil
}

// An observer carries events from the world's goroutine to a channel. The world
// fills a batch with no locking and moves it to the mailbox once per tick; the
// observer's own goroutine does all the waiting.
type observer[T any] struct {
	observeConfig
	hub     *Hub
	sub     *Subscriber[T]
	batched bool
	out     chan rxgo.Item
	ready   chan struct{}
	ctx     context.Context
	cancel  context.CancelCauseFunc

	// Only the world's goroutine touches these two.
	batch    []T
	lastSize int

	mu       sync.Mutex
	mailbox  [][]T
	waiting  int         // events in the mailbox
	deadline *time.Timer // set once no more will come
}

func (o *observer[T]) collector(clone func(T) T) func(T) {
	return func(event T) {
		if o.batch == nil {
			o.batch = make([]T, 0, o.lastSize)
			o.hub.filled = append(o.hub.filled, o)
		}
		if clone != nil {
			event = clone(event)
		}
		o.batch = append(o.batch, event)
	}
}

func (o *observer[T]) flush() {
	batch := o.batch
	o.batch, o.lastSize = nil, len(batch)
	if len(batch) == 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ctx.Err() != nil {
		return
	}
	o.mailbox = append(o.mailbox, batch)
	o.waiting += len(batch)
	if len(o.mailbox) > o.batches && o.waiting > o.events {
		o.cancel(fmt.Errorf("%s: %w: %d events of %d ticks were waiting",
			o.sub.stream.name, ErrBehind, o.waiting, len(o.mailbox)))
	}
	o.signal()
}

// finish says that no more batches will come.
func (o *observer[T]) finish() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.deadline == nil && o.ctx.Err() == nil {
		o.deadline = time.AfterFunc(closeGrace, func() {
			o.cancel(fmt.Errorf("%s: %w: events were still unread %v after the stream closed",
				o.sub.stream.name, ErrBehind, closeGrace))
		})
		o.signal()
	}
}

func (o *observer[T]) signal() {
	select {
	case o.ready <- struct{}{}:
	default:
	}
}

func (o *observer[T]) take() (batch []T, finished bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.mailbox) == 0 {
		return nil, o.deadline != nil
	}
	batch, o.mailbox[0] = o.mailbox[0], nil
	o.mailbox = o.mailbox[1:]
	o.waiting -= len(batch)
	return batch, false
}

// pump feeds the reader, and returns why it stopped.
func (o *observer[T]) pump() error {
	for o.ctx.Err() == nil {
		switch batch, finished := o.take(); {
		case finished:
			return nil
		case batch == nil:
			select {
			case <-o.ready:
			case <-o.ctx.Done():
			}
		case o.batched:
			o.send(rxgo.Of(batch))
		default:
			for i := 0; i < len(batch) && o.ctx.Err() == nil; i++ {
				o.send(rxgo.Of(batch[i]))
			}
		}
	}
	return context.Cause(o.ctx)
}

func (o *observer[T]) send(item rxgo.Item) {
	select {
	case o.out <- item:
	case <-o.ctx.Done():
	}
}

func (o *observer[T]) complete(reason error) {
	o.cancel(reason)
	if o.sub.order.sequence != 0 { // it was attached
		o.sub.end()
	}
	o.mu.Lock()
	o.mailbox = nil
	if o.deadline != nil {
		o.deadline.Stop()
	}
	o.mu.Unlock()
	if errors.Is(reason, ErrBehind) {
		o.hub.log.Warn("observer ended", "stream", o.sub.stream.name, "reason", reason)
	}
	for _, fn := range o.onEnd {
		fn(reason)
	}
	close(o.out)
}
