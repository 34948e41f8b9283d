// Package mailbox carries items from any goroutine to the one that owns a world.
// It is the queue behind core.Hub.Post, a room's inbox, and the items that a
// system receives from an observable.
//
//	var tasks mailbox.Mailbox[func()]
//
//	go tasks.Post(func() { ... }) // from anywhere
//	tasks.Drain(mailbox.Run)      // on the owner's goroutine
//
// A mailbox never blocks and wakes nobody: whoever posts also wakes the owner.
package mailbox

import (
	"errors"
	"sync"
	"sync/atomic"
)

// The reasons why [Mailbox.Post] refuses an item.
var (
	ErrFull   = errors.New("mailbox: full")
	ErrClosed = errors.New("mailbox: closed")
)

// A Mailbox is a queue with any number of senders and one owner. The zero value
// is empty, open and unlimited. Only the owner may call Take and Drain.
type Mailbox[T any] struct {
	// Limit, unless 0, is how many items may wait. Set it before the first Post.
	Limit int

	length atomic.Int64 // len(items), so that finding the mailbox empty takes no lock
	mu     sync.Mutex
	items  []T
	closed bool

	spare []T // the memory of the last Drain, for reuse; the owner's alone
}

// Post adds an item, and reports whether the mailbox was empty until then.
func (m *Mailbox[T]) Post(item T) (first bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.closed:
		return false, ErrClosed
	case m.Limit > 0 && len(m.items) >= m.Limit:
		return false, ErrFull
	}
	m.items = append(m.items, item)
	m.length.Store(int64(len(m.items)))
	return len(m.items) == 1, nil
}

// Len returns how many items wait. Those that a Drain has taken do not count.
func (m *Mailbox[T]) Len() int { return int(m.length.Load()) }

// Close refuses later posts. The items that wait can still be taken.
func (m *Mailbox[T]) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
}

// Take removes and returns the items that wait, oldest first.
func (m *Mailbox[T]) Take() []T {
	m.mu.Lock()
	defer m.mu.Unlock()
	items := m.items
	m.items, m.spare = m.spare, nil
	m.length.Store(0)
	return items
}

// Drain calls fn with each item that waits now, oldest first. Items posted
// meanwhile wait for the next Drain, which fn may call. If fn panics, the items
// that it has not been given go back to the front of the mailbox.
//
// Posting and draining allocate nothing once the mailbox has reached its size.
func (m *Mailbox[T]) Drain(fn func(T)) {
	if m.Len() == 0 {
		return
	}
	items, given := m.Take(), 0
	defer func() {
		m.putBack(items[given:])
		clear(items)
		m.spare = items[:0]
	}()
	for _, item := range items {
		given++
		fn(item)
	}
}

func (m *Mailbox[T]) putBack(items []T) {
	if len(items) == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.items = append(append([]T(nil), items...), m.items...)
	m.length.Store(int64(len(m.items)))
}

// Run calls task. It is the argument of [Mailbox.Drain] for a mailbox of tasks.
func Run(task func()) { task() }
