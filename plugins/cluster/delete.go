package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// Delete removes a room that has been retired from the directory, with its snapshots or its log.
// It does nothing if there is no such room, and fails with [ErrInUse] if it has not been
// retired, is opened meanwhile, or has hand-offs waiting for it. See [Gate.Retire].
//
// With the room goes its memory of what it has received, so a later room of the same
// name could receive an entity again. Give the next match a new name.
func (n *Node) Delete(ctx context.Context, room string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, n.grace(), overdue(n.grace().String()))
	defer cancel()
	err := checkRoom(room)
	if err == nil {
		var first target
		err = n.persist(ctx, func(ctx context.Context) error { return n.delete(ctx, room, &first) })
	}
	if err != nil {
		return fmt.Errorf("cluster: cannot delete room %.100q: %w", room, err)
	}
	return nil
}

// A target is the retired room that a deletion first found. Later tries keep to it, or
// they could take what has been saved under its name since.
type target struct {
	id             string
	term, revision uint64
}

func (n *Node) delete(ctx context.Context, room string, first *target) error {
	key, subject := roomKey(room), n.subject(handOffSubject, room)
	r, revision, err := n.read(ctx, key)
	switch {
	case err != nil:
		return err
	case n.directory.knowsLater(key, revision) || revision != 0 && revision < first.revision:
		return errors.New("a replica of the directory is behind")
	case first.revision != 0 && r.ID != first.id:
		return nil // it is gone, perhaps by a try whose answer was lost; a sweep takes its snapshots
	case first.revision != 0 && r.Term != first.term:
		return final{fmt.Errorf("%w: it was opened meanwhile", ErrInUse)}
	case revision != 0 && !r.Retired:
		return final{fmt.Errorf("%w: it has not been retired", ErrInUse)}
	}
	*first = target{r.ID, r.Term, revision}
	if waiting, err := n.count(ctx, n.handOffs, subject); err != nil {
		return err
	} else if waiting[subject] > 0 {
		return final{fmt.Errorf("%w: hand-offs are waiting for it: open it to receive them", ErrInUse)}
	}
	if err := n.checkNobodyWaits(ctx, room); err != nil {
		return err
	}
	if revision == 0 {
		return nil
	}
	if err := n.records.Delete(ctx, key, jetstream.LastRevision(revision)); err != nil {
		return err
	}
	n.directory.remove(key, revision)
	for _, o := range r.Snapshots {
		_ = n.discard(ctx, o) // a sweep removes what is left
	}
	_ = n.ifStream(ctx, n.logStreamName(), func(logs jetstream.Stream) error { return logs.Purge(ctx, jetstream.WithPurgeSubject(n.roomLog(r.ID))) })
	return nil
}
