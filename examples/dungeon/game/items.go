package game

import (
	"errors"
	"slices"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// holds reports whether an item is in a hero's bag. A key in a request may be that of anything in view.
func (w *world) holds(hero, item core.Key) bool {
	parent, _ := w.tree.Parent(item)
	return parent == hero && w.item.Has(item)
}

func (w *world) bagIsFull(hero core.Key) bool {
	return len(slices.DeleteFunc(slices.Collect(w.tree.Children(hero)), w.buff.Has)) >= bagSize
}

// give puts a new item in a hero's bag.
func (w *world) give(hero core.Key, name string, more ...database.Value) error {
	prefab, err := w.scene.Prefab(name)
	if err != nil {
		return err
	}
	if w.bagIsFull(hero) {
		return errBagFull
	}
	w.db.Spawn(append([]database.Value{prefab.Value(), w.tree.Under(hero)}, more...)...)
	return nil
}

// strength adds up what a hero wears, and its buffs.
func (w *world) strength(hero core.Key) (attack, defence int) {
	attack = 5
	for key := range w.wornBy.Sources(hero) {
		item := get(w.item, key)
		attack, defence = attack+item.Attack, defence+item.Defence
	}
	for key := range w.tree.Children(hero) {
		attack += get(w.buff, key).Attack
	}
	return attack, defence
}

// items lets heroes use what they have, and counts down their buffs once a second.
func (w *world) items() app.Logic {
	answer(w, w.use)
	return app.Task(func(core.Step) {
		for key := range w.buffs.All() {
			if buff, _ := w.buff.Ref(key); buff.Seconds > 1 {
				buff.Seconds--
			} else {
				w.db.Destroy(key)
			}
		}
	})
}

func (w *world) use(hero core.Key, use Use) (Done, error) {
	switch item := get(w.item, use.Item); {
	case !w.holds(hero, use.Item):
		return Done{}, errNoItem
	case w.wornBy.Has(use.Item, hero):
		w.wornBy.UnlinkAll(use.Item)
	case item.Slot != "":
		for worn := range w.wornBy.Sources(hero) {
			if get(w.item, worn).Slot == item.Slot {
				w.wornBy.UnlinkAll(worn)
			}
		}
		w.wornBy.Link(use.Item, hero, WornBy{})
	default:
		w.health.Update(hero, func(h *Health) { h.Now = min(h.Max, h.Now+item.Heal) })
		if item.Seconds != 0 {
			w.db.Spawn(w.buff.Of(Buff{item.Name, item.Attack, item.Seconds}), w.tree.Under(hero))
		}
		w.db.Destroy(use.Item)
	}
	return Done{}, nil
}

// trade lets heroes sell to each other. Gold and item change hands in one tick, so a crash leaves both moved or neither.
func (w *world) trade() app.Logic {
	return app.Logic{Start: func(*app.Scope) error {
		answer(w, w.propose)
		answer(w, w.accept)
		return nil
	}}
}

func (w *world) propose(hero core.Key, p Propose) (Done, error) {
	switch {
	case !w.holds(hero, p.Item):
		return Done{}, errNoItem
	case !w.hero.Has(p.To) || p.To == hero:
		return Done{}, errNoHero
	case p.Price < 0:
		return Done{}, errors.New("a price cannot be negative")
	}
	w.db.DestroyMany(slices.Collect(w.tree.Children(p.Item)))
	w.db.Spawn(w.offer.Of(Offer{get(w.hero, hero).Name, get(w.hero, p.To).Name, get(w.item, p.Item).Name, p.Price}), w.tree.Under(p.Item))
	return Done{}, nil
}

func (w *world) accept(hero core.Key, a Accept) (Receipt, error) {
	offer := get(w.offer, a.Offer)
	item, _ := w.tree.Parent(a.Offer)
	seller, _ := w.tree.Parent(item)
	switch {
	case offer.To != get(w.hero, hero).Name:
		return Receipt{}, errors.New("there is no such offer to you")
	case get(w.purse, hero).Gold < offer.Price:
		return Receipt{}, errPoor
	case w.bagIsFull(hero):
		return Receipt{}, errBagFull
	}
	if err := w.tree.SetParent(item, hero); err != nil {
		return Receipt{}, err
	}
	w.wornBy.UnlinkAll(item)
	w.db.Destroy(a.Offer)
	w.purse.Update(hero, func(p *Purse) { p.Gold -= offer.Price })
	w.purse.Update(seller, func(p *Purse) { p.Gold += offer.Price })
	return get(w.receipt, item), nil
}
