package commits

// This file is the loop's half of the log. At the end of each tick it makes a record, and queues that for the
// writer together with the calls that ran in the tick:
//
//	loop     tick 7 ─ record 3    tick 8 ─ record 4    tick 9 ─ record 5
//	writer            write and sync 3, answer its calls ........ write and sync 4 and 5, answer theirs
//
// While the queue is full, the loop makes no records. The recorder then merges those ticks' changes, which
// take at most as much memory as the world has entities.

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/codec"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// A Log is a room's commit log. Any goroutine may call its methods, unless they say otherwise.
type Log struct {
	config
	room    *app.Room
	store   Store
	gate    *Gate // nil without Travel
	inbox   inbox
	writer  writer
	commits *core.Source[Commit]
	posted  atomic.Bool // a call of resume is in the room's inbox

	// The rest is the loop's.
	recorder       *snapshots.Recorder
	tape           tape
	loaded, closed bool
	current        *call                         // the one that is running, or nil
	next           uint64                        // the number of the next record
	calls          []*call                       // those that have run since the last record
	answers        answers                       // of the requests that are remembered
	newAnswers     []*answer                     // those since the last record
	codecs         map[reflect.Type]*codec.Codec // of requests' results
	relays         []*relay                      // see Durable
	published      uint64                        // the last record that commits has told of
	logged         int                           // the bytes of the records since the last snapshot

	// These are the room's Uptime at the last snapshot, urgent record and call of commit.
	snapshotAt, urgentAt, committedAt time.Duration
}

// A Commit says that a tick is durable, and so are all before it.
type Commit struct{ Tick uint64 }

func newLog(room *app.Room, store Store, recorder *snapshots.Recorder, c config) *Log {
	l := &Log{config: c, room: room, store: store, recorder: recorder, next: 1, codecs: map[reflect.Type]*codec.Codec{}}
	l.commits = core.NewSource[Commit](room.DB().Hub(), "commits")
	l.answers = answers{limit: c.remember, byID: map[string]*answer{}}
	l.writer.log, l.writer.wake = l, make(chan struct{}, 1)
	l.writer.barrier.Store(&barrier{lifted: make(chan struct{})})
	l.inbox.runFirst = l.runFirst
	return l
}

func (l *Log) cannot(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("commits: cannot %s world %q: %w", verb, l.name, err)
}

// DurableTick returns the tick of the last record that is durable.
func (l *Log) DurableTick() uint64 {
	_, tick := l.writer.durable()
	return tick
}

// Commits returns the stream that tells, at the end of a later tick, which tick has become durable. It may skip
// ticks. An on-demand room wakes for it if the tick changed an entity or ran a call. It depends on real time, so logic that
// must be deterministic should not subscribe.
func (l *Log) Commits() *core.Stream[Commit] { return l.commits.Stream() }

// Flush makes a record now, and waits until that is durable. It is for the goroutine that owns the world, such as that
// which steps a manual room, and panics inside a loop or a callback.
func (l *Log) Flush(ctx context.Context) error {
	if l.room.Replaying() {
		return nil
	}
	if !l.writer.running() {
		return l.cannot("save", errors.New("the room has not started, or has stopped"))
	}
	if l.room.DB().Held() {
		panic("commits: Flush inside a loop or a callback: give the call to Room.Post")
	}
	if err := l.admit(ctx); err != nil {
		return err
	}
	c := newCall(nil)
	l.calls = append(l.calls, c)
	if l.record(true); l.room.Err() != nil {
		return l.stopped()
	}
	select {
	case err := <-c.outcome:
		return l.cannot("save", err)
	case <-ctx.Done():
		return l.cannot("finish saving", context.Cause(ctx))
	}
}

// begin stores the first snapshot. So all the records that follow a snapshot are from the same program.
func (l *Log) begin(ctx context.Context) {
	l.writer.start()
	if err := l.Flush(ctx); l.room.Err() == nil {
		l.room.Fail(err)
	}
}

// guard fails the room at once if fn, or a subscriber, panics. The room itself would do so only when the system
// has returned, and by then the half-done work would be in a record.
func (l *Log) guard(fn func()) { l.room.Fail(l.room.DB().Guard(fn)) }

// commit ends a tick.
func (l *Log) commit() {
	l.committedAt = l.room.Uptime()
	l.guard(l.publish)
	l.record(false)
}

// commitIfPaused stands in for the system that a paused room does not run. If the room was paused in
// the middle of a tick, that system is still to come.
func (l *Log) commitIfPaused() {
	if l.room.Paused() && l.room.Uptime() == l.committedAt {
		l.commit()
	}
}

// wakeRoom has the loop look at what the writer has done.
func (l *Log) wakeRoom() {
	if l.posted.CompareAndSwap(false, true) && l.room.Post(l.resume) != nil {
		l.posted.Store(false) // the room has stopped, or has much to wake for
	}
}

func (l *Log) resume() {
	l.posted.Store(false)
	l.commitIfPaused()
}

// record queues the changes since the last record. Unless it is forced to, it does not add to a full queue.
func (l *Log) record(force bool) {
	if l.guard(l.room.DB().Settle); l.room.Err() != nil || !l.writer.running() {
		return
	}
	full, hasSnapshot := l.writer.backlog()
	if full && !force {
		l.postpone()
		return
	}
	l.endDestroyed()
	err := snapshots.ErrNeedsBase
	if hasSnapshot || !l.snapshotIsDue() {
		err = l.queueDelta()
	}
	switch {
	case !errors.Is(err, snapshots.ErrNeedsBase):
	case hasSnapshot && !force: // so that at most one copy of the world waits
		l.postpone()
		return
	default:
		err = l.queueSnapshot()
	}
	l.room.Fail(l.cannot("save", err))
}

func (l *Log) endDestroyed() {
	if l.gate != nil {
		l.gate.endDestroyed()
	}
}

// postpone leaves the changes for a later record. The calls wait for that, unless the store is failing.
func (l *Log) postpone() {
	if err := l.writer.wakeRoomLater(); err != nil {
		answerAll(&l.calls, err)
	}
}

func (l *Log) snapshotIsDue() bool {
	return l.every != 0 && l.room.Uptime()-l.snapshotAt >= l.every || l.logged > max(l.leastLog, l.writer.snapshotSize())
}

func (l *Log) queueDelta() error {
	r := &pending{head: head{Number: l.next, Answers: l.newAnswers}, size: recordOverhead}
	var info snapshots.DeltaInfo
	var err error
	if l.gate != nil && len(l.gate.changed) != 0 { // the writer may have to complete a visit, so it encodes the head
		r.visits = l.gate.changed
		r.delta, info, err = l.recorder.AppendDelta(nil)
	} else if r.data, err = r.begin(); err == nil {
		r.data, info, err = l.recorder.AppendDelta(r.data)
		r.data = seal(r.data)
	}
	if err != nil {
		return err
	}
	r.size += len(r.data) + len(r.delta)
	for _, v := range r.visits {
		r.size += len(v.Parcel)
	}
	l.logged += r.size
	l.queue(r, info)
	return nil
}

func (l *Log) queueSnapshot() error {
	base, err := l.recorder.Base()
	if err != nil {
		return err
	}
	l.logged, l.snapshotAt = 0, l.room.Uptime()
	r := &pending{head: head{Number: l.next, IsSnapshot: true, Answers: slices.Clone(l.answers.all)}, base: base, size: recordOverhead}
	if l.gate != nil {
		r.visits = sortedVisits(l.gate.visits)
	}
	l.queue(r, snapshots.DeltaInfo{Entities: true})
	return nil
}

func (l *Log) queue(r *pending, info snapshots.DeltaInfo) {
	relayed := slices.ContainsFunc(l.relays, func(r *relay) bool { return r.awaits(l.next) })
	if l.gate != nil {
		r.changed, l.gate.changed = l.gate.changed, nil
		relayed = relayed || slices.ContainsFunc(r.changed, func(v *visit) bool { return v.Ended })
	}
	matters := info.Entities || len(l.calls) != 0 || relayed
	r.tick, r.calls = l.room.Now().Tick, l.calls
	r.wakesRoom = relayed || matters && (l.commits.Subscribed() || l.commits.Observed())
	l.next, l.calls, l.newAnswers = l.next+1, make([]*call, 0, len(l.calls)), nil
	// An idle room that ticks at a fixed rate changes only its clock, which is not worth a sync for each tick.
	urgent := matters || info.States > 1 || l.room.Pace().OnDemand || l.room.Uptime()-l.urgentAt >= time.Second
	if urgent {
		l.urgentAt = l.room.Uptime()
	}
	l.writer.add(r, urgent)
}

// publish tells subscribers of what has become durable.
func (l *Log) publish() {
	number, tick := l.writer.durable()
	if number == l.published {
		return
	}
	l.published = number
	if len(l.relays) != 0 {
		l.tape.released(tick)
	}
	for _, r := range l.relays {
		r.release(number)
	}
	if l.gate != nil {
		l.gate.publish(number)
	}
	l.tape.committed(Commit{tick})
	l.commits.Publish(Commit{tick})
}

// finish ends the log with a snapshot, which has the components that records leave out.
func (l *Log) finish() {
	if l.guard(l.room.DB().Settle); l.writer.running() && l.room.Err() == nil {
		l.endDestroyed()
		l.room.Fail(l.cannot("save", l.queueSnapshot()))
	}
	l.close()
	l.publish()
}

// close stores the records that wait, and ends the session. It is harmless twice.
func (l *Log) close() {
	l.closed = true
	if err := l.writer.stop(); err != nil && l.room.Err() == nil {
		l.room.Fail(l.cannot("save", err))
	}
	l.recorder.Close()
	answerAll(&l.calls, l.stopped())
	l.inbox.close(l.stopped())
}

// report gives an error to the room's handler. Any goroutine may call it.
func (l *Log) report(err error) {
	if l.room.Post(func() { l.room.DB().Report(err) }) != nil {
		l.room.Logger().Error("commit failed", "error", err)
	}
}

func (l *Log) stopped() error {
	if err := l.room.Err(); err != nil {
		return fmt.Errorf("%w: %w", app.ErrStopped, err)
	}
	return app.ErrStopped
}
