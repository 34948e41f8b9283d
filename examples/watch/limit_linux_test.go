package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const (
	asHolder     = "WATCH_TEST_HOLD" // the directory whose files the holder watches
	holderFiles  = 4096
	holderQueues = 100
)

// The limit is per user, so it is reached as one that nothing else runs as.
func TestWatchLimit(t *testing.T) {
	if dir := os.Getenv(asHolder); dir != "" {
		holdAllWatches(t, dir)
		return
	}
	if os.Getuid() != 0 {
		t.Skip("needs root, to become another user")
	}
	inotifyLimit(t, "max_user_watches", holderFiles*holderQueues)
	p := prepare(t, fmt.Sprintf("mkdir $B/held; cd $B/held; seq %d | xargs touch", holderFiles))
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 61234, Gid: 61234}}

	holder := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^TestWatchLimit$")
	holder.Env = append(os.Environ(), asHolder+"="+filepath.Join(p.base, "held"))
	holder.SysProcAttr = p.cmd.SysProcAttr
	release, err := holder.StdinPipe()
	require.NoError(t, err)
	out, err := holder.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, holder.Start())
	defer func() { release.Close(); _ = holder.Wait() }()
	line, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "full\n", line)

	p.start()
	require.Empty(t, <-p.lines, "totals that would not be kept true")
	assert.Equal(t, 1, p.wait())
	assert.Equal(t, "watch: cannot follow "+p.root()+": the watch limit is reached: "+
		"raise the sysctl fs.inotify.max_user_watches, choose a smaller tree, or use -once\n", p.stderr.String())
}

// holdAllWatches keeps them until its standard input ends.
func holdAllWatches(t *testing.T, dir string) {
	t.Chdir(dir)
	for range holderQueues + 1 {
		queue, err := unix.InotifyInit1(0)
		require.NoError(t, err)
		for i := range holderFiles {
			if _, err := unix.InotifyAddWatch(queue, strconv.Itoa(i+1), unix.IN_MODIFY); err != nil {
				require.ErrorIs(t, err, unix.ENOSPC)
				fmt.Println("full")
				_, _ = io.Copy(io.Discard, os.Stdin)
				return
			}
		}
	}
}
