package cluster

// This file writes a commit log to its subject, and fences it.
//
// Every segment names the sequence of the one before it, and the server refuses it if the subject has moved on.
// A session begins by writing an empty segment, so the next write of any earlier session is refused:
//
//	A, after 17   stored as 21, but the answer is lost
//	A, after 17   refused; A reads what follows 17, finds its own segment, and goes on from 21
//	B, after 21   stored as 25: B has opened the log, and reads all before that
//	A, after 21   refused; what follows 21 is not A's, so A is fenced
//
// The lease decides who may open a room's log. That two owners never both commit does not depend on it.

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/shoal-ecs/shoal/plugins/commits"
)

// A session is a [commits.Session] of the log on one subject.
type session struct {
	node    *Node
	stream  jetstream.Stream
	subject string
	ctx     context.Context // ends with the node or the lease
	head    segment         // what all its segments have in common
	closed  bool

	first, last uint64       // the sequences of the session's first and latest segments
	next        cursor       // what follows the latest
	doubtful    *unconfirmed // a segment that was sent and not acknowledged, which must be sent again as it was
	trimBefore  uint64       // the sequence that the last snapshot begins at, until what precedes it is purged
	abandoned   []uint64     // see assembler
}

type unconfirmed struct {
	data  []byte
	end   cursor
	trims bool // it begins the record to trim before
}

var errSessionClosed = errors.New("the session has been closed")

// openSession makes the caller a log's writer, unless one with a higher term has been. The session ends with life.
func (n *Node) openSession(ctx, life context.Context, subject string, term uint64) (s *session, err error) {
	s = &session{node: n, subject: subject, ctx: life, head: segment{Version: segmentVersion, Term: term, Writer: rand.Uint64()}}
	return s, s.call(ctx, func(ctx context.Context) error {
		if s.stream, err = n.logStream(ctx); err != nil {
			return err
		}
		opening, err := encode(s.head)
		if err != nil {
			return err
		}
		for s.first == 0 {
			if err := s.findEnd(ctx); err != nil {
				return err
			}
			if s.first, err = s.append(ctx, opening); err != nil && !errors.Is(err, errOvertaken) {
				return err
			}
			if s.first == 0 && term == 0 {
				s.interrupt(ctx, opening)
			}
		}
		s.last = s.first
		return nil
	})
}

// interrupt stops a writer that no lease will stop, and whose segments come too fast for the opening to get between them.
func (s *session) interrupt(ctx context.Context, opening []byte) {
	_ = s.node.attempt(ctx, s.node.patience(), func(ctx context.Context) error { return errOf(s.node.js.Publish(ctx, s.subject, opening)) })
}

// findEnd sets last to the subject's last segment, whoever wrote that.
func (s *session) findEnd(ctx context.Context) error {
	return s.node.transfer(ctx, payloadLimit/2, func(ctx context.Context) error {
		message, err := s.stream.GetLastMsgForSubject(ctx, s.subject)
		if s.last = 0; errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		s.last = message.Sequence
		switch found, err := decodeSegment(message.Data); {
		case err != nil:
			return final{s.unreadable(message.Sequence, err)}
		case found.Term > s.head.Term:
			return final{s.fenced()}
		}
		return nil
	})
}

func (s *session) unreadable(sequence uint64, err error) error {
	return fmt.Errorf("message %d of the stream %s: %w", sequence, s.node.logStreamName(), err)
}

// call runs fn with a context that also ends with the session's.
func (s *session) call(ctx context.Context, fn func(context.Context) error) error {
	if s.closed {
		return errSessionClosed
	}
	ctx, end := endingWith(ctx, s.ctx)
	defer end()
	err := context.Cause(ctx)
	if err == nil {
		err = fn(ctx)
	}
	if errors.Is(err, errOvertaken) || errors.Is(err, ErrFenced) {
		return s.fenced()
	}
	return err
}

func (s *session) fenced() error {
	if s.head.Term == 0 {
		return commits.ErrFenced
	}
	return roomFenced{}
}

// roomFenced is both packages' error for a room that has another owner.
type roomFenced struct{}

func (roomFenced) Error() string { return ErrFenced.Error() }

func (roomFenced) Unwrap() []error { return []error{ErrFenced, commits.ErrFenced} }

func (s *session) append(ctx context.Context, data []byte) (uint64, error) {
	return s.node.appendChunk(ctx, s.stream, s.subject, s.last, data)
}

// Write implements [commits.Session]. After a failure it goes on from the segment that failed.
func (s *session) Write(ctx context.Context, batch commits.Batch) error {
	return s.call(ctx, func(ctx context.Context) error {
		s.removeAbandoned(ctx)
		if err := s.send(ctx); err != nil {
			return err
		}
		if err := s.checkSpace(ctx, batch); err != nil {
			return err
		}
		for pieces, end := cut(batch, s.next); len(pieces) > 0; pieces, end = cut(batch, s.next) {
			next := s.head
			next.Pieces = pieces
			data, err := encode(next)
			if err != nil {
				return err
			}
			s.doubtful = &unconfirmed{data, end, pieces[0].Number == batch.TrimBefore && pieces[0].Offset == 0}
			if err := s.send(ctx); err != nil {
				return err
			}
		}
		s.trim(ctx)
		return nil
	})
}

// send stores the doubtful segment, if there is one.
func (s *session) send(ctx context.Context) error {
	o := s.doubtful
	if o == nil {
		return nil
	}
	sequence, err := s.append(ctx, o.data)
	if err != nil {
		return err
	}
	if s.last, s.next, s.doubtful = sequence, o.end, nil; o.trims {
		s.trimBefore = sequence
	}
	return nil
}

func (s *session) checkSpace(ctx context.Context, batch commits.Batch) error {
	size := -s.next.offset
	for _, r := range batch.Records {
		if r.Number >= s.next.number {
			size += len(r.Data)
		}
	}
	return s.node.checkSpace(ctx, s.stream, size)
}

// trim makes one try, since the records are durable whatever comes of it. The next write tries again.
func (s *session) trim(ctx context.Context) {
	if s.trimBefore != 0 && s.node.purge(ctx, s.stream, s.subject, s.trimBefore) == nil {
		s.trimBefore = 0
	}
}

// removeAbandoned keeps a room that is killed in each of its snapshots from filling the stream. It goes from
// the last segment to the first, so that what it leaves is still the start of a record. The next trim takes that.
func (s *session) removeAbandoned(ctx context.Context) {
	for _, sequence := range slices.Backward(s.abandoned) {
		if s.node.attempt(ctx, s.node.patience(), func(ctx context.Context) error { return s.stream.DeleteMsg(ctx, sequence) }) != nil {
			break
		}
	}
	s.abandoned = nil
}

// Close implements [commits.Session]. A session holds nothing in NATS.
func (s *session) Close() error {
	s.closed = true
	return nil
}
