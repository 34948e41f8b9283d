package snapshots

import "context"

// A Store keeps the latest snapshots of any number of worlds, by name. A name may
// be any text, and must never reach another world's snapshots.
//
// It is called from several goroutines, but one [Saver] makes one call at a time.
type Store interface {
	// Put adds a world's newest snapshot, and may then discard old ones. When it
	// returns nil the snapshot is durable. If it fails or is cut short, no part of
	// the snapshot is listed, and no earlier one is lost. It must not change data.
	Put(ctx context.Context, world string, data []byte) error
	// List returns the ids of a world's snapshots, newest first. For a world that
	// was never saved it returns none, and no error.
	List(ctx context.Context, world string) ([]string, error)
	// Get returns a snapshot that List named. If the store knows it to be damaged,
	// the error wraps [ErrCorrupt], and the load goes on to the next.
	Get(ctx context.Context, world, id string) ([]byte, error)
}

// A LockingStore is a [Store] that can reserve a world for one writer. A room takes the lock
// before it loads, does not start without it, and holds it until after its last save.
type LockingStore interface {
	Store
	// Lock reserves a world until unlock is called or the process ends. It does not wait: if the
	// world is reserved, the error wraps [ErrLocked]. It also fails if the world could not be saved.
	Lock(ctx context.Context, world string) (unlock func(), err error)
}
