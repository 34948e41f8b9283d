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
var ErrBehind = errors.New("core: observer fell too far behind")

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
	owner           *Actor
}

// ObserveFor is [For] for an observer.
func ObserveFor(actor *Actor) ObserveOption { return func(c *observeConfig) { c.owner = actor } }

// Backlog sets how far an observer may fall behind. It is ended when more than
// the given number of batches wait for it and those hold more than the given
// number of events, so neither one huge tick nor many tiny ones end a healthy
// reader. The defaults are 64 and 65,536.
func Backlog(batches, events int) ObserveOption {
	if batches < 0 || events < 0 {
		panic(fmt.Sprintf("core: Backlog(%d, %d): the least of each is 0", batches, events))
	}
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

//go:noinline
func (o *observer) mustStart(ctx context.Context, batched bool, options []ObserveOption) rxgo.Observable {
	items, err := o.start(ctx, batched, options)
	if err != nil {
		panic(err)
	}
	return rxgo.FromChannel(items, rxgo.WithContext(ctx))
}

func (o *observer) start(ctx context.Context, batched bool, options []ObserveOption) (<-chan rxgo.Item, error) {
	r := o.list
	if o.refusal != nil {
		return nil, fmt.Errorf("%w, to observe %s", o.refusal, r.name)
	}
	o.observeConfig = observeConfig{batches: defaultBacklogBatches, events: defaultBacklogEvents}
	o.batched, o.ready = batched, make(chan struct{}, 1)
	for _, option := range options {
		option(&o.observeConfig)
	}
	o.sub.state.owner = o.owner
	if batched {
		o.out = make(chan rxgo.Item, 1)
	} else {
		o.out = make(chan rxgo.Item, readAhead)
	}
	o.ctx, o.cancel = context.WithCancelCause(ctx)

	if !r.hub.register(o) {
		o.complete(nil)
		return o.out, nil
	}
	if !r.attach(o.sub) {
		o.finish()
	} else if r.greet != nil {
		r.hub.Post(func() { r.greet(o.sub) })
	}
	go func() {
		defer r.hub.unregister(o)
		o.complete(o.pump())
	}()
	return o.out, nil
}

// An observer carries events from the world's goroutine to a channel. The world
// fills a batch with no locking and moves it to the mailbox once per tick; the
// observer's own goroutine does all the waiting.
type observer struct {
	observeConfig
	list     *subscriberList
	sub      *AnySubscriber
	cloner   cloner
	refusal  error // why its events cannot be copied, if so
	detaches bool  // events are cloned by reflection, once they are in the batch
	filling  filling

	batched bool
	out     chan rxgo.Item
	ready   chan struct{}
	ctx     context.Context
	cancel  context.CancelCauseFunc

	mu       sync.Mutex
	mailbox  []batch
	waiting  int         // events in the mailbox
	deadline *time.Timer // set once no more will come
}

func (o *observer) flush() {
	batch := o.filling.cut()
	if batch.size == 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ctx.Err() != nil {
		return
	}
	o.mailbox = append(o.mailbox, batch)
	o.waiting += batch.size
	if len(o.mailbox) > o.batches && o.waiting > o.events {
		o.cancel(fmt.Errorf("%w: %s: %d events of %d ticks were waiting",
			ErrBehind, o.list.name, o.waiting, len(o.mailbox)))
	}
	o.signal()
}

// finish says that no more batches will come.
func (o *observer) finish() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.deadline == nil && o.ctx.Err() == nil {
		o.deadline = time.AfterFunc(closeGrace, func() {
			o.cancel(fmt.Errorf("%w: %s: events were still unread %v after the stream closed",
				ErrBehind, o.list.name, closeGrace))
		})
		o.signal()
	}
}

func (o *observer) signal() {
	select {
	case o.ready <- struct{}{}:
	default:
	}
}

func (o *observer) take() (next batch, finished bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.mailbox) == 0 {
		return batch{}, o.deadline != nil
	}
	next, o.mailbox[0] = o.mailbox[0], batch{}
	o.mailbox = o.mailbox[1:]
	o.waiting -= next.size
	return next, false
}

// pump feeds the reader, and returns why it stopped.
func (o *observer) pump() error {
	for o.ctx.Err() == nil {
		switch batch, finished := o.take(); {
		case finished:
			return nil
		case batch.size == 0:
			select {
			case <-o.ready:
			case <-o.ctx.Done():
			}
		case o.batched:
			o.send(rxgo.Of(batch.events.Interface()))
		default:
			for i := 0; i < batch.size && o.ctx.Err() == nil; i++ {
				o.send(rxgo.Of(batch.events.Index(i).Interface()))
			}
		}
	}
	return context.Cause(o.ctx)
}

func (o *observer) send(item rxgo.Item) {
	select {
	case o.out <- item:
	case <-o.ctx.Done():
	}
}

func (o *observer) complete(reason error) {
	o.cancel(reason)
	if o.sub.state.list != nil { // it was attached
		o.sub.end()
	}
	o.mu.Lock()
	o.mailbox = nil
	if o.deadline != nil {
		o.deadline.Stop()
	}
	o.mu.Unlock()
	if errors.Is(reason, ErrBehind) {
		o.list.hub.fellBehind.Add(1)
		o.list.hub.log.Warn("observer ended", "stream", o.list.name, "reason", reason)
	}
	for _, fn := range o.onEnd {
		fn(reason)
	}
	close(o.out)
}
