package cluster

// This file keeps the entries of travelling entities, for commits.Travel. One stream has the last message of each subject:
//
//	shoal.entity.at.<name>                        the entry, which is replaced by a write that names its sequence
//	shoal.entity.for.<world>.<name>.<revision>    a notice: that revision of the entry is, or is about to be, for that world
//	shoal.entity.check                            see confirm
//
// A notice is written before its entry, so no entry that is for a world lacks one, whoever is killed. The world lists
// its notices, reads their entries, and removes the notices that those have passed.

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/fxamacker/cbor/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

const (
	entryVersion = 1
	// usualEntry is what the read of an entry counts for in the window, since its size is not known beforehand.
	usualEntry = 32 << 10
	// mostAwaited is the limit of [commits.EntityStore.Await].
	mostAwaited = 1024
)

// A storedEntry is a [commits.Entry] in its message.
type storedEntry struct {
	Version  int    `cbor:"version"`
	Revision uint64 `cbor:"revision"`
	For      []byte `cbor:"for"`
	// Writer is random, and made for one call of PutEntry.
	Writer uint64 `cbor:"writer"`
	Data   []byte `cbor:"data"`

	sequence uint64 // of the message; zero if the name has no entry
}

func decodeEntry(data []byte) (e storedEntry, err error) {
	err = cbor.Unmarshal(data, &e)
	if err = checkVersion(e.Version, entryVersion, err); err == nil && (e.Revision == 0 || len(e.Data) == 0) {
		err = fmt.Errorf("%w: it lacks a revision or data", snapshots.ErrCorrupt)
	}
	return e, err
}

func (c *config) entitySubjects() string { return c.namespace + "." + entitySubject + "." }

func (c *config) entrySubject(name core.Key) string {
	return fmt.Sprintf("%sat.%x", c.entitySubjects(), name.Bits())
}

// notices is what the subjects of a world's notices begin with.
func (c *config) notices(world string) string {
	return fmt.Sprintf("%sfor.%x.", c.entitySubjects(), sha256.Sum256([]byte(world)))
}

// entryNudge is the subject that tells a world to look at its notices.
func (c *config) entryNudge(world string) string {
	return fmt.Sprintf("%s.%s.%s.%x", c.namespace, nudgeSubject, entitySubject, sha256.Sum256([]byte(world)))
}

// withEntries calls fn with the stream of the entries, and a context that also ends with the node.
func (n *Node) withEntries(ctx context.Context, fn func(context.Context, jetstream.Stream) error) error {
	ctx, end := endingWith(ctx, n.ctx)
	defer end()
	stream, err := n.entityStream(ctx)
	if err == nil {
		err = fn(ctx, stream)
	}
	if err != nil {
		return fmt.Errorf("cluster: %w", err)
	}
	return nil
}

// readEntry asks the stream's leader. One that has been replaced, and does not know it yet, gives an old entry.
func (n *Node) readEntry(ctx context.Context, stream jetstream.Stream, name core.Key) (e storedEntry, err error) {
	limit := n.patience() + timeToSend(usualEntry)
	err = n.inWindow(ctx, usualEntry, func() error {
		return n.retry(ctx, limit, n.patience()+timeToSend(windowSize), func(ctx context.Context) error {
			message, err := stream.GetLastMsgForSubject(ctx, n.entrySubject(name))
			if errors.Is(err, jetstream.ErrMsgNotFound) {
				return nil
			} else if err != nil {
				return err
			}
			if e, err = decodeEntry(message.Data); err != nil {
				return final{fmt.Errorf("the message on %s: %w", message.Subject, err)}
			}
			e.sequence = message.Sequence
			return nil
		})
	})
	return e, err
}

// Entry implements [commits.EntityStore].
func (s *Store) Entry(ctx context.Context, name core.Key) (commits.Entry, error) {
	var e storedEntry
	n := s.node
	if err := n.withEntries(ctx, func(ctx context.Context, stream jetstream.Stream) error {
		return n.untilUnchanged(ctx, func() (err error) {
			if e, err = n.readEntry(ctx, stream, name); err != nil {
				return err
			}
			return n.confirm(ctx, stream, name, e.sequence)
		})
	}); err != nil {
		return commits.Entry{}, err
	}
	return commits.Entry{Revision: e.Revision, For: string(e.For), Data: e.Data}, nil
}

// untilUnchanged repeats a read and a write for as long as the write is refused, because the entry has changed since the read.
func (n *Node) untilUnchanged(ctx context.Context, readAndWrite func() error) error {
	for pause := firstPause; ; pause = min(2*pause, n.patience()/4) {
		if err := readAndWrite(); !hasCode(err, wrongLastSequence, writeUnderWay) {
			return err
		}
		if !sleep(ctx, pause) {
			return context.Cause(ctx)
		}
	}
}

// confirm proves that an entry which was read is the latest, by a write that is stored only if it is. Unlike a read, that
// needs a majority of the servers. A room that acted on an old entry could spawn an entity that has left it.
func (n *Node) confirm(ctx context.Context, stream jetstream.Stream, name core.Key, sequence uint64) error {
	if stream.CachedInfo().Config.Replicas <= 1 {
		return nil
	}
	return errOf(n.writeIf(ctx, stream, n.entitySubjects()+"check", nil, jetstream.WithExpectLastSequenceForSubject(sequence, n.entrySubject(name))))
}

// writeIf publishes until it is answered. It reports whether a try before that one went unanswered, and so may have been stored.
func (n *Node) writeIf(ctx context.Context, stream jetstream.Stream, subject string, data []byte, conditions ...jetstream.PublishOpt) (doubtful bool, err error) {
	err = n.transfer(ctx, len(data), func(ctx context.Context) error {
		_, err := n.js.Publish(ctx, subject, data, conditions...)
		if hasCode(err, wrongLastSequence, writeUnderWay) {
			return final{err}
		}
		doubtful = doubtful || err != nil
		return n.finalIfFull(stream, err)
	})
	return doubtful, err
}

var errEntryInDoubt = errors.New("an answer was lost, and the entry has changed again since")

// PutEntry implements [commits.EntityStore].
func (s *Store) PutEntry(ctx context.Context, name core.Key, entry commits.Entry) error {
	n, next := s.node, storedEntry{Version: entryVersion, Revision: entry.Revision, For: []byte(entry.For), Writer: rand.Uint64(), Data: entry.Data}
	data, err := encode(next)
	if err != nil {
		return err
	}
	if entry.For != "" {
		defer func() { _ = n.conn.Publish(n.entryNudge(entry.For), nil) }() // the world also looks by itself
	}
	return n.withEntries(ctx, func(ctx context.Context, stream jetstream.Stream) error {
		doubtful := false
		return n.untilUnchanged(ctx, func() error {
			old, err := n.readEntry(ctx, stream, name)
			switch {
			case err != nil || old.Revision == next.Revision && old.Writer == next.Writer:
				return err
			case old.Revision > next.Revision && doubtful:
				return errEntryInDoubt
			case old.Revision >= next.Revision:
				return commits.ErrConflict
			case old.Revision+1 < next.Revision:
				if err := n.confirm(ctx, stream, name, old.sequence); err != nil {
					return err
				}
				return commits.ErrConflict
			case entry.For != "":
				if _, err := n.writeIf(ctx, stream, fmt.Sprintf("%s%x.%d", n.notices(entry.For), name.Bits(), entry.Revision), nil); err != nil {
					return err
				}
			}
			unanswered, err := n.writeIf(ctx, stream, n.entrySubject(name), data, jetstream.WithExpectLastSequencePerSubject(old.sequence))
			doubtful = doubtful || unanswered
			return err
		})
	})
}

// Await implements [commits.EntityStore].
func (s *Store) Await(ctx context.Context, world string) (names []core.Key, err error) {
	n, nudged := s.node, newBell()
	if nudges, err := n.conn.Subscribe(n.entryNudge(world), func(*nats.Msg) { nudged.ring() }); err == nil {
		defer func() { _ = nudges.Unsubscribe() }() // it fails only if the connection is closed
	}
	err = n.withEntries(ctx, func(ctx context.Context, stream jetstream.Stream) (err error) {
		for {
			if names, err = n.waitingFor(ctx, stream, world); err != nil || len(names) > 0 {
				return err
			}
			if !nudged.wait(ctx, n.patience()) {
				return context.Cause(ctx)
			}
		}
	})
	return names, err
}

// waitingFor returns the names of up to mostAwaited entries that are for a world.
func (n *Node) waitingFor(ctx context.Context, stream jetstream.Stream, world string) (names []core.Key, err error) {
	prefix := n.notices(world)
	var notices map[string]uint64
	if err := n.persist(ctx, func(ctx context.Context) (err error) {
		notices, err = n.count(ctx, stream, prefix+"*.*")
		return err
	}); err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var readers errgroup.Group
	readers.SetLimit(windowSize / usualEntry)
	for subject := range notices {
		var bits, revision uint64
		if _, err := fmt.Sscanf(subject[len(prefix):], "%x.%d", &bits, &revision); err != nil {
			continue
		}
		mu.Lock()
		enough := len(names) >= mostAwaited
		mu.Unlock()
		if enough {
			break
		}
		readers.Go(func() error {
			e, err := n.readEntry(ctx, stream, core.KeyFromBits(bits))
			switch {
			case err != nil || e.Revision < revision: // the entry is yet to be written
			case e.Revision == revision && string(e.For) == world:
				mu.Lock()
				defer mu.Unlock()
				names = append(names, core.KeyFromBits(bits))
			default:
				n.removeNotice(ctx, stream, subject)
			}
			return err
		})
	}
	if err = readers.Wait(); len(names) == 0 { // one entry that cannot be read holds up no other
		return nil, err
	}
	return names[:min(len(names), mostAwaited)], nil
}

// removeNotice makes one try. It does not purge the subject, which would take longer the more entries there are.
func (n *Node) removeNotice(ctx context.Context, stream jetstream.Stream, subject string) {
	_ = n.attempt(ctx, 2*n.patience(), func(ctx context.Context) error {
		notice, err := stream.GetLastMsgForSubject(ctx, subject)
		if err != nil {
			return err
		}
		return stream.DeleteMsg(ctx, notice.Sequence)
	})
}
