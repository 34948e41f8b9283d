//go:build !wasm

package bolt

// Entries are in one bucket, by name. A second bucket lists those that are for a world, under the world and then the name.
// Both are changed in one transaction.

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/commits/internal/waiters"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// These are shorter than a checksum, so no world's bucket has such a name.
const (
	entriesBucket = "ent"
	waitingBucket = "for"
)

// Entry implements [commits.EntityStore].
func (s *Store) Entry(ctx context.Context, name core.Key) (entry commits.Entry, err error) {
	err = s.transact(ctx, false, func(tx *bbolt.Tx) (err error) {
		entry, err = entryIn(tx, name)
		entry.Data = slices.Clone(entry.Data)
		return err
	})
	return entry, err
}

// PutEntry implements [commits.EntityStore].
func (s *Store) PutEntry(ctx context.Context, name core.Key, entry commits.Entry) error {
	err := s.transact(ctx, true, func(tx *bbolt.Tx) error {
		old, err := entryIn(tx, name)
		if err != nil {
			return err
		}
		if entry.Revision != old.Revision+1 {
			return commits.ErrConflict
		}
		entries, err := tx.CreateBucketIfNotExists([]byte(entriesBucket))
		if err != nil {
			return err
		}
		waiting, err := tx.CreateBucketIfNotExists([]byte(waitingBucket))
		if err == nil && old.For != "" {
			err = waiting.Delete(appendName(appendWorld(nil, old.For), name))
		}
		if err == nil && entry.For != "" {
			err = waiting.Put(appendName(appendWorld(nil, entry.For), name), []byte{})
		}
		value := append(appendWorld(binary.BigEndian.AppendUint64(nil, entry.Revision), entry.For), entry.Data...)
		return errors.Join(err, entries.Put(appendName(nil, name), value))
	})
	s.waiters.Wake(entry.For) // after an error too, since the entry may have been stored
	return err
}

// Await implements [commits.EntityStore]. It hears of the entries that are put through this Store.
func (s *Store) Await(ctx context.Context, world string) ([]core.Key, error) {
	prefix := appendWorld(nil, world)
	return s.waiters.Await(ctx, world, func() (names []core.Key, err error) {
		err = s.transact(ctx, false, func(tx *bbolt.Tx) error {
			waiting := tx.Bucket([]byte(waitingBucket))
			if waiting == nil {
				return nil
			}
			cursor := waiting.Cursor()
			for key, _ := cursor.Seek(prefix); bytes.HasPrefix(key, prefix) && len(names) < waiters.Most; key, _ = cursor.Next() {
				names = append(names, core.KeyFromBits(binary.BigEndian.Uint64(key[len(prefix):])))
			}
			return nil
		})
		return names, err
	})
}

func appendName(data []byte, name core.Key) []byte {
	return binary.BigEndian.AppendUint64(data, name.Bits())
}

func appendWorld(data []byte, world string) []byte {
	return append(binary.BigEndian.AppendUint16(data, uint16(len(world))), world...)
}

// entryIn returns data that is good only within the transaction.
func entryIn(tx *bbolt.Tx, name core.Key) (entry commits.Entry, err error) {
	var value []byte
	if entries := tx.Bucket([]byte(entriesBucket)); entries != nil {
		value = entries.Get(appendName(nil, name))
	}
	if value == nil {
		return entry, nil
	}
	const worldAt = 8 + 2
	if len(value) < worldAt || len(value) < worldAt+int(binary.BigEndian.Uint16(value[8:])) {
		return entry, fmt.Errorf("%w: the entry of %v is cut short", snapshots.ErrCorrupt, name)
	}
	dataAt := worldAt + int(binary.BigEndian.Uint16(value[8:]))
	return commits.Entry{Revision: binary.BigEndian.Uint64(value), For: string(value[worldAt:dataAt]), Data: value[dataAt:]}, nil
}

// transact keeps the file open while fn runs. If there is no file and fn only reads, it does nothing.
func (s *Store) transact(ctx context.Context, writes bool, fn func(*bbolt.Tx) error) error {
	var db *bbolt.DB
	if err := s.use(ctx, writes, func() error {
		db, s.calls = s.db, s.calls+1
		return nil
	}); db == nil {
		return err
	}
	// bbolt shows readers a transaction before its last sync has ended. Nobody may act on an entry that a power cut could undo.
	run := db.View
	if writes {
		s.entries.Lock()
		run = db.Update
	} else {
		s.entries.RLock()
	}
	err := s.failure(protect(func() error { return run(fn) }))
	if writes {
		s.entries.Unlock()
	} else {
		s.entries.RUnlock()
	}
	return errors.Join(err, s.use(context.WithoutCancel(ctx), false, func() error {
		s.calls--
		return nil
	}))
}
