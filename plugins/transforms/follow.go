package transforms

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// This file hears of all that can put a world transform out of date, and marks the
// entity as stale. The subscriptions are derived, so a ship that a system has moved
// is marked, and recomputed, before any logic hears that it has changed.

func (s *space[T, W, V, R]) follow() {
	s.tree.ToParent().Graph.Follow(s.onLink)
	s.local.KeyEvents().Subscribe(s.onLocal, core.Derived())
	database.Presence(s.world).Subscribe(s.onWorld, core.Derived())
	database.SubscribeRuns(s.local, func(run database.Run[T]) { s.markWritten(run.Keys) }, core.Derived())
	s.db.History().Subscribe(s.onHistory, core.Derived())
	s.nowAndAfterChange(s.markAll)
}

// nowAndAfterChange calls fn, which reads the world for something that has just
// subscribed. A subscription misses the rest of a change that is under way, so inside
// a callback fn is called again in its turn.
func (s *space[T, W, V, R]) nowAndAfterChange(fn func()) {
	if fn(); s.db.Held() {
		s.later.Call(fn)
	}
}

// mark takes an allocated key, and ignores a dead one. Each entity keeps the stamp
// of its own change, so what a rewind moved is not reported as live just because
// something else has moved since.
func (s *space[T, W, V, R]) mark(key core.Key) {
	if s.stale.forgetLinks(); s.db.Alive(key) {
		s.markLiving(key)
	}
}

func (s *space[T, W, V, R]) markLiving(key core.Key) {
	s.stale.markRelinked(key)
	s.propagation.Request()
}

func (s *space[T, W, V, R]) markWritten(keys []core.Key) {
	s.stale.mark(keys...)
	s.propagation.Request()
}

func (s *space[T, W, V, R]) markAll() {
	for key := range s.db.All() {
		if s.local.Has(key) || s.world.Has(key) {
			s.mark(key)
		}
	}
}

func (s *space[T, W, V, R]) onLink(link database.DirectedLink, what database.EventType) {
	child := link.From
	if what == database.Changed || !s.local.Has(child) {
		return
	}
	if s.orphans.parents.Len() != 0 && (what == database.Added || !s.db.Doomed(child)) {
		s.orphans.remove(child)
	}
	s.markLiving(child)
}

func (s *space[T, W, V, R]) onLocal(e database.Event) {
	if e.Type == database.Removing {
		s.keepForChildren(e.Key)
		return
	}
	s.mark(e.Key)
	if e.Type == database.Removed && s.orphans.parents.Len() != 0 {
		if s.orphans.remove(e.Key); s.db.Alive(e.Key) { // only its transform has gone
			s.orphans.dead.Delete(e.Key)
		}
	}
	if e.Type == database.Removed && s.ownerOf(e.Key) == nil {
		s.unindex(e.Key)
		if !s.clearing {
			s.queue.applied.remove(e.Key)
		}
	}
}

func (s *space[T, W, V, R]) onWorld(e database.Event) {
	switch {
	case e.Type == database.Removed || !s.local.Has(e.Key):
		s.mark(e.Key)
	case s.stale.find(e.Key) == nil && s.ownerOf(e.Key) == nil:
		for _, x := range s.indexes {
			s.review(x, e.Key) // the index may have been made, or joined, while this was queued
		}
	}
}

func (s *space[T, W, V, R]) onHistory(e database.HistoryEvent) {
	s.stale.forgetLinks()
	if e.Step == database.HistoryReplaced && (e.Reason == database.ByRestore || e.Reason == database.ByRewind) {
		s.queue.outdate()
	}
	switch e.Reason {
	case database.ByRestore:
		// The sequences may be the restored ones already, so the old entities leave
		// them alone, and those that are left over go when the new entities are there.
		if s.clearing = e.Step == database.HistoryChanging; !s.clearing {
			s.queue.applied.removeFunc(func(key core.Key) bool { return s.ownerOf(key) == nil && !s.local.Has(key) })
		}
	case database.ByRewind:
		if e.Step == database.HistoryChanging {
			s.followRewoundWorlds()
		}
	case database.ByCascade:
		if e.Step != database.HistoryChanging {
			s.markUnplaced()
		}
	case database.ByImport:
	}
}

// followRewoundWorlds has the world transforms that a rewind puts back recomputed,
// since they may have been out of date at the checkpoint. Tracking their writes has
// a cost, so it lasts only until the next propagation.
func (s *space[T, W, V, R]) followRewoundWorlds() {
	if s.unfollowWorlds == nil {
		s.unfollowWorlds = database.SubscribeRuns(s.world, func(run database.Run[W]) { s.markWritten(run.Keys) }, core.Derived())
		s.propagation.Request()
	}
}

// markUnplaced marks the entities that should gain or lose a world transform. A cascade
// that passes its limits twice drops even the changes that the job has queued.
func (s *space[T, W, V, R]) markUnplaced() {
	for key := range s.db.All() {
		if s.local.Has(key) != s.world.Has(key) {
			s.mark(key)
		}
	}
}
