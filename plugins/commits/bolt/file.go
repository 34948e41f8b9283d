//go:build !wasm

package bolt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"

	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// openFile opens or creates the file, locks it, and checks the names of its worlds.
func openFile(path string) (db *bbolt.DB, err error) {
	if err := createFolder(filepath.Dir(path)); err != nil {
		return nil, err
	}
	var file *os.File
	options := &bbolt.Options{
		Timeout:      time.Nanosecond, // try the lock once
		FreelistType: bbolt.FreelistMapType,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			file, err = os.OpenFile(name, flag, mode)
			return file, err
		},
	}
	if err := protect(func() (err error) {
		db, err = bbolt.Open(path, 0o600, options)
		return err
	}); errors.Is(err, bbolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%w: the file is open in another process, or through another call of bolt.File", snapshots.ErrLocked)
	} else if isDamage(err) {
		return nil, fmt.Errorf("%w: %w", snapshots.ErrCorrupt, err)
	} else if err != nil {
		unlock(file)
		_ = file.Close() // after a panic it is still open
		return nil, err
	}
	if err = checkIsAt(file, path); err == nil {
		_, err = worldsIn(db)
	}
	if err == nil {
		err = syncEntries(filepath.Dir(path))
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// isDamage takes an error of bbolt.Open, which has no error value for a file that is cut short.
func isDamage(err error) bool {
	return errors.Is(err, bbolterrors.ErrInvalid) || errors.Is(err, bbolterrors.ErrChecksum) ||
		err != nil && strings.Contains(err.Error(), "file size too small")
}

// checkIsAt fails if another process removed the file, with its last world, just before this one got the lock.
func checkIsAt(file *os.File, path string) error {
	opened, err := file.Stat()
	if err != nil {
		return err
	}
	if named, err := os.Stat(path); err != nil || !os.SameFile(opened, named) {
		return errors.Join(snapshots.ErrLocked, err)
	}
	return nil
}

// createFolder is os.MkdirAll, but survives a power cut.
func createFolder(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := createFolder(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return syncEntries(parent)
}

// syncEntries makes the names in a folder durable. Windows and some file systems have no such call.
func syncEntries(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	if err = folder.Sync(); errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil
	}
	return errors.Join(err, folder.Close())
}
