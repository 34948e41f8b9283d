package reactive

import (
	"cmp"
	"errors"
	"slices"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

// Setup returns the logic of a system that calls fn once each time an entity
// joins the members, and for those present when it starts. One that joins while
// the system is inactive waits for its next turn.
func Setup(members database.Members, fn func(core.Key), options ...Option) app.Logic {
	k := kind{name: "Setup", members: true, setup: true}
	mustHandle(k, fn == nil)
	return newLifecycle(k, members, fn, nil, options)
}

// Teardown returns the logic of a system that calls fn once each time a member
// is about to leave, while its components can be read, and for those that remain
// when the system stops. It does so even while the system is inactive.
func Teardown(members database.Members, fn func(core.Key), options ...Option) app.Logic {
	k := kind{name: "Teardown", members: true, teardown: true}
	mustHandle(k, fn == nil)
	return newLifecycle(k, members, nil, fn, options)
}

// Lifecycle is [Setup] and [Teardown] in one system, which pairs them: teardown
// runs exactly once for each setup, and not for a member that left before its
// setup ran.
//
// Without [AllOrigins], a member that is restored, rewound or arrives counts as
// set up already, since it brings the effects of that with it, and one that is
// taken away by a restore or a rewind is not torn down. See also [Backfill].
func Lifecycle(members database.Members, setup, teardown func(core.Key), options ...Option) app.Logic {
	k := kind{name: "Lifecycle", members: true, setup: true, teardown: true}
	mustHandle(k, setup == nil || teardown == nil)
	return newLifecycle(k, members, setup, teardown, options)
}

// A lifecycle has each member in at most one of marks and the backlog.
type lifecycle struct {
	*reactor
	setup, teardown func(core.Key) // either may be nil

	// plain says that the system has a setup, neither When nor Collect, and is not behind.
	plain bool
	// behind says that teardowns wait for the system's turn, and that no setup may overtake them.
	behind bool

	marks  core.KeyMap[mark] // a member that leaves keeps its entry, which is cheaper than deleting it
	setups mark              // the last that was given
	// Joinings and leavings that wait. Only a joining is filed under its member's
	// key, so that leaving cancels it.
	backlog[database.Event]
	keptQueues []keptQueue
	// The newest leaving that waits for each entity. It is kept only while a journal is
	// open, so that a rewind which brings the member back can take it back.
	leavings map[core.Key]*item[database.Event]
}

// A mark says how far a member has come. From firstSetup on, it counts as set up and is owed the
// teardown, if there is one. The mark is then its place in the order of setups.
type mark uint64

const (
	unmarked mark = iota
	unready       // its condition has not held yet, or it was about to be destroyed
	firstSetup

	// skipped is a bit that is added for a restored member which the setup has never run for.
	skipped mark = 1 << 63
)

// marksSetups reports whether every member that has been set up has a mark.
func (l *lifecycle) marksSetups() bool { return l.teardown != nil || l.backfills }

func (l *lifecycle) setBehind(behind bool) {
	l.behind, l.plain = behind, !behind && l.setup != nil && len(l.conditions) == 0 && !l.collects
}

func (l *lifecycle) markOf(key core.Key) mark {
	if m := l.marks.Get(key); m != nil {
		return *m
	}
	return unmarked
}

func (l *lifecycle) setMark(key core.Key, to mark) {
	l.touch(key)
	m := l.marks.Get(key)
	if m == nil && to == unmarked {
		return
	} else if m == nil {
		m, _ = l.marks.Put(key)
	}
	*m = to
}

func (l *lifecycle) markReady(key core.Key) {
	l.setups++
	l.setMark(key, l.setups)
}

// ready returns the members that are marked as set up, in the order of their setups.
func (l *lifecycle) ready() []core.Key {
	var keys []core.Key
	for key, m := range l.marks.All() {
		if *m >= firstSetup {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b core.Key) int { return cmp.Compare(l.markOf(a)&^skipped, l.markOf(b)&^skipped) })
	return keys
}

func newLifecycle(k kind, members database.Members, setup, teardown func(core.Key), options []Option) app.Logic {
	return system(k, members, options, func(r *reactor) error {
		if len(r.conditions) != 0 && len(r.inputs) == 0 {
			return errors.New("reactive: nothing would make When be asked again: give it the components that it reads")
		}
		l := &lifecycle{reactor: r, setup: setup, teardown: teardown, setups: unready, leavings: map[core.Key]*item[database.Event]{}}
		for _, kept := range r.keeps {
			s, err := kept.newQueue(r.db)
			if err != nil {
				return err
			}
			l.keptQueues = append(l.keptQueues, s)
		}
		if !r.allOrigins { // else its effects are not saved, and a restore sets every member up anew
			if err := (link{reactor: r}).remember(l); err != nil {
				return err
			}
		}
		if r.travels && r.allOrigins {
			return errors.New("reactive: with AllOrigins every arrival is set up anew, so no mark can Travel: leave out one of them")
		}
		r.work, r.packMember, r.lifecycle = l, l.pack, l
		r.atStop(l.finish)
		for _, input := range r.inputs {
			holders := groups.New(r.db, groups.With(input))
			r.atStop(holders.Release)
			for _, stream := range []*core.Stream[database.Event]{input.ChangedKeys(), holders.Added(), holders.Removed()} {
				r.atStop(stream.Subscribe(l.reconsider, r.as()))
			}
		}
		l.setBehind(false)
		r.atStop(r.followMembers(l.handlers()))
		return nil
	})
}

// handlers returns the functions for a member that joins and one that leaves. They begin with
// fast paths for join and leave, for a plain system and an event that is routine.
//
//go:noinline
func (l *lifecycle) handlers() (joined, leaving func(database.Event)) {
	r := l.reactor
	joined = func(e database.Event) {
		m := l.marks.Get(e.Key)
		if !l.plain || !r.isRoutine(e) || m != nil && *m != unmarked || r.db.Doomed(e.Key) {
			l.join(e)
			return
		}
		if !r.scope.Active() {
			l.putOff(e)
			return
		}
		r.actor.Act()
		if l.setup(e.Key); m == nil || l.teardown == nil || r.stopped || r.db.Journal() != nil {
			l.owe(e.Key)
			return
		}
		l.setups++
		*m = l.setups
	}
	leaving = func(e database.Event) {
		m := l.marks.Get(e.Key)
		if !l.plain || !r.isRoutine(e) || m == nil || *m < firstSetup || l.teardown == nil {
			l.leave(e)
			return
		}
		*m = unmarked
		r.actor.Act()
		l.teardown(e.Key)
	}
	return joined, leaving
}

func (l *lifecycle) join(e database.Event) {
	if l.catchUp(); e.Origin == database.Rewound {
		l.undoLeaving(e.Key)
	}
	if !l.travels || !l.unpack(e.Key) {
		l.consider(e)
	}
}

func (l *lifecycle) reconsider(e database.Event) {
	if l.catchUp(); l.markOf(e.Key) == unready {
		l.consider(e)
	}
}

func (l *lifecycle) consider(e database.Event) {
	switch key := e.Key; {
	case !l.qualifies(key):
	case l.setup == nil || !l.wantsOrigin():
		l.owe(key)
	case l.collects || l.behind || !l.scope.Active():
		l.putOff(e)
	default:
		l.setUp(key)
	}
}

// putOff leaves a member's setup for the system's turn.
func (l *lifecycle) putOff(e database.Event) {
	l.touch(sharedEntry)
	l.push(e.Key, database.Event{Key: e.Key, Type: database.Added, Origin: e.Origin})
	l.expectTurn()
}

// qualifies reports whether a member can be set up now, and if it cannot yet,
// leaves it to wait.
func (l *lifecycle) qualifies(key core.Key) bool {
	doomed := l.db.Doomed(key)
	if !doomed && len(l.conditions) == 0 && l.markOf(key) == unmarked {
		return true
	}
	l.setMark(key, unready) // first, so that a condition that panics is asked again
	if doomed || !l.holds(key) {
		return false
	}
	l.setMark(key, unmarked)
	return true
}

// setUp owes no teardown for a setup that panics.
func (l *lifecycle) setUp(key core.Key) {
	l.actor.Act()
	l.setup(key)
	l.owe(key)
}

func (l *lifecycle) owe(key core.Key) {
	switch {
	case l.stopped && l.teardown != nil: // by the setup itself
		l.teardown(key)
	case l.marksSetups():
		l.markReady(key)
	}
}

func (l *lifecycle) leave(e database.Event) {
	l.catchUp()
	key := e.Key
	m := l.markOf(key)
	l.setMark(key, unmarked) // even if it has no mark, since a rewind may bring it back with one
	if l.waiting() && l.has(key) {
		l.touch(sharedEntry)
		l.forget(key)
	}
	switch {
	case m < firstSetup || l.teardown == nil || !l.wantsOrigin():
	case l.collects:
		l.putOffLeaving(e)
	default:
		l.actor.Act()
		l.teardown(key)
	}
}

// putOffLeaving leaves a member's teardown for the system's turn.
func (l *lifecycle) putOffLeaving(e database.Event) {
	l.touch(sharedEntry)
	for _, s := range l.keptQueues {
		s.store(e.Key)
	}
	l.pushLeaving(e)
	l.expectTurn()
}

func (l *lifecycle) pushLeaving(e database.Event) {
	l.setBehind(true)
	if l.push(core.Key{}, e); l.db.Journal() != nil {
		l.leavings[e.Key] = l.last
	}
}

// undoLeaving makes the teardown that waits for a member a rewound one. Only a system
// with [AllOrigins] runs those, and it sets the member up again afterwards.
func (l *lifecycle) undoLeaving(key core.Key) {
	if it := l.leavings[key]; it != nil {
		l.touch(sharedEntry)
		it.value.Origin = database.Rewound
		delete(l.leavings, key)
	}
}

func (l *lifecycle) handleWaiting() {
	if !l.waiting() {
		return
	}
	l.touch(sharedEntry)
	l.drain(func(_ core.Key, e database.Event) {
		l.handle(e.Origin, func() {
			if e.Type == database.Removing {
				l.tearDownLate(e.Key)
			} else if l.qualifies(e.Key) {
				l.setUp(e.Key)
			}
		})
	})
	if l.behind && !l.collects {
		if l.setBehind(false); l.waiting() { // those that joined meanwhile
			l.room.Wake()
		}
	}
}

// tearDownLate runs under the origin of the leaving.
func (l *lifecycle) tearDownLate(key core.Key) {
	delete(l.leavings, key)
	for _, s := range l.keptQueues {
		s.showNext()
	}
	defer func() {
		for _, s := range l.keptQueues {
			s.hide()
		}
	}()
	if l.wantsOrigin() {
		l.teardown(key)
	}
}

// finish runs every teardown that is owed. The world is held throughout, so that
// none takes away what another reads, and each is guarded, so that a panic in one
// does not cost the others theirs.
func (l *lifecycle) finish() {
	guarded := func(teardown func(core.Key), key core.Key) {
		l.scope.Room().Fail(l.db.Guard(func() { teardown(key) }))
	}
	l.db.Hold()
	l.drain(func(_ core.Key, e database.Event) {
		if e.Type == database.Removing {
			l.db.WithOrigin(e.Origin, func() { guarded(l.tearDownLate, e.Key) })
		}
	})
	for _, key := range l.ready() {
		if m := l.marks.Get(key); m != nil && *m != unmarked && l.teardown != nil {
			*m = unmarked
			guarded(l.teardown, key)
		}
	}
	l.marks.Clear()
	l.clear()
	l.db.Release()
}
