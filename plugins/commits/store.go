package commits

import (
	"context"
	"errors"

	"github.com/shoal-ecs/shoal/core"
)

// ErrFenced says that a session may no longer write, because its world has been opened again since. It stops the room.
var ErrFenced = errors.New("another room or process has taken the world over")

// A Store keeps the logs of any number of worlds, by name. A name may be any text of up to 1,000 bytes. Any
// goroutine may call it. Package storetest checks an implementation.
type Store interface {
	// Open makes the caller a world's only writer. If another session of that world is open, in any process,
	// either Open fails with snapshots.ErrLocked, or every later write of the other fails with [ErrFenced].
	// It changes no record. ctx limits the call, and not the session.
	Open(ctx context.Context, world string) (Session, error)
}

// A Session is one writer's hold on a world's log. It gets one call at a time.
type Session interface {
	// Read returns the log in ascending order, which is empty for a new world. The caller may keep the result.
	Read(ctx context.Context) ([]Record, error)
	// Write adds a batch to the log. When it returns nil, the records survive a power cut. If it fails or is cut
	// short, the log may have gained the first few of them, each whole, and it has lost nothing unless it has them all.
	//
	// After an error, the next batch begins with the same records. Any that are there already must not
	// be added twice. Write must neither change nor keep the batch.
	Write(ctx context.Context, batch Batch) error
	// Close lets another session open the world. Closing twice is harmless.
	Close() error
}

// A Record is a snapshot, or the changes of a tick. To a store it is just bytes, up to 2 GiB of them.
type Record struct {
	Number uint64 // 1 for a world's first, and one more for each that follows
	Data   []byte // never empty
}

// A Batch is the records that share a sync.
type Batch struct {
	Records []Record
	// TrimBefore, unless it is zero, is the number of one of Records. Once those are durable, the records
	// before it are to be removed.
	TrimBefore uint64
}

// ErrConflict says that an [Entry] was not stored, because the stored one does not have the revision before it.
var ErrConflict = errors.New("the entry has changed")

// An EntityStore is a [Store] that also has an entry for each entity that travels, which a [Gate] needs. Entries are
// under forged keys, belong to no world, and are never removed. All processes see the same entries.
type EntityStore interface {
	Store
	// Entry returns a name's entry, or the zero Entry. It is never older than one whose PutEntry had succeeded, in
	// any process, when the call began. The caller may keep the result.
	Entry(ctx context.Context, name core.Key) (Entry, error)
	// PutEntry replaces a name's entry if the stored revision is one less than the new, and otherwise fails with [ErrConflict].
	// When it returns nil, the entry survives a power cut. After any other error, the entry may or may not be
	// stored, whole. It must neither change nor keep the entry's data.
	PutEntry(ctx context.Context, name core.Key, entry Entry) error
	// Await waits until the For of some entries is world, and returns the names of at least one and at most 1,024 of them. It
	// may return one whose entry has changed during the call. It should not cost more for there being other entries.
	Await(ctx context.Context, world string) ([]core.Key, error)
}

// An Entry says where an entity is, and holds the entity while no room does. To a store it is just bytes.
type Entry struct {
	Revision uint64 // 1 for a name's first, and one more for each that follows
	For      string // the world that has yet to take the entity in, or empty
	Data     []byte // 1 byte to 520 KiB
}
