package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/shoal-ecs/shoal/database/codec"
)

// Streams go over core NATS, which stores nothing, and each publisher numbers its events.
// A JetStream stream would bridge short outages, but at the price of a replicated write
// in every tick, on the disks that leases depend on. And since it must be bounded, and
// cannot know what a publisher never sent, it would need the same numbers to tell gaps.

const (
	spoolMessages = 4096
	spoolBytes    = 32 << 20
)

// A Gap says that events of a subject were lost, or may have been. The stream goes on
// unless Err says otherwise.
type Gap struct {
	Subject string
	Missed  uint64 // how many events, or zero if that cannot be known
	Err     error  // why
}

func (g Gap) Error() string {
	if g.Missed == 0 {
		return fmt.Sprintf("cluster: subject %q may have lost events: %v", g.Subject, g.Err)
	}
	return fmt.Sprintf("cluster: subject %q lost %d of its events: %v", g.Subject, g.Missed, g.Err)
}

// Unwrap returns Err.
func (g Gap) Unwrap() error { return g.Err }

// A StreamOption configures [Publish], [Publisher], [Observe] or [From].
type StreamOption func(*streamConfig)

type streamConfig struct{ onGap func(Gap) }

// OnGap has fn told of each [Gap], in place of the node's log or the room's error
// handler. For [Publisher] and [From] it runs on the loop, in the system's turn. For
// [Publish] and [Observe] it runs on their goroutine, and must neither block nor close
// the node.
func OnGap(fn func(Gap)) StreamOption { return func(c *streamConfig) { c.onGap = fn } }

// A topic is what both ends know of a subject.
type topic struct {
	streamConfig
	node    *Node
	name    string // as the user gave it
	subject string // as NATS knows it
	codec   *codec.Codec
}

func newTopic(node *Node, name string, events reflect.Type, options []StreamOption) (t topic, err error) {
	if node == nil {
		return t, errors.New("the node is nil: make one with cluster.Join")
	}
	if err := checkName("subject", name); err != nil {
		return t, err
	}
	t = topic{node: node, name: name, subject: node.subject(streamSubject, name)}
	for _, option := range options {
		option(&t.streamConfig)
	}
	t.codec, err = codec.New(events)
	return t, err
}

// tell gives a gap to the user's hook or, without one, to fallback.
func (t *topic) tell(gap Gap, fallback func(error)) {
	if t.onGap != nil {
		t.onGap(gap)
	} else {
		fallback(gap)
	}
}

func (t *topic) warn(gap error) { t.node.log.Warn("gap in a stream", slog.Any("error", gap)) }

// run calls task on a goroutine that closing the node waits for, with a context that
// ends with ctx or with the node.
func (t *topic) run(ctx context.Context, task func(context.Context)) error {
	n := t.node
	n.mu.Lock() // under which the node's context ends, before it waits for its tasks
	defer n.mu.Unlock()
	if n.ctx.Err() != nil {
		return ErrClosed
	}
	n.tasks.Go(func() {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(n.ctx, func() { cancel(ErrClosed) })()
		task(ctx)
	})
	return nil
}

// flush returns when the server has dealt with all that was sent before.
func (t *topic) flush(ctx context.Context) error {
	return t.node.persist(ctx, func(ctx context.Context) error {
		err := t.node.conn.FlushWithContext(ctx)
		if errors.Is(err, nats.ErrConnectionClosed) && !t.node.conn.IsClosed() {
			return nats.ErrDisconnected // the client says closed when it only reconnects
		}
		return err
	})
}

// forbidden returns the server's refusal of a "Publish" or a "Subscription" to the
// subject, if one has come since an earlier LastError. No call returns such a refusal.
func (t *topic) forbidden(action string, earlier error) error {
	err := t.node.conn.LastError()
	if errors.Is(err, nats.ErrPermissionViolation) && !errors.Is(err, earlier) &&
		strings.Contains(err.Error(), action+" to "+strconv.Quote(t.subject)) {
		return err
	}
	return nil
}

// A spool is a channel that is bounded in bytes too, for one writer at a time, which
// never waits. Its reader gives the bytes back.
type spool[E any] struct {
	items chan *E
	bytes atomic.Int64
}

func newSpool[E any]() *spool[E] { return &spool[E]{items: make(chan *E, spoolMessages)} }

func (s *spool[E]) offer(item *E, size int) bool {
	if len(s.items) == cap(s.items) || s.bytes.Load()+int64(size) > spoolBytes {
		return false
	}
	s.bytes.Add(int64(size))
	s.items <- item
	return true
}

func (s *spool[E]) release(size int) { s.bytes.Add(-int64(size)) }
