package bolt_test

// This file simulates a power cut, which drops what a process wrote since it last synced.

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const cannotWatch = "this kernel does not let a process watch its own syncs"

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// cutPower drops what was written since the last sync. A disk may have got to some of it, so in half the cuts each
// such page survives or not by chance. Without syncs that would only wreck the file, which proves less than lost money.
func (b branch) cutPower(t *testing.T) {
	t.Helper()
	synced, err := os.ReadFile(syncedCopy(b.Path))
	if errors.Is(err, fs.ErrNotExist) {
		require.NoError(t, os.RemoveAll(b.Path))
		return
	}
	require.NoError(t, err)
	written, err := os.ReadFile(b.Path)
	require.NoError(t, err)
	const page = 4096
	for at, partly := 0, !b.NoSync && rand.IntN(2) == 0; partly && at+page <= min(len(synced), len(written)); at += page {
		if rand.IntN(2) == 0 {
			copy(synced[at:], written[at:at+page])
		}
	}
	require.NoError(t, os.WriteFile(b.Path, synced, 0o600))
	require.NoError(t, os.WriteFile(syncedCopy(b.Path), synced, 0o600))
}

func syncedCopy(path string) string { return path + ".synced" }

// copyAtEachSync keeps a copy of a file as it was when this process last synced. The kernel holds each of the process's
// fsync and fdatasync calls until the copy is made, so the store runs unchanged and cannot only claim to have synced.
func copyAtEachSync(path string) {
	const equals = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: equals, K: unix.SYS_FSYNC, Jt: 2},
		{Code: equals, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	must(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_TSYNC|unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})))
	if errno != 0 {
		must(fmt.Errorf("%s: %w", cannotWatch, errno))
	}
	go func() {
		for {
			var notice [10]uint64 // a seccomp_notif, which begins with its id
			if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&notice))); errno != 0 {
				continue // a signal came
			}
			if data, err := os.ReadFile(path); err == nil {
				must(os.WriteFile(path+".new", data, 0o600))
				must(os.Rename(path+".new", syncedCopy(path)))
			}
			response := struct {
				id, _    uint64
				_, flags uint32
			}{id: notice[0], flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			// If a signal has interrupted the call meanwhile, this fails and the call comes again.
			_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&response)))
		}
	}()
}
