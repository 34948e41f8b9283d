package main

import (
	"io/fs"
	"path/filepath"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// The components. Every entity has an entry, and is a file or a directory. All but the
// root are children of their directory, and are destroyed with it.
type (
	entry struct {
		Path  string
		Inode inode
	}
	file       struct{ Size int64 }
	directory  struct{}
	unreadable struct{ Reason string } // of a directory that is not fully counted
)

// An inode is what the hard links to a file share. It is zero where the system
// does not tell.
type inode struct{ Device, Number uint64 }

var entryKind = core.NewKind[entry](2, "entry")

// keyOf forges the key of a path, so no table of paths is needed.
func keyOf(path string) core.Key { return entryKind.Forge(path) }

// A tree is the world's picture of the disk.
type tree struct {
	db         *database.DB
	root       core.Key // forged
	hierarchy  *relations.Hierarchy
	entry      *database.Component[entry]
	file       *database.Component[file]
	directory  *database.Component[directory]
	unreadable *database.Component[unreadable]

	files, directories *groups.Group
	links              *computeds.Index[inode]
}

func newTree(db *database.DB, s settings) *tree {
	t := &tree{
		db:         db,
		root:       keyOf(s.root),
		hierarchy:  relations.HierarchyOf(db),
		entry:      database.Register[entry](db),
		file:       database.Register[file](db),
		directory:  database.Register[directory](db),
		unreadable: database.Register[unreadable](db),
	}
	t.files = groups.New(db, groups.With(t.file))
	t.directories = groups.New(db, groups.With(t.directory))
	t.links = computeds.NewIndex(computeds.Map(t.files, t.entry, func(e entry) inode { return e.Inode }))
	return t
}

// add spawns the entity of a regular file or a directory.
func (t *tree) add(path string, info fs.FileInfo) {
	id, _ := identify(info)
	sort := t.file.Of(file{Size: info.Size()})
	if info.IsDir() {
		sort = t.directory.Of(directory{})
	}
	var parent core.Key
	if keyOf(path) != t.root {
		parent = keyOf(filepath.Dir(path))
	}
	t.db.Spawn(database.Named(keyOf(path)), sort, t.entry.Of(entry{Path: path, Inode: id}), t.hierarchy.Under(parent))
}

func (t *tree) path(key core.Key) string {
	e, _ := t.entry.Get(key)
	return e.Path
}

// resize gives a file a size, under all its names. It writes only a size that
// differs, since every write wakes the computeds.
func (t *tree) resize(key core.Key, size int64) {
	if f, ok := t.file.Get(key); !ok || f.Size == size {
		return
	}
	t.file.Set(key, file{Size: size})
	if e, _ := t.entry.Get(key); e.Inode != (inode{}) {
		for link := range t.links.All(e.Inode) {
			t.file.Set(link, file{Size: size})
		}
	}
}
