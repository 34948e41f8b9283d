package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app/apptest"
)

// seat starts a table with an hour to fill and a minute to a turn, and seats players.
func seat(t *testing.T, names ...string) (*apptest.Room, *Game, *apptest.Recording[News]) {
	var game *Game
	room := apptest.Start(t, Nim(time.Hour, time.Minute), fx.Populate(&game))
	for _, name := range names {
		require.NoError(t, game.Join(name))
	}
	return room, game, apptest.Record(t, game.news.Stream())
}

func TestASlowPlayerLoses(t *testing.T) {
	room, game, news := seat(t, "ann", "bob")
	room.Pass(30 * time.Second)
	require.NoError(t, game.Take("bob", 3))
	news.Expect(News{"bob", "took", 3}, News{"ann", "to move", 18})

	room.Pass(59 * time.Second)
	news.Expect()
	room.Pass(time.Second)
	news.Expect(News{"ann", "ran out of time", 0}, News{"bob", "won", 0})
}

func TestTheRulesRefuse(t *testing.T) {
	_, game, news := seat(t, "ann", "bob")
	for _, refusal := range []struct {
		err  error
		says string
	}{
		{game.Join(""), "a name is"},
		{game.Join("<b>cy"), "a name is"},
		{game.Join("cy\n"), "a name is"},
		{game.Join(strings.Repeat("é", 21)), "a name is"},
		{game.Join(strings.Repeat("é", 20)), "full"},
		{game.Join("ann"), "seated already"},
		{game.Take("\x1b[2J", 1), `"\x1b[2J" is not at this table`},
		{game.Take("ann", 1), "not to move"},
		{game.Take("bob", 0), "1 to 3"},
		{game.Take("bob", 4), "1 to 3"},
	} {
		require.ErrorIs(t, refusal.err, ErrRefused)
		require.ErrorContains(t, refusal.err, refusal.says)
	}
	news.Expect()
}

func TestATableThatDoesNotFillExpires(t *testing.T) {
	room, game, news := seat(t, "ann")
	require.NoError(t, room.StepBy(time.Hour-time.Second))
	news.Expect()
	room.Pass(time.Second)
	news.Expect(News{Event: "expired"})
	require.ErrorContains(t, game.Join("bob"), "over")
}
