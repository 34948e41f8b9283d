package snapshots

// This file keeps two rooms from saving one world to the same folder.
//
// A room holds the operating system's lock on the file "lock" in its world's folder. The system
// drops that lock when the process ends, however it ends, so a file that a kill leaves behind
// stops nobody. A clean stop removes the file.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"

	"github.com/gofrs/flock"
)

const (
	lockFile  = "lock"
	lockTries = 100 // see tryLock
)

// ErrLocked says that a room did not start because another room, in this process or
// another, is saving the same world to the same store.
var ErrLocked = errors.New("another room or process is using the world")

// Lock implements [LockingStore]. It creates the world's folder if need be, and checks that files
// can be written there. The lock ends with the process, even one that is killed.
//
// Where the platform or the file system has no locks, it only makes that check.
func (d *Directory) Lock(ctx context.Context, world string) (unlock func(), err error) {
	folder := d.folder(world)
	var lock *flock.Flock
	for range lockTries {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if lock, err = tryLock(folder); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	unlock = sync.OnceFunc(func() { release(lock) })
	if err := checkWritable(folder); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// tryLock fails with [fs.ErrNotExist] if the last holder removed the file or the folder meanwhile.
func tryLock(folder string) (*flock.Flock, error) {
	if err := makeFolder(folder); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(folder, lockFile), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	locked, err := lock.TryLock()
	switch {
	case errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.ENOLCK):
		return lock, nil
	case err != nil:
		return nil, err
	case !locked:
		return nil, fmt.Errorf("%w in %s: stop that one, or give this one another folder or name", ErrLocked, folder)
	}
	held, heldErr := lock.Stat()
	named, namedErr := os.Stat(lock.Path())
	if err = errors.Join(heldErr, namedErr); err == nil && !os.SameFile(held, named) {
		err = fmt.Errorf("%s was replaced: %w", lock.Path(), fs.ErrNotExist)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return lock, nil
}

// release also removes the folder if it is empty, as after [Directory.Delete]. It ignores
// errors, since what is left behind does no harm.
func release(lock *flock.Flock) {
	if runtime.GOOS == "windows" { // it removes no file that is open, so neither this one yet nor a successor's
		_ = lock.Unlock()
	}
	_ = os.Remove(lock.Path())
	_ = lock.Unlock()
	removeIfEmpty(filepath.Dir(lock.Path()))
}

// checkWritable writes a file under a name that the next save would clear away.
func checkWritable(folder string) error {
	path := filepath.Join(folder, fileName(0)+unfinished)
	return errors.Join(os.WriteFile(path, nil, 0o600), unlessAbsent(os.Remove(path)))
}
