package cluster

// This file keeps the cluster's streams within what its servers can store.
//
// A server in a NATS cluster that goes past its max_file_store stops taking part in Raft, so not
// even a purge gets through, and it never recovers. A stream that reaches its own max_bytes only
// refuses the write. So in a NATS cluster each stream is created with a max_bytes, which the
// servers reserve.
//
// A client cannot ask what the servers have free, so the first node finds out by trying. With 5 GiB free:
//
//	create the snapshots' stream with 24 GiB  refused
//	with 12 GiB, and with 6 GiB               refused
//	with 3 GiB                                accepted
//	shrink it to 1 GiB                        the other streams get part of the rest
//
// The servers take a second to learn of each other's reservations, and meanwhile accept a stream that does not
// fit. So the other streams' sizes follow from that one, and are not found by trying.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	leastCapacity          = 4 << 20
	largestDefaultCapacity = 8 << 30
	// shrinkTo is in the metadata of a stream that is yet to be shrunk. Any node that finds it finishes the job.
	shrinkTo = "shoal_shrink_to"
)

// The error codes of JetStream that the plugin tells apart.
const (
	accountFull        jetstream.ErrorCode = 10002
	noPeers            jetstream.ErrorCode = 10005
	serverFull         jetstream.ErrorCode = 10023
	cannotReserve      jetstream.ErrorCode = 10047
	wrongLastSequence  jetstream.ErrorCode = 10071
	notClustered       jetstream.ErrorCode = 10074
	streamFull         jetstream.ErrorCode = 10077
	overMaxStreamBytes jetstream.ErrorCode = 10122
	writeUnderWay      jetstream.ErrorCode = 10164 // a wrong last sequence, while the earlier write is being replicated
)

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode)
}

// isTooLarge reports whether a stream was refused for its max_bytes.
func isTooLarge(err error) bool {
	return hasCode(err, accountFull, serverFull, cannotReserve, overMaxStreamBytes) ||
		hasCode(err, noPeers) && strings.Contains(err.Error(), "insufficient storage")
}

// findCapacity returns the size from which those of new streams follow, or zero for no limit.
// It creates the snapshots' stream if it must find that out.
func (n *Node) findCapacity(ctx context.Context, replicas int) (int64, error) {
	if n.capacity != 0 || !n.isClustered() {
		return n.capacity, nil
	}
	return n.createSized(ctx, n.objectStream(), func(maxBytes int64, metadata map[string]string) error {
		return errOf(n.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: n.objectBucket(), Replicas: replicas, MaxBytes: maxBytes, Metadata: metadata}))
	})
}

// createSized creates a stream, unless it exists, with the default capacity: at most a third of what the servers have
// free. It returns the stream's capacity.
func (n *Node) createSized(ctx context.Context, name string, create func(maxBytes int64, metadata map[string]string) error) (int64, error) {
	stream, err := n.find(ctx, name, func() (err error) {
		for capacity := int64(largestDefaultCapacity); capacity >= leastCapacity; capacity /= 2 {
			if err = create(3*capacity+asideLimit, map[string]string{shrinkTo: strconv.FormatInt(capacity, 10)}); !isTooLarge(err) {
				break
			}
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	config := stream.CachedInfo().Config
	if capacity, err := strconv.ParseInt(config.Metadata[shrinkTo], 10, 64); err == nil {
		config.MaxBytes, config.Metadata = capacity, nil
		return capacity, errOf(n.js.UpdateStream(ctx, config))
	}
	return min(max(config.MaxBytes, 0), largestDefaultCapacity), nil
}

// warnIfUnlimited is for streams that an operator, or an earlier release, has created.
func (n *Node) warnIfUnlimited(streams ...jetstream.Stream) {
	for _, stream := range streams {
		if c := stream.CachedInfo().Config; c.Replicas > 1 && c.MaxBytes <= 0 {
			n.log.Warn("cluster: a stream has no size limit, and a NATS cluster does not recover once its servers are full: "+
				"give the stream a max_bytes", "stream", c.Name)
		}
	}
}

// checkSpace refuses a snapshot that would fill its stream before it failed, since the saves
// of other rooms would fail meanwhile.
func (n *Node) checkSpace(ctx context.Context, stream jetstream.Stream, size int) error {
	if size <= payloadLimit {
		return nil
	}
	return n.persist(ctx, func(ctx context.Context) error {
		info, err := stream.Info(ctx)
		if err != nil {
			return err
		}
		if limit, used := info.Config.MaxBytes, int64(info.State.Bytes); limit > 0 && int64(size) > limit-used {
			return n.noSpace(stream, fmt.Errorf("it has %d bytes, and %d of %d are in use", size, used, limit))
		}
		return nil
	})
}

// finalIfFull ends the tries at a write to a stream if that, its server or its account is full.
func (n *Node) finalIfFull(stream jetstream.Stream, err error) error {
	if hasCode(err, accountFull, serverFull, streamFull) {
		return n.noSpace(stream, err)
	}
	return err
}

func (n *Node) noSpace(stream jetstream.Stream, cause error) error {
	name := stream.CachedInfo().Config.Name
	what := map[string]string{n.objectStream(): "snapshot", n.logStreamName(): "commit", n.entityStreamName(): "entity"}[name]
	return final{fmt.Errorf("NATS has no space for the %s: %w: delete rooms, or raise the limit of the stream %s, "+
		"its account or its servers", what, cause, name)}
}
