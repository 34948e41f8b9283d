package commits

import (
	"context"
	"errors"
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
