package commits

// The writer is the goroutine that stores records. It takes all that wait as one batch, so the longer a sync
// takes, the more ticks share the next. A record leaves the queue only when it is durable: after a failure, the
// writer tells the callers, and tries the same records again.

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// pending is a record that is not durable yet.
type pending struct {
	head
	base      *snapshots.Base // of a snapshot, until the writer has encoded it
	delta     []byte          // of a record with visits, until the same
	data      []byte
	size      int      // in the backlog; a snapshot is limited in another way, since only one waits at a time
	changed   []*visit // those whose entries are to be stored
	tick      uint64
	calls     []*call // those that have yet to be answered
	wakesRoom bool    // somebody on the loop wants to hear that it is durable
}

const (
	recordOverhead = 128 // what a record counts for in the backlog, beyond its bytes

	firstPause, longestPause = 10 * time.Millisecond, time.Second // between tries at a store that fails
)

type writer struct {
	log     *Log
	session Session
	wake    chan struct{}
	quit    chan struct{} // nil unless the goroutine has been started and not stopped; the loop's
	done    chan error    // gets the goroutine's last error

	barrier atomic.Pointer[barrier] // nil while calls may run

	mu           sync.Mutex
	queue        []*pending
	bytes        int   // the size of queue
	snapshots    int   // how many are in queue
	failure      error // of the last write
	roomWaits    bool  // the loop has put a record off
	number, tick uint64
	lastSnapshot int // its size
}

// A barrier stands before new calls. They fail if it has an error, and otherwise wait until it is lifted.
type barrier struct {
	err    error
	lifted chan struct{}
}

func (w *writer) start() {
	w.updateBarrier() // there is no other writer of it yet
	quit := make(chan struct{})
	w.quit, w.done = quit, make(chan error, 1)
	go func() { w.done <- w.run(quit) }()
}

func (w *writer) running() bool { return w.quit != nil }

// stop has one last try at the records that wait, and closes the session.
func (w *writer) stop() (err error) {
	if w.running() {
		close(w.quit)
		w.quit, err = nil, <-w.done
	}
	if session := w.session; session != nil {
		if w.session = nil; err == nil {
			return session.Close()
		}
		_ = session.Close() // the failure to write says more
	}
	return err
}

func (w *writer) add(r *pending, urgent bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure != nil {
		answerAll(&r.calls, w.failure)
	}
	if w.queue, w.bytes = append(w.queue, r), w.bytes+r.size; r.IsSnapshot {
		w.snapshots++
	}
	if w.updateBarrier(); urgent || w.full() {
		w.signal()
	}
}

func (w *writer) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *writer) full() bool { return w.bytes >= w.log.backlog }

func (w *writer) updateBarrier() {
	var next *barrier
	if w.failure != nil || w.full() {
		next = &barrier{w.failure, make(chan struct{})}
	}
	if old := w.barrier.Swap(next); old != nil {
		close(old.lifted)
	}
}

func (w *writer) backlog() (full, hasSnapshot bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.full(), w.snapshots != 0
}

func (w *writer) durable() (number, tick uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.number, w.tick
}

func (w *writer) snapshotSize() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lastSnapshot
}

// wakeRoomLater has the room woken after the next write. It returns the store's failure, if it is failing.
func (w *writer) wakeRoomLater() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.roomWaits = len(w.queue) != 0; !w.roomWaits { // that write has just ended
		w.log.wakeRoom()
	}
	return w.failure
}

func (w *writer) run(quit <-chan struct{}) error {
	var retry <-chan time.Time
	for wake, pause, quitting := w.wake, firstPause, false; ; {
		select {
		case <-wake:
		case <-retry:
		case <-quit:
			quitting = true
		}
		switch fatal, err := w.write(); {
		case fatal:
			w.log.room.Fail(w.log.cannot("save", err))
			<-quit
			w.finish(nil, err) // for the records that have come since
			return err
		case quitting:
			return err
		case err != nil:
			wake, retry, pause = nil, time.After(pause), min(2*pause, longestPause)
		default:
			wake, retry, pause = w.wake, nil, firstPause
		}
	}
}

// write stores all the records that wait. An error is fatal if trying again cannot help.
func (w *writer) write() (fatal bool, err error) {
	w.mu.Lock()
	records := slices.Clone(w.queue)
	w.mu.Unlock()
	if len(records) == 0 {
		return false, nil
	}
	defer func() {
		if value := recover(); value != nil { // in a component's own codec, or in the store
			fatal, err = true, core.NewPanicError("the commit log", value)
		}
		if w.finish(records, err) && !fatal {
			w.report(err)
		}
	}()
	ctx, cancel := context.WithTimeout(context.Background(), w.log.timeout)
	defer cancel()
	gate, visits := w.log.gate, latestVisits(records)
	if err := gate.reserveAll(ctx, visits); err != nil {
		return errors.Is(err, snapshots.ErrCorrupt), err
	}
	var batch Batch
	for _, r := range records {
		if err := r.encode(); err != nil {
			return true, err
		}
		if batch.Records = append(batch.Records, Record{r.Number, r.data}); r.IsSnapshot {
			batch.TrimBefore = r.Number
		}
	}
	if err := w.session.Write(ctx, batch); err != nil {
		return errors.Is(err, ErrFenced), err
	}
	err = forEach(visits, func(v *visit) error { return gate.updateEntry(ctx, v) })
	return errors.Is(err, snapshots.ErrCorrupt), err
}

func (p *pending) encode() error {
	if p.data != nil {
		return nil
	}
	data, err := p.begin()
	if err == nil && p.IsSnapshot {
		data, err = p.base.AppendBinary(data)
	}
	if err == nil {
		p.data, p.base, p.delta = seal(append(data, p.delta...)), nil, nil
	}
	return err
}

// finish answers the calls after a write. It reports whether the store has begun or ceased to fail.
func (w *writer) finish(written []*pending, err error) (changed bool) {
	w.mu.Lock()
	changed, w.failure = (err == nil) != (w.failure == nil), err
	wakeRoom := w.roomWaits
	if err != nil {
		written, w.roomWaits = nil, w.roomWaits && !changed
		wakeRoom = wakeRoom && changed
		for _, r := range w.queue {
			answerAll(&r.calls, err)
		}
	} else {
		w.roomWaits = false
	}
	for _, r := range written {
		if w.bytes, w.number, w.tick = w.bytes-r.size, r.Number, r.tick; r.IsSnapshot {
			w.snapshots, w.lastSnapshot = w.snapshots-1, len(r.data)
		}
		wakeRoom = wakeRoom || r.wakesRoom
	}
	w.queue = slices.Delete(w.queue, 0, len(written))
	w.updateBarrier()
	w.mu.Unlock()
	for _, r := range written {
		answerAll(&r.calls, nil)
	}
	if wakeRoom {
		w.log.wakeRoom()
	}
	return changed
}

// report tells of the start and the end of an outage.
func (w *writer) report(err error) {
	l := w.log
	if err == nil {
		l.room.Logger().Info("the commit log's store works again", "world", l.name)
	} else {
		l.report(l.cannot("save", err))
	}
}
