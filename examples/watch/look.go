package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/shoal-ecs/shoal/core"
)

// look makes the entity of a path agree with the disk.
func (s *scanner) look(n notice) {
	key := keyOf(n.path)
	before, known := s.entry.Get(key)
	wasDirectory := s.directory.Has(key)
	if wasDirectory && n.rebindings == 0 && !n.attributes {
		return // its entries have notices of their own
	}
	if n.path == s.notifier.root {
		s.notifier.watchAbove(n.path)
	} else if !s.directory.Has(keyOf(filepath.Dir(n.path))) {
		return // it went with its directory
	}

	info, id, links := s.stat(n.path)
	isDirectory := info != nil && info.IsDir()
	same := known == (info != nil) && before.Inode == id && wasDirectory == isDirectory
	if (wasDirectory || isDirectory) && (n.rebindings > 0 || n.attributes) {
		s.moved = true
		s.doubts.Publish(doubt{})
	} else if n.rebindings > 1 || n.rebindings == 1 && same {
		s.doubts.Publish(doubt{})
	}

	if same && known && !isDirectory {
		s.resize(key, info.Size())
	} else {
		// A directory is read anew, since even the same one may have been
		// elsewhere, or closed to us, in the meantime.
		s.db.Destroy(key)
		if info != nil {
			s.add(n.path, info)
		}
	}
	if links > 1 && !isDirectory {
		s.followLinked(n.path)
	}
	if n.announced {
		s.visitLinks(before.Inode)
		s.visitLinks(id)
	}
}

// stat describes a regular file or a directory, and returns nil for all else.
func (s *scanner) stat(path string) (info fs.FileInfo, id inode, links uint64) {
	info, err := os.Lstat(path)
	if err != nil {
		s.failed(filepath.Dir(path), err)
	}
	if err != nil || !info.Mode().IsRegular() && !info.IsDir() {
		return nil, inode{}, 0
	}
	id, links = identify(info)
	return info, id, links
}

// followLinked watches a file itself, as nothing else shows a write through a
// link outside the tree. The size that counts is the one after the watch began.
func (s *scanner) followLinked(path string) {
	if err := s.notifier.watch(path); errors.Is(err, errLimit) {
		s.failed(path, err)
	}
	if info, _, _ := s.stat(path); info != nil {
		s.resize(keyOf(path), info.Size())
	}
}

// visitLinks queues the names of a file, once in a round: a write is announced
// only under the name that it used.
func (s *scanner) visitLinks(id inode) {
	if id == (inode{}) || s.touched[id] {
		return
	}
	s.touched[id] = true
	for key := range s.links.All(id) {
		s.visit(s.path(key))
	}
}

// enter watches a directory and then lists it, so that every entry is in the
// list, or has an event, or both.
func (s *scanner) enter(key core.Key) {
	path := s.path(key)
	if err := s.notifier.watch(path); err != nil {
		s.failed(path, err)
		return
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		s.failed(path, err)
	}
	for _, e := range entries {
		s.visit(filepath.Join(path, e.Name()))
	}
}

// release ends the watch of a directory, or of a file that was seen with several links.
func (s *scanner) release(key core.Key) {
	if !s.stopping {
		s.notifier.unwatch(s.path(key))
	}
}

// repairWatches starts over with each directory that has no watch. The kernel
// watches inodes, so one that was entered under its new name before it had been
// left under its old one shared a watch, and lost it.
func (s *scanner) repairWatches() {
	watched := s.notifier.watched()
	for key := range s.directories.All() {
		if path := s.path(key); !watched[path] && !s.unreadable.Has(key) {
			s.db.Destroy(key)
			s.visit(path)
		}
	}
}

// failed deals with an error in reading a directory or its entries.
func (s *scanner) failed(dir string, err error) {
	switch {
	case errors.Is(err, errLimit):
		fail(s.room, fmt.Errorf("cannot follow %s: %w", dir, err))
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ELOOP):
		// It has been removed or replaced, and an event will say so.
	default:
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		s.unreadable.Set(keyOf(dir), unreadable{Reason: err.Error()})
	}
}
