//go:build unix

package main

import (
	"io/fs"
	"os"
	"os/signal"
	"syscall"
)

// identify returns a file's inode, and how many names it has.
func identify(info fs.FileInfo) (id inode, links uint64) {
	stat := info.Sys().(*syscall.Stat_t)
	return inode{uint64(stat.Dev), uint64(stat.Ino)}, uint64(stat.Nlink) //nolint:unconvert // the types differ by system
}

// notifyRepaint relays the signals after which the screen must be drawn again.
func notifyRepaint(c chan<- os.Signal) { signal.Notify(c, syscall.SIGWINCH, syscall.SIGCONT) }
