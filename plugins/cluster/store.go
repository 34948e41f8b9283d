package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// transferLimit bounds a save, so that a sweep can tell an abandoned object from one
// that is about to be committed.
const transferLimit = 5 * time.Minute

// A store is the [snapshots.Store] of one room, whatever world it is asked for. It
// puts an object under a new name, and then commits it by listing it in the record.
type store struct {
	lease  *lease
	ledger *ledger
	listed []object
	// base is the snapshot that the world was loaded from, or last saved as. It stays
	// listed beside the next, and one that was passed over as corrupt does not.
	base []object
}

func (s *store) Put(ctx context.Context, _ string, data []byte) error {
	if s.lease == nil || !s.ledger.isRunning() {
		return errors.New("the room has not loaded its world, which this would replace")
	}
	ctx, cancel := s.lease.within(ctx)
	defer cancel()
	n := s.lease.node
	saved, err := n.upload(ctx, s.lease.key, data)
	if err != nil {
		return err
	}
	listed := append([]object{saved}, s.base...)
	if err := s.lease.write(ctx, func(r *record) { r.Snapshots = listed }); err != nil {
		return err // and it may be listed all the same, so only a sweep can remove it
	}
	for _, old := range s.listed {
		if !slices.Contains(listed, old) {
			n.discard(ctx, old)
		}
	}
	s.listed, s.base = listed, listed[:1]
	return nil
}

func (s *store) List(context.Context, string) (names []string, _ error) {
	for _, o := range s.listed {
		names = append(names, o.Name)
	}
	return names, nil
}

func (s *store) Get(ctx context.Context, _, name string) (data []byte, err error) {
	ctx, cancel := s.lease.within(ctx)
	defer cancel()
	at := slices.IndexFunc(s.listed, func(o object) bool { return o.Name == name })
	n, o := s.lease.node, s.listed[at]
	err = n.transfer(ctx, o.Size, func(ctx context.Context) error {
		if err := n.checkWhole(ctx, o); err != nil {
			return err
		}
		data, err = n.download(ctx, o) // a snapshot has a checksum of its own
		return err
	})
	if err == nil {
		s.base = []object{o}
	}
	return data, err
}

// within returns a context for a transfer, which ends with the lease.
func (l *lease) within(parent context.Context) (context.Context, func()) {
	limit := l.node.transferLimit
	ctx, cancel := context.WithTimeoutCause(l.ctx, limit, overdue("the cluster's limit of "+limit.String()+", which snapshots.Timeout cannot raise"))
	ctx, end := context.WithCancelCause(ctx)
	stop := context.AfterFunc(parent, func() {
		cause := context.Cause(parent)
		if errors.Is(parent.Err(), context.DeadlineExceeded) {
			cause = overdue("snapshots.Timeout")
		}
		end(cause)
	})
	return ctx, func() { stop(); end(nil); cancel() }
}

func (n *Node) upload(ctx context.Context, prefix string, data []byte) (o object, err error) {
	err = n.transfer(ctx, 2*len(data), func(ctx context.Context) error {
		meta := jetstream.ObjectMeta{
			Name: prefix + "." + rand.Text(),
			Opts: &jetstream.ObjectMetaOptions{ChunkSize: uint32(max(min(len(data), payloadLimit), 1))},
		}
		info, err := n.objects.Put(ctx, meta, bytes.NewReader(data))
		if api, ok := errors.AsType[*jetstream.APIError](err); ok && isFull(api) {
			return final{err}
		} else if err != nil {
			return err
		}
		o = object{info.Name, info.NUID, int(info.Chunks), len(data)}
		if o.Chunks == 1 {
			return nil
		}
		// The client sends a chunk again if the stream had no leader, by when it is out of
		// turn and its buffer has been reused. It reports success even so.
		if stored, err := n.download(ctx, o); err != nil || !bytes.Equal(stored, data) {
			return errors.Join(errors.New("the snapshot did not read back as it was written"), err)
		}
		return nil
	})
	return o, err
}

// download reads an object's chunks by sequence, so a replica that is behind gives an
// error. The object store's own Get would be cut short by one, and can leave a goroutine
// behind if it times out.
func (n *Node) download(ctx context.Context, o object) (data []byte, _ error) {
	subject, _ := n.subjectsOf(o)
	next := uint64(1)
	for range o.Chunks {
		chunk, err := n.chunks.GetMsg(ctx, next, jetstream.WithGetMsgSubject(subject))
		if err != nil {
			return nil, err
		}
		data, next = append(data, chunk.Data...), chunk.Sequence+1
	}
	return data, nil
}

// isFull reports whether a server, an account or a stream is at its limit.
func isFull(err *jetstream.APIError) bool {
	const account, server, stream = 10002, 10023, 10077
	return err.ErrorCode == account || err.ErrorCode == server || err.ErrorCode == stream
}

// subjectsOf returns where the object store keeps an object's chunks, and its name.
// Purging both leaves nothing, where deleting it would leave a marker for ever.
func (c *config) subjectsOf(o object) (chunks, meta string) {
	prefix := "$O." + c.objectBucket()
	return prefix + ".C." + token(o.NUID), prefix + ".M." + base64.URLEncoding.EncodeToString([]byte(o.Name))
}

// checkWhole asks the stream's leader, since a chunk that a replica lacks may only
// be late.
func (n *Node) checkWhole(ctx context.Context, o object) error {
	chunks, meta := n.subjectsOf(o)
	for subject, want := range map[string]int{chunks: o.Chunks, meta: 1} {
		counts, err := n.count(ctx, n.chunks, subject)
		if err != nil {
			return err
		}
		if counts[subject] < uint64(want) {
			return final{fmt.Errorf("%w: the object store has lost some or all of it", snapshots.ErrCorrupt)}
		}
	}
	return nil
}

// count returns the number of messages on each subject that a filter matches.
func (n *Node) count(ctx context.Context, stream jetstream.Stream, filter string) (map[string]uint64, error) {
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(filter))
	if err != nil {
		return nil, err
	}
	if c := info.Cluster; c != nil && c.RaftGroup != "" && c.Leader == "" {
		return nil, jetstream.ErrNoStreamResponse // a replica answered, and may be behind
	}
	return info.State.Subjects, nil
}

// discard makes one try. A sweep removes what is left.
func (n *Node) discard(ctx context.Context, o object) {
	chunks, meta := n.subjectsOf(o)
	_ = n.attempt(ctx, n.patience(), func(ctx context.Context) error {
		return errors.Join(n.chunks.Purge(ctx, jetstream.WithPurgeSubject(meta)), n.chunks.Purge(ctx, jetstream.WithPurgeSubject(chunks)))
	})
}
