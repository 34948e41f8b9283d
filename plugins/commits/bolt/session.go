//go:build !wasm

package bolt

// A world is a bucket, and a batch is one transaction. A record is kept in pieces, each under the record's number
// and its own, because bbolt writes a value again whenever it adds another to the same page.

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"go.etcd.io/bbolt"

	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

const (
	pieceSize = 8<<10 - 64 // two pieces and their keys fill four pages
	keySize   = 12
)

type session struct {
	store  *Store
	db     *bbolt.DB // nil once it is closed
	world  string
	bucket []byte
}

func keyOf(record uint64, piece uint32) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(make([]byte, 0, keySize), record), piece)
}

func (s *session) do(ctx context.Context, fn func() error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if s.db == nil {
		return s.store.failure(errors.New("the session is closed"))
	}
	return s.store.failure(protect(fn))
}

func (s *session) Read(ctx context.Context) (records []commits.Record, err error) {
	read := func(tx *bbolt.Tx) error {
		bucket := tx.Bucket(s.bucket)
		if bucket == nil {
			return nil
		}
		var last []byte
		err := bucket.ForEach(func(key, piece []byte) error {
			if len(key) != keySize || bytes.Compare(key, last) <= 0 || len(piece) > pieceSize {
				return fmt.Errorf("%w: the entry after %x is damaged", snapshots.ErrCorrupt, last)
			}
			if number := binary.BigEndian.Uint64(key); last == nil || number != records[len(records)-1].Number {
				records = append(records, commits.Record{Number: number})
			}
			record := &records[len(records)-1]
			record.Data, last = append(record.Data, piece...), key
			return nil
		})
		if err == nil && len(records) == 0 {
			err = fmt.Errorf("%w: the world has lost its records", snapshots.ErrCorrupt)
		}
		return err
	}
	err = s.do(ctx, func() error { return s.db.View(read) })
	return records, err
}

func (s *session) Write(ctx context.Context, batch commits.Batch) error {
	if len(batch.Records) == 0 {
		return nil
	}
	write := func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(s.bucket)
		if err != nil {
			return err
		}
		bucket.FillPercent = 1 // keys only ever come at the end
		for _, record := range batch.Records {
			for piece, data := uint32(0), record.Data; len(data) != 0; piece++ {
				n := min(len(data), pieceSize)
				if err := bucket.Put(keyOf(record.Number, piece), data[:n]); err != nil {
					return err
				}
				data = data[n:]
			}
		}
		return trim(bucket, batch.TrimBefore)
	}
	return s.do(ctx, func() error { return s.db.Update(write) })
}

// trim lists the keys first, because a cursor skips some when it deletes as it goes.
func trim(bucket *bbolt.Bucket, before uint64) error {
	if before == 0 {
		return nil
	}
	var keys [][]byte
	cursor, end := bucket.Cursor(), keyOf(before, 0)
	for key, _ := cursor.First(); key != nil && bytes.Compare(key, end) < 0; key, _ = cursor.Next() {
		keys = append(keys, key)
	}
	for _, key := range keys {
		if err := bucket.Delete(key); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) Close() error {
	if s.db == nil {
		return nil
	}
	s.db = nil
	return s.store.use(context.Background(), false, func() error {
		delete(s.store.open, s.world)
		return nil
	})
}
