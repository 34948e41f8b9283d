package game

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

// How near a hero or a monster must be to strike, and a hero to pick something up.
const heroReach, monsterReach, pickUpReach = 50, 30, 24

func (w *world) cave() app.Logic {
	answer(w, onlyInTown[Buy])
	answer(w, onlyInTown[Sell])
	answer(w, onlyInTown[Follow])
	answer(w, func(hero core.Key, _ Go) (Done, error) { return Done{}, w.travel(hero, TownName) })
	return app.Task(func(core.Step) { w.db.GetOrSpawn(placeName(), w.place.Of(Place{Name: w.room.Name()})) })
}

func onlyInTown[T any](core.Key, T) (Done, error) {
	return Done{}, errors.New("you can do that only in the town")
}

// waves fills the cave from the data files whenever it has been cleared, and empties it for the next party.
func (w *world) waves() app.Logic {
	return app.Task(func(core.Step) {
		if w.heroes.Count() == 0 {
			w.monsters.DestroyMembers()
			w.drops.DestroyMembers()
		} else if w.monsters.Count() == 0 {
			_, err := w.scene.Spawn()
			w.room.Fail(err)
		}
	})
}

// nearest finds the member of a group that is closest to an entity, within a distance. A cave is too small to need a spatial index.
func (w *world) nearest(to core.Key, among *groups.Group, within float64) (found core.Key, distance float64, ok bool) {
	from := get(w.position, to)
	for key := range among.All() {
		p := get(w.position, key)
		if d := math.Hypot(p.X-from.X, p.Y-from.Y); d <= within {
			found, within, ok = key, d, true
		}
	}
	return found, within, ok
}

func (w *world) chase() app.Logic {
	return app.Task(func(step core.Step) {
		for key := range w.monsters.All() {
			monster := get(w.monster, key)
			if hero, distance, seen := w.nearest(key, w.heroes, monster.Sight); seen && distance > monsterReach*0.9 {
				from, to, share := get(w.position, key), get(w.position, hero), monster.Speed*step.Delta.Seconds()/distance
				w.position.Set(key, Position{from.X + (to.X-from.X)*share, from.Y + (to.Y-from.Y)*share})
			}
		}
	})
}

// fight has everybody strike the nearest enemy in reach. A hero that falls is carried to the town.
func (w *world) fight() app.Logic {
	hits := replication.EmitterOf[Hit](w.server)
	strike := func(target core.Key, damage int) (fallen bool) {
		w.health.Update(target, func(h *Health) { h.Now = max(0, h.Now-damage) })
		hits.ToViewers(target, Hit{get(w.position, target), damage})
		return get(w.health, target).Now == 0
	}
	return app.Task(func(core.Step) {
		for _, hero := range slices.Collect(w.heroes.All()) {
			attack, _ := w.strength(hero)
			if monster, _, ok := w.nearest(hero, w.monsters, heroReach); ok && strike(monster, attack) {
				w.slay(hero, monster)
			}
		}
		for _, monster := range slices.Collect(w.monsters.All()) {
			hero, _, ok := w.nearest(monster, w.heroes, monsterReach)
			if _, defence := w.strength(hero); ok && strike(hero, max(1, get(w.monster, monster).Attack-defence)) {
				if err := w.travel(hero, TownName); err != nil {
					w.db.Report(err)
				}
			}
		}
	})
}

func (w *world) slay(hero, monster core.Key) {
	w.hero.Update(hero, func(h *Hero) { h.Kills++ })
	if loot := get(w.loot, monster); rand.Float64() < loot.Chance {
		w.db.Spawn(w.drop.Of(Drop{string(loot.Prefab)}), w.position.Of(get(w.position, monster)))
	}
	w.db.Destroy(monster)
}

// gather has heroes pick up what they walk over, if their bags have room.
func (w *world) gather() app.Logic {
	return app.Task(func(core.Step) {
		for _, hero := range slices.Collect(w.heroes.All()) {
			if drop, _, ok := w.nearest(hero, w.drops, pickUpReach); ok && w.give(hero, get(w.drop, drop).Prefab) == nil {
				w.db.Destroy(drop)
			}
		}
	})
}
