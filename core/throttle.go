package core

import (
	"context"
	"fmt"
	"time"

	"github.com/reactivex/rxgo/v2"
)

// ThrottleLatest returns an RxGo operator that passes on the latest item at most once in each
// period of real time, and always the final one. It suits a progress display, which RxGo's
// Debounce would leave on an old value. Give it to [Pipe] as the builder, or call it in one:
//
//	core.Pipe(ctx, progress.Stream(), core.ThrottleLatest(100*time.Millisecond), draw)
//
// An item that comes after a quiet period is passed on at once. When the source completes or
// fails, the item that waits is passed on at once too, ahead of the error. A slow reader does not
// hold the source up: it gets the latest item when it next reads.
//
// The result can be read once, and completes when ctx is cancelled.
func ThrottleLatest(period time.Duration) func(ctx context.Context, source rxgo.Observable) rxgo.Observable {
	if period < 0 {
		panic(fmt.Sprintf("core: ThrottleLatest(%v): the least is 0s", period))
	}
	return func(ctx context.Context, source rxgo.Observable) rxgo.Observable {
		in, out := source.Observe(rxgo.WithContext(ctx)), make(chan rxgo.Item)
		go func() {
			defer close(out)
			for _, item := range throttleLatest(ctx, period, in, out) {
				item.SendContext(ctx, out)
			}
		}()
		// Later operators must not inherit ctx: WindowWithTime can crash if its own context ends.
		return rxgo.FromChannel(out)
	}
}

// throttleLatest runs until its source ends, and returns the items that are still to be sent.
func throttleLatest(ctx context.Context, period time.Duration, in <-chan rxgo.Item, out chan<- rxgo.Item) (unsent []rxgo.Item) {
	var reopens <-chan time.Time // nil unless the period of the last item is still running
	for {
		var (
			send   chan<- rxgo.Item // nil unless an item may be sent now
			latest rxgo.Item
		)
		if len(unsent) != 0 && reopens == nil {
			send, latest = out, unsent[0]
		}
		select {
		case <-ctx.Done():
			return nil
		case <-reopens:
			reopens = nil
		case send <- latest:
			unsent, reopens = unsent[:0], time.After(period)
		case item, open := <-in:
			if !open {
				return unsent
			}
			if item.Error() {
				return append(unsent, item)
			}
			unsent = append(unsent[:0], item)
		}
	}
}
