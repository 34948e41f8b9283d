package main

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/rivo/uniseg"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

// asProgram is set in the environment of a test binary that is to be the tool.
const asProgram = "WATCH_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	goleak.VerifyTestMain(m)
}

func TestArguments(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.MkdirAll(filepath.Join("dir", "empty"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join("dir", "file"), []byte("12345"), 0o644))
	for _, c := range []struct {
		args           []string
		code           int
		stdout, stderr string
	}{
		{[]string{"-once", "dir"}, 0, "files 1 bytes 5\n", ""},
		{[]string{"-once", "dir/empty/"}, 0, "files 0 bytes 0\n", ""},
		{[]string{"-h"}, 0, "usage:", ""},
		{nil, 2, "", "want one directory"},
		{[]string{""}, 2, "", "want one directory"},
		{[]string{"dir", "-once"}, 2, "", "after any flags"},
		{[]string{"-\x1b[2J"}, 2, "", `not defined: -\x1b[2J`},
		{[]string{"no\x1b[2J"}, 1, "", `watch: no\x1b[2J: `},
		{[]string{"dir/file"}, 1, "", "watch: dir/file: not a directory\n"},
	} {
		var stdout, stderr bytes.Buffer
		assert.Equal(t, c.code, run(t.Context(), c.args, &stdout, &stderr), "%q", c.args)
		assert.Contains(t, stdout.String(), c.stdout)
		assert.Contains(t, stderr.String(), c.stderr)
		assert.Equal(t, c.stderr == "", stderr.Len() == 0, "%q", c.args)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// The check for leaks is in TestMain.
func TestStopsWhenCancelledOrUnheard(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var stderr bytes.Buffer
	cancels := writerFunc(func(p []byte) (int, error) { cancel(); return len(p), nil })
	assert.Equal(t, 0, run(ctx, []string{t.TempDir()}, cancels, &stderr))
	assert.Empty(t, stderr.String())

	fails := writerFunc(func([]byte) (int, error) { return 0, os.ErrClosed })
	assert.Equal(t, 1, run(t.Context(), []string{t.TempDir()}, fails, &stderr))
	assert.Equal(t, "watch: file already closed\n", stderr.String())
}

func TestPrintable(t *testing.T) {
	assert.Equal(t, `a\x1b[2J\n\r\t\x7f\u009b\u202e\xff\x9b 日本é`, printable("a\x1b[2J\n\r\t\x7f\u009b\u202e\xff\x9b 日本é"))
}

func TestFitting(t *testing.T) {
	const name = "dir/日本語e\u0301.go"
	assert.Equal(t, "…語e\u0301.go", keepEnd(name, 8))
	assert.Equal(t, "dir/日", keepStart(name, 7))
	assert.Equal(t, name, keepEnd(name, 14))
	for width := range 16 {
		assert.LessOrEqual(t, uniseg.StringWidth(keepEnd(name, width)), width)
		assert.LessOrEqual(t, uniseg.StringWidth(keepStart(name, width)), width)
	}
}

func TestFormatSize(t *testing.T) {
	for size, want := range map[int64]string{0: "0 B", 1023: "1023 B", 1536: "1.5 KiB", 1<<20 - 1: "1.0 MiB", 1<<63 - 1: "8.0 EiB"} {
		assert.Equal(t, want, formatSize(size))
	}
}
