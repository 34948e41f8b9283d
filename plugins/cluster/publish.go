package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/reactivex/rxgo/v2"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

var errUnsent = errors.New("NATS did not take them, and the publisher's buffer was full")

// Publish sends a stream's events, from this call on, to whoever is observing a subject
// in any process of the cluster. The subject's name is any text of up to 200 bytes. T
// must suit package codec and [core.Cloner]. Of the keys in an event, only forged ones
// mean anything in another world.
//
// Any goroutine may call it, and neither it nor the world waits for the network. Up to
// 4,096 messages, or 32 MiB, wait for NATS. Events past those, and one that takes over
// 512 KiB, are dropped, which is a [Gap] both here and for the observers.
//
// The pipeline ends when the stream has closed and all of it has been sent. It ends
// sooner with ctx, the node or [core.Pipeline.Stop], and may then leave out the latest.
func Publish[T any](ctx context.Context, node *Node, subject string, stream *core.Stream[T], options ...StreamOption) (*core.Pipeline, error) {
	p, err := newPublisher(node, subject, stream, options)
	if err != nil {
		return nil, err
	}
	p.report = func(gap Gap) { p.tell(gap, p.warn) }
	return startPublishing(ctx, p, stream)
}

// Publisher returns the logic of a system that does what [Publish] does, with every
// event from its start to its stop while it is active. Each [Gap] goes to the room's
// error handler.
func Publisher[T any](node *Node, subject string, stream *core.Stream[T], options ...StreamOption) app.Logic {
	options = slices.Clone(options)
	return app.Logic{Start: func(s *app.Scope) error {
		if s.Room().Replaying() {
			app.Receive(s, rxgo.Empty(), func(liveGap) {})
			return nil
		}
		p, err := newPublisher(node, subject, stream, options)
		if err != nil {
			return err
		}
		gaps := make(chan rxgo.Item)
		app.Receive(s, rxgo.FromChannel(gaps), func(gap liveGap) { gap.tell(&p.topic, s) })
		p.report = func(gap Gap) {
			select {
			case gaps <- rxgo.Of(liveGap{&gap}):
			case <-s.Context().Done():
				p.warn(gap)
			}
		}
		// Closing a stream delivers its last tick, where cancelling would drop that.
		relay := core.NewSource[T](s.Room().DB().Hub(), "subject "+p.subject)
		s.Defer(relay.Close)
		s.Defer(stream.Subscribe(func(event T) {
			if s.Active() {
				relay.Publish(event)
			}
		}))
		return errOf(startPublishing(context.Background(), p, relay.Stream()))
	}}
}

// A publisher has two goroutines. One numbers and packs events, and never waits for
// the network, so that it knows just how many it drops. The other sends.
type publisher struct {
	topic
	report func(Gap)
	frames *spool[outgoing]
	// numbered counts events, and rises only once they are in the spool or dropped.
	numbered atomic.Uint64
	unsent   uint64 // found the spool full, and are yet to be reported
	unfit    Gap    // could not be packed, in this batch

	// These are the sender's.
	id    [16]byte
	sent  uint64    // the number that observers expect next
	moved time.Time // when that last changed
}

type outgoing struct {
	frame []byte
	first uint64
	count int
}

func newPublisher[T any](node *Node, subject string, stream *core.Stream[T], options []StreamOption) (*publisher, error) {
	t, err := newTopic(node, subject, reflect.TypeFor[T](), options)
	if err = cmp.Or(err, errOf(core.Cloner[T]())); err == nil && stream == nil {
		err = errors.New("the stream is nil")
	}
	if err != nil {
		return nil, cannotPublish(subject, err)
	}
	p := &publisher{topic: t, frames: newSpool[outgoing]()}
	rand.Read(p.id[:])
	return p, nil
}

func cannotPublish(subject string, err error) error {
	return fmt.Errorf("cluster: cannot publish to %.200q: %w", subject, err)
}

func startPublishing[T any](ctx context.Context, p *publisher, stream *core.Stream[T]) (*core.Pipeline, error) {
	result := make(chan rxgo.Item, 1)
	pipeline := core.Consume(ctx, rxgo.FromChannel(result), func(struct{}) error { return nil })
	observing, stop := context.WithCancelCause(ctx)
	ended := make(chan error, 1)
	batches := stream.ObserveBatches(observing, core.OnEnd(func(err error) { ended <- err })).Observe()
	pack := func(batch any) {
		events, _ := batch.([]T)
		for part := range slices.Chunk(events, frameEvents) {
			p.pack(0, len(part), func(from, to int) any { return part[from:to] })
		}
		if p.unfit.Missed > 0 {
			p.report(p.unfit)
			p.unfit = Gap{}
		}
	}
	err := p.run(context.WithoutCancel(ctx), func(ctx context.Context) {
		defer close(result)
		go func() {
			select {
			case <-ctx.Done():
				stop(ErrClosed)
			case <-pipeline.Done():
				stop(nil)
			}
		}()
		if err := p.work(batches, pack, ended, stop); err != nil {
			result <- rxgo.Error(cannotPublish(p.name, err))
		}
	})
	if err != nil {
		stop(nil)
		pipeline.Stop()
		return nil, cannotPublish(p.name, err)
	}
	return pipeline, nil
}

// work packs batches until there are no more, and then gives the sender a lease's time
// to finish. It reports the error that it returns.
func (p *publisher) work(batches <-chan rxgo.Item, pack func(any), ended <-chan error, stop func(error)) error {
	sending, giveUp := context.WithCancelCause(context.Background())
	defer giveUp(nil)
	last, sent := make(chan uint8, 1), make(chan error, 1)
	go func() {
		err := p.send(sending, last)
		stop(err)
		sent <- err
	}()
	p.packAll(batches, pack)

	reason := <-ended
	if errors.Is(reason, core.ErrBehind) || errors.Is(reason, ErrClosed) {
		last <- cutShort
	} else {
		reason = nil // the stream closed, its user has had enough, or the sender has an error
		last <- finished
	}
	close(p.frames.items)
	defer time.AfterFunc(p.node.lease, func() { giveUp(errors.New("NATS did not confirm its last events")) }).Stop()
	err := errors.Join(reason, <-sent)
	if err != nil {
		p.report(Gap{Subject: p.name, Err: fmt.Errorf("publishing has ended: %w", err)})
	}
	return err
}

// packAll reports overflow a few times in a lease, rather than in every tick of an outage.
func (p *publisher) packAll(batches <-chan rxgo.Item, pack func(any)) {
	ticker := time.NewTicker(p.node.patience())
	defer ticker.Stop()
	for open := true; open; {
		var batch rxgo.Item
		select {
		case batch, open = <-batches:
			if open {
				pack(batch.V)
				continue
			}
		case <-ticker.C:
		}
		if p.unsent > 0 {
			p.report(Gap{p.name, p.unsent, errUnsent})
			p.unsent = 0
		}
	}
}

// pack halves a run of events until each part fits a frame, or is one event that cannot.
func (p *publisher) pack(from, to int, slice func(from, to int) any) {
	frame, err := packFrame(p.codec, slice(from, to))
	switch count := to - from; {
	case err != nil && count > 1:
		p.pack(from, from+count/2, slice)
		p.pack(from+count/2, to, slice)
		return
	case err != nil:
		p.unfit = Gap{p.name, p.unfit.Missed + 1, cmp.Or(p.unfit.Err, err)}
	case !p.frames.offer(&outgoing{frame, p.numbered.Load(), count}, len(frame)):
		p.unsent += uint64(count)
	}
	p.numbered.Add(uint64(to - from))
}

// send passes frames to NATS until the spool is closed, and then the last state. At the
// start, and whenever there are none, it says how far the publisher has come: otherwise
// a loss would show only at the next event.
func (p *publisher) send(ctx context.Context, last <-chan uint8) error {
	earlier := p.node.conn.LastError()
	ticker := time.NewTicker(p.node.patience())
	defer ticker.Stop()
	err := p.mark(ctx, 0, publishing)
	for err == nil {
		select {
		case next, open := <-p.frames.items:
			if !open {
				return cmp.Or(p.signOff(ctx, <-last), p.forbidden("Publish", earlier))
			}
			err = p.transmit(ctx, next, publishing)
			p.frames.release(len(next.frame))
		case <-ticker.C:
			// The number is read first, so no frame before it can still be on its way here.
			if number := p.numbered.Load(); len(p.frames.items) == 0 {
				err = p.mark(ctx, number, publishing)
			}
			err = cmp.Or(err, p.forbidden("Publish", earlier))
		}
	}
	return err
}

// signOff repeats its frame after a reconnection, since a flush then speaks only for
// what was sent since.
func (p *publisher) signOff(ctx context.Context, state uint8) error {
	for {
		reconnects := p.node.conn.Stats().Reconnects
		if err := p.mark(ctx, p.numbered.Load(), state); err != nil {
			return err
		}
		if err := p.flush(ctx); err != nil || p.node.conn.Stats().Reconnects == reconnects {
			return err
		}
	}
}

func (p *publisher) mark(ctx context.Context, number uint64, state uint8) error {
	return p.transmit(ctx, &outgoing{frame: make([]byte, headerSize), first: number}, state)
}

// transmit waits while the connection is down. The client's own buffer for that time
// is shared, and whatever filled it would be sent ahead of the node's leases.
func (p *publisher) transmit(ctx context.Context, o *outgoing, state uint8) error {
	return p.node.persist(ctx, func(context.Context) error {
		if o.first > p.sent || p.moved.IsZero() {
			p.sent, p.moved = o.first, time.Now()
		}
		header{frameVersion, state, p.id, o.first, uint32(o.count), time.Since(p.moved), p.node.lease}.stamp(o.frame)
		err := p.node.conn.Publish(p.subject, o.frame)
		if err == nil && o.count > 0 {
			p.sent, p.moved = o.first+uint64(o.count), time.Now()
		}
		return err
	})
}
