// This file keeps the keys in events and replies true to their entities.
//
// A message waits for its client's next update. A restore or a rewind in that time can hand one of its keys
// to another entity, which the message must not name, and whose viewers must not hear it:
//
//	a trap is spawned with key 7, out of sight, and explodes   the event has key 7
//	a rewind undoes the trap                                   key 7 of that event is marked as undone
//	a rock is spawned in sight, with key 7                     the event has nothing to do with the rock

package replication

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// markUndone looks at the keys of the messages that are waiting, when the world has a new history.
func (s *Server) markUndone(e database.HistoryEvent) {
	if e.Step != database.HistoryReplaced || e.Reason != database.ByRestore && e.Reason != database.ByRewind {
		return
	}
	s.finishRound() // composers read the messages
	s.history++
	mark := func(messages ...*message) {
		for _, m := range messages {
			if m.history == s.history { // it is in another outbox too
				continue
			}
			m.history = s.history
			for _, key := range m.keys {
				if e.Reason == database.ByRestore || !s.db.Alive(key) {
					if m.undone == nil {
						m.undone = map[core.Key]bool{}
					}
					m.undone[key] = true
				}
			}
		}
	}
	mark(s.forViewers.messages...)
	for _, to := range s.sessions {
		mark(to.outbox.queued...)
		for _, r := range to.undurable {
			mark(r.message)
		}
	}
}

// livingKeys tells which keys of a job's messages have an entity.
func (s *Server) livingKeys(mail *mail) map[core.Key]bool {
	living := map[core.Key]bool{}
	for _, m := range slices.Concat(mail.queued, mail.forViewers) {
		for _, key := range m.keys {
			living[key] = s.db.Alive(key)
		}
	}
	return living
}

// numberIn returns the client's number for the entity that a message means by a key. That is zero
// unless the entity is in view, or this update destroys it.
func (c *composer) numberIn(m *message, key core.Key) uint64 {
	if m.undone[key] {
		return c.destroyed[key]
	}
	if number, ok := c.view.numbers[key]; ok || c.job.mail.living[key] { // if it lives, what is destroyed is another entity
		return number
	}
	return c.destroyed[key]
}
