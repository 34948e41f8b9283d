// Package grow gives a large array its next memory without a long pause.
//
// Doubling an array of 100 MB takes some hundred milliseconds, nearly all of it in the kernel, which
// maps and zeroes each page as it is first written. So when an array is getting full, a goroutine
// allocates the next one and writes to its pages. The owner asks after each [Step] elements whether
// that is ready, and then only has to copy.
package grow

import (
	"math"
	"runtime"
	"sync"
	"time"
)

const (
	// Step is how many elements may be added between two calls of [Ahead.Poll].
	Step = 2048

	// minBytes is the size below which an array simply doubles when it is full.
	minBytes = 4 << 20
	// pieceBytes is how much [Touch] writes at a time.
	pieceBytes = 256 << 10
	// waitPerByte is how long the owner waits for each byte that it adds while the next array is being
	// made. That keeps a fast owner from running out of room, and spreads the wait evenly.
	waitPerByte = 16 * time.Nanosecond
)

// A Pool is the goroutines that make arrays for one world. With a nil Pool, nothing grows ahead.
type Pool struct{ running sync.WaitGroup }

// Wait waits for the goroutines to end.
func (p *Pool) Wait() {
	if p != nil {
		p.running.Wait()
	}
}

// Start returns the length from which an array should be polled: some eighths of its capacity.
// Arrays that fill up together should use different eighths, so that they are not copied in one tick.
func (p *Pool) Start(capacity, elementBytes, eighths int) int {
	if p == nil || capacity*elementBytes < minBytes {
		return math.MaxInt
	}
	return capacity / 8 * eighths
}

// An Ahead makes one array at a time. The zero Ahead is making none.
type Ahead struct{ ready chan func() }

// Poll has prepare called on another goroutine, unless one is at work already, and waits for it
// briefly. prepare must touch nothing but its new array. It returns the function that puts that
// array to use, which a later Poll, or this one, calls.
func (a *Ahead) Poll(p *Pool, elementBytes int, prepare func() (use func())) {
	if a.ready == nil {
		ready := make(chan func(), 1)
		a.ready = ready
		p.running.Go(func() { ready <- prepare() })
	}
	select {
	case use := <-a.ready:
		a.ready = nil
		use()
	case <-time.After(time.Duration(Step*elementBytes) * waitPerByte):
	}
}

// Touch has write called for the first n elements of a new array, a piece at a time. Clearing
// memory cannot be preempted, so one long call would hold up the start of a garbage collection,
// and with it every goroutine.
func Touch(n, elementBytes int, write func(first, count int)) {
	piece := max(pieceBytes/elementBytes, 1)
	for first := 0; first < n; first += piece {
		write(first, min(piece, n-first))
		runtime.Gosched()
	}
}

// Next returns the length at which to come back: to poll, or else because the array is full.
func Next(length, start, capacity int) int { return min(max(start, length+Step), capacity) }
