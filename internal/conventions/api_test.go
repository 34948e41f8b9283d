package conventions

import (
	"errors"
	"flag"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const apiFile = "testdata/api.txt"

var update = flag.Bool("update", false, "add what is newly exported to "+apiFile)

// TestAPI holds the exported API to its listing. No line may ever leave that.
func TestAPI(t *testing.T) {
	text, err := os.ReadFile(apiFile)
	if !*update || !errors.Is(err, fs.ErrNotExist) {
		require.NoError(t, err)
	}
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	var present []string
	for _, pkg := range publicPackages(t) {
		present = append(present, features(pkg)...)
	}
	require.NotEmpty(t, present)

	if gone := lacking(present, listed); len(gone) != 0 {
		t.Fatalf("these have gone or changed, which breaks programs:\n%s", strings.Join(gone, "\n"))
	}
	if added := lacking(listed, present); *update {
		slices.Sort(present)
		require.NoError(t, os.WriteFile(apiFile, []byte(strings.Join(present, "\n")+"\n"), 0o644))
	} else if len(added) != 0 {
		t.Fatalf("these are not listed; if they are to be kept for good, run this test with -update:\n%s", strings.Join(added, "\n"))
	}
}

// lacking returns the lines of want that are not among have.
func lacking(have, want []string) []string {
	have = slices.Sorted(slices.Values(have))
	return slices.DeleteFunc(slices.Clone(want), func(line string) bool {
		_, found := slices.BinarySearch(have, line)
		return found
	})
}

// publicPackages reads the module's own packages from source, rather than from what
// the compiler has exported, so that a change to one voids a cached result of the test.
func publicPackages(t *testing.T) (public []*types.Package) {
	sources := read(t, ".go")
	own, outside := map[string][]string{}, map[string]bool{}
	var paths []string
	for _, line := range goList(t, "-f", `{{.ImportPath}};{{join .GoFiles " "}};{{join .Imports " "}}`, "./...") {
		fields := strings.Split(line, ";")
		folder := strings.TrimPrefix(fields[0], module)
		if strings.HasPrefix(folder, "examples/") {
			continue
		}
		if !slices.Contains(strings.Split(folder, "/"), "internal") {
			paths = append(paths, fields[0])
		}
		for name := range strings.FieldsSeq(fields[1]) {
			own[fields[0]] = append(own[fields[0]], sources[filepath.Join(root, folder, name)])
		}
		for path := range strings.FieldsSeq(fields[2]) {
			if !strings.HasPrefix(path, module) {
				outside[path] = true
			}
		}
	}
	exports := map[string]string{}
	for _, line := range goList(t, slices.AppendSeq([]string{"-export", "-f", "{{.ImportPath}};{{.Export}}"}, maps.Keys(outside))...) {
		path, file, _ := strings.Cut(line, ";")
		exports[path] = file
	}
	l := loader{own, map[string]*types.Package{}, importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[path])
	})}
	for _, path := range paths {
		pkg, err := l.Import(path)
		require.NoError(t, err)
		public = append(public, pkg)
	}
	return public
}

// A loader checks the declarations of the packages whose sources it has.
type loader struct {
	sources map[string][]string
	loaded  map[string]*types.Package
	others  types.Importer
}

func (l loader) Import(path string) (*types.Package, error) {
	if l.sources[path] == nil {
		return l.others.Import(path)
	}
	if pkg := l.loaded[path]; pkg != nil {
		return pkg, nil
	}
	positions := token.NewFileSet()
	var files []*ast.File
	for _, source := range l.sources[path] {
		file, err := parser.ParseFile(positions, path, source, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	pkg, err := (&types.Config{Importer: l, IgnoreFuncBodies: true}).Check(path, positions, files, nil)
	l.loaded[path] = pkg
	return pkg, err
}

func TestTheListingTellsBreaksFromAdditions(t *testing.T) {
	const source = `package p
const Limit = 4
var Err error
func New[T any](name string, options ...Option) *Box[T] { return nil }
type Option func(*config)
type config struct{}
type Box[T any] struct { Value T; base }
type base struct { Depth int }
func (*base) Count() int { return 0 }
func (Event) Valid() bool { return true }
type Event struct { At int }
type Store interface { Get(id string) error }
type Any interface { ID() int; sealed() }
type Number interface { ~int | ~uint }
type Ints = Box[int]
`
	list := func(source string) []string {
		pkg, err := loader{map[string][]string{"p": {source}}, map[string]*types.Package{}, nil}.Import("p")
		require.NoError(t, err)
		return features(pkg)
	}
	before := list(source)
	for verdict, edits := range map[string][][2]string{
		"breaks": {
			{"func New", "func make"}, {"name string", "name []byte"}, {"...Option", "[]Option"}, {"New[T any]", "New[T comparable]"},
			{"Limit = 4", "Limit = 5"}, {"Err error", "Err string"}, {"Value T;", ""}, {"Depth int", "Depth uint"},
			{"Count() int", "Count() uint"}, {"; base }", "}"}, {"(Event) Valid", "(*Event) Valid"}, {"At int", "At int; path []int"},
			{"Get(id string) error", "Get(id string) error; Put()"}, {"Get(id string) error", "Get(id string) error; sealed()"},
			{"Get(id string)", "Get(id int)"}, {"ID() int;", ""}, {" | ~uint", ""}, {"Box[int]", "Box[uint]"},
		},
		"adds": {{"var Err", "var Other, Err"}, {"At int", "At, Until int"}, {"ID() int;", "ID() int; Name() string;"}},
		"is free": {
			{"name string", "title string"}, {"T any", "T interface{}"}, {"config", "settings"}, {"base", "inner"},
			{"[T any] struct { Value T;", "[U any] struct { Value U; cache []U;"},
		},
	} {
		for _, edit := range edits {
			require.Contains(t, source, edit[0])
			after, got := list(strings.ReplaceAll(source, edit[0], edit[1])), "is free"
			if len(lacking(after, before)) != 0 {
				got = "breaks"
			} else if len(lacking(before, after)) != 0 {
				got = "adds"
			}
			assert.Equal(t, verdict, got, "%q to %q", edit[0], edit[1])
		}
	}
}
