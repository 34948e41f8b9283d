package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
)

// storage is what a cluster keeps in JetStream.
type storage struct {
	js        jetstream.JetStream
	records   jetstream.KeyValue
	revisions jetstream.Stream // the one behind records
	chunks    jetstream.Stream // the one behind the object store
	handOffs  jetstream.Stream
	// These are nil until they are needed. provisioning lets one goroutine at a time find or create them.
	logs, entities lateStream
	provisioning   *semaphore.Weighted
	// These are for the streams that the node creates after it has joined.
	replicaCount  int
	foundCapacity int64
	// standalone says that JetStream has refused replicas, though the server has the name of a
	// cluster. A leaf node has one even when it is alone.
	standalone bool
}

type lateStream = atomic.Pointer[jetstream.Stream]

const (
	backlogLimit = 65536    // messages on their way to one room
	asideLimit   = 64 << 20 // bytes that could not be decoded
)

func (c *config) objectBucket() string { return c.namespace + "_snapshots" }

func (c *config) objectStream() string { return "OBJ_" + c.objectBucket() }

func (n *Node) isClustered() bool { return !n.standalone && n.conn.ConnectedClusterName() != "" }

// isTooOld is true before 2.10, which added sync_interval, the metadata of streams, and the
// raft_group by which [Node.count] tells that a replica has answered.
func isTooOld(version string) bool { return isBefore(version, 2, 10) }

func isBefore(version string, major, minor int) bool {
	var first, second int
	_, err := fmt.Sscanf(version, "%d.%d", &first, &second)
	return err == nil && (first < major || first == major && second < minor)
}

// checkServer refuses a server that a node cannot work with.
func (n *Node) checkServer(ctx context.Context) error {
	if version := n.conn.ConnectedServerVersion(); isTooOld(version) {
		return final{fmt.Errorf("the server is nats-server %.20q: use 2.10 or later, which can sync a write before it acknowledges it", version)}
	}
	if least := int64(payloadLimit + envelopeRoom); n.conn.MaxPayload() < least {
		return final{fmt.Errorf("the server's max_payload is %d bytes: raise it to at least %d", n.conn.MaxPayload(), least)}
	}
	_, err := n.js.AccountInfo(ctx)
	if errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return final{fmt.Errorf("%w: start nats-server with -js or, if it is a leaf node, have it reach its hub's JetStream", err)}
	}
	return err
}

// provision finds the streams and buckets, and creates those that are missing. It
// changes none, so an operator may place and size them.
func (n *Node) provision(ctx context.Context) (err error) {
	if err := n.checkServer(ctx); err != nil {
		return err
	}
	replicas := cmp.Or(n.replicas, 1)
	if n.replicas == 0 && n.isClustered() {
		replicas = 3
	}
	capacity, err := n.findCapacity(ctx, replicas)
	if err != nil {
		return err
	}
	n.replicaCount, n.foundCapacity = replicas, capacity

	rooms := jetstream.KeyValueConfig{Bucket: n.namespace + "_rooms", Replicas: replicas, MaxBytes: capacity / 4}
	if n.revisions, err = n.ensure(ctx, "KV_"+rooms.Bucket, func() error { return errOf(n.js.CreateKeyValue(ctx, rooms)) }); err != nil {
		return err
	}
	if n.records, err = n.js.KeyValue(ctx, rooms.Bucket); err != nil {
		return err
	}
	snapshots := jetstream.ObjectStoreConfig{Bucket: n.objectBucket(), Replicas: replicas, MaxBytes: capacity}
	if n.chunks, err = n.ensure(ctx, n.objectStream(), func() error { return errOf(n.js.CreateObjectStore(ctx, snapshots)) }); err != nil {
		return err
	}
	if c := n.chunks.CachedInfo().Config; c.MaxMsgsPerSubject > 0 {
		return final{fmt.Errorf("the stream %s would lose data: give it no max_msgs_per_subject", c.Name)}
	}
	handOffs := jetstream.StreamConfig{
		Name: n.namespace + "_handoffs", Subjects: []string{n.namespace + "." + handOffSubject + ".*"}, Replicas: replicas, MaxBytes: capacity / 4,
		MaxMsgSize: payloadLimit + envelopeRoom, MaxMsgsPerSubject: backlogLimit, Discard: jetstream.DiscardNew, DiscardNewPerSubject: true,
	}
	if n.handOffs, err = n.ensure(ctx, handOffs.Name, func() error { return errOf(n.js.CreateStream(ctx, handOffs)) }); err != nil {
		return err
	}
	if c := n.handOffs.CachedInfo().Config; c.MaxMsgsPerSubject > 0 && !c.DiscardNewPerSubject || c.AllowDirect {
		return final{fmt.Errorf("the stream %s must have discard_new_per_subject, and not allow_direct", c.Name)}
	}
	aside := jetstream.StreamConfig{
		Name: n.namespace + "_aside", Subjects: []string{n.namespace + "." + asideSubject + ".>"}, Replicas: replicas, MaxBytes: asideLimit,
	}
	_, err = n.find(ctx, aside.Name, func() error { return errOf(n.js.CreateStream(ctx, aside)) })
	return err
}

func errOf[T any](_ T, err error) error { return err }

// ensure is find for a stream that must never drop a message by itself.
func (n *Node) ensure(ctx context.Context, name string, create func() error) (jetstream.Stream, error) {
	stream, err := n.find(ctx, name, create)
	if err != nil {
		return nil, err
	}
	if c := stream.CachedInfo().Config; c.MaxAge != 0 || c.Retention != jetstream.LimitsPolicy || c.Discard != jetstream.DiscardNew ||
		c.Storage != jetstream.FileStorage || c.PersistMode != jetstream.DefaultPersistMode {
		return nil, final{fmt.Errorf("the stream %s would lose data: "+
			"give it storage in files, the default persist_mode, no max_age, retention by limits, and discard new", name)}
	}
	return stream, nil
}

func (n *Node) find(ctx context.Context, name string, create func() error) (jetstream.Stream, error) {
	stream, err := n.js.Stream(ctx, name)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return stream, err
	}
	if err := create(); err != nil {
		return nil, n.explainRefusal(fmt.Errorf("cannot create the stream %s: %w", name, err))
	}
	return n.js.Stream(ctx, name)
}

// explainRefusal adds the remedy to the error of a stream that was not created, and says whether to try again.
func (n *Node) explainRefusal(err error) error {
	switch {
	case hasCode(err, notClustered) && n.replicas == 0:
		n.standalone = true // for the next try
		return err
	case hasCode(err, notClustered):
		err = fmt.Errorf("%w: the server is alone, so leave out cluster.Replicas", err)
	case isTooLarge(err):
		err = fmt.Errorf("%w: give the servers or the account more storage, or set a lower cluster.Capacity", err)
	}
	if isMisconfigured(err) {
		return final{err}
	}
	return err
}

// isMisconfigured tells a request that is wrong from one that came at a bad time: as
// another node made the same stream, or before a NATS cluster had all its servers.
func isMisconfigured(err error) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && api.Code != http.StatusServiceUnavailable && api.ErrorCode != jetstream.JSErrCodeStreamNameInUse && api.ErrorCode != noPeers
}

// purge makes one try at removing a subject's messages before a sequence.
func (n *Node) purge(ctx context.Context, stream jetstream.Stream, subject string, before uint64) error {
	return n.attempt(ctx, 2*n.patience(), func(ctx context.Context) error {
		return stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(before))
	})
}

// setAside keeps a message that could not be decoded where an operator can find it,
// and returns the error to report. It gives up when ctx ends.
func (n *Node) setAside(ctx context.Context, subject string, data []byte, reason error) (report, err error) {
	aside := nats.NewMsg(n.namespace + "." + asideSubject + strings.TrimPrefix(subject, n.namespace))
	aside.Data = data[:min(len(data), payloadLimit+envelopeRoom/2)]
	aside.Header.Set("Shoal-Reason", fmt.Sprintf("%+.500q", reason))
	err = n.persist(ctx, func(ctx context.Context) error { return errOf(n.js.PublishMsg(ctx, aside)) })
	return fmt.Errorf("cluster: %w on %s: %w", ErrSetAside, aside.Subject, reason), err
}
