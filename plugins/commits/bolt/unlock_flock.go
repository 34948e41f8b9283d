//go:build unix && !aix

package bolt

import (
	"os"

	"golang.org/x/sys/unix"
)

// unlock is for a file that bbolt panicked on as it opened it. The mapping that it leaves would keep the lock.
func unlock(file *os.File) { _ = unix.Flock(int(file.Fd()), unix.LOCK_UN) }
