// Package game has the dungeon's rules. A room is a [Town] or a [Cave], and a hero is a named entity
// with its items and buffs below it, so that they travel and are put away together.
package game

import (
	"errors"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/replication"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// The components that everybody in a room sees.
type (
	// Position is a point of the room, which is width by height.
	Position struct{ X, Y float64 }
	// Health is that of a hero or a monster.
	Health struct{ Now, Max int }
	// Hero is a player's character. Leader names its party, and is its own name if it follows nobody.
	Hero struct {
		Name, Leader string
		Kills        int
		Born         int64 // in Unix milliseconds
	}
	// Monster chases the nearest hero that it can see.
	Monster struct {
		Name         string
		Attack       int
		Speed, Sight float64
	}
	// Drop is an item that lies on the ground.
	Drop struct{ Prefab string }
	// Offer is below an item that its owner would sell to one other hero. It is never changed, only replaced.
	Offer struct {
		From, To, Item string
		Price          int
	}
	// Place describes the room. A town has wares, and a leaderboard.
	Place struct {
		Name  string
		Wares []Item
		Best  []Score
	}
	// A Score is a row of the leaderboard.
	Score struct {
		Name  string
		Kills int
	}
)

// Clone lets the world keep copies of a Place.
func (p Place) Clone() Place { return Place{p.Name, slices.Clone(p.Wares), slices.Clone(p.Best)} }

// The components and the relation that only a hero's owner sees.
type (
	// Purse has a hero's gold, and the number of its last order at the shop.
	Purse struct{ Gold, LastOrder int }
	// Item is in the bag of the hero above it. One with a Slot is worn, and any other is used up.
	Item struct {
		Name, Slot            string
		Price                 int
		Attack, Defence, Heal int
		Seconds               int // that its Attack lasts, if it is used up
	}
	// Receipt says which order an item was bought by.
	Receipt struct {
		Buyer string
		Order int
	}
	// Buff adds to the attack of the hero above it, for some seconds more.
	Buff struct {
		Name            string
		Attack, Seconds int
	}
	// WornBy links an item to the hero that has equipped it.
	WornBy struct{}
)

// The components that stay on the server.
type (
	// ForSale marks the prefabs that the shop has.
	ForSale struct{}
	// Loot is what a monster may drop.
	Loot struct {
		Prefab snapshots.PrefabName
		Chance float64
	}
	// Absent marks a hero that had no player when the room last looked.
	Absent struct{}
)

// What clients and the server say to each other.
type (
	// Controls is the direction that a player is walking in.
	Controls struct{ X, Y float64 }
	// Hit is the event of a blow.
	Hit struct {
		At     Position
		Damage int
	}
	// Buy buys a ware. Order must be one more than the purse's LastOrder; repeating that one buys nothing more.
	Buy struct {
		Ware  string
		Order int
	}
	// Sell sells an item to the shop, at half its price.
	Sell struct{ Item core.Key }
	// Use puts an item on, takes it off, or uses it up.
	Use struct{ Item core.Key }
	// Propose offers an item to another hero.
	Propose struct {
		Item, To core.Key
		Price    int
	}
	// Accept takes an offer.
	Accept struct{ Offer core.Key }
	// Follow joins a hero's party. To follow oneself is to leave it.
	Follow struct{ Hero core.Key }
	// Go takes a leader's party from the town to a cave of its own, or any hero back.
	Go struct{}
	// Done is the reply to a request that has nothing to tell.
	Done struct{}
)

var (
	errPoor    = errors.New("you have too little gold")
	errBagFull = errors.New("your bag is full")
	errNoItem  = errors.New("you have no such item")
	errNoHero  = errors.New("that hero is not here")
)

// Schema is all that crosses the wire.
var Schema = replication.Schema{
	replication.Public[Position]().Precision(0.01).Predicted().Interpolated(100),
	replication.Public[Health](),
	replication.Public[Hero](),
	replication.Public[Monster](),
	replication.Public[Drop](),
	replication.Public[Offer](),
	replication.Public[Place](),

	replication.OwnerOnly[Purse](),
	replication.OwnerOnly[Item](),
	replication.OwnerOnly[Receipt](),
	replication.OwnerOnly[Buff](),
	replication.Hierarchy().OwnerOnly(),
	replication.ToOne[WornBy]().OwnerOnly(),

	replication.Input[Controls]().EachTick(),
	replication.Event[Hit](),
	replication.Request[Buy, Done](),
	replication.Request[Sell, Done](),
	replication.Request[Use, Done](),
	replication.Request[Propose, Done](),
	replication.Request[Accept, Receipt](),
	replication.Request[Follow, Done](),
	replication.Request[Go, Done](),
}
