package main

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestScreen(t *testing.T) {
	p := prepare(t, `for i in $(seq 11); do put $i $i.go; done; put 2048 "$(printf 'x\033[2J\n\377.日本')"`)
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer master.Close()
	raw, err := master.SyscallConn()
	require.NoError(t, err)
	var number int
	require.NoError(t, raw.Control(func(fd uintptr) {
		require.NoError(t, unix.IoctlSetPointerInt(int(fd), unix.TIOCSPTLCK, 0))
		number, err = unix.IoctlGetInt(int(fd), unix.TIOCGPTN)
	}))
	require.NoError(t, err)
	terminal, err := os.OpenFile("/dev/pts/"+strconv.Itoa(number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer terminal.Close()
	p.cmd.Stdout = terminal
	require.NoError(t, p.cmd.Start())

	var all []byte
	plain := strings.NewReplacer("\r", "", eraseLine, "")
	shows := func(want string) {
		t.Helper()
		require.NoError(t, master.SetReadDeadline(time.Now().Add(patience)))
		chunk := make([]byte, 4096)
		for from := len(all); !strings.Contains(plain.Replace(string(all[from:])), want); {
			n, err := master.Read(chunk)
			require.NoError(t, err, "want %q in %q", want, all[from:])
			all = append(all, chunk[:n]...)
		}
	}

	shows("files 12, 2.1 KiB\n\nLargest files\n   2.0 KiB  " + `x\x1b[2J\n\xff.日本` + "\n      11 B  11.go\n")
	p.sh("put 1 3.go")
	shows("       4 B  3.go\n")
	p.sh("rm 11.go")
	shows("       2 B  2.go\n\nBy extension\n   2.0 KiB  .日本\n      56 B  .go" + eraseBelow)
	p.sh("mkdir -p a/b c; put 100 a/b/f; put 20 a/f; put 110 c/f")
	shows("\nLargest directories\n     120 B  a\n     110 B  c\n     100 B  a/b\n\nLargest files\n")
	p.sh("mv a/b c")
	shows("\nLargest directories\n     210 B  c\n     100 B  c/b\n      20 B  a\n\nLargest files\n")
	p.sh("rm -r a c")
	shows("files 11, 2.1 KiB\n\nLargest files\n")

	require.NoError(t, unix.IoctlSetWinsize(int(terminal.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Col: 18, Row: 5}))
	require.NoError(t, p.cmd.Process.Signal(syscall.SIGWINCH))
	shows("   2.0 KiB  …日本" + eraseBelow)

	require.NoError(t, p.cmd.Process.Signal(os.Interrupt))
	shows(leaveScreen)
	require.NoError(t, p.cmd.Wait())
	assert.False(t, bytes.Contains(all, []byte("\x1b[2J")))
}
