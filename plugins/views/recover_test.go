package views_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/views"
)

// faulty returns a handler that asks fails before each Create and Update, and after
// each other call, whether to panic.
func (s *stage) faulty(fails func(function string) bool) views.Handler[*sprite] {
	trip := func(function string) {
		if fails(function) {
			panic("in " + function)
		}
	}
	h := s.handler()
	return views.Handler[*sprite]{
		Create:   func(key core.Key) (*sprite, error) { trip("Create"); return h.Create(key) },
		Update:   func(key core.Key, v *sprite) { trip("Update"); h.Update(key, v) },
		Activate: func(v *sprite, active bool) { h.Activate(v, active); trip("Activate") },
		Destroy:  func(v *sprite) { h.Destroy(v); trip("Destroy") },
	}
}

func TestViewsAreTrueAfterAPanicInAnyCall(t *testing.T) {
	for _, pooled := range []bool{false, true} {
		for failing, calls := 1, 1; failing <= calls; failing++ {
			s, panics := newStage(t), 0
			calls = 0
			handler := s.faulty(func(string) bool { calls++; return calls == failing })
			c := &cast{Resolver: views.New(s.things, handler, views.UpdateOn(s.size)), members: s.things}
			if pooled {
				c.Resolver = views.NewPooled(s.things, views.NewPool(handler, views.Growth(3)), views.UpdateOn(s.size))
			}
			keys := []core.Key{s.thing(1), s.thing(2), {}, {}}
			for _, step := range []func(){
				func() { c.running = true; c.Start() },
				func() { s.db.SpawnInto(keys[2:], s.size.Of(3)) },
				func() { s.db.EditMany(keys, s.size.Of(4)) },
				func() { s.db.DestroyMany(keys[:2]) },
				func() { s.thing(5) },
				func() { c.running = false; c.Stop() },
			} {
				if err := s.db.Guard(step); err != nil {
					require.ErrorContains(t, err, "panic: in ")
					panics++
				}
				if s.db.Guard(s.db.Settle) != nil {
					panics++
				}
				s.check(c)
			}
			require.Equal(t, 1, panics)
			require.Zero(t, s.alive)
		}
	}
}

func TestAHandlerThatKeepsPanickingWaitsForTheNextUpdate(t *testing.T) {
	for _, function := range []string{"Create", "Update"} {
		s, broken, calls := newStage(t), true, 0
		handler := s.faulty(func(called string) bool {
			if called == function {
				calls++
			}
			return broken && called == function
		})
		c := &cast{Resolver: views.New(s.things, handler, views.UpdateOn(s.size)), members: s.things, running: true}
		c.Start()
		var key core.Key
		require.Error(t, s.db.Guard(func() { key = s.thing(1) }))
		s.db.Settle()
		s.db.Settle()
		require.Equal(t, 2, calls)

		broken = false
		s.size.Set(key, 2)
		s.db.Settle()
		s.check(c)
	}
}

func TestAPoolLosesNoViewToAPanicInActivate(t *testing.T) {
	s := newStage(t)
	pool := views.NewPool(s.handler())
	view, err := pool.Take()
	require.NoError(t, err)
	s.meddle = func() {
		if strings.HasPrefix(s.log[len(s.log)-1], "active") {
			panic("in Activate")
		}
	}
	require.Panics(t, func() { pool.Return(view) })
	require.Panics(t, func() { _, _ = pool.Take() })
	require.Equal(t, []int{1, 0}, []int{pool.IdleCount(), pool.TakenCount()})
	require.False(t, view.active)
}

// Rule 13.
func TestViewsAreTrueAfterARunaway(t *testing.T) {
	s := newStage(t)
	written, dropped, doomed := s.thing(1), s.thing(2), s.db.Spawn()
	early := &cast{Resolver: views.New(s.things, s.handler(), views.UpdateOn(s.size)), members: s.things, running: true}
	late := &cast{Resolver: views.New(s.things, s.handler(), views.ActiveIn(groups.New(s.db, groups.With(s.visible)))), members: s.things, running: true, shy: true}
	early.Start()
	view, _ := early.View(dropped)
	early.Drop(view)

	var loop *database.Deferred[int]
	loop = database.NewDeferred(s.db, "runaway", func(generation int) {
		switch loop.Call(generation + 1); generation {
		case 127:
			s.size.Set(doomed, 3) // it joins when it is doomed, and then survives
		case 128:
			s.db.Destroy(doomed)
			s.size.Set(written, 4)
			late.Start()
		}
	})
	loop.Call(1)
	require.ErrorIs(t, s.errs[0], database.ErrCascade)
	s.db.Settle()

	s.check(early)
	s.check(late)
	_, revived := early.View(dropped)
	require.False(t, revived)
	require.Equal(t, []int{2, 3}, []int{early.Count(), late.Count()})
}

func TestAHandlerThatRunsAwayEndsEachSettling(t *testing.T) {
	s := newStage(t)
	key, looping := s.thing(1), true
	c := &cast{Resolver: views.New(s.things, s.handler(), views.UpdateOn(s.size)), members: s.things, running: true}
	s.meddle = func() {
		if n, _ := s.size.Get(key); looping {
			s.size.Set(key, n+1)
		}
	}
	c.Start()
	s.db.Settle()
	require.ErrorIs(t, s.errs[0], database.ErrCascade)
	looping, s.errs = false, nil
	s.db.Settle()
	require.Empty(t, s.errs)
	s.check(c)
}

func TestAResolverStartedInTheMiddleOfAChange(t *testing.T) {
	for _, when := range []database.EventType{database.Added, database.Removing, database.Removed, database.Changed} {
		s := newStage(t)
		keys := []core.Key{s.thing(1), s.thing(2), s.thing(3)}
		c := &cast{Resolver: views.New(s.things, s.handler(), views.UpdateOn(s.size)), members: s.things, running: true}
		s.size.Events().Subscribe(func(e database.ValueEvent[size]) {
			if e.Type == when {
				c.Start()
			}
		})
		s.db.SpawnMany(2, s.size.Of(4))
		s.db.DestroyMany(keys[:2])
		s.size.Set(keys[2], 5)
		s.db.Settle()
		s.check(c)
	}
}

func TestAViewOverAFilterShowsOnlyWhatPasses(t *testing.T) {
	s := newStage(t)
	key := s.thing(1)
	views.New(computeds.Filter(s.things, s.size, func(n size) bool { return n < 10 }), s.handler(), views.UpdateOn(s.size)).Start()
	s.size.Set(key, 100)
	s.db.Settle()
	s.expect("create 1", "update 1 to 1", "active 1 true", "active 1 false", "destroy 1")
}
