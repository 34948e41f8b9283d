//go:build !unix

package main

import (
	"io/fs"
	"os"
)

// identify cannot tell hard links from other files here.
func identify(fs.FileInfo) (id inode, links uint64) { return inode{}, 1 }

// notifyRepaint has no signal to relay here: a new size shows at the next change.
func notifyRepaint(chan<- os.Signal) {}
