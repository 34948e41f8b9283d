package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

// asProgram is set in the environment of a test binary that is to be the tool.
const asProgram = "BUILDS_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	goleak.VerifyTestMain(m)
}

type outcome struct {
	code   int
	lines  []string // of standard output
	stderr string
}

func builds(t *testing.T, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	code := run(t.Context(), args, &stdout, &stderr)
	return outcome{code, strings.Split(strings.TrimSpace(stdout.String()), "\n"), stderr.String()}
}

// after returns the rest of each line that begins with prefix.
func (o outcome) after(prefix string) (rests []string) {
	for _, line := range o.lines {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			rests = append(rests, rest)
		}
	}
	return rests
}

func (o outcome) last(n int) []string { return o.lines[max(len(o.lines)-n, 0):] }

// A reference is what go list says of a package. The counts below share no code with the tool's.
type reference struct {
	ImportPath string
	Imports    []string
}

var listStd = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "list", "-deps", "-json=ImportPath,Imports", "std").Output()
})

func std(t testing.TB) (packages []reference) {
	output, err := listStd()
	require.NoError(t, err)
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var p reference
		require.NoError(t, decoder.Decode(&p))
		p.Imports = slices.DeleteFunc(p.Imports, func(path string) bool { return path == "C" })
		packages = append(packages, p)
	}
	return packages
}

// wantedEnd returns the last two lines for std, if a package fails.
func wantedEnd(t *testing.T, fail string) []string {
	packages, chains, broken := std(t), map[string]int{}, map[string]bool{}
	longest, failed, blocked := 0, 0, 0
	for _, p := range packages { // each comes after its imports
		for _, path := range p.Imports {
			chains[p.ImportPath] = max(chains[p.ImportPath], chains[path])
			broken[p.ImportPath] = broken[p.ImportPath] || broken[path]
		}
		chains[p.ImportPath]++
		longest = max(longest, chains[p.ImportPath])
		if p.ImportPath == fail {
			failed, broken[fail] = 1, true
		} else if broken[p.ImportPath] {
			blocked++
		}
	}
	return []string{
		fmt.Sprint("longest-chain ", longest),
		fmt.Sprintf("packages %d built %d failed %d blocked %d", len(packages), len(packages)-failed-blocked, failed, blocked),
	}
}

func TestAgreesWithAnIndependentCountOfStd(t *testing.T) {
	for fail, code := range map[string]int{"": 0, "os": 1, "net/http": 1} {
		o := builds(t, "-dry", "-v", "-fail", fail, "std")
		assert.Equal(t, code, o.code)
		assert.Empty(t, o.stderr)
		assert.Equal(t, wantedEnd(t, fail), o.last(2))

		order := o.after("ok ")
		for _, p := range std(t) {
			if at := slices.Index(order, p.ImportPath); at >= 0 {
				assert.Subset(t, order[:at], p.Imports, "%s was built too soon", p.ImportPath)
			}
		}
		progress := o.after("progress ")
		assert.Contains(t, progress[len(progress)-1], fmt.Sprintf("built %d/", len(order)), "the final figures are shown")
	}
}

// writeModule makes a module whose packages import nothing else, and goes to it.
func writeModule(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "go.mod", "module m\ngo 1.26\n")
	writeFile(t, "base/base.go", "package base\nconst N = 1\n")
	writeFile(t, "top/top.go", "package top\nimport \"m/base\"\nconst N = base.N\n")
	writeFile(t, "aside/aside.go", "package aside\n")
	writeFile(t, "tests/only_test.go", "package tests\n")
}

func writeFile(t *testing.T, path, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
}

func TestCompilesAgainOnlyWhatHasChanged(t *testing.T) {
	writeModule(t)
	data := t.TempDir()
	require.Zero(t, builds(t, "-dry", "-data", data).code)
	o := builds(t, "-v", "-data", data)
	assert.Len(t, o.after("ok "), 4, "a dry run has built nothing")
	assert.Equal(t, []string{"longest-chain 2", "packages 4 built 4 failed 0 blocked 0"}, o.last(2))

	writeFile(t, "base/base.go", "package base\nconst N = missing\n")
	for range 2 { // a failure is tried again
		o = builds(t, "-v", "-data", data)
		assert.Equal(t, 1, o.code)
		assert.Empty(t, o.after("ok "))
		assert.Contains(t, strings.Join(o.lines, "\n"), "undefined: missing")
		assert.Equal(t, []string{"packages 4 built 2 failed 1 blocked 1"}, o.last(1))
	}

	writeFile(t, "base/base.go", "package base\nconst N = 22\n")
	o = builds(t, "-v", "-data", data, "./top")
	assert.Equal(t, []string{"m/base", "m/top"}, o.after("ok "))
	assert.Equal(t, []string{"packages 2 built 2 failed 0 blocked 0"}, o.last(1))
}

func TestBadInputIsAClearError(t *testing.T) {
	writeModule(t)
	writeFile(t, "docs/notes.txt", "")
	for _, c := range []struct {
		args, want string
		code       int
	}{
		{"./docs/...", `"./docs/..." matched no packages`, 1},
		{"./top ./docs/...", `"./docs/..." matched no packages`, 1},
		{"./nowhere", "directory not found", 1},
		{"base/base.go", "name packages", 1},
		{"-fail m/bse", "-fail m/bse: no such package", 1},
		{"-dry -data go.mod", "not a directory", 1},
		{"-dry -addr 127.0.0.1:99999", "invalid port", 1},
		{"./top -dry", "flags before", 2},
		{"-without colour", "not one of events, progress", 2},
		{"-p 0", "at least 1", 2},
		{"-\x1b[2J", "not defined", 2},
	} {
		o := builds(t, strings.Fields(c.args)...)
		assert.Equal(t, c.code, o.code, c.args)
		assert.Contains(t, o.stderr, c.want)
		assert.NotContains(t, o.stderr, "\x1b")
		assert.Equal(t, 1, strings.Count(o.stderr, "\n"), o.stderr)
	}
}

// One subset builds two packages, and another finishes the build. If that one has left data
// dormant, a third run with every plugin must find it.
func TestEverySubsetOfPluginsStartsFromEveryOthersSave(t *testing.T) {
	packages := listing{
		{ImportPath: "base", bytes: 1, stamp: "b"},
		{ImportPath: "aside", bytes: 20, stamp: "a"},
		{ImportPath: "top", Imports: []string{"base"}, bytes: 300, stamp: "t"},
	}
	names := optionalNames()
	has := func(subset int, name string) bool { return subset>>slices.Index(names, name)&1 == 1 }
	runSubset := func(t *testing.T, subset int, data string, l listing) outcome {
		var stdout, stderr strings.Builder
		s, err := parseSettings([]string{"-dry", "-v", "-data", data}, &stdout, &stderr)
		require.NoError(t, err)
		s.without = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return has(subset, name) })
		_, err = build(t.Context(), s, l)
		require.NoError(t, err, "without %v", s.without)
		assert.Empty(t, stderr.String())
		return outcome{lines: strings.Split(strings.TrimSpace(stdout.String()), "\n")}
	}
	all := 1<<len(names) - 1
	for first := range all + 1 {
		t.Run(fmt.Sprintf("%04b", first), func(t *testing.T) {
			t.Parallel()
			saved := t.TempDir()
			runSubset(t, first, saved, packages[:2])
			for second := range all + 1 {
				data := t.TempDir()
				require.NoError(t, os.CopyFS(data, os.DirFS(saved)))
				o := runSubset(t, second, data, packages)
				require.Equal(t, []string{"top"}, o.after("ok "))
				require.Equal(t, []string{"longest-chain 2", "packages 3 built 3 failed 0 blocked 0"}, o.last(2))
				if has(second, "sizes") {
					require.Equal(t, []string{"321"}, o.after("built-bytes "), "subsets %04b and %04b", first, second)
				}
				if !has(second, "sizes") && !has(second, "timings") {
					o = runSubset(t, all, data, packages)
					require.Equal(t, []string{"321"}, o.after("built-bytes "), "subsets %04b and %04b", first, second)
					require.Equal(t, has(first, "timings"), o.after("slowest ") != nil, "subsets %04b and %04b", first, second)
				}
			}
		})
	}
}

func TestHelp(t *testing.T) {
	var stdout strings.Builder
	assert.Zero(t, run(t.Context(), []string{"-help"}, &stdout, io.Discard))
	assert.Contains(t, stdout.String(), "-data dir")
}
