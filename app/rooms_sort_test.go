package app_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
)

type (
	Level struct {
		Depth int
		Theme string
	}
	Monsters struct{ Count int }
)

func newMonsters(level Level) *Monsters { return &Monsters{10 * level.Depth} }

func ExampleSort() {
	ctx := context.Background()
	dungeon := app.NewSort("dungeon", func(Level) []fx.Option {
		return []fx.Option{app.TickRate(20), app.Service(newMonsters)}
	})
	rooms := app.NewRooms(dungeon)
	defer rooms.Close()
	cave, err := rooms.Open(ctx, "cave 7", dungeon.With(Level{Depth: 3}))
	if err != nil {
		panic(err)
	}

	twin, err := rooms.Open(ctx, "cave 8", cave.Recipe().Option())
	if err != nil {
		panic(err)
	}
	monsters, _ := app.ServiceOf[*Monsters](twin)
	fmt.Println(twin.Recipe(), monsters.Count)
	// Output: {dungeon {"Depth":3,"Theme":""}} 30
}

func TestASortsOptionsComeBetweenTheCommonOnesAndTheRoomsOwn(t *testing.T) {
	quick := app.NewSort("quick", func(rate int) []fx.Option { return []fx.Option{app.TickRate(rate)} })
	rooms := app.NewRooms(app.TickRate(10), quick, quick)
	defer rooms.Close()
	pace := func(name string, options ...fx.Option) app.Pace { return openIn(t, rooms, name, options...).Pace() }
	assert.Equal(t, pace("a", app.TickRate(20)), pace("b", quick.With(20)))
	assert.Equal(t, pace("c", app.TickRate(30)), pace("d", app.TickRate(30), quick.With(20)))
	assert.Equal(t, pace("e"), pace("f", app.Recipe{}.Option()))
}

func TestARoomOfABadSortIsNotOpened(t *testing.T) {
	type secret struct{ depth int }
	dungeon, hidden, anything := app.NewSort[Level]("dungeon", nil), app.NewSort[secret]("hidden", nil), app.NewSort[any]("anything", nil)
	twin := app.NewSort[int]("twin", nil)
	rooms := app.NewRooms(dungeon, hidden, anything, twin, app.NewSort[int]("twin", nil))
	defer rooms.Close()
	for want, options := range map[string][]fx.Option{
		"must list one sort of that name, and lists 0": {app.NewSort[int]("unlisted", nil).With(1)},
		"must list one sort of that name, and lists 2": {twin.With(1)},
		"export its fields":                            {hidden.With(secret{3})},
		"unsupported type":                             {anything.With(func() {})},
		"the limit is 4096":                            {dungeon.With(Level{Theme: strings.Repeat("x", 4096)})},
		`unknown field "Width"`:                        {app.Recipe{Sort: "dungeon", Settings: `{"Width":1}`}.Option()},
		"a room has one sort":                          {dungeon.With(Level{}), dungeon.With(Level{})},
		"list it directly in app.NewRooms or app.Host": {dungeon},
		"list it directly in Rooms.Open":               {fx.Options(dungeon.With(Level{}))},
	} {
		_, err := rooms.Open(t.Context(), "cave", options...)
		require.ErrorContains(t, err, want)
	}
	openIn(t, rooms, "cave", dungeon.With(Level{}))
}

func TestAHostValidatesASort(t *testing.T) {
	sound := app.NewSort("sound", func(Level) []fx.Option { return []fx.Option{app.Service(newMonsters)} })
	broken := app.NewSort("broken", func(int) []fx.Option { return []fx.Option{app.Service(newMonsters)} })
	require.NoError(t, fx.ValidateApp(fx.NopLogger, app.Host(sound, broken, app.ValidateWith(sound.With(Level{})))))
	require.ErrorContains(t, fx.ValidateApp(fx.NopLogger, app.Host(sound, broken, app.ValidateWith(broken.With(1)))), "Level")
}
