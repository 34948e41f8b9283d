//go:build !wasm

package bolt

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"runtime/debug"
	"slices"
	"sync"

	"go.etcd.io/bbolt"

	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/commits/internal/waiters"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// A Store is a [commits.EntityStore] in one file. The file is open, and locked against other processes, only while a
// world is open or a call is under way. Any goroutine may call its methods.
type Store struct {
	path string

	mu    sync.Mutex
	db    *bbolt.DB       // nil while nobody uses the file
	open  map[string]bool // the worlds that have a session
	calls int             // those for entries that are under way, which also keep the file open

	entries sync.RWMutex // is held while entries are read or written
	waiters waiters.Set
}

// File returns the store at a path. The first room creates the file, and its folder, for the program's user alone.
// All the rooms of a process that use one file must share one Store.
func File(path string) *Store { return &Store{path: path, open: map[string]bool{}} }

// Open implements [commits.Store]. It fails with [snapshots.ErrLocked] if the world is open, or another process has the file.
func (s *Store) Open(ctx context.Context, world string) (commits.Session, error) {
	const longestName = 1000
	if len(world) > longestName {
		return nil, s.failure(fmt.Errorf("a world's name has %d bytes, and the limit is %d", len(world), longestName))
	}
	var opened commits.Session
	err := s.use(ctx, true, func() error {
		if s.open[world] {
			return snapshots.ErrLocked
		}
		s.open[world], opened = true, &session{store: s, db: s.db, world: world, bucket: bucketOf(world)}
		return nil
	})
	return opened, err
}

// Worlds returns the names of the worlds that have a log, sorted.
func (s *Store) Worlds(ctx context.Context) (worlds []string, err error) {
	err = s.use(ctx, false, func() (err error) {
		worlds, err = worldsIn(s.db)
		return err
	})
	return worlds, err
}

// Delete removes a world for good, and fails with [snapshots.ErrLocked] if it is open. In a room, call it from a system's
// Stop, which comes after the session has closed and before the room's name is free. The file goes with its last world,
// unless entities have travelled through it.
func (s *Store) Delete(ctx context.Context, world string) error {
	return s.use(ctx, false, func() error {
		if s.open[world] {
			return snapshots.ErrLocked
		}
		return s.db.Update(func(tx *bbolt.Tx) error {
			if tx.Bucket(bucketOf(world)) == nil {
				return nil
			}
			return tx.DeleteBucket(bucketOf(world))
		})
	})
}

// use calls fn with the store locked and the file open. If there is no file and none is to be created, it does nothing.
func (s *Store) use(ctx context.Context, create bool, fn func() error) (err error) {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db == nil {
		if _, err := os.Stat(s.path); !create && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if s.db, err = openFile(s.path); err != nil {
			return s.failure(err)
		}
	}
	return s.failure(errors.Join(protect(fn), s.closeIfUnused()))
}

func (s *Store) closeIfUnused() error {
	if len(s.open) != 0 || s.calls != 0 {
		return nil
	}
	db := s.db
	s.db = nil
	if isEmpty(db) {
		_ = os.Remove(s.path) // while it is locked; a file that stays is an empty store all the same
	}
	return db.Close()
}

func isEmpty(db *bbolt.DB) (empty bool) {
	return protect(func() error {
		return db.View(func(tx *bbolt.Tx) error {
			first, _ := tx.Cursor().First()
			empty = first == nil
			return nil
		})
	}) == nil && empty
}

func (s *Store) failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("bolt: %s: %w", s.path, err)
}

// bucketOf returns a world's name and its checksum. Otherwise a damaged name would make the world look like a new one.
func bucketOf(world string) []byte {
	return binary.BigEndian.AppendUint32([]byte(world), crc32.Checksum([]byte(world), crc32.MakeTable(crc32.Castagnoli)))
}

func worldsIn(db *bbolt.DB) (worlds []string, err error) {
	err = protect(func() error {
		return db.View(func(tx *bbolt.Tx) error {
			return tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
				if bucket != nil && (string(name) == entriesBucket || string(name) == waitingBucket) {
					return nil
				}
				world := string(name[:max(len(name)-crc32.Size, 0)])
				if bucket == nil || !slices.Equal(name, bucketOf(world)) {
					return fmt.Errorf("%w: the name of world %.100q is damaged, or the file is another program's", snapshots.ErrCorrupt, world)
				}
				worlds = append(worlds, world)
				return nil
			})
		})
	})
	slices.Sort(worlds)
	return worlds, err
}

// protect returns an error where bbolt, which trusts its file, would panic or fault.
func protect(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%w: a page of the file is damaged: %.200v", snapshots.ErrCorrupt, value)
		}
	}()
	return fn()
}
