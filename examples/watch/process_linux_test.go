package main

import (
	"bufio"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const patience = 20 * time.Second // only a failing test waits this long

// A process is the tool, running on base/up/root. The rest of base is outside.
type process struct {
	t      *testing.T
	base   string
	cmd    *exec.Cmd
	stderr strings.Builder
	lines  chan string
	last   string
	marks  int
}

func prepare(t *testing.T, script string) *process {
	t.Parallel()
	p := &process{t: t, base: t.TempDir(), lines: make(chan string, 1<<14)}
	require.NoError(t, os.Chmod(filepath.Dir(p.base), 0o755))
	require.NoError(t, os.MkdirAll(p.root(), 0o755))
	p.cmd = exec.CommandContext(t.Context(), "/proc/self/exe", p.root())
	p.cmd.Env = append(os.Environ(), asProgram+"=1")
	p.cmd.Stderr = &p.stderr
	p.sh(script)
	return p
}

func (p *process) root() string { return filepath.Join(p.base, "up", "root") }

// sh runs a script in the root, if there is one. $B is base, and "put N FILE"
// appends N bytes.
func (p *process) sh(script string) {
	p.t.Helper()
	cmd := exec.Command("sh", "-c", `cd "$B/up/root"; set -e; umask 022; put() { head -c "$1" /dev/zero >>"$2"; }; `+script)
	cmd.Dir = p.base
	cmd.Env = append(os.Environ(), "B="+p.base)
	out, err := cmd.CombinedOutput()
	require.NoError(p.t, err, "%s: %s", script, out)
}

// unprivileged has the tool run as a user whom permissions bind.
func (p *process) unprivileged() {
	if os.Getuid() == 0 {
		p.cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
}

func (p *process) start() {
	stdout, err := p.cmd.StdoutPipe()
	require.NoError(p.t, err)
	require.NoError(p.t, p.cmd.Start())
	go func() {
		defer close(p.lines)
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			p.lines <- lines.Text()
		}
	}()
	p.t.Cleanup(func() { p.wait() })
}

// wait returns the exit code.
func (p *process) wait() int {
	for p.last = range p.lines {
	}
	_ = p.cmd.Wait()
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) interrupt() {
	require.NoError(p.t, p.cmd.Process.Signal(os.Interrupt))
	require.Equal(p.t, 0, p.wait(), p.stderr.String())
}

// frozen keeps the tool from reading any event until fn has returned.
func (p *process) frozen(fn func()) {
	require.NoError(p.t, p.cmd.Process.Signal(syscall.SIGSTOP))
	require.NoError(p.t, unix.Waitid(unix.P_PID, p.cmd.Process.Pid, new(unix.Siginfo), unix.WSTOPPED, nil))
	fn()
	require.NoError(p.t, p.cmd.Process.Signal(syscall.SIGCONT))
}

func (p *process) await(want, after string) {
	p.t.Helper()
	for timeout := time.After(patience); p.last != want; {
		select {
		case line, open := <-p.lines:
			if !open {
				p.t.Fatalf("after %s: exit code %d: %s", after, p.wait(), &p.stderr)
			}
			p.last = line
		case <-timeout:
			p.t.Fatalf("after %s: got %q, want %q", after, p.last, want)
		}
	}
}

// agrees waits for the totals of a fresh walk. A mark of a new size keeps an
// earlier line from passing for them.
func (p *process) agrees(after string) {
	p.t.Helper()
	p.marks++
	if mark, err := os.Create(filepath.Join(p.root(), "mark")); err == nil {
		require.NoError(p.t, mark.Truncate(int64(p.marks)<<24))
		require.NoError(p.t, mark.Close())
	}
	var files, size int64
	p.walk(func(_ string, info fs.FileInfo) {
		if info.Mode().IsRegular() {
			files, size = files+1, size+info.Size()
		}
	})
	p.await(fmt.Sprintf("files %d bytes %d", files, size), after)
}

func (p *process) walk(visit func(string, fs.FileInfo)) {
	_ = filepath.Walk(p.root(), func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			visit(path, info)
		}
		return nil
	})
}

func inotifyLimit(t *testing.T, name string, atMost int) int {
	text, err := os.ReadFile("/proc/sys/fs/inotify/" + name)
	require.NoError(t, err)
	limit, err := strconv.Atoi(strings.TrimSpace(string(text)))
	require.NoError(t, err)
	if limit > atMost {
		t.Skipf("%s is %d: too many to reach", name, limit)
	}
	return limit
}
