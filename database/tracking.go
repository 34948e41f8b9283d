package database

import (
	"slices"
	"sync"

	"github.com/shoal-ecs/shoal/core"
)

// Writes are tracked apart for two audiences, so that an observer, which comes
// and goes with goroutine timing, cannot alter what a subscriber sees.
type audience int

const (
	subscribers audience = iota
	observers
	audiences
)

// trackedByJournal is the bit of component.tracked after those of the audiences.
const trackedByJournal uint32 = 1 << audiences

// tracking is a component's record of the values written since it last settled.
type tracking struct {
	written     [audiences]writtenSet
	writer      *core.Actor // the last, for blame
	changedKeys *core.Source[Event]
	mu          sync.Mutex // orders updates of component.tracked
}

// A writtenSet lists entities in the order they were first written. An entity is
// in it if its slot's index leads to its key, so the index is never cleared.
type writtenSet struct {
	index      slotMap
	entries    []written
	delivering []written // the entries of the round under way
}

type written struct {
	key    core.Key
	cause  core.SpanID
	origin Origin
}

type changeSource interface {
	Subscribed() bool
	Observed() bool
	OnActivity(hook func())
}

// trackFor keeps c.tracked in step with who listens to sources.
func (c *component) trackFor(sources ...changeSource) {
	update := func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		tracked := c.tracked.Load() & trackedByJournal
		for _, source := range sources {
			if source.Subscribed() {
				tracked |= 1 << subscribers
			}
			if source.Observed() {
				tracked |= 1 << observers
			}
		}
		c.tracked.Store(tracked)
		c.db.hub.Revise()
	}
	for _, source := range sources {
		source.OnActivity(update)
	}
}

func (c *component) journaled() bool { return c.tracked.Load()&trackedByJournal != 0 }

func (c *component) setJournaled(journaled bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if journaled {
		c.tracked.Or(trackedByJournal)
	} else {
		c.tracked.And(^trackedByJournal)
	}
	c.db.hub.Revise()
}

// Tracked reports whether anybody wants the component's changes. If not, there
// is no need to mark writes.
func (c *face) Tracked() bool { return c.tracked.Load() != 0 }

// unwatched reports whether a write needs no call of touch.
func (c *component) unwatched() bool { return c.tracked.Load()|c.db.shared == 0 }

// touch must precede each write to the value of a living entity.
func (c *component) touch(key core.Key) { c.touchAll([]core.Key{key}) }

func (c *component) touchAll(keys []core.Key) { c.touchFor(c.tracked.Load(), keys) }

// touchFor notes writes for the audiences whose bits are set in tracked.
func (c *component) touchFor(tracked uint32, keys []core.Key) {
	db := c.db
	db.mustOwn()
	if tracked&trackedByJournal != 0 {
		db.journal.recordWrites(c, keys)
	}
	for a := range audiences {
		if tracked&(1<<a) == 0 || len(keys) == 0 {
			continue
		}
		set := &c.written[a]
		if len(set.entries) == 0 {
			db.dirty[a] = append(db.dirty[a], c)
		}
		if len(set.entries) > 2*db.count+pageSize {
			set.dropDead(db)
		}
		for _, key := range keys {
			set.add(written{key, db.hub.Cause(), db.origin})
		}
		c.writer = db.hub.Running()
	}
}

func (s *writtenSet) add(w written) {
	place := s.index.at(w.key.Slot())
	if int(*place) >= len(s.entries) || s.entries[*place].key != w.key {
		*place = uint32(len(s.entries))
		s.entries = append(s.entries, w)
	} else if w.origin == Live {
		s.entries[*place].origin = Live
	}
}

// dropDead keeps the set in proportion to the world, however rarely that settles.
func (s *writtenSet) dropDead(db *DB) {
	s.entries = slices.DeleteFunc(s.entries, func(w written) bool { return !db.Alive(w.key) })
	for place, w := range s.entries {
		*s.index.at(w.key.Slot()) = uint32(place)
	}
}

func (c *component) lastWriter() string { return by(c.writer) }

func (c *component) shrinkTracking() {
	for a := range audiences {
		if len(c.written[a].entries) == 0 {
			c.written[a] = writtenSet{}
		}
	}
}
