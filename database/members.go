package database

import (
	"iter"

	"github.com/shoal-ecs/shoal/core"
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
	byType         eventSources[Event]
	events, replay *core.Source[Event]
}

// DB returns the set's world.
func (s *Streams) DB() *DB { return s.db }

// Name describes the set.
func (s *Streams) Name() string { return s.name }

// String is [Streams.Name].
func (s *Streams) String() string { return s.name }

// Added returns the stream of entities that have joined.
func (s *Streams) Added() *core.Stream[Event] { return s.byType[Added].Stream() }

// Removing returns the stream of entities that are about to leave, and whose
// values can still be read.
func (s *Streams) Removing() *core.Stream[Event] { return s.byType[Removing].Stream() }

// Removed returns the stream of entities that have left.
func (s *Streams) Removed() *core.Stream[Event] { return s.byType[Removed].Stream() }

// Events returns the stream of all three types of event, in order.
func (s *Streams) Events() *core.Stream[Event] { return s.events.Stream() }

// Replay is like [Streams.Events], but each newcomer first gets an [Added] for
// every present member. Inside a loop or a callback, the subscription takes its
// turn in the queue; an observer's starts when the world next settles.
func (s *Streams) Replay() *core.Stream[Event] { return s.replay.Stream() }

// A Feed is the publishing end of a set's [Streams].
type Feed struct {
	streams  Streams
	hooks    [3][]hook // by type, for Publish
	revision uint64    // the hub's when hooks were gathered
}

// NewFeed returns the feed of a set whose present members are yielded by
// members.
func (db *DB) NewFeed(name string, members iter.Seq[core.Key]) *Feed {
	f := &Feed{streams: Streams{
		db: db, name: name,
		byType: newEventSources[Event](db, name),
		events: newPlannedSource[Event](db, name+" events"),
		replay: newPlannedSource[Event](db, name+" events"),
	}}
	f.streams.replay.OnSubscribe(NewDeferred(db, "replay of "+name, func(sub *core.Subscriber[Event]) {
		sub.Start()
		for key := range members {
			db.protect(func() { sub.Deliver(Event{key, Added, db.origin}) })
		}
	}).Call)
	return f
}

// Streams returns the end to give to consumers.
func (f *Feed) Streams() *Streams { return &f.streams }

// Publish tells the subscribers, with the world held, that key is at a stage of
// joining or leaving. A set that [DB.Watch] routes has no need of it.
func (f *Feed) Publish(key core.Key, what EventType) {
	db := f.streams.db
	if revision := db.hub.Revision(); f.revision != revision {
		f.revision = revision
		for what := Added; what <= Removed; what++ {
			p := plan{}
			p.add(f.hooksFor(what), what, always)
			f.hooks[what-Added] = db.arrange(append(p.before, p.after...))
		}
	}
	db.Hold()
	db.notify(f.hooks[what-Added], key, nil)
	db.Release()
}

// Close ends the set's subscriptions and completes its observers.
func (f *Feed) Close() {
	for _, source := range f.streams.byType[Added:] {
		source.Close()
	}
	f.streams.events.Close()
	f.streams.replay.Close()
}

func (f *Feed) hooksFor(what EventType) []hook {
	s := &f.streams
	return plainHooksOf(plainHooksOf(plainHooksOf(nil, s.byType[what]), s.events), s.replay)
}
