package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/shoal-ecs/shoal/plugins/commits"
)

// A Store keeps commit logs in a cluster's JetStream, for rooms that list [commits.Plugin] and are not
// part of the cluster. Opening a world fences whoever had it open. Its worlds are apart from the cluster's rooms,
// whatever their names: for those, see [Commits]. Its methods are safe on any goroutine.
type Store struct{ node *Node }

// Store returns the node's store of commit logs. Close the rooms that use it before the node.
func (n *Node) Store() *Store { return &Store{n} }

// Open implements [commits.Store].
func (s *Store) Open(ctx context.Context, world string) (commits.Session, error) {
	session, err := s.node.openSession(ctx, s.node.ctx, s.node.worldLog(world), 0)
	if err != nil {
		return nil, fmt.Errorf("cluster: %w", err)
	}
	return session, nil
}

// Delete removes a world's log, if it has one. A room that has the world open stops with [commits.ErrFenced] at its next write.
func (s *Store) Delete(ctx context.Context, world string) error {
	n := s.node
	ctx, cancel := context.WithTimeoutCause(ctx, n.grace(), overdue(n.grace().String()))
	defer cancel()
	// A purge that arrives late must not take a later world of the same name, so it names the end of this one.
	end := &session{node: n, subject: n.worldLog(world)}
	var err error
	if end.stream, err = n.logStream(ctx); err == nil {
		err = end.findEnd(ctx)
	}
	if end.last != 0 {
		err = n.persist(ctx, func(ctx context.Context) error { return n.purge(ctx, end.stream, end.subject, end.last+1) })
	}
	if err != nil {
		return fmt.Errorf("cluster: cannot delete world %.100q: %w", world, err)
	}
	return nil
}

func (c *config) logStreamName() string { return c.namespace + "_commits" }

// roomLogs is what the subjects of rooms' logs begin with. The rest is the room's id, so a new room of an old name has a new log.
func (c *config) roomLogs() string { return c.namespace + "." + commitsSubject + ".room." }

func (c *config) roomLog(id string) string { return c.roomLogs() + token(id) }

// worldLog returns the subject of a world of a [Store], whose name may be too long for one.
func (c *config) worldLog(world string) string {
	return fmt.Sprintf("%s.%s.world.%x", c.namespace, commitsSubject, sha256.Sum256([]byte(world)))
}

// logStream returns the stream of the logs. It is created when it is first needed, so that a cluster without logs reserves no space for them.
func (n *Node) logStream(ctx context.Context) (jetstream.Stream, error) {
	if n.provisioning.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	defer n.provisioning.Release(1)
	var err error
	if n.logs == nil {
		err = n.setUp(ctx, n.provisionLogs)
	}
	return n.logs, err
}

func (n *Node) provisionLogs(ctx context.Context) error {
	name := n.logStreamName()
	create := func(maxBytes int64, metadata map[string]string) error {
		return errOf(n.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: name, Subjects: []string{n.namespace + "." + commitsSubject + ".>"}, Replicas: n.replicaCount,
			MaxBytes: maxBytes, Metadata: metadata, MaxMsgSize: windowSize, Discard: jetstream.DiscardNew,
		}))
	}
	if n.foundCapacity == 0 && n.isClustered() { // release 1 has created the other streams
		if _, err := n.createSized(ctx, name, create); err != nil {
			return err
		}
	}
	stream, err := n.ensure(ctx, name, func() error { return create(n.foundCapacity, nil) })
	if err != nil {
		return err
	}
	if c := stream.CachedInfo().Config; c.MaxMsgsPerSubject > 0 || c.AllowDirect || c.DenyPurge {
		return final{fmt.Errorf("the stream %s must have no max_msgs_per_subject, allow_direct or deny_purge", name)}
	}
	n.warnIfUnlimited(stream)
	n.logs = stream
	return nil
}

// withLogs calls fn with the stream of the logs, if there is one.
func (n *Node) withLogs(ctx context.Context, fn func(jetstream.Stream) error) error {
	stream, err := n.js.Stream(ctx, n.logStreamName())
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return fn(stream)
}
