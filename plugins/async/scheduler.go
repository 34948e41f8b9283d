package async

// This file has all that happens on the loop. A member goes through these steps:
//
//	joins -> queued -> attempt in progress -> applied
//	           ^               |
//	           +-- backing off +              (it failed, and has a retry left)
//
// To leave or to restart, a member is withdrawn from whichever step it is in. Its attempt is then
// cancelled and marked stale, but stays in scheduler.attempts until it ends. The member is queued
// again only after that, so that two attempts for one entity do not overlap.

import (
	"container/heap"
	"container/list"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

const notInHeap = -1

type member struct {
	key       core.Key
	failures  int           // of its attempts since it joined or restarted
	queued    *list.Element // nil unless it is in scheduler.queue
	heapIndex int           // in scheduler.backoffs, or notInHeap
	retryAt   time.Duration // in the room's uptime, which a restore does not move
}

// A scheduler is one run of a pool's system, from its start to its stop.
type scheduler struct {
	pool    *Pool
	scope   *app.Scope
	db      *database.DB
	clone   func(pointer any) // of an input; nil if assignment is enough
	mailbox mailbox
	tape    tape

	members  map[core.Key]*member
	queue    list.List // of the *member that wait for a worker, oldest first
	backoffs backoffQueue
	attempts map[core.Key]*attempt // in progress, stale ones included
	busy     int                   // workers: the attempts in progress, and abandoned ones that have not returned
	undone   []core.Key            // members that a rewind or a restore has made begin again

	inTurn, stopped bool
}

func newScheduler(p *Pool, scope *app.Scope, clone func(any)) *scheduler {
	s := &scheduler{
		pool: p, scope: scope, db: scope.Room().DB(), clone: clone, mailbox: mailbox{scope: scope},
		members: map[core.Key]*member{}, attempts: map[core.Key]*attempt{},
	}
	s.startTape()
	// As derived state, these subscribers miss nothing while the system is inactive.
	scope.Defer(p.members.Replay().Subscribe(s.follow, core.Derived()))
	scope.Defer(s.db.History().Subscribe(s.followHistory, core.Derived()))
	restart := func(e database.Event) { s.restart(e.Key) }
	for _, input := range p.inputs {
		scope.Defer(input.ChangedKeys().Subscribe(restart, core.Derived()))
		scope.Defer(database.Presence(input).Subscribe(restart, core.Derived()))
	}
	return s
}

func (s *scheduler) follow(e database.Event) {
	switch e.Type {
	case database.Added:
		m := &member{key: e.Key, heapIndex: notInHeap}
		s.members[e.Key] = m
		s.enqueue(m)
	case database.Removing:
		if m := s.members[e.Key]; m != nil {
			s.withdraw(m)
			delete(s.members, e.Key)
		}
		s.pool.running.beginRemoval(e.Key)
	default:
		s.pool.running.remove(e.Key)
	}
}

func (s *scheduler) followHistory(e database.HistoryEvent) {
	if e.Step != database.HistoryChanging || e.Reason != database.ByRestore && e.Reason != database.ByRewind {
		return
	}
	if e.Reason == database.ByRestore { // a set need not tell of a key that is a member before and after
		s.undone = append(s.undone, slices.SortedFunc(maps.Keys(s.members), core.Key.Compare)...)
	}
	if len(s.members) != 0 { // the room's clock is about to jump, so the alarm must be set again
		s.scope.Wake()
	}
}

// restartOnRewind has a member's work begin again if the world is rewound to before now.
func (s *scheduler) restartOnRewind(key core.Key) {
	if journal := s.db.Journal(); journal != nil {
		journal.OnRewind(func() { s.undone = append(s.undone, key) })
	}
}

func (s *scheduler) restart(key core.Key) {
	if m := s.members[key]; m != nil && m.queued == nil {
		s.withdraw(m)
		m.failures = 0
		s.enqueue(m)
	} else if m != nil { // it keeps its place in the queue
		m.failures = 0
	}
}

// enqueue does nothing while a stale attempt for the member is in progress: conclude calls it again.
func (s *scheduler) enqueue(m *member) {
	if s.attempts[m.key] != nil {
		return
	}
	m.queued = s.queue.PushBack(m)
	if !s.inTurn && s.busy < s.pool.workers {
		s.scope.Wake()
	}
}

func (s *scheduler) withdraw(m *member) {
	if m.queued != nil {
		s.queue.Remove(m.queued)
		m.queued = nil
	}
	if m.heapIndex != notInHeap {
		heap.Remove(&s.backoffs, m.heapIndex)
	}
	if a := s.attempts[m.key]; a != nil {
		a.stale = true
		a.cancel()
	}
}

func (s *scheduler) takeTurn() {
	s.inTurn = true
	defer func() { s.inTurn = false }()
	s.tape.inlet.Replay() // in a replay the mailbox stays empty
	for _, r := range s.mailbox.take() {
		s.restartUndone()
		s.record(r)
		s.receive(r)
	}
	s.restartUndone()
	room := s.scope.Room()
	for len(s.backoffs) != 0 && s.backoffs[0].retryAt <= room.Uptime() {
		s.enqueue(heap.Pop(&s.backoffs).(*member))
	}
	for s.queue.Len() != 0 && s.busy < s.pool.workers && !s.stopped {
		s.begin(s.queue.Front().Value.(*member))
	}
	if len(s.backoffs) != 0 {
		s.scope.WakeAt(room.Now().Elapsed + s.backoffs[0].retryAt - room.Uptime())
	}
}

func (s *scheduler) restartUndone() {
	for _, key := range s.undone {
		s.restart(key)
	}
	s.undone = nil
}

// begin starts an attempt for a queued member.
func (s *scheduler) begin(m *member) {
	s.withdraw(m)
	s.db.Hold()
	if run := s.pool.prepare(m.key, s.clone); !s.stopped {
		s.restartOnRewind(m.key)
		if s.scope.Room().Replaying() {
			s.attempts[m.key] = replayedAttempt(m.key)
		} else {
			s.attempts[m.key] = s.mailbox.launch(m.key, s.pool.timeout, run)
		}
		s.busy++
		s.pool.running.add(m.key)
	}
	s.db.Release()
}

func (s *scheduler) receive(r report) {
	if !r.abandoned {
		s.busy--
	}
	if s.stopped || s.attempts[r.key] != r.attempt { // only an attempt's first report counts
		return
	}
	if r.abandoned {
		s.warnAbandoned(r.key)
	}
	s.db.Hold()
	s.pool.running.remove(r.key)
	delete(s.attempts, r.key)
	if m := s.members[r.key]; m != nil && !s.stopped {
		s.conclude(m, r)
	}
	s.db.Release()
	if !s.db.Held() {
		s.db.Settle() // what this result has changed may make the next one stale
	}
}

// conclude decides what follows an attempt: a fresh start, a retry, or the result.
func (s *scheduler) conclude(m *member, r report) {
	if r.stale {
		s.enqueue(m)
		return
	}
	attempts := m.failures + 1
	if r.err != nil {
		m.failures++
		if wait, ok := s.pool.retryAfter(m.failures, r.err); ok {
			room := s.scope.Room()
			room.Logger().Info("an attempt failed, and will be retried",
				"system", s.scope.Actor().Name(), "entity", m.key, "attempt", attempts, "wait", wait, "error", r.err)
			m.retryAt = room.Uptime() + wait
			heap.Push(&s.backoffs, m)
			return
		}
	}
	s.restartOnRewind(m.key)
	s.pool.apply(Result[any]{m.key, r.value, r.err, attempts})
}

func (s *scheduler) warnAbandoned(key core.Key) {
	s.scope.Room().Logger().Warn("a cancelled attempt has not returned, and is abandoned: make the work heed its context",
		"system", s.scope.Actor().Name(), "entity", key, "waited", grace)
}

// stop waits for the attempts, which the scope's context has cancelled.
func (s *scheduler) stop() {
	s.stopped = true
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	for _, key := range slices.SortedFunc(maps.Keys(s.attempts), core.Key.Compare) {
		returned := s.attempts[key].returned
		select {
		case <-returned:
		case <-ctx.Done():
		}
		select {
		case <-returned:
		default:
			s.warnAbandoned(key)
		}
		s.pool.running.remove(key)
	}
}
