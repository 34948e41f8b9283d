package bench

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/computeds"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

type (
	Item   struct{ Weight float64 }
	Bag    struct{ Factor float64 }
	Player struct{ Strength float64 }
	Party  struct{ Morale float64 }

	InBag    struct{}
	OwnedBy  struct{}
	MemberOf struct{}
)

// An armory has n items, with ten to a bag, ten bags to a player, and ten players to a party.
type armory struct {
	db       *database.DB
	item     *database.Component[Item]
	bag      *database.Component[Bag]
	player   *database.Component[Player]
	party    *database.Component[Party]
	inBag    *relations.Relation[InBag]
	ownedBy  *relations.Relation[OwnedBy]
	memberOf *relations.Relation[MemberOf]

	items, bags, players, parties []core.Key
}

func newArmory(db *database.DB, n int) *armory {
	a := &armory{
		db: db, item: database.Register[Item](db), bag: database.Register[Bag](db),
		player: database.Register[Player](db), party: database.Register[Party](db),
		inBag: relations.One[InBag](db), ownedBy: relations.One[OwnedBy](db), memberOf: relations.One[MemberOf](db),
	}
	for range n / 1000 {
		a.parties = append(a.parties, db.Spawn(a.party.Of(Party{1})))
	}
	for i := range n / 100 {
		a.players = append(a.players, db.Spawn(a.player.Of(Player{1}), a.memberOf.To(a.parties[i%len(a.parties)], MemberOf{})))
	}
	for i := range n / 10 {
		a.bags = append(a.bags, db.Spawn(a.bag.Of(Bag{1}), a.ownedBy.To(a.players[i%len(a.players)], OwnedBy{})))
	}
	for i := range n {
		a.items = append(a.items, db.Spawn(a.item.Of(Item{1}), a.inBag.To(a.bags[i%len(a.bags)], InBag{})))
	}
	return a
}

func (a *armory) with(c database.AnyComponent) *groups.Group { return groups.New(a.db, groups.With(c)) }

func BenchmarkRelated(b *testing.B) {
	for _, n := range []int{10_000, 1_000_000} {
		b.Run(fmt.Sprintf("change/n=%d", n), func(b *testing.B) { moveItems(b, n, 100) })
		b.Run(fmt.Sprintf("changeAnywhere/n=%d", n), func(b *testing.B) { moveItems(b, n, n) })
	}
	for _, n := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprintf("scan/n=%d", n), func(b *testing.B) {
			a := newArmory(database.New(), n)
			rows := computeds.Rows4(a.with(a.party), a.party,
				computeds.Via(a.memberOf.ToSources(), a.player), computeds.Via(a.ownedBy.ToSources(), a.bag), computeds.Via(a.inBag.ToSources(), a.item))
			total := 0.0
			passes := repeat(b, func() {
				for row := range rows {
					total += row.A.Value.Morale * row.B.Value.Strength * row.C.Value.Factor * row.D.Value.Weight
				}
			})
			require.InDelta(b, passes*n, total, 0)
			perEntity(b, n)
		})
	}
}

// moveItems times a tick in which 100 items move, under the live group "items in bags owned by members
// of a party". Half the players are in no party, and each move takes an item into the group or out of it.
// The items take turns among some that are scattered over the world. If those are few, they stay in the
// processor's cache, as in BenchmarkComputed; if they are all, a large world waits for memory.
func moveItems(b *testing.B, n, among int) {
	const moves = 100
	room, err := app.NewRoom(app.Manual())
	require.NoError(b, err)
	a := newArmory(room.DB(), n)
	for i := 1; i < len(a.players); i += 2 { // which leaves out the bags and items with odd indexes
		a.memberOf.UnlinkAll(a.players[i])
	}
	members := computeds.HavingSome(a.with(a.player), a.memberOf.ToTargets(), a.with(a.party))
	owned := computeds.HavingSome(a.with(a.bag), a.ownedBy.ToTargets(), members)
	live, events := computeds.HavingSome(a.with(a.item), a.inBag.ToTargets(), owned), 0
	live.Added().Subscribe(func(database.Event) { events++ })
	live.Removed().Subscribe(func(database.Event) { events++ })

	type trip struct{ item, from, to core.Key }
	trips, dice, next := make([]trip, among), rand.New(rand.NewPCG(1, 2)), 0
	for t, i := range dice.Perm(n)[:among] {
		trips[t] = trip{a.items[i], a.bags[i%len(a.bags)], a.bags[2*dice.IntN(len(a.bags)/2)+1-i%2]}
	}
	require.NoError(b, room.Add("move", app.Task(func(core.Step) {
		for range moves {
			t := &trips[next]
			a.inBag.Link(t.item, t.to, InBag{})
			t.from, t.to, next = t.to, t.from, (next+1)%among
		}
	})))
	require.NoError(b, room.Start())

	b.ReportAllocs()
	ticks := repeat(b, func() { err = room.Step() })
	require.NoError(b, err)
	require.Equal(b, moves*ticks, events)
	require.NoError(b, room.Close())
}
