package snapshots

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

const (
	extension  = ".shoal"
	unfinished = ".unfinished"
)

// A Directory is a [Store] of files, with a folder for each world and a numbered
// file for each snapshot. Only one process at a time may save a given world.
type Directory struct {
	path string
	dirConfig
}

type dirConfig struct{ keep int }

// A DirOption configures [Dir].
type DirOption func(*dirConfig)

// Keep sets how many snapshots of each world are kept. The default is 3.
func Keep(snapshots int) DirOption {
	if snapshots < 1 {
		panic(fmt.Sprintf("snapshots: Keep(%d): the least is 1", snapshots))
	}
	return func(c *dirConfig) { c.keep = snapshots }
}

// Dir returns the store at a path, which the first save creates if need be. Only
// the program's user may read what it creates.
func Dir(path string, options ...DirOption) *Directory {
	d := &Directory{path, dirConfig{keep: 3}}
	for _, option := range options {
		option(&d.dirConfig)
	}
	return d
}

// folder gives every name a folder of its own, also where file names ignore case.
func (d *Directory) folder(world string) string {
	const longest = 64
	plain := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, strings.ToLower(world))
	if plain != world || plain == "" || len(plain) > longest {
		sum := sha256.Sum256([]byte(world))
		plain = fmt.Sprintf("%.*s+%x", longest, plain, sum[:16])
	}
	return filepath.Join(d.path, plain)
}

func fileName(number uint64) string { return fmt.Sprintf("%010d%s", number, extension) }

// numberOf reports false for a file that is not the store's.
func numberOf(name string) (uint64, bool) {
	number, err := strconv.ParseUint(strings.TrimSuffix(name, extension), 10, 63)
	return number, err == nil && name == fileName(number)
}

// scan returns the numbers of a folder's snapshots, newest first, and the files
// that a crash left unfinished.
func scan(folder string) (numbers []uint64, litter []string, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	for _, entry := range entries {
		name, isLitter := strings.CutSuffix(entry.Name(), unfinished)
		if number, ours := numberOf(name); ours && isLitter {
			litter = append(litter, entry.Name())
		} else if ours {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	slices.Reverse(numbers)
	return numbers, litter, nil
}

// List implements [Store]. An id is the name of a file.
func (d *Directory) List(_ context.Context, world string) (ids []string, err error) {
	numbers, _, err := scan(d.folder(world))
	for _, number := range numbers {
		ids = append(ids, fileName(number))
	}
	return ids, err
}

// Get implements [Store].
func (d *Directory) Get(_ context.Context, world, id string) ([]byte, error) {
	if _, ours := numberOf(id); !ours {
		return nil, fmt.Errorf("%.100q is not the id of a snapshot: %w", id, fs.ErrNotExist)
	}
	path := filepath.Join(d.folder(world), id)
	if info, err := os.Stat(path); err == nil && info.Size() > maxFileSize {
		return nil, tooLarge(info.Size())
	}
	return os.ReadFile(path)
}

// Put implements [Store]. It writes a file under another name, syncs it, renames
// it, syncs the folder, and only then removes the oldest.
func (d *Directory) Put(ctx context.Context, world string, data []byte) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	folder := d.folder(world)
	if err := makeFolder(folder); err != nil {
		return err
	}
	numbers, litter, err := scan(folder)
	if err != nil {
		return err
	}
	for _, name := range litter {
		if err := os.Remove(filepath.Join(folder, name)); err != nil {
			return err
		}
	}
	next := uint64(1)
	if len(numbers) > 0 {
		next = numbers[0] + 1
	}
	if err := writeFile(filepath.Join(folder, fileName(next)), data); err != nil {
		return err
	}
	for _, number := range numbers[min(d.keep-1, len(numbers)):] {
		// The save has succeeded, and the next will try again.
		_ = os.Remove(filepath.Join(folder, fileName(number)))
	}
	return nil
}

func writeFile(path string, data []byte) error {
	file, err := os.OpenFile(path+unfinished, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return syncFolder(filepath.Dir(path))
}

// makeFolder is [os.MkdirAll], made durable.
func makeFolder(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(path string) error {
	if runtime.GOOS == "windows" { // it cannot sync a folder
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
