package replication

import (
	"fmt"
	"iter"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// MaxLag limits how far into the past [Server.Seen] and a [History] look for a client, whatever that client says. A player
// with a longer round trip has to aim ahead. The default is 500 ms.
func MaxLag(d time.Duration) Option {
	return func(c *config) {
		c.maxLag = d
		c.refuse(within("MaxLag", d, 0, 5*time.Second))
	}
}

// Seen returns the room's Elapsed time that a client was showing when it sent the input of this tick: see [Entry.EachTick]. That is
// at most [MaxLag] ago, and no earlier than for its last input. For a client that does not say, it is the present.
func (s *Server) Seen(client ID) time.Duration {
	now := s.room.Now().Elapsed
	if session := s.sessions[client]; session != nil && session.inputs.seen != 0 {
		return min(max(session.inputs.seen, now-s.maxLag), now)
	}
	return now
}

// A History remembers a component for [MaxLag], so that a system can ask how the world looked to a client. That is
// lag compensation: a shot hits where its target appeared to be. It is for the goroutine that owns the world.
type History[T any] struct {
	*history
	value *T
}

// NewHistory starts to remember an [Entry.Interpolated] component of the members, at the end of each tick that has a client. xy gives
// the place that [History.Within] searches by, and may be nil. It panics if the server's schema does not interpolate the component.
func NewHistory[T any](s *Server, members database.Members, component *database.Component[T], xy func(T) (x, y float64)) *History[T] {
	h := &History[T]{value: new(T)}
	var place func() (x, y float64)
	if xy != nil {
		place = func() (x, y float64) { return xy(*h.value) }
	}
	load := func(key core.Key) (ok bool) { *h.value, ok = component.Get(key); return ok }
	h.history = s.newHistory(members, component, variable(h.value), load, place)
	return h
}

// Get returns an entity's value as it looked to a client. The client's own entities, and those that have joined the members in
// this tick, have their present values. It reports false for an entity that is no member now, or lacks the component.
func (h *History[T]) Get(client ID, key core.Key) (value T, ok bool) {
	if h.read(client, h.server.Seen(client), key) {
		return *h.value, true
	}
	return value, false
}

// Within yields the members that looked to a client to be no further than radius from a point, with their values as [History.Get] has
// them. It is a loop, so structural changes are queued until it ends. It costs a few nanoseconds for each member, and more for those nearby.
func (h *History[T]) Within(client ID, x, y, radius float64) iter.Seq2[core.Key, T] {
	return func(yield func(core.Key, T) bool) {
		h.within(client, x, y, radius, func(key core.Key) bool { return yield(key, *h.value) })
	}
}

// Close stops the remembering.
func (h *History[T]) Close() {
	h.server.histories = slices.DeleteFunc(slices.Clone(h.server.histories), func(other *history) bool { return other == h.history })
}

// A history is the part of a History that does not depend on its type. Values pass through its variable.
type history struct {
	server   *Server
	members  database.Members
	blender  *blender
	variable reflect.Value
	load     func(core.Key) bool
	place    func() (x, y float64) // of the variable; nil if there is none

	trails   []*trail
	byKey    core.KeyMap[*trail]
	recorded time.Duration
}

// A trail is one entity's past.
type trail struct {
	track
	key      core.Key
	recorded time.Duration
	// The bounds hold every place that it has had in this period of MaxLag, and in the one before.
	bounds [2]rectangle
	period time.Duration
}

type rectangle struct{ left, right, top, bottom float64 }

func (b *rectangle) include(x, y float64) {
	*b = rectangle{min(b.left, x), max(b.right, x), min(b.top, y), max(b.bottom, y)}
}

func (b *rectangle) misses(x, y, radius float64) bool {
	return x+radius < b.left || x-radius > b.right || y+radius < b.top || y-radius > b.bottom
}

func (s *Server) newHistory(members database.Members, component database.AnyComponent, value reflect.Value, load func(core.Key) bool, place func() (x, y float64)) *history {
	n := slices.IndexFunc(s.cache.columns, func(c column) bool { return c.handle == component && c.blender != nil && !c.indirect })
	if n < 0 {
		panic(fmt.Sprintf("replication: a History of %s needs it Interpolated in the schema, and with no slice, map or pointer", component.Name()))
	}
	h := &history{server: s, members: members, blender: s.cache.columns[n].blender, variable: value, load: load, place: place}
	s.histories = append(s.histories, h)
	return h
}

// record ends a tick.
func (h *history) record(step core.Step) {
	now, span := step.Elapsed, h.server.maxLag+step.Delta
	if now < h.recorded || now-h.recorded > span { // the world has gone back, or there were no clients
		h.keepOnly(-1)
	}
	h.recorded = now
	for key := range h.members.All() {
		if h.load(key) {
			h.extend(key, now, span)
		}
	}
	h.keepOnly(now)
}

// extend adds the variable to an entity's trail, which has to reach back by span.
func (h *history) extend(key core.Key, now, span time.Duration) {
	place, _ := h.byKey.Put(key)
	if *place == nil {
		*place = &trail{key: key, period: -1}
		h.trails = append(h.trails, *place)
	}
	t := *place
	t.recorded = now
	t.add(now, h.variable)
	if t.forget(now - span); h.place != nil {
		t.include(now/max(span, 1), h.place)
	}
}

func (t *trail) include(period time.Duration, place func() (x, y float64)) {
	x, y := place()
	if t.period < 0 {
		t.bounds[0] = rectangle{x, x, y, y}
	}
	if t.bounds[0].include(x, y); period != t.period {
		t.bounds, t.period = [2]rectangle{{x, x, y, y}, t.bounds[0]}, period
	}
}

// keepOnly drops the trails that were not last recorded at a time.
func (h *history) keepOnly(recorded time.Duration) {
	h.trails = slices.DeleteFunc(h.trails, func(t *trail) bool {
		if t.recorded != recorded {
			h.byKey.Delete(t.key)
		}
		return t.recorded != recorded
	})
}

func (h *history) read(client ID, at time.Duration, key core.Key) bool {
	key, _ = h.server.db.Resolve(key)
	if !h.members.Contains(key) || !h.load(key) {
		return false
	}
	if t := h.byKey.Get(key); t != nil && !h.isPresent(client, at, key) {
		(*t).read(h.variable, at, h.blender)
	}
	return true
}

func (h *history) isPresent(client ID, at time.Duration, key core.Key) bool {
	owner, _ := h.server.owners.component.Get(key)
	return owner.Client == client || at >= h.server.room.Now().Elapsed || h.recorded > h.server.room.Now().Elapsed
}

func (h *history) within(client ID, x, y, radius float64, yield func(core.Key) bool) {
	if h.place == nil {
		panic("replication: Within needs a History that was given xy")
	}
	at := h.server.Seen(client)
	for key := range h.members.All() {
		if t := h.byKey.Get(key); t != nil && (*t).bounds[0].misses(x, y, radius) && (*t).bounds[1].misses(x, y, radius) && !h.isPresent(client, at, key) {
			continue
		}
		if !h.read(client, at, key) {
			continue
		}
		if px, py := h.place(); math.Sqrt(float64((px-x)*(px-x))+float64((py-y)*(py-y))) <= radius && !yield(key) {
			break
		}
	}
}
