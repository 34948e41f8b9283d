package app

// A room's turn is held by the goroutine that is starting, ticking or stopping it,
// which is the one that runs its systems, posts and callbacks. If that goroutine
// calls Close, Do or Advance, it waits for its own turn to end, for ever:
//
//	room.Add("quit", app.Task(func(core.Step) { room.Close() })) // should be room.Stop()
//
// With [Debug] on, the lock notes which goroutine holds it, so those calls can panic
// instead. Go gives a goroutine's id only in a stack trace, which takes about 20
// microseconds; with Debug off, none is taken.

import (
	"bytes"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
)

// A turnLock is a mutex that, when debugging, knows the goroutine that holds it.
type turnLock struct {
	debugging bool
	mu        sync.Mutex
	holder    atomic.Uint64 // a goroutine's id; 0 if the lock is free, or when not debugging
	trace     traceStart    // the holder's scratch space, so that a tick allocates nothing
}

func (t *turnLock) lock() {
	t.mu.Lock()
	t.noteHolder()
}

func (t *turnLock) tryLock() bool {
	if !t.mu.TryLock() {
		return false
	}
	t.noteHolder()
	return true
}

func (t *turnLock) noteHolder() {
	if t.debugging {
		t.holder.Store(t.trace.goroutineID())
	}
}

func (t *turnLock) unlock() {
	if t.debugging {
		t.holder.Store(0)
	}
	t.mu.Unlock()
}

// heldByCaller is always false when not debugging. Any goroutine may call it.
func (t *turnLock) heldByCaller() bool {
	holder := t.holder.Load()
	return holder != 0 && holder == new(traceStart).goroutineID()
}

// A traceStart has space for the start of a stack trace: "goroutine 17 [running]:".
type traceStart [32]byte

// goroutineID returns the id of the calling goroutine, or 0 if the trace has none.
func (t *traceStart) goroutineID() (id uint64) {
	for _, digit := range bytes.TrimPrefix(t[:runtime.Stack(t[:], false)], []byte("goroutine ")) {
		if digit < '0' || digit > '9' {
			break
		}
		id = 10*id + uint64(digit-'0')
	}
	return id
}

// waitsForItself returns the text of the panic for a call that the turn's holder made.
func (r *Room) waitsForItself(call, remedy string) string {
	return fmt.Sprintf("app: %s on the loop of room %q would wait for itself for ever: %s", call, r.name, remedy)
}
