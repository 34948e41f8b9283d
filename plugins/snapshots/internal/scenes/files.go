package scenes

// This file finds and parses a scene's files. It does not touch a world, so a watcher can do it
// on another goroutine. Given "levels/cave.json", which has
//
//	"include": ["../prefabs"]
//
// it parses the files in prefabs/ and then cave.json, and remembers a hash of every file and
// folder that it looked at, to tell later whether any has changed.

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shoal-ecs/shoal/plugins/snapshots/internal/jsonc"
)

const (
	maxFiles    = 10000 // and folders
	maxSymlinks = 40    // in one path
)

var errOutside = errors.New("it leads out of the scene's folder")

// Files is the parsed text of a scene.
type Files struct {
	roots      []*jsonc.Node
	parser     jsonc.Parser
	mistakes   jsonc.Mistakes
	incomplete bool // a file could not be read, so names in the others cannot be checked

	fsys    fs.FS // nil for a reader
	seen    map[string][sha256.Size]byte
	visited map[string]bool // by the path without symbolic links
	size    int
}

// FromReader reads a scene of one file. If r has a name, as an *os.File does, messages give it.
func FromReader(r io.Reader) *Files {
	f, name := new(Files), ""
	if named, ok := r.(interface{ Name() string }); ok {
		name = named.Name()
	}
	if data, err := readAll(r); err != nil {
		f.fail(nil, "%w", err)
	} else {
		f.parse(name, name, data)
	}
	return f
}

// FromFS reads a file, or all the scene files in and below a folder, and what they include.
func FromFS(fsys fs.FS, name string) *Files {
	f := &Files{fsys: fsys, seen: map[string][sha256.Size]byte{}, visited: map[string]bool{}}
	if f.load(path.Clean(name), nil); len(f.roots) == 0 && !f.incomplete {
		f.fail(nil, "%q has no files that end in .json or .jsonc", name)
	}
	return f
}

// Outdated reports whether [FromFS] would now find anything different. It may run
// alongside [Read].
func (f *Files) Outdated() bool {
	for name, sum := range f.seen {
		if look(f.fsys, name).sum() != sum {
			return true
		}
	}
	return false
}

// readAll stops once it is past the limit, which the parser then reports.
func readAll(r io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(r, jsonc.MaxSize+1)) }

func (f *Files) fail(at *jsonc.Node, format string, arguments ...any) {
	f.incomplete = true
	f.mistakes.Add(at, format, arguments...)
}

// load takes the node of the include that asks for name, if one does.
func (f *Files) load(name string, from *jsonc.Node) {
	if _, known := f.seen[name]; known || f.mistakes.Full() || f.size > jsonc.MaxSize || len(f.seen) > maxFiles {
		return
	}
	e := look(f.fsys, name)
	f.seen[name] = e.sum()
	switch {
	case len(f.seen) > maxFiles:
		f.fail(from, "the scene has more than %d files and folders", maxFiles)
	case errors.Is(e.err, fs.ErrNotExist) && from != nil:
		f.fail(from, "cannot read %.200q: %w: an include is relative to its own file, and gives a whole name, with no wildcard", name, e.err)
	case e.err != nil:
		f.fail(from, "cannot read %.200q: %w", name, e.err)
	case f.visited[e.path]:
	case e.isFolder:
		f.visited[e.path] = true
		for _, child := range e.children {
			f.load(path.Join(name, child), from)
		}
	default:
		f.visited[e.path], f.size = true, f.size+len(e.data)
		f.parse(name, e.path, e.data)
	}
}

// parse puts a file after those that it includes.
func (f *Files) parse(name, realPath string, data []byte) {
	root := f.parser.Parse(name, data, &f.mistakes)
	if root == nil {
		f.incomplete = true
		return
	}
	for _, member := range root.Parts {
		if root.Kind == jsonc.Object && fold(member.Name.Text) == fileMembers[includeMember] && member.Kind != jsonc.Null {
			f.include(path.Dir(realPath), member)
		}
	}
	f.roots = append(f.roots, root)
}

func (f *Files) include(folder string, member *jsonc.Node) {
	list := member.Parts
	if member.Kind != jsonc.List {
		list = []*jsonc.Node{member}
	}
	for _, p := range list {
		switch {
		case f.fsys == nil:
			f.fail(p, `"include" needs a folder to look in: read the scene with ReadSceneFS`)
		case p.Kind != jsonc.String || p.Text == "":
			f.fail(p, `"include" wants a path, or a list of them`)
		case strings.Contains(p.Text, `\`):
			f.fail(p, `a path is written with /, also on Windows: write %.200q`, strings.ReplaceAll(p.Text, `\`, "/"))
		case path.IsAbs(p.Text):
			f.fail(p, "cannot read %.200q: %w: write a path relative to this file", p.Text, errOutside)
		default:
			f.load(path.Join(folder, p.Text), p)
		}
	}
}

// isSceneFile leaves out the schema, which is best kept beside the files that it describes.
func isSceneFile(name string) bool {
	name = strings.ToLower(name)
	return (path.Ext(name) == ".json" || path.Ext(name) == ".jsonc") && !strings.HasSuffix("."+name, ".schema.json")
}

// An entry is what is at a path.
type entry struct {
	path     string // without symbolic links
	isFolder bool
	children []string // of a folder: its scene files and folders, sorted, without hidden ones
	data     []byte   // of a file
	err      error
}

func (e entry) sum() (sum [sha256.Size]byte) {
	h := sha256.New()
	_, _ = fmt.Fprintf(h, "%q %v %q %v ", e.path, e.isFolder, e.children, e.err)
	h.Write(e.data)
	return [sha256.Size]byte(h.Sum(sum[:0]))
}

func look(fsys fs.FS, name string) (e entry) {
	var info fs.FileInfo
	switch e.path, info, e.err = resolve(fsys, name); {
	case e.err != nil:
	case info.IsDir():
		e.isFolder = true
		e.children, e.err = list(fsys, e.path)
	case !info.Mode().IsRegular(): // to open a pipe would wait for ever
		e.err = errors.New("it is not a regular file")
	default:
		var file fs.File
		if file, e.err = fsys.Open(e.path); e.err == nil {
			e.data, e.err = readAll(file)
			e.err = errors.Join(e.err, file.Close())
		}
	}
	if inPath, ok := errors.AsType[*fs.PathError](e.err); ok {
		e.err = inPath.Err // the message quotes the path itself
	}
	return e
}

func list(fsys fs.FS, folder string) (names []string, err error) {
	entries, err := fs.ReadDir(fsys, folder)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), ".") {
			continue
		}
		isFolder := e.IsDir()
		if e.Type() == fs.ModeSymlink {
			_, info, err := resolve(fsys, path.Join(folder, e.Name()))
			isFolder = errors.Is(err, errOutside) && path.Ext(e.Name()) == "" || err == nil && info.IsDir()
		}
		if isFolder || isSceneFile(e.Name()) {
			names = append(names, e.Name())
		}
	}
	return names, err
}

// resolve follows the symbolic links in a path, and refuses one that leads out of fsys. A
// file system such as os.DirFS would follow it.
func resolve(fsys fs.FS, name string) (resolved string, info fs.FileInfo, err error) {
	resolved, links := ".", 0
	if path.IsAbs(name) {
		return "", nil, errOutside
	}
	for rest := strings.Split(name, "/"); len(rest) != 0; {
		next := path.Join(resolved, rest[0])
		if rest = rest[1:]; next == ".." || strings.HasPrefix(next, "../") {
			return "", nil, errOutside
		}
		if info, err = fs.Lstat(fsys, next); err != nil {
			return "", nil, err
		}
		if info.Mode().Type() != fs.ModeSymlink {
			resolved = next
			continue
		}
		target, err := fs.ReadLink(fsys, next)
		if links++; err != nil {
			return "", nil, err
		} else if links > maxSymlinks {
			return "", nil, errors.New("its symbolic links lead in a circle")
		} else if target = filepath.ToSlash(target); path.IsAbs(target) || filepath.VolumeName(target) != "" {
			return "", nil, errOutside
		}
		rest = slices.Concat(strings.Split(target, "/"), rest)
	}
	return resolved, info, nil
}
