package replication_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

// queue makes each change, and lets its update reach the guest without being applied.
func (h *host) queue(g *guest, changes ...func()) {
	for _, change := range changes {
		waiting := g.Waiting()
		change()
		h.send()
		h.until(func() bool { return g.Waiting() > waiting })
	}
}

func (g *guest) poll(t *testing.T) {
	t.Helper()
	_, ok, err := g.Poll()
	require.NoError(t, err)
	require.True(t, ok)
}

func (h *host) assertMirrored(t *testing.T, g *guest) {
	t.Helper()
	assert.Equal(t, h.describe(h.db.Alive, h.db.Alive), g.describe(g.db.Alive, g.db.Alive))
}

// runAway starts a cascade that never ends, and calls fn in each generation, before it queues the next.
func runAway(db *database.DB, fn func(generation int)) {
	var again *database.Deferred[int]
	again = database.NewDeferred(db, "a runaway", func(generation int) {
		fn(generation)
		again.Call(generation + 1)
	})
	again.Call(1)
}

func TestAReferenceIsUsableOnArrival(t *testing.T) {
	h := newHost(t)
	g := h.join()
	var targets []string
	g.target.Added().Subscribe(func(e database.ValueEvent[Target]) {
		targets = append(targets, get(g.label, e.Value.At).Text)
	})
	h.db.Destroy(h.db.Spawn(h.target.Of(Target{}))) // so that items come first in the update
	h.db.Spawn(h.target.Of(Target{h.spawn("player")}))
	h.send(g)
	assert.Equal(t, []string{"player"}, targets)
}

func TestAnEntityIsAnnouncedOnceWithAllItsComponents(t *testing.T) {
	h := newHost(t)
	old := h.spawn("old")
	g := h.join()
	var heard []string
	g.db.Added().Subscribe(func(e database.Event) {
		heard = append(heard, fmt.Sprint(e.Type, " ", get(g.label, e.Key).Text, " ", len(g.db.ComponentsOf(e.Key)), " of ", g.db.Count()))
	})
	a := h.spawn("a", h.trail.Of(Trail{[]int{1}}))
	h.target.Set(a, Target{h.spawn("b", h.flag.Of(Flag{}), h.target.Of(Target{a}))})
	h.target.Set(old, Target{a})
	h.send(g)
	assert.ElementsMatch(t, []string{"added a 3 of 3", "added b 3 of 3"}, heard)
}

// story returns changes of which each builds on the one before.
func (h *host) story() []func() {
	var ship, rock core.Key
	return []func(){
		func() { ship = h.spawn("ship", h.flag.Of(Flag{}), h.target.Of(Target{})) },
		func() { h.db.Edit(ship, h.flag.Without(), h.pos.Of(Position{X: 1})) },
		func() { rock = h.spawn("rock"); h.db.Edit(ship, h.target.Of(Target{rock}), h.pos.Without()) },
		func() { h.db.Destroy(rock); h.pos.Set(ship, Position{X: 2}) },
	}
}

func TestPollingInsideALoopOrACallbackGivesTheSame(t *testing.T) {
	var direct []string
	for _, where := range []string{"outside", "in a loop", "in a subscriber"} {
		h := newHost(t)
		h.spawn("first")
		g := h.join()
		var heard []string
		g.db.Events().Subscribe(func(e database.AnyEvent) {
			heard = append(heard, fmt.Sprint(e.Event, e.Component != nil, g.describe(g.db.Alive, g.db.Alive)))
		})
		h.queue(g, h.story()...)
		switch where {
		case "outside":
			g.poll(t)
			direct = heard
		case "in a loop":
			for range g.db.All() {
				g.poll(t)
			}
		default:
			g.flag.Added().Subscribe(func(database.ValueEvent[Flag]) { g.poll(t) })
			_, err := g.Next(t.Context())
			require.NoError(t, err)
		}
		h.assertMirrored(t, g)
		assert.Equal(t, direct, heard, where)
	}
}

func TestAMirrorIsRightAfterItsSubscribersPanic(t *testing.T) {
	h := newHost(t)
	g := h.join()
	g.db.Events().Subscribe(func(database.AnyEvent) { panic("a bug") })
	g.target.Events().Subscribe(func(database.ValueEvent[Target]) { panic("a bug") })
	for range 12 { // more updates than may go unacknowledged
		h.queue(g, h.story()...)
		require.ErrorContains(t, g.db.Guard(func() { g.poll(t) }), "a bug")
		h.assertMirrored(t, g)
	}
}

func TestAMirrorIsRightAfterARunawayCascade(t *testing.T) {
	const limit = 4
	for at := range limit + 1 { // the generation that polls, or 0 if the update starts the cascade
		var reported error
		h := newHost(t)
		g := h.joinInto(database.New(database.CascadeLimit(limit), database.OnError(func(err error) { reported = err })))
		h.queue(g, h.story()...)
		if at == 0 {
			g.db.Added().Subscribe(func(database.Event) { runAway(g.db, func(int) {}) })
			g.poll(t)
		} else {
			runAway(g.db, func(generation int) {
				if generation == at {
					g.poll(t)
				}
			})
		}
		require.ErrorIs(t, reported, database.ErrCascade)
		h.assertMirrored(t, g)
		h.spawn("later")
		h.send(g)
		h.assertMirrored(t, g)
	}
}

func TestASessionEndsIfItsUpdatesAloneOutrunTheCascadeLimit(t *testing.T) {
	h := newHost(t)
	g := h.joinInto(database.New(database.CascadeLimit(1), database.OnError(func(error) {})))
	h.queue(g, h.story()...)
	g.db.Hold()
	g.poll(t)
	g.db.Release()
	_, _, err := g.Poll()
	require.ErrorIs(t, err, database.ErrCascade)
}

func TestAMirrorIsRightAfterACloneMethodPanics(t *testing.T) {
	h := newHost(t)
	first, second := h.spawn("first", h.trail.Of(Trail{[]int{-1}})), h.spawn("second")
	g := h.join()
	journal, err := g.db.NewJournal()
	require.NoError(t, err)
	require.NoError(t, journal.Include(g.trail))
	journal.Checkpoint()
	h.queue(g, func() { h.trail.Set(first, Trail{[]int{1}}); h.flag.Set(second, Flag{}) })
	require.ErrorContains(t, g.db.Guard(func() { g.poll(t) }), "a bug in Clone")
	h.assertMirrored(t, g)
	assert.Equal(t, Trail{[]int{1}}, get(g.trail, g.labelled()["first"]))
}

func TestAMirroredComponentNeedsNoCloneMethod(t *testing.T) {
	type Loot struct{ Items []uint16 }
	db := database.New()
	apply, err := replication.UpdateDecoder(replication.Schema{replication.Public[Loot]()}, db)
	require.NoError(t, err)
	var got []Loot
	database.Register[Loot](db).Added().Subscribe(func(e database.ValueEvent[Loot]) { got = append(got, e.Value) })
	require.NoError(t, apply([]byte{1, 0, 0, 0, 1, 1, 1, 1, 0, 1, 1, 1, 7, 0, 1, 1, 1, 8, 0, 0}))
	assert.Equal(t, []Loot{{[]uint16{7}}, {[]uint16{8}}}, got)
}
