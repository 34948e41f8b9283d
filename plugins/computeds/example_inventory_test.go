package computeds_test

import (
	"fmt"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

type (
	Item struct {
		Name          string
		Weight, Power int
	}
	Bag      struct{ Name string }
	Hero     struct{ Name, Team string }
	Cursed   struct{}
	Fighting struct{}

	In    struct{}            // links an item, or a bag, to the bag or the hero that holds it
	Wears struct{ Level int } // links a hero to an item
)

// An inventory is a world in which Ada carries a pack, which holds a rope and a pouch with a ring.
type inventory struct {
	db       *database.DB
	item     *database.Component[Item]
	bag      *database.Component[Bag]
	hero     *database.Component[Hero]
	cursed   *database.Component[Cursed]
	fighting *database.Component[Fighting]
	in       *relations.Relation[In]
	wears    *relations.Relation[Wears]

	ada, pack, pouch, rope, ring core.Key
}

func newInventory() *inventory {
	db := database.New()
	item, bag, hero := database.Register[Item](db), database.Register[Bag](db), database.Register[Hero](db)
	in, wears := relations.One[In](db), relations.Many[Wears](db)

	ada := db.Spawn(hero.Of(Hero{Name: "Ada", Team: "red"}))
	pack := db.Spawn(bag.Of(Bag{"pack"}), in.To(ada, In{}))
	pouch := db.Spawn(bag.Of(Bag{"pouch"}), in.To(pack, In{}))
	rope := db.Spawn(item.Of(Item{Name: "rope", Weight: 5}), in.To(pack, In{}))
	ring := db.Spawn(item.Of(Item{Name: "ring", Weight: 1, Power: 10}), in.To(pouch, In{}))
	return &inventory{db, item, bag, hero, database.Register[Cursed](db), database.Register[Fighting](db), in, wears, ada, pack, pouch, rope, ring}
}

func ExampleHavingSome() {
	w := newInventory()
	db, bag, item, cursed, fighting, in, ada, ring := w.db, w.bag, w.item, w.cursed, w.fighting, w.in, w.ada, w.ring

	bags, items := groups.New(db, groups.With(bag)), groups.New(db, groups.With(item))
	cursedBags := computeds.HavingSome(bags, in.ToSources(), groups.New(db, groups.With(cursed)))
	cursedBags.Added().Subscribe(func(e database.Event) {
		b, _ := bag.Get(e.Key)
		fmt.Println("the", b.Name, "glows")
	})

	cursed.Set(ring, Cursed{})
	db.Settle() // prints "the pouch glows"

	fighters := groups.New(db, groups.With(fighting))
	bagsInFight := computeds.HavingSome(bags, in.ToTargets(), fighters)
	atHand := computeds.HavingSome(items, in.ToTargets(), bagsInFight) // the rope
	carried := computeds.Reachable(fighters, in.ToSources())           // the pack, and all in it at any depth
	outOfReach := computeds.Difference(computeds.Intersection(carried, items), atHand)

	fighting.Set(ada, Fighting{})
	db.Settle()
	fmt.Println(atHand.Count(), carried.Count(), outOfReach.Contains(ring))
	// Output:
	// the pouch glows
	// 1 4 true
}

func ExampleSumFor() {
	w := newInventory()
	db, in, wears, item, ada, pack, ring := w.db, w.in, w.wears, w.item, w.ada, w.pack, w.ring
	heroes, bags, items := groups.New(db, groups.With(w.hero)), groups.New(db, groups.With(w.bag)), groups.New(db, groups.With(item))

	weights := computeds.Map(items, item, func(i Item) int { return i.Weight })
	heaviest := computeds.MaxFor(bags, computeds.Over(in.ToSources(), weights))

	powers := computeds.Map(items, item, func(i Item) int { return i.Power })
	worn := computeds.OverBoth(wears.ToTargets(), powers, func(w Wears, power int) int { return w.Level * power })
	heroPowers := computeds.SumFor(heroes, worn)

	wears.Link(ada, ring, Wears{Level: 3})
	db.Settle()
	power, _ := heroPowers.Get(ada) // 30
	most, _ := heaviest.Get(pack)   // the rope's key, and 5
	fmt.Println(power, most.Key == w.rope, most.Value)
	// Output: 30 true 5
}

func ExampleRollUpSum() {
	w := newInventory()
	db, in, hero, ada, ring := w.db, w.in, w.hero, w.ada, w.ring
	heroes, items := groups.New(db, groups.With(hero)), groups.New(db, groups.With(w.item))
	weights := computeds.Map(items, w.item, func(i Item) int { return i.Weight })

	loads := computeds.RollUpSum(heroes, in.ToSources(), weights)
	load, _ := loads.Get(ada) // 6: the rope and the ring

	names := computeds.Map(heroes, hero, func(h Hero) string { return h.Name })
	owners := computeds.Inherit(items, in.ToTargets(), names)
	owner, _ := owners.Get(ring) // "Ada", three links up
	fmt.Println(load, owner)
	// Output: 6 Ada
}

func ExampleNewJoin() {
	type Banner struct {
		Team  string
		Bonus int
	}
	w := newInventory()
	db, hero, banner := w.db, w.hero, database.Register[Banner](w.db)
	heroes, banners := groups.New(db, groups.With(hero)), groups.New(db, groups.With(banner))
	db.Spawn(banner.Of(Banner{"red", 2}))
	db.Spawn(banner.Of(Banner{"blue", 7}))

	sameTeam := computeds.NewJoin(
		computeds.Map(heroes, hero, func(h Hero) string { return h.Team }),
		computeds.Map(banners, banner, func(b Banner) string { return b.Team }))
	bonuses := computeds.Map(banners, banner, func(b Banner) int { return b.Bonus })
	heroBonuses := computeds.SumFor(heroes, computeds.Over(sameTeam.ToRight(), bonuses))
	fmt.Println(heroBonuses.Get(w.ada))
	// Output: 2 true
}

func ExampleRows3() {
	w := newInventory()
	hero, bag, item, in := w.hero, w.bag, w.item, w.in
	heroes := groups.New(w.db, groups.With(hero))

	for row := range computeds.Rows3(heroes, hero, computeds.Via(in.ToSources(), bag), computeds.Via(in.ToSources(), item)) {
		fmt.Println(row.A.Value.Name, "has a", row.C.Value.Name, "in the", row.B.Value.Name)
	}
	// Output: Ada has a rope in the pack
}
