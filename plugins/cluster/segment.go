package cluster

// This file is the format of a commit log in JetStream. A log is one subject, and each of its
// messages is a segment. Small records share a segment, and a large one is spread over several:
//
//	writer A  (no pieces: A opens the log)
//	writer A  record 1, bytes 0 to 500,000 of 700,000
//	writer A  record 1, the rest; record 2; record 3
//	writer A  record 4, bytes 0 to 500,000 of 900,000     A is killed, so this is abandoned
//	writer B  (no pieces)
//	writer B  record 4

import (
	"fmt"
	"math"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

const (
	segmentVersion = 1
	// pieceOverhead is the most that a piece takes besides its data.
	pieceOverhead = 32
)

type segment struct {
	Version int `cbor:"version"`
	// Term is that of the lease of a room's writer, and zero in a [Store].
	Term uint64 `cbor:"term"`
	// Writer is random, and made for one session.
	Writer uint64  `cbor:"writer"`
	Pieces []piece `cbor:"pieces,omitempty"`
}

// A piece is all or part of a record.
type piece struct {
	_      struct{} `cbor:",toarray"`
	Number uint64
	Size   uint64 // of the whole record
	Offset uint64
	Data   []byte
}

func decodeSegment(data []byte) (s segment, err error) {
	err = cbor.Unmarshal(data, &s)
	if err = checkVersion(s.Version, segmentVersion, err); err != nil {
		return s, err
	}
	for _, p := range s.Pieces {
		if p.Size > math.MaxInt32+1 || p.Offset > p.Size || len(p.Data) == 0 || uint64(len(p.Data)) > p.Size-p.Offset {
			return s, fmt.Errorf("%w: a piece of record %d is empty, or outside it", snapshots.ErrCorrupt, p.Number)
		}
	}
	return s, nil
}

// checkVersion returns the error for a message that was decoded with err. A later version may have another form, so that comes first.
func checkVersion(version, latest int, err error) error {
	switch {
	case version > latest:
		return fmt.Errorf("it has version %d, and this program reads version %d: use a later release", version, latest)
	case err != nil:
		return fmt.Errorf("%w: %w", snapshots.ErrCorrupt, err)
	case version < 1:
		return fmt.Errorf("%w: it has no version", snapshots.ErrCorrupt)
	}
	return nil
}

// A cursor is a place in a log: the next byte to write.
type cursor struct {
	number uint64
	offset int
}

// cut returns the pieces of the segment that begins at a place in a batch, and where they end. It returns
// none at the end of the batch. The record to trim before begins a segment, so that a purge can stop there.
func cut(batch commits.Batch, from cursor) (pieces []piece, end cursor) {
	end, space := from, payloadLimit
	for _, r := range batch.Records {
		if r.Number < end.number {
			continue
		}
		if space -= pieceOverhead; space <= 0 || r.Number == batch.TrimBefore && len(pieces) > 0 {
			break
		}
		if r.Number > end.number {
			end = cursor{number: r.Number}
		}
		data := r.Data[end.offset:]
		data = data[:min(len(data), space)]
		pieces = append(pieces, piece{Number: r.Number, Size: uint64(len(r.Data)), Offset: uint64(end.offset), Data: data})
		if space, end.offset = space-len(data), end.offset+len(data); end.offset == len(r.Data) {
			end = cursor{number: r.Number + 1}
		}
	}
	return pieces, end
}

// An assembler turns a log's segments back into records.
type assembler struct {
	records []commits.Record
	// abandoned has the sequences of the segments that hold nothing but part of a record which was never finished.
	abandoned []uint64
	// lost is a record that NATS has lost part of, unless a whole one has followed. A trim that is under way can
	// look the same, and package commits finds a gap that matters by the records' numbers.
	lost uint64

	writer   uint64
	open     piece    // the record that is unfinished, with its data so far
	segments []uint64 // those that hold only that
}

func (a *assembler) add(sequence uint64, s segment) {
	if s.Writer != a.writer {
		if a.open.Number > 1 && len(a.records) == 0 { // the records before it were trimmed, so it was whole once
			a.lost = a.open.Number
		}
		a.abandoned, a.writer, a.open, a.segments = append(a.abandoned, a.segments...), s.Writer, piece{}, nil
	}
	for _, p := range s.Pieces {
		switch {
		case p.Offset == 0:
			a.open, a.segments = p, nil
		case p.Number == a.open.Number && p.Size == a.open.Size && p.Offset == uint64(len(a.open.Data)):
			a.open.Data = append(a.open.Data, p.Data...)
		default:
			a.lost, a.open, a.segments = p.Number, piece{}, nil
			continue
		}
		if uint64(len(a.open.Data)) == a.open.Size {
			a.finish()
		} else if len(s.Pieces) == 1 {
			a.segments = append(a.segments, sequence)
		}
	}
}

// finish lets a record replace those that have its number or a higher one. They are from a start that
// never got as far as moving its room to the log.
func (a *assembler) finish() {
	kept := len(a.records)
	for kept > 0 && a.records[kept-1].Number >= a.open.Number {
		kept--
	}
	a.records = append(a.records[:kept], commits.Record{Number: a.open.Number, Data: slices.Clip(a.open.Data)})
	a.lost, a.open, a.segments = 0, piece{}, nil
}

// result is for a log whose last segment has been added, which is the reader's own.
func (a *assembler) result() ([]commits.Record, error) {
	if a.lost != 0 {
		return nil, fmt.Errorf("record %d: %w: NATS has lost part of it", a.lost, snapshots.ErrCorrupt)
	}
	return a.records, nil
}
