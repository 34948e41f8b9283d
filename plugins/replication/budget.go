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
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/core"
)

// Budget limits the updates of each client to so many bytes in a second of the room's time.
// News that does not fit waits for a later update, so a large view arrives in parts, in the
// order that [Server.Prioritize] sets. By default there is no limit, and each update is complete.
func Budget(bytesPerSecond int) Option {
	return func(c *config) {
		c.budget = bytesPerSecond
		c.refuse(within("Budget", bytesPerSecond, 1000, 1<<30))
	}
}

// Prioritize sets which entities are sent first when the [Budget] is short. One with twice the
// priority is sent about twice as often, and even one with none has its turn. Until it is called,
// or with nil, a client's own entities have 100 and others have 1. The function runs on the
// loop, and must not change the world. Prioritize panics if the server has no Budget.
func (s *Server) Prioritize(priority func(client ID, key core.Key) float64) {
	if s.budget == 0 {
		panic("replication: Prioritize has no effect without a limit: give the server the option Budget")
	}
	s.composer.priority = priority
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
	record   *record
	sighting *sighting // nil if the client does not have it yet
	size     int
}

// ration withholds the news that does not fit in so many bytes. It must be called between
// writeDepartures and writeArrivals.
func (c *composer) ration(v *view, room int) {
	c.candidates = c.candidates[:0]
	c.behind = v.keyed.values
	room -= len(c.out.data) + 2
	total := 0
	consider := func(r *record, s *sighting) {
		l, lagging := v.lags[r.life]
		if !lagging {
			l.round = v.round
		}
		size := c.sizeOfNews(v, r, s, l.round)
		if s != nil && (s.fresh || s.owned != (r.owner == c.client)) {
			room -= size // the client would lose the entity, or keep what is no longer its own
		} else if size != 0 {
			total += size
			c.candidates = append(c.candidates, candidate{l, r, s, size})
		}
	}
	for i := range v.sightings {
		consider(v.sightings[i].record, &v.sightings[i])
	}
	for _, r := range c.picked {
		if r.number == 0 {
			consider(r, nil)
		}
	}
	if total > room {
		c.withhold(c.choose(room))
	}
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
	case c.priority != nil:
		if p := c.priority(c.client, r.key); p > 0 {
			return p
		}
		return 0 // for NaN too
	case r.owner == c.client:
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
		if c.lags[w.record.life] = w.lag; w.sighting != nil {
			w.sighting.lagging = true
		} else {
			w.record.picked = 0
		}
	}
	c.picked = slices.DeleteFunc(c.picked, func(r *record) bool { return r.picked != c.pass })
}

// sizeOfNews estimates what writeParts would write for an entity, and is zero if that is nothing.
// It cannot count the numbers of entities that arrive in the same update. It must be called in
// the order of the sightings.
func (c *composer) sizeOfNews(v *view, r *record, s *sighting, since uint64) int {
	const perEntity, perArrival = 2, 2
	size, unknown := 0, s == nil || s.fresh
	for i := range r.parts {
		p := &r.parts[i]
		switch column := &c.columns[p.column]; {
		case column.private && r.owner != c.client:
		case p.present && column.keyed:
			column.load(r.key)
			c.value.data = c.keyed.data[:0]
			column.encode(&c.value, column.value)
			if c.keyed.data = c.value.data; unknown || !c.hasKeyed(v, s, p, c.value.data) {
				size += 1 + len(c.value.data)
			}
		case unknown && p.present, !unknown && p.changed > since:
			size += 1 + len(p.data)
		}
	}
	switch {
	case unknown:
		return size + perEntity + perArrival
	case size != 0:
		return size + perEntity
	default:
		return 0
	}
}

func (c *composer) hasKeyed(v *view, s *sighting, p *part, data []byte) bool {
	old, known := c.lastSent(s.number, int(p.column))
	return known && bytes.Equal(data, v.keyed.data[old.from:old.to])
}

// catchUp returns the round that the client has a lagging entity as of. It reports false if the
// entity must wait again.
func (c *composer) catchUp(v *view, s *sighting) (since uint64, send bool) {
	if _, waits := c.lags[s.life]; !waits {
		s.lagging = false
		return v.lags[s.life].round, true
	}
	// The client keeps the keyed components that it has. They are encoded afresh when their turn comes.
	for c.lastSent(s.number, 0); len(c.behind) != 0 && c.behind[0].number == s.number; c.behind = c.behind[1:] {
		old, from := c.behind[0], len(c.keyed.data)
		c.keyed.data = append(c.keyed.data, v.keyed.data[old.from:old.to]...)
		c.keyed.values = append(c.keyed.values, keyedValue{s.number, old.column, from, len(c.keyed.data), true})
	}
	return 0, false
}
