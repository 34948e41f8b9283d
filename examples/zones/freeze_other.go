//go:build !unix

package main

import "os"

// This system has no signal that freezes a process.
var freezeSignal, wakeSignal os.Signal
