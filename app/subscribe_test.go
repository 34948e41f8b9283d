package app_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

func listen(source *core.Source[int], fn func(int)) app.Logic {
	return app.Logic{Start: func(s *app.Scope) error {
		app.Subscribe(s, source.Stream(), fn)
		return nil
	}}
}

func TestASubscriptionRunsOnlyWhileItsSystemIsActive(t *testing.T) {
	r := open(t)
	source, wanted := core.NewSource[int](r.DB().Hub(), "numbers"), true
	var heard []int
	logic := listen(source, func(n int) { heard = append(heard, n) }).If(func(core.Step) bool { return wanted })
	logic.Stop = func() { source.Publish(6) }
	require.NoError(t, r.Add("listener", logic))

	source.Publish(1)
	require.NoError(t, r.SetEnabled("listener", false))
	source.Publish(2)
	require.NoError(t, r.SetEnabled("listener", true))
	source.Publish(3)
	wanted = false
	source.Publish(4)
	wanted = true
	source.Publish(5)
	require.NoError(t, r.Remove("listener"))

	assert.Equal(t, []int{1, 3, 5}, heard)
	assert.False(t, source.Subscribed())
}

func TestASubscriptionHasItsSystemsPlaceAndName(t *testing.T) {
	r, j := open(t), new(journal)
	source := core.NewSource[int](r.DB().Hub(), "numbers")
	note := func(int) { j.note(r.DB().Hub().Running().Name()) }
	require.NoError(t, r.Add("late", listen(source, note)))
	require.NoError(t, r.Add("early", listen(source, note), app.First()))
	source.Stream().Subscribe(func(int) { j.note("plain") })
	source.Publish(0)
	j.expect(t, "plain", "early", "late")
}

func TestNoSubscriptionOutlivesItsSystem(t *testing.T) {
	r, j := open(t), new(journal)
	source := core.NewSource[int](r.DB().Hub(), "numbers")
	var scope *app.Scope
	subscribe := func() func() {
		return app.Subscribe(scope, source.Stream(), func(n int) { j.note(fmt.Sprint(n)) })
	}
	start := func(err error) app.Logic {
		return app.Logic{Start: func(s *app.Scope) error {
			scope = s
			subscribe()
			return err
		}}
	}
	require.Error(t, r.Add("failing", start(errors.New("no"))))
	assert.False(t, source.Subscribed(), "its Start failed")
	subscribe()()
	subscribe()
	assert.False(t, source.Subscribed(), "it had stopped already")

	require.NoError(t, r.Add("listener", start(nil)))
	early, late := subscribe(), subscribe()
	early()
	early()
	source.Publish(1)
	j.expect(t, "1", "1")
	require.NoError(t, r.Replace("listener", app.Logic{}))
	assert.False(t, source.Subscribed(), "it was replaced")
	late()

	assert.PanicsWithValue(t, "app: Subscribe to numbers with a nil function", func() { app.Subscribe(scope, source.Stream(), nil) })
}

func TestSubscribeTakesTheStreamsOptions(t *testing.T) {
	r, heard := open(t), 0
	db := r.DB()
	require.NoError(t, r.Add("listener", app.Logic{Start: func(s *app.Scope) error {
		app.Subscribe(s, db.Added(), func(database.Event) { heard++ }, db.LiveOnly())
		return nil
	}}))
	db.WithOrigin(database.Arrived, func() { db.Spawn() })
	db.Spawn()
	assert.Equal(t, 1, heard)
}
