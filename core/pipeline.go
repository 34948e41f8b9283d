package core

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/reactivex/rxgo/v2"
)

var errStopped = errors.New("pipeline stopped")

// A Pipeline is a chain of RxGo operators that is being read into a sink. Its
// methods are safe on any goroutine, but for [Pipeline.Finish].
type Pipeline struct {
	cancel context.CancelCauseFunc
	done   chan struct{}
	err    error
	source *observer // nil unless it is Pipe's
}

// Pipe observes stream, passes it through the operators that build adds, and
// calls sink with each result, in order, on a goroutine of its own. A nil build
// adds none. A world that closes waits up to a second for the sink to finish.
//
// It does the housekeeping that RxGo leaves to its users: however the pipeline
// ends, the observer is cancelled and the operators are drained, with their windows
// and groups. One that has not stopped a second later is left behind, so none can
// keep the pipeline from ending. Give the context that build receives, with
// [rxgo.WithContext], to any other observable that it brings in, and to FlatMap,
// Debounce and BufferWithTime: in the middle of a chain they heed no other, cannot
// be drained, and so keep a goroutine of RxGo's.
func Pipe[T, U any](
	ctx context.Context,
	stream *Stream[T],
	build func(context.Context, rxgo.Observable) rxgo.Observable,
	sink func(U) error,
	options ...ObserveOption,
) *Pipeline {
	ctx, p := newPipeline(ctx)
	ended := make(chan error, 1)
	o := observe(stream)
	source, err := o.start(ctx, false, append(slices.Clip(options), OnEnd(func(err error) { ended <- err })))
	if err != nil {
		p.end(err)
		return p
	}
	p.source = o
	var items <-chan rxgo.Item
	defer func() {
		if items == nil { // build panicked
			p.Stop()
		}
	}()
	d := newDrainer(ctx)
	observable := newChainStart(ctx, source, d)
	if build != nil {
		observable = build(ctx, observable)
	}
	items = observable.Observe(rxgo.WithContext(ctx))
	untrack := o.list.hub.trackPipeline(ctx.Done(), o.list.name)
	go func() {
		defer untrack()
		err := consume(ctx, items, d, sink)
		d.finish(items, err == nil, p.Stop)
		if reason := <-ended; err == nil && errors.Is(reason, ErrBehind) {
			err = reason
		}
		p.end(err)
	}()
	return p
}

// Consume calls sink with each item of any observable, in order, on a goroutine
// of its own. Unlike [Pipe] it cannot close the observable's source, so it only
// cancels when it ends, and takes no further item.
func Consume[U any](ctx context.Context, observable rxgo.Observable, sink func(U) error) *Pipeline {
	ctx, p := newPipeline(ctx)
	items := observable.Observe(rxgo.WithContext(ctx))
	go func() { p.end(consume(ctx, items, nil, sink)) }()
	return p
}

func newPipeline(ctx context.Context) (context.Context, *Pipeline) {
	ctx, cancel := context.WithCancelCause(ctx)
	return ctx, &Pipeline{cancel: cancel, done: make(chan struct{})}
}

func consume[U any](ctx context.Context, items <-chan rxgo.Item, d *drainer, sink func(U) error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = NewPanicError("the sink of a pipeline", value)
		}
	}()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case item, open := <-items:
			if !open {
				return context.Cause(ctx)
			}
			if item.Error() {
				return item.E
			}
			value, ok := d.relay(item.V).(U)
			if !ok && (item.V != nil || reflect.TypeFor[U]().Kind() != reflect.Interface) {
				return fmt.Errorf("core: the observable gave an item of type %T, but the sink takes %v", item.V, reflect.TypeFor[U]())
			}
			if err := sink(value); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

func (p *Pipeline) end(err error) {
	p.cancel(errStopped)
	if !errors.Is(err, errStopped) {
		p.err = err
	}
	close(p.done)
}

// Stop ends the pipeline. It does not wait, so the sink may call it.
func (p *Pipeline) Stop() { p.cancel(errStopped) }

// Finish ends a pipeline from [Pipe] as if its stream had closed, so the sink still gets
// what has been published; one from [Consume] it stops. It does not wait, and is for the
// goroutine that owns the world.
func (p *Pipeline) Finish() {
	if p.source == nil {
		p.Stop()
		return
	}
	p.source.flush()
	p.source.finish()
}

// Done is closed when the pipeline has ended and its sink has returned.
func (p *Pipeline) Done() <-chan struct{} { return p.done }

// Wait waits for the pipeline to end and returns why it did: an error item, the
// sink's error or panic, [ErrBehind], or the context's cause. It returns nil if
// the pipeline completed or was stopped.
func (p *Pipeline) Wait() error {
	<-p.done
	return p.err
}
