package snapshots

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	nameFile   = "name" // has the world's name, in a folder whose own differs
	extension  = ".shoal"
	unfinished = ".unfinished"
)

// A Directory is a [Store] of files, with a folder for each world and a numbered
// file for each snapshot. Only one process at a time may save a given world.
// A room makes sure of that, by [Directory.Lock].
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

// Dir returns the store at a path, which the first room or save creates if need be. Only
// the program's user may read what it creates.
func Dir(path string, options ...DirOption) *Directory {
	d := &Directory{path, dirConfig{keep: 3}}
	for _, option := range options {
		option(&d.dirConfig)
	}
	return d
}

// folder gives every name a folder of its own, also where file names ignore case, and on Windows.
func (d *Directory) folder(world string) string {
	const longest = 64
	plain := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, strings.ToLower(world))
	if plain == world && plain != "" && len(plain) <= longest && (!isDevice(plain) || d.hasFolder(plain)) {
		return filepath.Join(d.path, plain)
	}
	sum := sha256.Sum256([]byte(world))
	return filepath.Join(d.path, fmt.Sprintf("%.*s+%x", longest, plain, sum[:16]))
}

// isDevice reports whether Windows keeps a lower-case name for a device.
func isDevice(name string) bool {
	if len(name) == 4 && '0' <= name[3] && name[3] <= '9' {
		return name[:3] == "com" || name[:3] == "lpt"
	}
	return name == "con" || name == "prn" || name == "aux" || name == "nul"
}

// hasFolder finds the folder with a device's name that an earlier release has made, where the system let it.
func (d *Directory) hasFolder(name string) bool {
	if !filepath.IsLocal(name) {
		return false
	}
	info, err := os.Stat(filepath.Join(d.path, name))
	return err == nil && info.IsDir()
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
	if unlessAbsent(err) != nil {
		return nil, nil, err
	}
	for _, entry := range entries {
		name, isLitter := strings.CutSuffix(entry.Name(), unfinished)
		if number, ours := numberOf(name); isLitter && (ours || name == nameFile) {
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
		return nil, tooLarge(info.Size(), maxFileSize)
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
	if err := removeFiles(folder, litter); err != nil {
		return err
	}
	if len(numbers) == 0 && filepath.Base(folder) != world {
		if err := writeFile(filepath.Join(folder, nameFile), []byte(world)); err != nil {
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

// Worlds returns the names of the worlds that have a snapshot, sorted.
func (d *Directory) Worlds(ctx context.Context) (worlds []string, err error) {
	entries, err := os.ReadDir(d.path)
	if unlessAbsent(err) != nil {
		return nil, fmt.Errorf("snapshots: cannot list the worlds: %w", err)
	}
	for _, entry := range entries {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		world, err := d.worldIn(entry.Name())
		if err != nil {
			return nil, fmt.Errorf("snapshots: cannot list the worlds: %w", err)
		}
		worlds = append(worlds, world...)
	}
	slices.Sort(worlds)
	return worlds, nil
}

// worldIn returns the world that is saved under an entry of the directory, or none.
func (d *Directory) worldIn(entry string) ([]string, error) {
	folder, world := filepath.Join(d.path, entry), entry
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return nil, unlessAbsent(err)
	}
	if d.folder(world) != folder {
		name, err := os.ReadFile(filepath.Join(folder, nameFile))
		if world = string(name); err != nil || d.folder(world) != folder {
			return nil, unlessAbsent(err)
		}
	}
	if numbers, _, err := scan(folder); len(numbers) == 0 {
		return nil, err
	}
	return []string{world}, nil
}

// Delete removes a world's snapshots for good, and no file that is not the store's.
// Nothing may be saving the world: in a room, call it from a system's Stop, which
// comes after the last save and before the room's name is free.
func (d *Directory) Delete(ctx context.Context, world string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	folder := d.folder(world)
	numbers, names, err := scan(folder)
	for _, number := range slices.Backward(numbers) { // so that a crash brings back no older one
		names = append(names, fileName(number))
	}
	if filepath.Base(folder) != world {
		names = append(names, nameFile)
	}
	if err == nil {
		err = removeFiles(folder, names)
	}
	if err == nil {
		err = unlessAbsent(syncFolder(folder))
	}
	if err != nil {
		return fmt.Errorf("snapshots: cannot delete world %q: %w", world, err)
	}
	removeIfEmpty(folder) // it stays if it holds files of the user's, or until it is unlocked
	return nil
}
