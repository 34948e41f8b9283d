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
//	create the snapshots' stream with 16 GiB  refused
//	with 8 GiB                                refused
//	with 4 GiB                                accepted
//	shrink it to 2 GiB                        the other streams get part of the rest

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
	stream, err := n.find(ctx, n.objectStream(), func() (err error) {
		for capacity := int64(largestDefaultCapacity); capacity >= leastCapacity; capacity /= 2 {
			if _, err = n.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{
				Bucket: n.objectBucket(), Replicas: replicas,
				MaxBytes: 2*capacity + asideLimit, Metadata: map[string]string{shrinkTo: strconv.FormatInt(capacity, 10)},
			}); !isTooLarge(err) {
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

// checkSpace refuses a snapshot that would fill the stream before it failed, since the saves
// of other rooms would fail meanwhile.
func (n *Node) checkSpace(ctx context.Context, o object) error {
	if o.Chunks <= 1 {
		return nil
	}
	return n.persist(ctx, func(ctx context.Context) error {
		info, err := n.chunks.Info(ctx)
		if err != nil {
			return err
		}
		if limit, used := info.Config.MaxBytes, int64(info.State.Bytes); limit > 0 && int64(o.Size) > limit-used {
			return n.noSpace(fmt.Errorf("it has %d bytes, and %d of %d are in use", o.Size, used, limit))
		}
		return nil
	})
}

// finalIfFull ends the tries at a write to the snapshots' stream if that, its server or its account is full.
func (n *Node) finalIfFull(err error) error {
	if hasCode(err, accountFull, serverFull, streamFull) {
		return n.noSpace(err)
	}
	return err
}

func (n *Node) noSpace(cause error) error {
	return final{fmt.Errorf("NATS has no space for the snapshot: %w: delete rooms, or raise the limit of the stream %s, "+
		"its account or its servers", cause, n.objectStream())}
}
