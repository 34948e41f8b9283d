//go:build unix

package main

import (
	"os"
	"syscall"
)

var freezeSignal, wakeSignal os.Signal = syscall.SIGSTOP, syscall.SIGCONT
