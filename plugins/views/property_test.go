package views_test

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/views"
)

// A cast is a resolver, and what is expected of it.
type cast struct {
	*views.Resolver[*sprite]
	members database.Members
	running bool
	shy     bool // active only while visible
}

// TestViewsEqualMembership does random things from outside, from loops and from
// the handler itself.
func TestViewsEqualMembership(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, room := newRoom(t)
		pool := views.NewPool(s.handler(), views.Growth(rapid.IntRange(1, 3).Draw(t, "growth")))
		options := []views.Option{views.UpdateOn(s.size), views.DestroyEntity()}
		shy := append([]views.Option{views.ActiveIn(groups.New(s.db, groups.With(s.visible)))}, options...)
		var some database.Members = s.things
		computed := rapid.Bool().Draw(t, "computed")
		if computed {
			some = computeds.Top(computeds.Map(s.things, s.size, func(n size) size { return n }), 2, computeds.Descending)
		}
		casts := []*cast{
			{Resolver: views.New(s.things, s.handler(), options...), members: s.things},
			{Resolver: views.New(some, s.handler(), shy...), members: some, shy: true},
			{Resolver: views.NewPooled(some, pool, options...), members: some},
			{Resolver: views.NewPooled(s.things, pool, shy...), members: s.things, shy: true},
		}
		// The choices come from one draw, because the room would take rapid's way of
		// ending a draw for a panic in the handler.
		pick := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)).IntN
		keys, budget := []core.Key{{}}, 0
		act := func() {
			key, n := keys[len(keys)-1-pick(min(len(keys), 8))], pick(4)
			c := casts[n]
			switch pick(15) {
			case 0, 1:
				keys = append(keys, s.thing(size(n)))
			case 2, 14:
				c.running = true
				c.Start()
			case 3:
				s.size.Set(key, size(n))
			case 4:
				s.size.Remove(key)
			case 5:
				s.visible.Set(key, visible{})
			case 6:
				s.visible.Remove(key)
			case 7:
				s.db.Destroy(key)
			case 8:
				s.db.EditMany(keys, s.size.Of(size(n)), s.visible.Of(visible{}))
			case 9:
				s.db.WithOrigin(database.Rewound, s.things.DestroyMembers)
			case 10:
				for range c.All() {
					s.meddle()
				}
			case 11:
				v, _ := c.View(key)
				c.Drop(v)
			case 12:
				c.running = false
				c.Stop()
			case 13:
				pool.Shrink(n)
			}
		}
		s.meddle = func() {
			if budget > 0 && pick(2) == 0 {
				budget--
				act()
			}
		}
		if rapid.Bool().Draw(t, "failing") {
			s.fails = func() bool { return pick(6) == 0 }
		}
		for range rapid.IntRange(1, 300).Draw(t, "rounds") {
			budget = 4
			act()
			require.NoError(t, room.Step())
			inUse := 0
			for _, c := range casts {
				s.check(c)
				inUse += c.Count()
			}
			require.Equal(t, inUse+pool.IdleCount(), s.alive, "a view has leaked")
		}
		budget = 0
		for _, c := range casts {
			c.Stop()
		}
		pool.Clear()
		require.NoError(t, room.Close())
		require.Zero(t, s.alive)
		require.Zero(t, pool.TakenCount())
		require.Equal(t, computed, s.size.Tracked())
	})
}

func (s *stage) check(c *cast) {
	all := maps.Collect(c.All())
	require.Len(s.t, all, c.Count(), "a view has outlived its member")
	if !c.running {
		require.Empty(s.t, all)
	} else if len(s.errs) == 0 {
		require.Len(s.t, all, c.members.Count(), "a member has no view")
	}
	for key, v := range all {
		owner, _ := c.Entity(v)
		want, _ := s.size.Get(key)
		require.Equal(s.t, key, owner)
		require.Equal(s.t, sprite{id: v.id, shows: want, active: !c.shy || s.visible.Has(key)}, *v)
	}
}
