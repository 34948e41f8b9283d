package cluster

// This file reads a commit log. A log may have many thousands of small segments, so it is read by a
// consumer, a window at a time, and not by a request for each. A consumer may live on a replica that is
// behind. The reader knows the sequence of its own latest segment, and reads until it has seen that.

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/shoal-ecs/shoal/plugins/commits"
)

// A replay is one reading of a session's log.
type replay struct {
	*session
	assembler
	read      uint64             // the sequence of the last segment that the assembler has got
	consumer  jetstream.Consumer // nil at first, and after any failure
	delivered uint64             // how many segments that has given
}

var errSkipped = errors.New("a consumer's message did not arrive")

// Read implements [commits.Session].
func (s *session) Read(ctx context.Context) ([]commits.Record, error) {
	r, n := &replay{session: s}, s.node
	if err := s.call(ctx, func(ctx context.Context) (err error) {
		for limit := 2*n.patience() + timeToSend(windowSize); err == nil && r.read < s.last; {
			err = n.retry(ctx, limit, 2*limit, r.step)
		}
		if r.consumer != nil { // the server removes any other once it has been idle
			_ = n.attempt(ctx, n.patience(), func(ctx context.Context) error { return s.stream.DeleteConsumer(ctx, r.consumer.CachedInfo().Name) })
		}
		return err
	}); err != nil {
		return nil, err
	}
	s.abandoned = r.assembler.abandoned
	return r.result()
}

// step reads a window of segments, or those that are left.
func (r *replay) step(ctx context.Context) (err error) {
	if r.consumer == nil {
		if err := r.node.attempt(ctx, max(r.node.patience(), time.Second), r.addConsumer); err != nil {
			return err
		}
	}
	if err = r.node.inWindow(ctx, windowSize, func() error { return r.fetch(ctx) }); err != nil {
		r.consumer = nil
	}
	return err
}

func (r *replay) addConsumer(ctx context.Context) (err error) {
	r.delivered = 0
	r.consumer, err = r.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		FilterSubject: r.subject, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: r.read + 1,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: 30 * time.Second,
	})
	return err
}

func (r *replay) fetch(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	batch, err := r.consumer.FetchBytes(windowSize, jetstream.FetchContext(ctx))
	if err != nil {
		return err
	}
	before := r.read
	for message := range batch.Messages() {
		if err := r.take(message); err != nil || r.read == r.last {
			return err
		}
	}
	if r.read == before {
		return errors.Join(batch.Error(), context.DeadlineExceeded)
	}
	return batch.Error()
}

func (r *replay) take(message jetstream.Msg) error {
	about, err := message.Metadata()
	if err != nil {
		return err
	}
	if r.delivered++; about.Sequence.Consumer != r.delivered {
		return errSkipped
	}
	if r.read = about.Sequence.Stream; r.read > r.last { // a later session has trimmed this one's segments
		return final{errOvertaken}
	}
	s, err := decodeSegment(message.Data())
	if err != nil {
		return final{r.unreadable(r.read, err)}
	}
	r.add(r.read, s)
	return nil
}
