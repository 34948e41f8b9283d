package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/reactivex/rxgo/v2"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

// Observe returns an RxGo observable of what any process publishes to a subject, as
// items of type T: each publisher's in order, and none twice. It waits for the server
// to confirm the subscription, so call it off the loop. The observable is live from
// then, can be read once, and completes when ctx ends or the node or its connection
// closes.
//
// Up to 4,096 messages, or 32 MiB, wait for the reader. Whatever is lost, there or on
// the way, is a [Gap], which is logged or told to [OnGap] before any later event of
// that publisher. So is a message that cannot be read as T, which is [ErrSetAside].
func Observe[T any](ctx context.Context, node *Node, subject string, options ...StreamOption) (rxgo.Observable, error) {
	l, err := newListener(node, subject, reflect.TypeFor[T](), options)
	if err != nil {
		return nil, err
	}
	l.report = func(_ context.Context, gap Gap) { l.tell(gap, l.warn) }
	l.emit = emitter(l, func(event T) any { return event })
	if err := l.start(ctx, true); err != nil {
		return nil, err
	}
	return rxgo.FromChannel(l.items, rxgo.WithContext(ctx)), nil
}

// From is [Observe] as a trigger, which fires in its system's turn. Each system
// subscribes for itself, from its start to its stop. Each [Gap] goes to the room's error
// handler, in its place among the events.
//
// Before a room's first tick, the start waits for the server and fails without it.
// Later the loop does not wait, and the subscription is live a moment after.
func From[T any](node *Node, subject string, options ...StreamOption) reactive.Trigger[T] {
	options = slices.Clone(options)
	return reactive.NewTrigger(func(s *app.Scope, fire func(T)) (func(), error) {
		var source *topic // stays nil in a replay
		deliver := func(h heard[T]) {
			if h.Gap.tell(source, s); !h.IsGap {
				fire(h.Event)
			}
		}
		if s.Room().Replaying() {
			return app.Receive(s, rxgo.Empty(), deliver), nil
		}
		l, err := newListener(node, subject, reflect.TypeFor[T](), options)
		if err != nil {
			return nil, err
		}
		source = &l.topic
		// Events and gaps take one path to the loop, which keeps their order.
		l.emit = emitter(l, func(event T) any { return heard[T]{Event: event} })
		l.report = func(ctx context.Context, gap Gap) { l.hand(ctx, heard[T]{IsGap: true, Gap: liveGap{&gap}}) }
		ctx, cancel := context.WithCancel(s.Context())
		if err := l.start(ctx, s.Room().Now().Tick == 0); err != nil {
			cancel()
			return nil, err
		}
		stop := app.Receive(s, rxgo.FromChannel(l.items), deliver)
		return func() { stop(); cancel() }, nil
	})
}

// A listener is one subscription. The client's goroutine feeds its tally and never
// waits, and its own unpacks what that lets through and waits for the reader.
type listener struct {
	topic
	tally    *tally
	unpacker unpacker
	items    chan rxgo.Item // has no buffer, so that a gap is told in its place
	emit     func(ctx context.Context, events any)
	report   func(context.Context, Gap)
}

func newListener(node *Node, subject string, events reflect.Type, options []StreamOption) (*listener, error) {
	t, err := newTopic(node, subject, events, options)
	if err != nil {
		return nil, cannotObserve(subject, err)
	}
	return &listener{topic: t, tally: newTally(time.Now()), unpacker: unpacker{codec: t.codec}, items: make(chan rxgo.Item)}, nil
}

func cannotObserve(subject string, err error) error {
	return fmt.Errorf("cluster: cannot observe %.200q: %w", subject, err)
}

func emitter[T any](l *listener, item func(T) any) func(context.Context, any) {
	return func(ctx context.Context, batch any) {
		events, _ := batch.([]T)
		for i := 0; i < len(events) && ctx.Err() == nil; i++ {
			l.hand(ctx, item(events[i]))
		}
	}
}

func (l *listener) hand(ctx context.Context, item any) {
	select {
	case l.items <- rxgo.Of(item):
	case <-ctx.Done():
	}
}

// start listens until wanted ends. If the caller waits for the subscription, it gets
// the error that prevents one. Any other end that it did not ask for is a gap.
func (l *listener) start(wanted context.Context, wait bool) error {
	subscribed := make(chan error, 1)
	err := l.run(wanted, func(ctx context.Context) {
		defer close(l.items)
		awaited := wait
		err := l.listen(ctx, wait, func() { subscribed <- nil; awaited = false })
		if awaited {
			subscribed <- err
		} else if wanted.Err() == nil {
			// The node may be closing, and cannot wait long for a loop that has stalled.
			ctx, cancel := context.WithTimeout(wanted, l.node.patience())
			defer cancel()
			l.report(ctx, Gap{Subject: l.name, Err: fmt.Errorf("observing has ended: %w", err)})
		}
	})
	if err == nil && wait {
		err = <-subscribed
	}
	if err != nil {
		return cannotObserve(l.name, err)
	}
	return nil
}

// listen returns why it has stopped.
func (l *listener) listen(ctx context.Context, impatient bool, subscribed func()) error {
	conn := l.node.conn
	earlier := conn.LastError()
	subscription, err := conn.Subscribe(l.subject, func(m *nats.Msg) { l.tally.accept(m.Data, time.Now()) })
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }() // it fails only if there is none left
	confirming := ctx
	if impatient {
		var cancel context.CancelFunc
		confirming, cancel = context.WithTimeoutCause(ctx, l.node.grace(), errors.New("NATS did not confirm the subscription"))
		defer cancel()
	}
	reconnects := conn.Stats().Reconnects
	if err := cmp.Or(l.flush(confirming), l.forbidden("Subscription", earlier)); err != nil {
		return err
	}
	subscribed()

	ticker := time.NewTicker(l.node.patience())
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case a := <-l.tally.arrivals.items:
			l.deliver(ctx, a)
			l.tally.arrivals.release(len(a.frame))
		case <-ticker.C:
			before := reconnects
			reconnects = conn.Stats().Reconnects
			l.tally.review(time.Now(), reconnects != before)
			if err := l.forbidden("Subscription", earlier); err != nil {
				return err
			}
			if conn.IsClosed() && len(l.tally.arrivals.items) == 0 {
				return nats.ErrConnectionClosed
			}
		}
	}
}

func (l *listener) deliver(ctx context.Context, a *arrival) {
	for _, gap := range a.gaps {
		gap.Subject = l.name
		l.report(ctx, gap)
	}
	if a.err == nil && a.count > 0 {
		var events any
		if events, a.err = l.unpacker.unpack(a.frame, a.count); a.err == nil {
			l.emit(ctx, events)
		}
	}
	if a.err != nil {
		keeping, cancel := context.WithTimeout(ctx, l.node.lease)
		defer cancel()
		reason, err := l.node.setAside(keeping, l.subject, a.frame, a.err)
		if err != nil {
			reason = fmt.Errorf("a message could be neither read (%w) nor set aside (%w)", a.err, err)
		}
		l.report(ctx, Gap{l.name, uint64(a.count), reason})
	}
}
