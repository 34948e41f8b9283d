package core

// Some RxGo operators heed no context, and stop only once their output has been read. Those
// that split a stream also wait for each window or group to be read, and a sink that is reading
// one waits for them:
//
//	all.Filter(f).GroupBy(2, parity) // the sink reads group 0, and the operator offers group 1
//
// So the sink gets each window or group through a relay, which closes when the pipeline is
// cancelled. After that the relays and the pipeline discard what is left, for a limited time.

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/reactivex/rxgo/v2"
)

// A drainer reads what the sink of a pipeline leaves unread.
type drainer struct {
	cancelled <-chan struct{} // the pipeline's
	givenUp   chan struct{}   // closed when the operators have had their time to stop
	relays    sync.WaitGroup
}

func newDrainer(ctx context.Context) *drainer {
	return &drainer{cancelled: ctx.Done(), givenUp: make(chan struct{})}
}

// relay returns value or, if it is a window or a group, a stand-in for it. A nil drainer
// relays nothing.
func (d *drainer) relay(value any) any {
	if d == nil {
		return value
	}
	switch inner := value.(type) {
	case rxgo.GroupedObservable:
		inner.Observable, _ = d.relay(inner.Observable).(rxgo.Observable)
		return inner
	case *rxgo.ObservableImpl:
		if inner != nil && isBareChannel(inner) {
			return d.startRelay(inner)
		}
	}
	return value
}

func (d *drainer) startRelay(o rxgo.Observable) rxgo.Observable {
	in, out := o.Observe(), make(chan rxgo.Item)
	d.relays.Go(func() {
		d.forward(in, out)
		close(out)
		d.discard(in)
	})
	return rxgo.FromChannel(out)
}

// isBareChannel reports whether o only wraps a channel, as windows and groups do. Observing
// any other observable might start its work a second time.
func isBareChannel(o *rxgo.ObservableImpl) bool {
	iterable := reflect.ValueOf(o).Elem().FieldByName("iterable").Elem()
	return iterable.IsValid() && iterable.Type().String() == "*rxgo.channelIterable" && iterable.Elem().FieldByName("opts").Len() == 0
}

func (d *drainer) forward(in <-chan rxgo.Item, out chan<- rxgo.Item) {
	for {
		select {
		case item, open := <-in:
			if !open {
				return
			}
			item.V = d.relay(item.V)
			select {
			case out <- item:
			case <-d.cancelled:
				return
			}
		case <-d.cancelled:
			return
		}
	}
}

func (d *drainer) discard(items <-chan rxgo.Item) {
	for {
		select {
		case item, open := <-items:
			if !open {
				return
			}
			d.relay(item.V)
		case <-d.givenUp:
			return
		}
	}
}

// finish ends a pipeline whose sink has returned for the last time, and waits for the relays.
// If the chain completed, they first get time to hand over their last items.
func (d *drainer) finish(items <-chan rxgo.Item, completed bool, cancel func()) {
	defer cancel()
	var handOver time.Duration
	if completed {
		handOver = closeGrace
		defer time.AfterFunc(handOver, cancel).Stop()
	} else {
		cancel()
	}
	defer time.AfterFunc(handOver+closeGrace, func() { close(d.givenUp) }).Stop()
	d.discard(items)
	d.relays.Wait()
}

// A chainStart is the observable that a pipeline's builder gets. Its first operator inherits
// the pipeline's context, except for three that close a channel twice if their context ends,
// which crashes the process. Those stop as their input closes, and a relay drains them.
type chainStart struct {
	rxgo.Observable
	withoutContext rxgo.Observable
	drainer        *drainer
}

func newChainStart(ctx context.Context, items <-chan rxgo.Item, d *drainer) rxgo.Observable {
	return chainStart{rxgo.FromChannel(items, rxgo.WithContext(ctx)), rxgo.FromChannel(items), d}
}

func (c chainStart) BackOffRetry(policy backoff.BackOff, options ...rxgo.Option) rxgo.Observable {
	return c.drainer.startRelay(c.withoutContext.BackOffRetry(policy, options...))
}

func (c chainStart) WindowWithTime(span rxgo.Duration, options ...rxgo.Option) rxgo.Observable {
	return c.drainer.startRelay(c.withoutContext.WindowWithTime(span, options...))
}

func (c chainStart) WindowWithTimeOrCount(span rxgo.Duration, count int, options ...rxgo.Option) rxgo.Observable {
	return c.drainer.startRelay(c.withoutContext.WindowWithTimeOrCount(span, count, options...))
}
