// This file chooses what goes into an update when the news exceeds a client's Budget.
//
// Each entity with news adds its priority to its urgency in every update that it waits for.
// Three quarters of the bytes go to the most urgent, and the rest to those that have waited
// longest, so no priority can starve another. An entity is sent with all its news, or not at all:
//
//	update 1   ship (10) and rock a (1) are sent; rocks b and c wait
//	update 2   ship and rock b are sent; c and a wait
//	update 3   ship and rock c are sent, as c is now and not as it was
//
// The result is an ordinary update, so every client of protocol 1 understands it.

package replication

import (
	"cmp"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/core"
)

// Budget limits the updates of each client to so many bytes in a second of the room's time.
// News that does not fit waits for a later update, so a large view arrives in parts, in the
// order that [Server.Prioritize] sets. By default there is no limit, and each update is complete.
//
// Events and replies are outside the budget. They do not wait, and the entities that they name arrive with them.
func Budget(bytesPerSecond int) Option {
	return func(c *config) {
		c.budget = bytesPerSecond
		c.refuse(within("Budget", bytesPerSecond, 1000, 1<<30))
	}
}

// Prioritize sets which entities are sent first when the [Budget] is short. One with twice the
// priority is sent about twice as often, and even one with none has its turn. Until it is called,
// or with nil, a client's own entities have 100 and others have 1. The function runs on the
// loop, and must not change the world. Updates are then composed there too. Prioritize panics if the server has no Budget.
func (s *Server) Prioritize(priority func(client ID, key core.Key) float64) {
	if s.budget == 0 {
		panic("replication: Prioritize has no effect without a limit: give the server the option Budget")
	}
	s.priority = priority
}

const (
	ownPriority = 100
	unlimited   = -1 // as the bytes that an update may have
)

// A credit is the bytes that a session may be sent. It is negative after an update that exceeded it.
type credit struct {
	bytes float64
	asOf  time.Duration
}

// refill adds what the budget has given since the last call, up to one update's share, and
// reports whether there is any to spend.
func (c *credit) refill(budget int, now, share time.Duration) bool {
	c.bytes = min(c.bytes+float64(budget)*(now-c.asOf).Seconds(), float64(budget)*share.Seconds())
	c.asOf = now
	return c.bytes >= 1
}

// A lag is how far a client is behind on one entity.
type lag struct {
	round   uint64 // the client has its changes up to this one, if it has the entity
	waited  int    // updates
	urgency float64
}

// A candidate is an entity with news for the update in hand.
type candidate struct {
	lag
	record *record
	entry  *viewEntry // nil if the client does not have it yet
	size   int
}

// ration withholds the news that does not fit in so many bytes. It must be called between
// writeDepartures and writeArrivals, so it cannot count the numbers of entities that arrive.
func (c *composer) ration(room int) {
	const perEntity, perArrival = 2, 2
	v := c.view
	c.candidates = c.candidates[:0]
	room -= len(c.out.data) + 2
	total := 0
	replies := c.findNamed()
	consider := func(r *record, e *viewEntry, size int) {
		l, lagging := v.lags[r.life]
		if !lagging {
			l.round = v.round
		}
		total += size
		c.candidates = append(c.candidates, candidate{l, r, e, size})
	}
	for _, i := range c.visits {
		e := &v.entries[i]
		if !c.mayHaveNews(e) {
			continue
		}
		c.encodeEntity(e)
		switch size := len(c.news) + perEntity; {
		case e.fresh || e.access != e.sentAccess || c.relinked:
			room -= size // the client would lose the entity, keep what it may no longer see, or find a cycle of links
		case e.access.owned && c.job.predicts:
			room -= size // the client compares it with its prediction for this tick
		case c.named[e.key] || replies && e.access.owned:
			room -= size // a reply comes with what its call has done to the entity
		case len(c.news) != 0:
			consider(e.record, e, size)
		}
	}
	for _, p := range c.arrivals {
		c.encodeEntity(&viewEntry{record: p.record, access: p.access, fresh: true})
		size := len(c.news) + perEntity + perArrival
		if _, named := c.named[p.record.key]; named {
			room -= size // a message is sent once, so its key would stay zero
		} else {
			consider(p.record, nil, size)
		}
	}
	switch {
	case c.job.room == 0:
		c.withhold(c.candidates)
	case total > room:
		c.withhold(c.choose(room))
	}
}

// findNamed sets c.named, and reports whether the update has a reply. Events matter only to entities that have not arrived.
func (c *composer) findNamed() (replies bool) {
	clear(c.named)
	for _, messages := range [...][]*message{c.job.mail.queued, c.job.mail.forViewers} {
		for _, m := range messages {
			reply := m.kind != eventMessage
			if replies = replies || reply; reply || len(c.arrivals) != 0 {
				for _, key := range m.keys {
					c.named[key] = c.named[key] || reply
				}
			}
		}
	}
	return replies
}

// choose returns the candidates that must wait.
func (c *composer) choose(room int) []candidate {
	rest := c.candidates
	for i := range rest {
		rest[i].waited++
		rest[i].urgency += c.priorityOf(rest[i].record)
	}
	take := func(bytes int) { // at least one, however large
		for first := true; len(rest) != 0 && (first || rest[0].size <= bytes); first, rest = false, rest[1:] {
			bytes -= rest[0].size
			room -= rest[0].size
		}
	}
	slices.SortFunc(rest, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.urgency, a.urgency), cmp.Compare(a.record.life, b.record.life))
	})
	take(room - room/4)
	slices.SortFunc(rest, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.waited, a.waited), cmp.Compare(b.urgency, a.urgency), cmp.Compare(a.record.life, b.record.life))
	})
	take(room)
	return rest
}

func (c *composer) priorityOf(r *record) float64 {
	switch {
	case c.job.priority != nil:
		if p := c.job.priority(c.job.client, r.key); p > 0 {
			return p
		}
		return 0 // for NaN too
	case r.owner == c.job.client:
		return ownPriority
	default:
		return 1
	}
}

func (c *composer) withhold(waiting []candidate) {
	if c.lags == nil {
		c.lags = map[uint32]lag{}
	}
	for _, w := range waiting {
		if c.lags[w.record.life] = w.lag; w.entry != nil {
			w.entry.withheld = true
		}
	}
	c.arrivals = slices.DeleteFunc(c.arrivals, func(p pick) bool {
		_, waits := c.lags[p.record.life]
		return waits
	})
}
