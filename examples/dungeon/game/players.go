package game

import (
	"errors"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

// HeroName returns the name of a user's hero, which is the same in every room and in the store.
func HeroName(user string) core.Key { return core.Entity().Forge("hero " + user) }

// logIn returns the hook that checks "name:password". It brings the hero into this room, or sends the player to the room that has it.
func (w *world) logIn(accounts *Accounts) func(*http.Request, string) (string, error) {
	return func(r *http.Request, credentials string) (string, error) {
		user, password, _ := strings.Cut(credentials, ":")
		if err := accounts.check(r.Context(), user, password); err != nil {
			return "", err
		}
		_, err := w.gate.Bring(r.Context(), HeroName(user), func() error {
			w.db.Spawn(database.Named(HeroName(user)), w.hero.Of(Hero{Name: user, Leader: user, Born: time.Now().UnixMilli()}),
				w.position.Of(entrance()), w.health.Of(Health{100, 100}), w.purse.Of(Purse{Gold: StartGold}))
			return nil
		})
		if elsewhere, ok := errors.AsType[*commits.ElsewhereError](err); ok {
			return "", replication.Redirect(elsewhere.Room)
		}
		return user, err
	}
}

func entrance() Position { return Position{50 + 80*rand.Float64(), height/2 - 80 + 160*rand.Float64()} }

// players gives heroes to their players, and puts away those that have none: at once after a log-out, and otherwise in five to ten seconds.
func (w *world) players() app.Logic {
	app.BusOf[commits.Arrived](w.db).Stream().Subscribe(func(e commits.Arrived) { w.position.Set(e.Key, entrance()) })
	app.BusOf[replication.Joined](w.db).Stream().Subscribe(func(e replication.Joined) {
		hero := HeroName(e.User)
		if earlier := get(w.owner, hero).Client; earlier != e.Client {
			w.server.Kick(earlier, "you have logged in elsewhere")
		}
		if !w.db.Edit(hero, w.owner.Of(replication.Owner{Client: e.Client}), w.absent.Without()) {
			w.server.Kick(e.Client, "your hero has just left: log in again")
		}
	})
	app.BusOf[replication.Left](w.db).Stream().Subscribe(func(e replication.Left) {
		for hero := range w.server.Owned(e.Client) {
			if w.owner.Remove(hero); e.Cause == replication.ErrQuit {
				w.putAway(hero)
			}
		}
	})
	return app.Task(func(core.Step) {
		for _, hero := range slices.Collect(w.heroes.All()) {
			switch {
			case w.owner.Has(hero):
			case w.absent.Remove(hero):
				w.putAway(hero)
			default:
				w.absent.Set(hero, Absent{})
			}
		}
	})
}

func (w *world) putAway(hero core.Key) {
	if err := w.gate.PutAway(hero); err != nil {
		w.db.Report(err)
	}
}

// travel takes a hero and its player to another room. All rooms are served under one path, so a room's name is its relative address.
func (w *world) travel(hero core.Key, room string) error {
	return w.server.Travel(hero, room, func() error { return w.gate.Send(hero, room) })
}

// walk does what the page's step function predicts.
func (w *world) walk() app.Logic {
	return app.Logic{Start: func(scope *app.Scope) error {
		app.Subscribe(scope, app.BusOf[replication.From[Controls]](w.db).Stream(), func(e replication.From[Controls]) {
			x, y := min(max(e.Input.X, -1), 1), min(max(e.Input.Y, -1), 1)
			reach := walkSpeed * w.room.Now().Delta.Seconds() / max(1, math.Hypot(x, y))
			for hero := range w.server.Owned(e.Client) {
				if p := get(w.position, hero); x != 0 || y != 0 {
					w.position.Set(hero, Position{min(max(p.X+reach*x, 0), width), min(max(p.Y+reach*y, 0), height)})
				}
			}
		})
		return nil
	}}
}
