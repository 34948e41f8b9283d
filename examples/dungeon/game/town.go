package game

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// town stocks the shop from the data files, and has each hero that comes healed and ranked.
func (w *world) town() app.Logic {
	app.BusOf[commits.Arrived](w.db).Stream().Subscribe(func(e commits.Arrived) {
		w.health.Update(e.Key, func(h *Health) { h.Now = h.Max })
		w.rank(get(w.hero, e.Key))
	})
	return app.Task(func(core.Step) {
		var wares []Item
		for _, name := range w.scene.Prefabs() {
			if _, sold := snapshots.PrefabValue(w.scene, name, w.forSale); sold {
				item, _ := snapshots.PrefabValue(w.scene, name, w.item)
				wares = append(wares, item)
			}
		}
		w.db.GetOrSpawn(placeName())
		w.place.Set(placeName(), Place{TownName, wares, get(w.place, placeName()).Best})
	})
}

func (w *world) rank(hero Hero) {
	const rows = 10
	if hero.Kills == 0 {
		return
	}
	place := get(w.place, placeName()).Clone()
	best := append(slices.DeleteFunc(place.Best, func(s Score) bool { return s.Name == hero.Name }), Score{hero.Name, hero.Kills})
	slices.SortStableFunc(best, func(a, b Score) int { return cmp.Compare(b.Kills, a.Kills) })
	place.Best = best[:min(rows, len(best))]
	w.place.Set(placeName(), place)
}

func (w *world) shop() app.Logic {
	return app.Logic{Start: func(*app.Scope) error {
		answer(w, w.buy)
		answer(w, w.sell)
		return nil
	}}
}

func (w *world) buy(hero core.Key, buy Buy) (Done, error) {
	purse, wares := get(w.purse, hero), get(w.place, placeName()).Wares
	n := slices.IndexFunc(wares, func(ware Item) bool { return ware.Name == buy.Ware })
	switch {
	case buy.Order == purse.LastOrder && buy.Order != 0: // a crash has lost the answer, and the player asks again
		return Done{}, nil
	case buy.Order != purse.LastOrder+1:
		return Done{}, fmt.Errorf("your next order is number %d", purse.LastOrder+1)
	case n < 0:
		return Done{}, errors.New("the shop has no such ware")
	case purse.Gold < wares[n].Price:
		return Done{}, errPoor
	}
	if err := w.give(hero, buy.Ware, w.receipt.Of(Receipt{get(w.hero, hero).Name, buy.Order})); err != nil {
		return Done{}, err
	}
	w.purse.Set(hero, Purse{purse.Gold - wares[n].Price, buy.Order})
	return Done{}, nil
}

func (w *world) sell(hero core.Key, sell Sell) (Done, error) {
	if !w.holds(hero, sell.Item) {
		return Done{}, errNoItem
	}
	price := get(w.item, sell.Item).Price / 2
	w.purse.Update(hero, func(p *Purse) { p.Gold += price })
	w.db.Destroy(sell.Item)
	return Done{}, nil
}

func (w *world) parties(caves *app.Matchmaker) app.Logic {
	return app.Logic{Start: func(*app.Scope) error {
		answer(w, w.follow)
		answer(w, func(hero core.Key, _ Go) (Done, error) { return Done{}, w.setOut(hero, caves) })
		return nil
	}}
}

// party returns the heroes in this room that follow a leader.
func (w *world) party(leader string) []core.Key {
	return slices.DeleteFunc(slices.Collect(w.heroes.All()), func(key core.Key) bool { return get(w.hero, key).Leader != leader })
}

func (w *world) follow(hero core.Key, follow Follow) (Done, error) {
	other, present := w.hero.Get(follow.Hero)
	switch {
	case !present:
		return Done{}, errNoHero
	case follow.Hero == hero:
		other.Leader = other.Name
	case len(w.party(other.Leader)) >= PartySize:
		return Done{}, errors.New("that party is full")
	}
	w.hero.Update(hero, func(h *Hero) { h.Leader = other.Leader })
	return Done{}, nil
}

func (w *world) setOut(hero core.Key, caves *app.Matchmaker) error {
	leader := get(w.hero, hero)
	if leader.Leader != leader.Name {
		return fmt.Errorf("%s leads your party: wait, or leave it", leader.Leader)
	}
	cave, err := caves.Reserve(PartySize) // every seat, so that the cave is the party's own
	if err != nil {
		return errors.New("every cave is taken: try again soon")
	}
	followers := slices.DeleteFunc(w.party(leader.Name), func(key core.Key) bool { return key == hero || !w.owner.Has(key) })
	for _, member := range append(followers[:min(len(followers), PartySize-1)], hero) {
		err = errors.Join(err, w.travel(member, cave))
	}
	return err
}
