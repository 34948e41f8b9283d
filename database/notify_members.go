package database

import (
	"iter"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
)

// Members is a live set of entities with its streams: a group, or anything else
// that can drive a system or a view. To implement it, embed the [Streams] of a
// [Feed].
type Members interface {
	DB() *DB
	Name() string
	Count() int
	Contains(key core.Key) bool
	// All yields the members, in a deterministic order, with the world held.
	All() iter.Seq[core.Key]

	Added() *core.Stream[Event]
	Removing() *core.Stream[Event]
	Removed() *core.Stream[Event]
	Events() *core.Stream[Event]
	Replay() *core.Stream[Event]
}

// Streams tells of the entities that join and leave a set. Its methods are safe
// on any goroutine.
type Streams struct {
	db             *DB
	name           string
	byType         eventSources
	events, replay *core.AnySource
}

// DB returns the set's world.
func (s *Streams) DB() *DB { return s.db }

// Name describes the set.
func (s *Streams) Name() string { return s.name }

// String is [Streams.Name].
func (s *Streams) String() string { return s.name }

// Added returns the stream of entities that have joined.
func (s *Streams) Added() *core.Stream[Event] { return eventsOf(s.byType[Added]) }

// Removing returns the stream of entities that are about to leave, and whose
// values can still be read.
func (s *Streams) Removing() *core.Stream[Event] { return eventsOf(s.byType[Removing]) }

// Removed returns the stream of entities that have left.
func (s *Streams) Removed() *core.Stream[Event] { return eventsOf(s.byType[Removed]) }

// Events returns the stream of all three types of event, in order.
func (s *Streams) Events() *core.Stream[Event] { return eventsOf(s.events) }

// Replay is like [Streams.Events], but each newcomer first gets an [Added] for
// every present member. Inside a loop or a callback, the subscription takes its
// turn in the queue; an observer's starts when the world next settles.
func (s *Streams) Replay() *core.Stream[Event] { return eventsOf(s.replay) }

// A Feed is the publishing end of a set's [Streams].
type Feed struct {
	streams      Streams
	topic        topic
	plans        [Removed + 1]*plan // by type, for Publish
	dependencies dependencies       // of plans
	postponed    slots.Map          // notices.pushed after each slot's last event that was put off
}

// NewFeed returns the feed of a set whose present members are yielded by
// members.
func (db *DB) NewFeed(name string, members iter.Seq[core.Key]) *Feed {
	f := new(Feed)
	revise := func() { f.topic.revise(db.hub) }
	f.streams = Streams{
		db: db, name: name,
		byType: newEventSources(db.hub, name, revise),
		events: newSource(db.hub, name+" events", revise),
		replay: newSource(db.hub, name+" events", revise),
	}
	replay := func(sub *core.AnySubscriber) {
		sub.Start()
		handler := sub.Handler().(func(Event))
		outer := db.deriving
		db.deriving = sub.IsDerived() // whoever it was that subscribed it
		for key := range members {
			db.Protect(func() { sub.Run(func() { handler(Event{key, Added, db.origin}) }) })
		}
		db.deriving = outer
	}
	// A newcomer whose replay a runaway cascade drops would otherwise never start.
	later := func(sub *core.AnySubscriber) { db.AtSettle("replay of "+name, func() { replay(sub) }) }
	toLogic := NewDeferred(db, "replay of "+name, replay).OnDrop(later)
	toDerived := NewDeferred(db, "replay of "+name, replay).OnDrop(later).Derived()
	f.streams.replay.OnSubscribe(func(sub *core.AnySubscriber) {
		if sub.IsDerived() {
			toDerived.Call(sub)
		} else {
			toLogic.Call(sub)
		}
	})
	db.hub.Revise() // a watcher may now route moves to the set
	return f
}

// Streams returns the end to give to consumers.
func (f *Feed) Streams() *Streams { return &f.streams }

// Publish tells the subscribers, with the world held, that key is at a stage of
// joining or leaving. A set that [DB.Watch] routes has no need of it.
//
// If derived code calls it, logic hears of [Added] and [Removed] once derived state has caught
// up, as with an [Emitter]. [Removing] is never put off, because the entity must still be a member.
func (f *Feed) Publish(key core.Key, what EventType) {
	db := f.streams.db
	if db.mode != 0 {
		defer db.enter().leave()
	}
	hooks := &f.plan(what).hooks
	derived, logic := hooks[derivedAfter], hooks[logicAfter]
	if what == Removing {
		derived, logic = hooks[derivedBefore], hooks[logicBefore]
	}
	outer := db.deriving
	db.held++
	if what == Removing {
		if f.hasPostponed(key) {
			db.deliverPostponed()
		}
	} else if len(logic) != 0 && (outer || len(derived) != 0) {
		for i := range logic {
			db.postpone(notice{hook: (*[1]hook)(logic[i:]), key: key})
		}
		if !key.IsForged() {
			*f.postponed.At(key.Slot()) = db.notifier.postponed.pushed
		}
		logic = nil
	}
	if len(derived) != 0 {
		db.deriving = true
		db.notify(derived, key, nil)
		db.deriving = outer
	}
	if len(logic) != 0 || !outer && len(derived) != 0 { // an event that nobody hears leaves the postponed ones their turn
		db.notifyLogic(logic, key)
	}
	db.release()
}

// Flush tells logic now of any event about key that [Feed.Publish] has put off, and of the others
// that wait. A set calls it before an entity joins, in case that has only just left: whoever hears
// [Removed] must find it gone. Publish does the same for [Removing].
func (f *Feed) Flush(key core.Key) {
	if db := f.streams.db; f.hasPostponed(key) {
		db.Hold()
		db.deliverPostponed()
		db.Release()
	}
}

func (f *Feed) hasPostponed(key core.Key) bool {
	return f.streams.db.notifier.postponed.holds(f.postponed.Get(key.Slot()))
}

func (f *Feed) plan(what EventType) *plan {
	db := f.streams.db
	if f.dependencies.changed(db.hub) {
		f.dependencies.reset(db.hub)
		f.dependencies.add(&f.topic)
		clear(f.plans[:])
	}
	if f.plans[what] == nil {
		p := new(plan)
		p.add(f.hooksFor(what), what, always)
		for _, hooks := range p.hooks {
			db.arrange(hooks)
		}
		f.plans[what] = p
	}
	return f.plans[what]
}

// Close ends the set's subscriptions and completes its observers, once they have been told
// all that was published.
func (f *Feed) Close() {
	f.streams.db.afterPostponed(func() {
		for _, source := range f.streams.byType[Added:] {
			source.Close()
		}
		f.streams.events.Close()
		f.streams.replay.Close()
	})
}

func (f *Feed) hooksFor(what EventType) []hook {
	s := &f.streams
	return appendHooks(nil, asEvents, s.byType[what], s.events, s.replay)
}
