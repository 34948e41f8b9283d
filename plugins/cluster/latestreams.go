package cluster

// This file creates the streams of logs and of entities when they are first needed, so that a cluster
// without those reserves no space for them.

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

func (c *config) logStreamName() string { return c.namespace + "_commits" }

func (c *config) entityStreamName() string { return c.namespace + "_entities" }

func (n *Node) logStream(ctx context.Context) (jetstream.Stream, error) {
	return n.provideOnce(ctx, &n.logs, n.provideLogs)
}

func (n *Node) entityStream(ctx context.Context) (jetstream.Stream, error) {
	logs, err := n.logStream(ctx)
	if err != nil {
		return nil, err
	}
	return n.provideOnce(ctx, &n.entities, func(ctx context.Context) (jetstream.Stream, error) {
		return n.provideEntities(ctx, min(max(logs.CachedInfo().Config.MaxBytes, 0), max(n.capacity, largestDefaultCapacity))/4)
	})
}

func (n *Node) provideOnce(ctx context.Context, kept *lateStream, provide func(context.Context) (jetstream.Stream, error)) (jetstream.Stream, error) {
	if stream := kept.Load(); stream != nil {
		return *stream, nil
	}
	if n.provisioning.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	defer n.provisioning.Release(1)
	if kept.Load() == nil {
		if err := n.setUp(ctx, func(ctx context.Context) error {
			stream, err := provide(ctx)
			if err == nil {
				n.warnIfUnlimited(stream)
				kept.Store(&stream)
			}
			return err
		}); err != nil {
			return nil, err
		}
	}
	return *kept.Load(), nil
}

func (n *Node) provideLogs(ctx context.Context) (jetstream.Stream, error) {
	name := n.logStreamName()
	create := func(maxBytes int64, metadata map[string]string) error {
		return errOf(n.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: name, Subjects: []string{n.namespace + "." + commitsSubject + ".>"}, Replicas: n.replicaCount,
			MaxBytes: maxBytes, Metadata: metadata, MaxMsgSize: windowSize, Discard: jetstream.DiscardNew,
		}))
	}
	if n.foundCapacity == 0 && n.isClustered() { // release 1 has created the other streams
		if _, err := n.createSized(ctx, name, create); err != nil {
			return nil, err
		}
	}
	stream, err := n.ensure(ctx, name, func() error { return create(n.foundCapacity, nil) })
	if err != nil {
		return nil, err
	}
	if c := stream.CachedInfo().Config; c.MaxMsgsPerSubject > 0 || c.AllowDirect || c.DenyPurge {
		return nil, final{fmt.Errorf("the stream %s must have no max_msgs_per_subject, allow_direct or deny_purge", name)}
	}
	return stream, nil
}

func (n *Node) provideEntities(ctx context.Context, maxBytes int64) (jetstream.Stream, error) {
	name := n.entityStreamName()
	if version := n.conn.ConnectedServerVersion(); n.isClustered() && isBefore(version, 2, 11) { // see confirm
		return nil, final{fmt.Errorf("the server is nats-server %.20q: in a NATS cluster, commits.Travel needs 2.11 or later", version)}
	}
	stream, err := n.ensure(ctx, name, func() error {
		return errOf(n.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: name, Subjects: []string{n.entitySubjects() + ">"}, Replicas: n.replicaCount,
			MaxBytes: maxBytes, MaxMsgsPerSubject: 1, MaxMsgSize: windowSize, Discard: jetstream.DiscardNew,
		}))
	})
	if err != nil {
		return nil, err
	}
	if c := stream.CachedInfo().Config; c.MaxMsgsPerSubject != 1 || c.DiscardNewPerSubject || c.AllowDirect || c.DenyDelete {
		return nil, final{fmt.Errorf("the stream %s must have a max_msgs_per_subject of 1, and no discard_new_per_subject, allow_direct or deny_delete", name)}
	}
	return stream, nil
}

// ifStream calls fn with a stream, unless nobody has needed that yet.
func (n *Node) ifStream(ctx context.Context, name string, fn func(jetstream.Stream) error) error {
	stream, err := n.js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return fn(stream)
}
