package views_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/views"
)

func TestAPoolGrowsShrinksAndEmpties(t *testing.T) {
	s := newStage(t)
	pool := views.NewPool(s.handler(), views.Growth(3))
	require.NoError(t, pool.Reserve(1))
	require.NoError(t, pool.Reserve(1))
	first, err := pool.Take()
	require.NoError(t, err)
	s.expect("create 1", "active 1 true")
	_, err = pool.Take()
	require.NoError(t, err)
	s.expect("create 2", "create 3", "create 4", "active 4 true")
	require.Equal(t, []int{2, 2}, []int{pool.IdleCount(), pool.TakenCount()})

	pool.Return(first)
	require.Panics(t, func() { pool.Return(first) })
	require.Panics(t, func() { pool.Return(new(sprite)) })
	pool.Shrink(1)
	s.expect("active 1 false", "destroy 1", "destroy 3")
	pool.Clear()
	s.expect("destroy 2")
	require.Equal(t, []int{0, 1}, []int{pool.IdleCount(), pool.TakenCount()})
}

func TestAPoolKeepsWhatItMadeBeforeAFailure(t *testing.T) {
	s := newStage(t)
	s.fails = func() bool { return s.alive == 2 }
	pool := views.NewPool(s.handler(), views.Growth(5))
	_, err := pool.Take()
	require.ErrorIs(t, err, errFull)
	require.Equal(t, 2, pool.IdleCount())
	pool.Clear()

	r := views.NewPooled(s.things, pool)
	r.Start()
	s.db.SpawnMany(3, s.size.Of(1))
	require.Equal(t, 2, r.Count())
	require.Len(t, s.errs, 2)
	r.Stop()
	require.Zero(t, s.alive)
}

func TestAPooledResolverServesPresentMembersAndReuses(t *testing.T) {
	s := newStage(t)
	first := s.thing(10)
	pool := views.NewPool(s.handler())
	r, twin := views.NewPooled(s.things, pool), views.NewPooled(s.things, pool)
	r.Start()
	s.db.Destroy(first)
	s.thing(20)
	s.expect("create 1", "update 1 to 10", "active 1 true", "active 1 false", "update 1 to 20", "active 1 true")

	twin.Start()
	r.Stop()
	require.Equal(t, 1, pool.IdleCount())
	twin.Stop()
	require.Zero(t, s.alive)
}

func TestPooledViewsAllocateNothing(t *testing.T) {
	s := newStage(t)
	updates := 0
	pool := views.NewPool(views.Handler[*sprite]{
		Create: func(core.Key) (*sprite, error) { return new(sprite), nil },
		Update: func(core.Key, *sprite) { updates++ },
	})
	views.NewPooled(s.things, pool, views.UpdateOn(s.size)).Start()
	require.Zero(t, testing.AllocsPerRun(99, func() {
		key := s.thing(1)
		s.size.Set(key, 2)
		s.db.Settle()
		s.db.Destroy(key)
		if v, err := pool.Take(); err == nil {
			pool.Return(v)
		}
	}))
	require.Equal(t, 200, updates)
}
