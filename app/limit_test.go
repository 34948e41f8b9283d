package app_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/database"
)

func TestSettingsStopAtTheTopOfTheirRange(t *testing.T) {
	for _, c := range []struct {
		name        string
		setting     func(int) app.Option
		least, most int
	}{
		{"TickRate", app.TickRate, 1, 1_000_000},
		{"CatchUp", app.CatchUp, 0, 1_000_000},
		{"InboxSize", app.InboxSize, 1, 16_777_216},
		{"CascadeLimit", app.CascadeLimit, 1, 1 << 30},
	} {
		newRoom(t, c.setting(c.most))
		_, err := app.NewRoom(c.setting(c.most + 1))
		assert.ErrorContains(t, err, fmt.Sprintf("%s: %d is not from %d to %d", c.name, c.most+1, c.least, c.most))
	}
}

func TestAFullInboxSaysItsSizeAndKeepsWhatItHas(t *testing.T) {
	r, ran := open(t), 0
	for range 4096 {
		require.NoError(t, r.Post(func() { ran++ }))
	}
	err := r.Post(func() { ran++ })
	require.ErrorIs(t, err, app.ErrInboxFull)
	require.ErrorContains(t, err, "InboxSize is 4096")
	step(t, r, 1)
	assert.Equal(t, 4096, ran)
}

func TestANameMayHave200Bytes(t *testing.T) {
	r, rooms := newRoom(t), app.NewRooms(quiet(), app.Manual())
	defer func() { assert.NoError(t, rooms.Close()) }()
	longest := strings.Repeat("é", 100)
	for what, use := range map[string]func(name string) error{
		"system": func(name string) error { return r.Add(name, app.Logic{}) },
		"room":   func(name string) error { _, err := rooms.Open(t.Context(), name); return err },
		"plugin": func(name string) error {
			_, err := rooms.Open(t.Context(), fmt.Sprint(len(name)), app.NewPlugin(name))
			return err
		},
	} {
		require.NoError(t, use(longest), what)
		for _, name := range []string{longest + "x", strings.Repeat(longest, 1000)} {
			err := use(name)
			require.ErrorContains(t, err, "cannot name a "+what+": use 1 to 200 bytes")
			assert.Less(t, len(err.Error()), 500, what)
		}
	}
}

func TestACascadeThatPassesItsSizeStopsTheRoom(t *testing.T) {
	_, err := app.NewRoom(app.CascadeSize(0))
	require.ErrorContains(t, err, "CascadeSize: 0 is not from 1")

	r := open(t, app.CascadeSize(10_000))
	db := r.DB()
	db.Added().Subscribe(func(database.Event) { db.SpawnMany(2) })
	require.NoError(t, r.Post(func() { db.Spawn() }))
	require.ErrorIs(t, r.Step(), database.ErrCascade)
	assert.Less(t, db.Count(), 10_000)
}
