package cluster

// This file moves snapshots to and from the object store, one chunk at a time.
//
// The client's own Put writes every chunk to the socket at once. On a slow link, pings and lease
// renewals then wait behind the whole snapshot, and a time-out loses all that was sent. Here each
// chunk is acknowledged before the next is sent, and only a chunk that fails is sent again.
//
// A chunk names the sequence of the one before it, so the server refuses a second copy:
//
//	chunk 1, after 0   stored as 17
//	chunk 2, after 17  stored as 21, but the answer is lost
//	chunk 2, after 17  refused, so the node reads what follows 17, and finds it there as 21
//	chunk 3, after 21  stored as 22
//
// What is stored is an ordinary object, which any NATS client can read.

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// windowSize is how many bytes of snapshots and hand-offs a node has on its link at once, over all
	// its rooms. A ping waits behind no more than that.
	windowSize = payloadLimit + envelopeRoom
	// slowestLink, in bytes a second, carries a window within the two seconds that [Connect] gives a ping.
	slowestLink = 3_000_000 / 8
)

// errOvertaken says that a subject's messages are not those that were sent. An object must then be sent anew, and a log has another writer.
var errOvertaken = errors.New("somebody else has changed the subject")

// timeToSend is how long a request with so many bytes takes on the slowest link.
func timeToSend(size int) time.Duration { return time.Duration(size) * time.Second / slowestLink }

// inWindow calls send once the node's window has space for so many bytes.
func (n *Node) inWindow(ctx context.Context, size int, send func() error) error {
	if size <= 0 {
		return send()
	}
	weight := int64(min(size, windowSize))
	if n.window.Acquire(ctx, weight) != nil {
		return context.Cause(ctx)
	}
	defer n.window.Release(weight)
	return send()
}

// transfer is persist for a request that carries or fetches up to a chunk.
func (n *Node) transfer(ctx context.Context, size int, try func(context.Context) error) error {
	limit := n.patience() + timeToSend(size)
	return n.inWindow(ctx, size, func() error { return n.retry(ctx, limit, max(2*limit, time.Second), try) })
}

func newObject(prefix string, size int) object {
	return object{Name: prefix + "." + rand.Text(), NUID: rand.Text(), Chunks: (size + payloadLimit - 1) / payloadLimit, Size: size}
}

// upload stores data as the object o. If it fails, part of o may have been stored.
func (n *Node) upload(ctx context.Context, o object, data []byte) (err error) {
	chunks, meta := n.subjectsOf(o)
	var last uint64
	for chunk := range slices.Chunk(data, payloadLimit) {
		if last, err = n.appendChunk(ctx, n.chunks, chunks, last, chunk); err != nil {
			return err
		}
	}
	if o.Chunks > 1 {
		if err := n.checkCount(ctx, chunks, o.Chunks); err != nil {
			return err
		}
	}
	digest := sha256.New()
	digest.Write(data)
	info, _ := json.Marshal(jetstream.ObjectInfo{ // it holds only strings and numbers
		ObjectMeta: jetstream.ObjectMeta{Name: o.Name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: payloadLimit}},
		Bucket:     n.objectBucket(), NUID: o.NUID, Size: uint64(o.Size), Chunks: uint32(o.Chunks), Digest: jetstream.GetObjectDigestValue(digest),
	})
	return n.persist(ctx, func(ctx context.Context) error {
		message := &nats.Msg{Subject: meta, Data: info, Header: nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}}}
		return n.finalIfFull(n.chunks, errOf(n.js.PublishMsg(ctx, message)))
	})
}

// checkCount asks the stream's leader whether a subject has just the chunks that were sent. It costs one
// small request, and a chunk too many or too few would otherwise be found only by the next load.
func (n *Node) checkCount(ctx context.Context, subject string, chunks int) error {
	return n.persist(ctx, func(ctx context.Context) error {
		counts, err := n.count(ctx, n.chunks, subject)
		if err == nil && counts[subject] != uint64(chunks) {
			return final{errOvertaken}
		}
		return err
	})
}

// appendChunk stores a chunk exactly once, after the one with the sequence last, and returns its own.
func (n *Node) appendChunk(ctx context.Context, stream jetstream.Stream, subject string, last uint64, chunk []byte) (sequence uint64, err error) {
	err = n.transfer(ctx, len(chunk), func(ctx context.Context) error {
		ack, err := n.js.Publish(ctx, subject, chunk, jetstream.WithExpectLastSequencePerSubject(last))
		if err == nil {
			sequence = ack.Sequence
			return nil
		}
		if !hasCode(err, wrongLastSequence, writeUnderWay) {
			return n.finalIfFull(stream, err)
		}
		stored, err := stream.GetMsg(ctx, last+1, jetstream.WithGetMsgSubject(subject))
		if errors.Is(err, jetstream.ErrMsgNotFound) && last != 0 {
			return errors.Join(checkKept(ctx, stream, subject, last), err)
		}
		if err != nil {
			return err
		}
		if !bytes.Equal(stored.Data, chunk) {
			return final{errOvertaken}
		}
		sequence = stored.Sequence
		return nil
	})
	return sequence, err
}

// checkKept fails for good if a subject has lost the chunk with the sequence last, after which none can follow that.
func checkKept(ctx context.Context, stream jetstream.Stream, subject string, last uint64) error {
	end, err := stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && end.Sequence < last {
		return final{errOvertaken}
	}
	return err
}

// download reads an object's chunks by sequence, so a replica that is behind gives an
// error. The object store's own Get would be cut short by one, and can leave a goroutine
// behind if it times out.
func (n *Node) download(ctx context.Context, o object) (data []byte, err error) {
	if err := n.persist(ctx, func(ctx context.Context) error { return n.checkWhole(ctx, o) }); err != nil {
		return nil, err
	}
	subject, _ := n.subjectsOf(o)
	next := uint64(1)
	for range o.Chunks {
		if err := n.transfer(ctx, min(o.Size, payloadLimit), func(ctx context.Context) error {
			chunk, err := n.chunks.GetMsg(ctx, next, jetstream.WithGetMsgSubject(subject))
			if errors.Is(err, jetstream.ErrMsgNotFound) {
				return errors.Join(n.checkWhole(ctx, o), err)
			} else if err != nil {
				return err
			}
			data, next = append(data, chunk.Data...), chunk.Sequence+1
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return data, nil
}
