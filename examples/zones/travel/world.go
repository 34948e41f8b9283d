package travel

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

const bagsEach = 2

type (
	// A Traveller has a forged name, which is its key in every zone.
	Traveller struct {
		Seed      uint64
		Stay      time.Duration // in a zone, on average
		Wait      time.Duration // until it leaves this one
		Crossings int
	}
	// A Bag is a child of a traveller, and so goes wherever that does.
	Bag struct {
		Owner  core.Key // an allocated key, which each hand-off remaps
		Number int
	}
	// A Zone is what a world knows of itself. It is saved like any component, so a
	// process needs no settings to resume it.
	Zone struct {
		Number, Of int
		Arrivals   int
	}
)

var (
	travellers = core.NewKind[Traveller](2, "traveller")
	here       = core.Entity().Forge("zone") // the entity that has the Zone
)

// ZoneName returns the name of a zone's room. Zones are numbered from zero.
func ZoneName(number int) string { return fmt.Sprintf("zone-%d", number) }

// nameOf includes the zone of birth, so that zones which are founded later, to another
// plan, repeat no name.
func nameOf(home, number int) core.Key { return travellers.Forge(fmt.Sprintf("%d/%d", home, number)) }

// A Plan says what there is to begin with.
type Plan struct {
	Zones, Travellers int
	Stay              time.Duration
	Seed              uint64
}

// A World is one zone's entities. Its methods are for the room's loop.
type World struct {
	db        *database.DB
	tree      *relations.Hierarchy
	traveller *database.Component[Traveller]
	bag       *database.Component[Bag]
	zone      *database.Component[Zone]
}

func newWorld(db *database.DB, tree *relations.Hierarchy) *World {
	return &World{db, tree, database.Register[Traveller](db), database.Register[Bag](db), database.Register[Zone](db)}
}

// Populate makes an empty world the given zone of a plan, with its share of travellers.
func (w *World) Populate(plan Plan, zone int) {
	w.db.Spawn(database.Named(here), w.zone.Of(Zone{Number: zone, Of: plan.Zones}))
	seeds := rand.NewPCG(plan.Seed, uint64(zone))
	for number := zone; number < plan.Travellers; number += plan.Zones {
		t := Traveller{Seed: seeds.Uint64(), Stay: plan.Stay}
		t.rest()
		owner := w.db.Spawn(database.Named(nameOf(zone, number)), w.traveller.Of(t))
		for i := range bagsEach {
			w.db.Spawn(w.bag.Of(Bag{Owner: owner, Number: i}), w.tree.Under(owner))
		}
	}
}

// Zone returns what the world knows of itself.
func (w *World) Zone() Zone {
	zone, _ := w.zone.Get(here)
	return zone
}

// Residents returns how many travellers are in the zone.
func (w *World) Residents() int { return w.traveller.Count() }
