package main

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/reactive"
)

type (
	// A Player is seated at the table.
	Player struct{ Name string }
	// Pile is held by the player who is to move.
	Pile struct{ Sticks int }
	// Ended is on an entity of its own, once the game is over.
	Ended struct{}
)

// News is what spectators hear.
type News struct {
	Player string `json:"player,omitempty"`
	Event  string `json:"event"`
	Sticks int    `json:"sticks,omitempty"`
}

// ErrRefused marks a request that the rules do not allow.
var ErrRefused = errors.New("refused")

var validName = regexp.MustCompile(`^[\pL\pM\pN_-]{1,20}$`)

// Nim is the game as a plugin. A table waits so long for its two players, and each
// has so long for a turn.
func Nim(wait, turn time.Duration) *app.Plugin {
	return app.NewPlugin("nim",
		app.Service(newGame),
		app.System("forfeit", func(g *Game) app.Logic {
			late := reactive.PerMember(func(core.Key) reactive.Trigger[struct{}] { return reactive.Delay(turn) })
			return reactive.ToEntity(g.toMove, late, g.forfeit)
		}),
		app.System("expire", func(g *Game) app.Logic {
			return reactive.ToEvent(reactive.Delay(wait), func(struct{}) { g.expire() })
		}),
	)
}

// A Game is the rules of one table. Its methods are for the room's loop. All that
// it knows is in the world, and so is saved.
type Game struct {
	db     *database.DB
	player *database.Component[Player]
	pile   *database.Component[Pile]
	ended  *database.Component[Ended]
	news   *app.Bus[News]

	seated, toMove, endings *groups.Group
}

func newGame(db *database.DB, player *database.Component[Player], pile *database.Component[Pile],
	ended *database.Component[Ended], news *app.Bus[News],
) *Game {
	return &Game{
		db: db, player: player, pile: pile, ended: ended, news: news,
		seated:  groups.New(db, groups.With(player)),
		toMove:  groups.New(db, groups.With(player, pile)),
		endings: groups.New(db, groups.With(ended)),
	}
}

// Join seats a player. The second to join moves first, with 21 sticks.
func (g *Game) Join(name string) error {
	id := core.Entity().Forge(name)
	switch {
	case !validName.MatchString(name):
		return fmt.Errorf("%w: a name is 1 to 20 letters, digits, - and _", ErrRefused)
	case g.Over():
		return fmt.Errorf("%w: the game is over", ErrRefused)
	case g.db.Alive(id):
		return fmt.Errorf("%w: %q is seated already", ErrRefused, name)
	case g.seated.Count() == 2:
		return fmt.Errorf("%w: the table is full", ErrRefused)
	}
	me := g.db.Spawn(database.Named(id), g.player.Of(Player{name}))
	g.tell(me, "joined", 0)
	if g.seated.Count() == 2 {
		g.hand(me, 21)
	}
	return nil
}

// Take is a move of one to three sticks. Whoever takes the last one wins.
func (g *Game) Take(name string, n int) error {
	me, seated := g.db.Resolve(core.Entity().Forge(name))
	pile, myTurn := g.pile.Get(me)
	switch most := min(3, pile.Sticks); {
	case !seated:
		return fmt.Errorf("%w: %.20q is not at this table", ErrRefused, name)
	case !myTurn:
		return fmt.Errorf("%w: %q is not to move", ErrRefused, name)
	case n < 1 || n > most:
		return fmt.Errorf("%w: take 1 to %d sticks", ErrRefused, most)
	}
	g.pile.Remove(me)
	g.tell(me, "took", n)
	if n == pile.Sticks {
		g.end(me, "won")
	} else {
		g.hand(g.rival(me), pile.Sticks-n)
	}
	return nil
}

// Over reports whether the game has been won, or has expired.
func (g *Game) Over() bool { return g.endings.Count() > 0 }

// Recap returns the news that a late spectator needs.
func (g *Game) Recap() (recap []News) {
	for key := range g.seated.All() {
		recap = append(recap, g.about(key, "joined", 0))
	}
	for key := range g.toMove.All() {
		pile, _ := g.pile.Get(key)
		recap = append(recap, g.about(key, "to move", pile.Sticks))
	}
	return recap
}

func (g *Game) forfeit(slow core.Key) {
	g.pile.Remove(slow)
	g.tell(slow, "ran out of time", 0)
	g.end(g.rival(slow), "won")
}

func (g *Game) expire() {
	if g.seated.Count() < 2 {
		g.end(core.Key{}, "expired")
	}
}

func (g *Game) hand(to core.Key, sticks int) {
	g.pile.Set(to, Pile{sticks})
	g.tell(to, "to move", sticks)
}

func (g *Game) end(winner core.Key, event string) {
	g.db.Spawn(g.ended.Of(Ended{}))
	g.tell(winner, event, 0)
}

// rival takes an allocated key, as a loop gives: a name would never equal one.
func (g *Game) rival(of core.Key) (rival core.Key) {
	for key := range g.seated.All() {
		if key != of {
			rival = key
		}
	}
	return rival
}

func (g *Game) tell(key core.Key, event string, sticks int) {
	g.news.Publish(g.about(key, event, sticks))
}

func (g *Game) about(key core.Key, event string, sticks int) News {
	player, _ := g.player.Get(key)
	return News{player.Name, event, sticks}
}
