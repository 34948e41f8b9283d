package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// storage is what a cluster keeps in JetStream.
type storage struct {
	js        jetstream.JetStream
	records   jetstream.KeyValue
	revisions jetstream.Stream // the one behind records
	objects   jetstream.ObjectStore
	chunks    jetstream.Stream // the one behind objects
	handOffs  jetstream.Stream
}

const (
	backlogLimit = 65536    // messages on their way to one room
	asideLimit   = 64 << 20 // bytes that could not be decoded
)

func (c *config) objectBucket() string { return c.namespace + "_snapshots" }

// provision finds the streams and buckets, and creates those that are missing. It
// changes none, so an operator may place and size them.
func (n *Node) provision(ctx context.Context) (err error) {
	if least := int64(payloadLimit + envelopeRoom); n.conn.MaxPayload() < least {
		return final{fmt.Errorf("the server's max_payload is %d bytes: raise it to at least %d", n.conn.MaxPayload(), least)}
	}
	if _, err := n.js.AccountInfo(ctx); errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return final{fmt.Errorf("%w: start nats-server with -js", err)}
	} else if err != nil {
		return err
	}
	replicas := cmp.Or(n.replicas, 1)
	if n.replicas == 0 && n.conn.ConnectedClusterName() != "" {
		replicas = 3
	}

	rooms := jetstream.KeyValueConfig{Bucket: n.namespace + "_rooms", Replicas: replicas}
	if n.revisions, err = n.ensure(ctx, "KV_"+rooms.Bucket, func() error { return errOf(n.js.CreateKeyValue(ctx, rooms)) }); err != nil {
		return err
	}
	if n.records, err = n.js.KeyValue(ctx, rooms.Bucket); err != nil {
		return err
	}
	snapshots := jetstream.ObjectStoreConfig{Bucket: n.objectBucket(), Replicas: replicas}
	if n.chunks, err = n.ensure(ctx, "OBJ_"+snapshots.Bucket, func() error { return errOf(n.js.CreateObjectStore(ctx, snapshots)) }); err != nil {
		return err
	}
	if c := n.chunks.CachedInfo().Config; c.MaxMsgsPerSubject > 0 {
		return final{fmt.Errorf("the stream %s would lose data: give it no max_msgs_per_subject", c.Name)}
	}
	if n.objects, err = n.js.ObjectStore(ctx, snapshots.Bucket); err != nil {
		return err
	}
	handOffs := jetstream.StreamConfig{
		Name: n.namespace + "_handoffs", Subjects: []string{n.namespace + "." + handOffSubject + ".*"}, Replicas: replicas,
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
		err = fmt.Errorf("cannot create the stream %s: %w", name, err)
		if isMisconfigured(err) {
			return nil, final{err}
		}
		return nil, err
	}
	return n.js.Stream(ctx, name)
}

// isMisconfigured tells a request that is wrong from one that came at a bad time: as
// another node made the same stream, or before a NATS cluster had all its servers.
func isMisconfigured(err error) bool {
	const noPeers = 10005
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && api.Code != http.StatusServiceUnavailable && api.ErrorCode != jetstream.JSErrCodeStreamNameInUse && api.ErrorCode != noPeers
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
