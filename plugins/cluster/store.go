package cluster

import (
	"context"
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
	// litter is what no record lists and NATS may still hold. Each save tries to remove it first.
	litter []object
}

// litterLimit bounds a store's litter while NATS is out of reach. A sweep removes the rest.
const litterLimit = 16

func (s *store) Put(ctx context.Context, _ string, data []byte) error {
	if s.ledger.logged {
		return errors.New("the room is kept in a commit log: wait for a call of its commits.Log in place of a save")
	}
	if s.lease == nil || !s.ledger.isRunning() {
		return errors.New("the room has not loaded its world, which this would replace")
	}
	ctx, cancel := s.lease.within(ctx)
	defer cancel()
	s.discard(ctx)
	saved, err := s.upload(ctx, data)
	if err != nil {
		return err
	}
	listed := append([]object{saved}, s.base...)
	if err := s.lease.write(ctx, func(r *record) { r.Snapshots = listed }); err != nil {
		return err // and it may be listed all the same, so only a sweep can remove it
	}
	s.discard(ctx, slices.DeleteFunc(slices.Clone(s.listed), func(old object) bool { return slices.Contains(listed, old) })...)
	s.listed, s.base = listed, listed[:1]
	return nil
}

// upload stores data as a new object. If that fails it removes what it has stored, even once ctx has ended.
func (s *store) upload(ctx context.Context, data []byte) (object, error) {
	for n := s.lease.node; ; {
		o := newObject(s.lease.key, len(data))
		if err := n.checkSpace(ctx, n.chunks, o.Size); err != nil {
			return o, err
		}
		err := n.upload(ctx, o, data)
		if err != nil {
			s.discard(n.ctx, o)
		}
		if !errors.Is(err, errOvertaken) {
			return o, err
		}
	}
}

// discard removes objects and the litter, and keeps as litter what it could not.
func (s *store) discard(ctx context.Context, objects ...object) {
	s.litter = append(s.litter, objects...)
	for len(s.litter) > 0 && s.lease.node.discard(ctx, s.litter[0]) == nil {
		s.litter = s.litter[1:]
	}
	s.litter = s.litter[:min(len(s.litter), litterLimit)]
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
	o := s.listed[at]
	if data, err = s.lease.node.download(ctx, o); err == nil { // a snapshot has a checksum of its own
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

// discard makes one try at removing an object.
func (n *Node) discard(ctx context.Context, o object) error {
	chunks, meta := n.subjectsOf(o)
	return n.attempt(ctx, n.patience(), func(ctx context.Context) error {
		return errors.Join(n.chunks.Purge(ctx, jetstream.WithPurgeSubject(chunks)), n.chunks.Purge(ctx, jetstream.WithPurgeSubject(meta)))
	})
}
