package reactive

import (
	"errors"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

// Setup returns the logic of a system that calls fn once each time an entity
// joins the members, and for those present when it starts. One that joins while
// the system is inactive waits for its next turn.
func Setup(members database.Members, fn func(core.Key), options ...Option) app.Logic {
	k := kind{name: "Setup", members: true}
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
// taken away by a restore or a rewind is not torn down.
func Lifecycle(members database.Members, setup, teardown func(core.Key), options ...Option) app.Logic {
	k := kind{name: "Lifecycle", members: true, teardown: true}
	mustHandle(k, setup == nil || teardown == nil)
	return newLifecycle(k, members, setup, teardown, options)
}

// A lifecycle has each member in at most one of unready, the backlog and ready.
type lifecycle struct {
	*reactor
	setup, teardown func(core.Key) // either may be nil

	unready map[core.Key]bool // their condition has not held yet, or they were about to be destroyed
	// Joinings and leavings that wait. Only a joining is filed under its member's
	// key, so that leaving cancels it.
	backlog[database.Event]
	ready      backlog[struct{}] // owed a teardown, in the order of their setups
	keptQueues []keptQueue
	// The newest leaving that waits for each entity. It is kept only while a journal is
	// open, so that a rewind which brings the member back can take it back.
	leavings map[core.Key]*item[database.Event]
}

func newLifecycle(k kind, members database.Members, setup, teardown func(core.Key), options []Option) app.Logic {
	return system(k, members, options, func(r *reactor) error {
		if len(r.conditions) != 0 && len(r.inputs) == 0 {
			return errors.New("reactive: nothing would make When be asked again: give it the components that it reads")
		}
		l := &lifecycle{reactor: r, setup: setup, teardown: teardown, unready: map[core.Key]bool{}, leavings: map[core.Key]*item[database.Event]{}}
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
		r.work = l
		r.atStop(l.finish)
		for _, input := range r.inputs {
			holders := groups.New(r.db, groups.With(input))
			r.atStop(holders.Release)
			for _, stream := range []*core.Stream[database.Event]{input.ChangedKeys(), holders.Added(), holders.Removed()} {
				r.atStop(stream.Subscribe(l.reconsider, r.as()))
			}
		}
		r.atStop(members.Replay().Subscribe(l.follow, r.as()))
		return nil
	})
}

func (l *lifecycle) follow(e database.Event) {
	l.catchUp()
	switch e.Type {
	case database.Added:
		if e.Origin == database.Rewound {
			l.undoLeaving(e.Key)
		}
		l.consider(e)
	case database.Removing:
		l.leave(e)
	}
}

func (l *lifecycle) reconsider(e database.Event) {
	if l.catchUp(); l.unready[e.Key] {
		l.consider(e)
	}
}

func (l *lifecycle) consider(e database.Event) {
	switch key := e.Key; {
	case !l.qualifies(key):
	case l.setup == nil || !l.wantsOrigin():
		l.owe(key)
	case l.collects || !l.scope.Active():
		l.push(key, database.Event{Key: key, Type: database.Added, Origin: e.Origin})
		l.expectTurn()
	default:
		l.setUp(key)
	}
}

// qualifies reports whether a member can be set up now, and if it cannot yet,
// leaves it to wait.
func (l *lifecycle) qualifies(key core.Key) bool {
	doomed := l.db.Doomed(key)
	if doomed || len(l.conditions) != 0 {
		l.unready[key] = true // first, so that a condition that panics is asked again
	}
	if doomed || !l.holds(key) {
		return false
	}
	delete(l.unready, key)
	return true
}

// setUp owes no teardown for a setup that panics.
func (l *lifecycle) setUp(key core.Key) {
	l.setup(key)
	l.owe(key)
}

func (l *lifecycle) owe(key core.Key) {
	switch {
	case l.teardown == nil:
	case l.stopped: // by the setup itself
		l.teardown(key)
	default:
		l.ready.push(key, struct{}{})
	}
}

func (l *lifecycle) leave(e database.Event) {
	key := e.Key
	delete(l.unready, key)
	l.forget(key)
	switch {
	case !l.ready.forget(key) || !l.wantsOrigin():
	case l.collects:
		for _, s := range l.keptQueues {
			s.store(key)
		}
		l.pushLeaving(e)
		l.expectTurn()
	default:
		l.teardown(key)
	}
}

func (l *lifecycle) pushLeaving(e database.Event) {
	if l.push(core.Key{}, e); l.db.Journal() != nil {
		l.leavings[e.Key] = l.last
	}
}

// undoLeaving makes the teardown that waits for a member a rewound one. Only a system
// with [AllOrigins] runs those, and it sets the member up again afterwards.
func (l *lifecycle) undoLeaving(key core.Key) {
	if it := l.leavings[key]; it != nil {
		it.value.Origin = database.Rewound
		delete(l.leavings, key)
	}
}

func (l *lifecycle) handleWaiting() {
	l.drain(func(_ core.Key, e database.Event) {
		l.handle(e.Origin, func() {
			if e.Type == database.Removing {
				l.tearDownLate(e.Key)
			} else if l.qualifies(e.Key) {
				l.setUp(e.Key)
			}
		})
	})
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
	l.ready.drain(func(key core.Key, _ struct{}) { guarded(l.teardown, key) })
	clear(l.unready)
	l.clear()
	l.ready.clear()
	l.db.Release()
}
