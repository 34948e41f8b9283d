package transforms

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

const defaultQueueLimit = 1 << 16

// The reasons for which [Queue.Push] refuses an update.
var (
	ErrQueueFull = errors.New("transforms: the queue is full")
	ErrNotFinite = errors.New("transforms: the transform holds a NaN or an infinity")
)

// A Queue takes transforms from other goroutines, such as a physics engine's or
// a connection's, and applies them at one point in the tick. Any goroutine may
// call its methods, but for [Queue.Apply].
type Queue[T Transform[T]] struct {
	db     *database.DB
	target target[T]

	mu      sync.Mutex
	waiting []update[T]
	limit   int
	counts  QueueStats
	wake    func()

	inlet  *app.Inlet // nil unless a room applies the queue
	record func([]recordedUpdate[T])

	spare   []update[T]
	applied sequences
}

// target is a space, as its queue sees it.
type target[T any] interface {
	// identify returns the one key by which something is known, or false if there
	// is no such thing.
	identify(core.Key) (core.Key, bool)
	depth(core.Key) int
	apply(core.Key, T) bool
	// forgetAncestors must precede the calls of depth and apply for a list of updates.
	forgetAncestors()
}

type update[T any] struct {
	key       core.Key
	sequence  uint64
	depth     int
	arrival   int
	reset     bool // it is a call of ResetSequence
	outdated  bool // its key is allocated, and from before a restore or a rewind
	transform T
}

// QueueStats says what has become of the updates that a [Queue] accepted. They are
// for monitoring, and are neither saved nor rewound.
type QueueStats struct {
	Applied uint64
	Stale   uint64 // older than the last that was applied to the key
	Unknown uint64 // for nothing, or for an allocated key from before a restore or a rewind
	Refused uint64 // by the key's owner, or beneath a parent that is scaled to nothing
}

// Queue returns the space's queue. Any goroutine may call it.
func (s *Space[T, W, V, R]) Queue() *Queue[T] { return s.queue }

// Push asks that the thing behind a key be given a transform, as by
// [Kine.SetTransform]. The sequence is the sender's clock or counter: an update
// with a lower one than the last applied to that key is dropped. That one is saved
// with the world, so a counter must survive a restart, or else see
// [Queue.ResetSequence].
//
// It never waits. It fails with [ErrQueueFull] or [ErrNotFinite].
func (q *Queue[T]) Push(key core.Key, sequence uint64, t T) error {
	if n := t.numbers(); !n.finite() {
		return ErrNotFinite
	}
	return q.add(update[T]{key: key, sequence: sequence, transform: t})
}

// ResetSequence forgets a key's last sequence, in order with the pushes, so that
// the next may have any. Call it when a sender starts to count anew, after the last
// push of the old count. It never waits, and fails with [ErrQueueFull].
func (q *Queue[T]) ResetSequence(key core.Key) error {
	return q.add(update[T]{key: key, reset: true})
}

func (q *Queue[T]) add(u update[T]) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) >= q.limit {
		return fmt.Errorf("%w: its limit is %d updates", ErrQueueFull, q.limit)
	}
	u.arrival = len(q.waiting)
	q.waiting = append(q.waiting, u)
	if q.wake != nil {
		q.wake()
	}
	return nil
}

// outdate follows a restore or a rewind, which may give an allocated key to something else.
func (q *Queue[T]) outdate() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for i := range q.waiting {
		q.waiting[i].outdated = !q.waiting[i].key.IsForged()
	}
}

// SetLimit sets how many updates may wait. The default is 65,536.
func (q *Queue[T]) SetLimit(updates int) {
	if updates < 1 {
		panic(fmt.Sprintf("transforms: SetLimit(%d): the limit must be at least 1", updates))
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.limit = updates
}

// Stats returns the totals so far.
func (q *Queue[T]) Stats() QueueStats {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.counts
}

// Apply applies what waits. A room does so in each tick; a program without one
// calls it, on the goroutine that owns the world.
//
// Updates to one key go in the order they were pushed. Otherwise parents go
// before their children, so that both end where they were asked to, and then
// keys in their order, so that it does not matter which sender was first.
func (q *Queue[T]) Apply() {
	q.mu.Lock()
	updates := q.waiting
	q.waiting, q.spare = q.spare, nil
	q.mu.Unlock()
	if !q.replayed(updates) {
		q.applyAll(updates)
	}
}

func (q *Queue[T]) applyAll(updates []update[T]) {
	q.target.forgetAncestors()
	var counts QueueStats
	known := updates[:0]
	for _, u := range updates {
		if q.identify(&u) {
			known = append(known, u)
		} else if !u.reset {
			counts.Unknown++
		}
	}
	slices.SortFunc(known, func(a, b update[T]) int {
		return cmp.Or(a.depth-b.depth, a.key.Compare(b.key), a.arrival-b.arrival)
	})
	for _, u := range known {
		switch {
		case u.reset:
			q.applied.remove(u.key)
		case u.sequence < q.applied.last[u.key]:
			counts.Stale++
		case q.write(&u):
			q.applied.set(u.key, u.sequence)
			counts.Applied++
		default:
			counts.Refused++
		}
	}
	q.spare = updates[:0]

	q.mu.Lock()
	defer q.mu.Unlock()
	q.counts.Applied += counts.Applied
	q.counts.Stale += counts.Stale
	q.counts.Unknown += counts.Unknown
	q.counts.Refused += counts.Refused
}

// identify gives an update the one key by which its thing is known, and its depth. It
// reports false if there is no such thing, or if its owner panics under a guard.
func (q *Queue[T]) identify(u *update[T]) (known bool) {
	q.db.Protect(func() {
		if key, ok := q.target.identify(u.key); ok && !u.outdated {
			u.key, u.depth, known = key, q.target.depth(key), true
		}
	})
	return known
}

// write reports false if the update is refused, or if an owner panics under a guard.
func (q *Queue[T]) write(u *update[T]) (ok bool) {
	q.db.Protect(func() { ok = q.target.apply(u.key, u.transform) })
	return ok
}

func (q *Queue[T]) setWake(wake func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.wake = wake; len(q.waiting) != 0 {
		wake()
	}
}
