package core

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal-ecs/shoal/internal/mailbox"
)

// closeGrace is how long observers get to read what is left when their stream
// ends. Without a limit, one that has stopped reading would keep a goroutine.
const closeGrace = time.Second

// A Hub is what the streams of one world share. Every database has one; only
// plugins that publish streams of their own, or run the loop, need to touch it.
//
// Its methods are for the goroutine that owns the world, unless they say
// otherwise.
type Hub struct {
	log      *slog.Logger
	revision atomic.Uint64
	full     atomic.Uint64 // counts calls of Revise
	sequence atomic.Uint64 // numbers subscribers
	protect  func(func())  // runs each subscriber of a Source, trace hook and posted task

	ranks   uint64 // counts calls of SetRank
	running *Actor
	tracer

	registry   registry
	fellBehind atomic.Uint64

	batching int
	filled   []*observer // observers with events not yet sent

	posted taskMailbox // tasks left for the owner by other goroutines

	pumps     sync.WaitGroup
	mu        sync.Mutex
	wakes     []*func() // replaced, never changed
	observers map[*observer]struct{}
	pipelines map[<-chan struct{}]string // for each Pipe at work: what closes as it ends, and its stream's name
	closed    bool
}

// NewHub returns a hub that logs the observers that it ends to log or, if that
// is nil, to [slog.Default].
func NewHub(log *slog.Logger) *Hub {
	return &Hub{log: cmp.Or(log, slog.Default()), protect: func(fn func()) { fn() }}
}

// SetProtector has the subscribers of [Source.Publish], trace hooks and posted tasks called
// through protect. A database sets its own, so that under a guard, one that panics spoils
// no other.
func (h *Hub) SetProtector(protect func(fn func())) { h.protect = protect }

// Revision changes when an order of subscribers worked out earlier may have
// become wrong: when an actor changes rank, when tracing starts or stops, and
// on [Hub.Revise] and [Hub.ReviseSubscriptions].
func (h *Hub) Revision() uint64 { return h.revision.Load() }

// Revise changes the revision. Any goroutine may call it.
func (h *Hub) Revise() {
	h.full.Add(1) // first, so that whoever sees the new revision sees this too
	h.revision.Add(1)
}

// ReviseSubscriptions changes the revision because somebody has come to one stream, or has
// left it. What was worked out for other streams is still right. Any goroutine may call it.
func (h *Hub) ReviseSubscriptions() { h.revision.Add(1) }

// FullRevision is like [Hub.Revision], but does not change on [Hub.ReviseSubscriptions].
func (h *Hub) FullRevision() uint64 { return h.full.Load() }

// Flush sends each observer the events published since the last flush, as one
// batch, except within [Hub.Batch].
func (h *Hub) Flush() {
	h.Admit()
	if h.batching > 0 {
		return
	}
	for _, observer := range h.filled {
		observer.flush()
	}
	clear(h.filled)
	h.filled = h.filled[:0]
}

// Batch calls fn, holds back the flushes within it, and then flushes. It is how an
// app settles many times in a tick and still sends one batch. Calls nest.
func (h *Hub) Batch(fn func()) {
	h.batching++
	returned := false
	defer func() {
		h.batching = max(h.batching-1, 0) // Close may have undone it already
		if returned {
			h.Flush()
		}
	}()
	fn()
	returned = true
}

// Admit runs what other goroutines have posted, such as the [Source.OnSubscribe]
// hooks of new observers. Flushing does so too. Under a guard, a task that panics
// does not stop the others. Without one, those behind it wait for the next call.
func (h *Hub) Admit() {
	if posted := mailboxOf(h); posted.Len() > 0 {
		posted.Drain(h.protect)
	}
}

// OnArrival has wake called, on any goroutine, when there is work for [Hub.Admit],
// until stop is called. A loop that sleeps uses it. It must not block.
func (h *Hub) OnArrival(wake func()) (stop func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.wakes = append(slices.Clip(h.wakes), &wake)
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.wakes = slices.DeleteFunc(slices.Clone(h.wakes), func(other *func()) bool { return other == &wake })
	}
}

// Post has task called on the goroutine that owns the world, at the next
// [Hub.Admit], and wakes a loop that sleeps. Any goroutine may call it. Posts
// are not limited, so keep at most a few waiting.
func (h *Hub) Post(task func()) {
	_, _ = mailboxOf(h).Post(task) // it has no limit, and is never closed
	h.mu.Lock()
	wakes := h.wakes
	h.mu.Unlock()
	for _, wake := range wakes {
		(*wake)()
	}
}

// Close sends the last batches, completes every observer and waits for their
// goroutines. A reader that has not caught up within a second is ended with
// [ErrBehind]. Within that same second it waits for the sinks of [Pipe], so that a
// program which then exits has had their last items. Closing twice is harmless.
func (h *Hub) Close() {
	h.batching = 0
	h.Flush()
	h.mu.Lock()
	h.closed = true
	for observer := range h.observers {
		observer.finish()
	}
	pipelines := h.pipelines
	h.pipelines = nil
	h.mu.Unlock()
	h.awaitPipelines(pipelines)
	h.pumps.Wait()
}

// awaitPipelines does not stop one that takes too long: its owner may be waiting for it.
func (h *Hub) awaitPipelines(pipelines map[<-chan struct{}]string) {
	ctx, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	for ended, stream := range pipelines {
		select {
		case <-ended:
		case <-ctx.Done():
		}
		select {
		case <-ended:
		default:
			h.log.Warn("a pipeline is still running after its world has closed: call its Wait before the program exits",
				"stream", stream, "waited", closeGrace)
		}
	}
}

// trackPipeline has Close wait until ended is closed, unless untrack has been called.
func (h *Hub) trackPipeline(ended <-chan struct{}, stream string) (untrack func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.pipelines == nil {
		h.pipelines = map[<-chan struct{}]string{}
	}
	h.pipelines[ended] = stream
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.pipelines, ended)
	}
}

// register counts an observer's goroutine, unless the hub has closed.
func (h *Hub) register(o *observer) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return false
	}
	if h.observers == nil {
		h.observers = map[*observer]struct{}{}
	}
	h.observers[o] = struct{}{}
	h.pumps.Add(1)
	return true
}

func (h *Hub) unregister(o *observer) {
	h.mu.Lock()
	delete(h.observers, o)
	h.mu.Unlock()
	h.pumps.Done()
}

// taskMailbox is a mailbox without its methods. Every package that uses a Hub would compile
// those again if a field or a method of Hub named the generic type.
type taskMailbox mailbox.Mailbox[func()]

func mailboxOf(h *Hub) *mailbox.Mailbox[func()] { return (*mailbox.Mailbox[func()])(&h.posted) }
