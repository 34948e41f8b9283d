package reactive

// This file makes a system's state a [database.CountingState], so that a commit log marshals it only in the ticks
// that change it. Whatever touches an entry counts as a change. The rest of what is saved is counted here.

import (
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

type changeCount struct {
	changes  uint64
	counting bool // somebody has asked, so events are counted too
	last     savedTime
}

// savedTime is the part of a state that changes with no entry being touched.
type savedTime struct {
	lag     time.Duration
	serial  uint64
	loading bool
}

// Changes subscribes on its first call, so a world without a commit log pays nothing.
func (s *state) Changes() uint64 {
	r := (*reactor)(s)
	if !r.counting && !r.stopped {
		r.counting = true
		r.atStop(r.db.History().Subscribe(func(database.HistoryEvent) { r.changes++ }, core.Derived()))
		if r.lifecycle != nil { // a save lists its members, and its fast paths touch nothing
			r.atStop(r.members.Events().Subscribe(func(database.Event) { r.changes++ }, core.Derived()))
		}
	}
	if now := (savedTime{r.lag(), r.timers.serial, r.loaded != nil || r.rewound != nil}); now != r.last || now.loading {
		r.last = now
		r.changes++
	}
	return r.changes
}
