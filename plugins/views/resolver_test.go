package views_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/views"
)

func TestAViewFollowsItsMember(t *testing.T) {
	s := newStage(t)
	first := s.thing(10)
	r := views.New(s.things, s.handler(), views.UpdateOn(s.size, s.visible))
	r.Start()
	r.Start()
	s.expect("create 1", "update 1 to 10", "active 1 true")
	second := s.db.Spawn(s.size.Of(20), s.visible.Of(visible{}))
	s.expect("create 2", "update 2 to 20", "active 2 true")

	s.size.Set(first, 11)
	s.size.Set(first, 12)
	s.db.Settle()
	s.expect("update 1 to 12")
	s.visible.Set(first, visible{})
	s.visible.Remove(first)
	s.expect("update 1 to 12", "update 1 to 12")

	s.db.Destroy(second)
	s.expect("active 2 false", "destroy 2")
	r.Stop()
	r.Stop()
	s.expect("active 1 false", "destroy 1")
	require.True(t, s.db.Alive(first))
	require.False(t, s.size.Tracked())
}

func TestLookUpInBothDirectionsAndSeveralTypes(t *testing.T) {
	s := newStage(t)
	sprites := views.New(s.things, s.handler())
	labels := views.New(s.things, views.Handler[string]{Create: func(key core.Key) (string, error) { return key.String(), nil }})
	sprites.Start()
	labels.Start()
	name := core.Entity().Forge("hero")
	key := s.db.Spawn(database.Named(name), s.size.Of(1))

	v, ok := sprites.View(name)
	require.True(t, ok)
	owner, ok := sprites.Entity(v)
	require.True(t, ok)
	require.Equal(t, key, owner)
	label, _ := labels.View(key)
	require.Equal(t, key.String(), label)

	foundWhileLeaving := false
	s.things.Removing().Subscribe(func(e database.Event) { _, foundWhileLeaving = sprites.View(e.Key) })
	s.db.Destroy(key)
	require.True(t, foundWhileLeaving)
	for _, absent := range []core.Key{key, name, {}, s.db.Spawn()} {
		_, ok = sprites.View(absent)
		require.False(t, ok)
	}
	_, ok = sprites.Entity(v)
	require.False(t, ok)
}

func TestAllMayBeLeftEarly(t *testing.T) {
	s := newStage(t)
	r := views.New(s.things, s.handler())
	r.Start()
	first := s.thing(1)
	s.thing(2)
	for key := range r.All() {
		require.Equal(t, first, key)
		break
	}
	require.False(t, s.db.Held())
}

func TestActiveIn(t *testing.T) {
	s := newStage(t)
	views.New(s.things, s.handler(), views.ActiveIn(groups.New(s.db, groups.With(s.visible)))).Start()
	key := s.thing(1)
	s.expect("create 1", "update 1 to 1")
	s.visible.Set(key, visible{})
	s.visible.Remove(key)
	s.expect("active 1 true", "active 1 false")
	s.db.Edit(key, s.visible.Of(visible{}), s.size.Without())
	s.expect("destroy 1")
}

func TestDropDestroysTheEntityOnlyIfAsked(t *testing.T) {
	for survives, options := range map[bool][]views.Option{true: nil, false: {views.DestroyEntity()}} {
		s := newStage(t)
		r := views.New(s.things, s.handler(), options...)
		r.Start()
		key, leaves := s.thing(1), s.thing(2)
		s.size.Remove(leaves)
		require.True(t, s.db.Alive(leaves))

		v, _ := r.View(key)
		require.True(t, r.Drop(v))
		require.False(t, r.Drop(v))
		require.True(t, v.destroyed)
		require.Equal(t, survives, s.db.Alive(key))
		require.Zero(t, r.Count())
	}
}

func TestAFailedCreateIsReportedWithTheSystem(t *testing.T) {
	s, room := newRoom(t)
	r := views.New(s.things, s.handler(), views.UpdateOn(s.size))
	require.NoError(t, room.Add("sprites", r.System()))
	s.fails = func() bool { return true }
	key := s.thing(1)
	s.size.Set(key, 2)
	require.NoError(t, room.Step())
	s.size.Remove(key)
	s.expect()
	require.Len(t, s.errs, 1)
	require.ErrorIs(t, s.errs[0], errFull)
	require.ErrorContains(t, s.errs[0], `system "sprites": entity `+key.String())

	s.fails = func() bool { return false }
	s.size.Set(key, 3)
	require.Equal(t, 1, r.Count())
	require.NoError(t, room.Close())
	require.Zero(t, s.alive)
}

func TestADuplicateViewIsRefused(t *testing.T) {
	s := newStage(t)
	same := views.Handler[int]{Create: func(core.Key) (int, error) { return 7, nil }}
	r := views.New(s.things, same)
	r.Start()
	first := s.thing(1)
	s.db.Destroy(s.thing(2))
	owner, _ := r.Entity(7)
	require.Equal(t, first, owner)
	require.ErrorContains(t, s.errs[0], "exists already")
	require.ErrorContains(t, views.NewPool(same).Reserve(2), "exists already")
}

func TestViewsFollowEveryOrigin(t *testing.T) {
	s := newStage(t)
	views.New(s.things, s.handler()).Start()
	s.db.WithOrigin(database.Restored, func() { s.db.Destroy(s.thing(1)) })
	s.expect("create 1", "update 1 to 1", "active 1 true", "active 1 false", "destroy 1")
}

func TestNoViewForWhatAnEarlierSystemDestroyed(t *testing.T) {
	s, room := newRoom(t)
	require.NoError(t, room.Add("sprites", views.New(s.things, s.handler()).System()))
	require.NoError(t, room.Add("bouncer", app.Logic{Start: func(scope *app.Scope) error {
		scope.Defer(s.things.Added().Subscribe(func(e database.Event) { s.db.Destroy(e.Key) }, core.As(scope.Actor())))
		return nil
	}}, app.Before("sprites")))
	s.thing(1)
	require.NoError(t, room.Close())
	s.expect()
}

func TestAPanicAtStopCostsNoOtherViewItsEnd(t *testing.T) {
	s, room := newRoom(t)
	pool := views.NewPool(s.handler(), views.Growth(4))
	require.NoError(t, room.Add("sprites", views.NewPooled(s.things, pool).System()))
	s.db.SpawnMany(2, s.size.Of(1))
	s.meddle = func() { panic("boom") }
	require.ErrorContains(t, room.Close(), "panic in sprites: boom")
	require.Equal(t, 4, s.created)
	require.Zero(t, s.alive)
}

func TestThePluginStopsResolversStartedByHand(t *testing.T) {
	s := &stage{t: t}
	room, err := app.Open(t.Context(), app.Manual(), views.Plugin, app.System("scene", func(db *database.DB) app.Logic {
		views.New(s.in(db).things, s.handler()).Start()
		return app.Task(func(core.Step) { s.thing(1) })
	}))
	require.NoError(t, err)
	require.NoError(t, room.Step())
	require.Equal(t, 1, s.alive)
	require.NoError(t, room.Close())
	require.Zero(t, s.alive)
}

func TestMistakesNameTheirRemedy(t *testing.T) {
	s, room := newRoom(t)
	other := newStage(t)
	require.ErrorContains(t, room.Add("foreign", views.New(other.things, s.handler()).System()), "another world")
	r := views.New(s.things, s.handler())
	require.NoError(t, room.Add("first", r.System()))
	require.ErrorContains(t, room.Add("second", r.System()), "running already")
	s.thing(1)
	require.Equal(t, 1, r.Count())

	require.PanicsWithValue(t, "views: the handler has no Create", func() { views.New(s.things, views.Handler[int]{}) })
	require.Panics(t, func() { views.New(nil, s.handler()) })
	require.Panics(t, func() { views.New(s.things, s.handler(), views.UpdateOn(other.size)) })
	require.Panics(t, func() { views.New(s.things, s.handler(), views.ActiveIn(other.things)) })
	require.Panics(t, func() { views.Growth(0) })
	require.NoError(t, room.Close())
}
