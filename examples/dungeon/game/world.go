package game

import (
	"embed"
	"slices"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/replication"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// The game's numbers. The page has width, height and walkSpeed too, to predict with.
const (
	TownName  = "town"
	StartGold = 100
	PartySize = 4

	tickRate      = 30
	width, height = 800, 500
	walkSpeed     = 160
	bagSize       = 40
)

//go:embed data
var data embed.FS

var common = app.NewPlugin("dungeon",
	app.TickRate(tickRate), commits.Travel, app.Service(newWorld),
	app.Service(func(w *world) *replication.Server { return w.server }),
	app.System("players", (*world).players, app.Every(5*tickRate)),
	app.System("walk", (*world).walk),
	app.System("items", (*world).items, app.Every(tickRate)),
	app.System("trade", (*world).trade),
)

// Town is the room where heroes meet and shop. It needs a commit log, the *[Accounts], and the *app.Matchmaker of the caves.
var Town = app.NewPlugin("dungeon.town", common,
	app.System("town", (*world).town, app.In(app.Startup)),
	app.System("shop", (*world).shop),
	app.System("parties", (*world).parties),
)

// Cave is a party's own dungeon. It needs a commit log and the *[Accounts].
var Cave = app.NewPlugin("dungeon.cave", common,
	app.System("cave", (*world).cave, app.In(app.Startup)),
	app.System("waves", (*world).waves, app.Every(tickRate)),
	app.System("chase", (*world).chase),
	app.System("fight", (*world).fight, app.Every(tickRate/2)),
	app.System("gather", (*world).gather),
)

// A world is one room, with the handles that the rules share.
type world struct {
	room   *app.Room
	db     *database.DB
	log    *commits.Log
	gate   *commits.Gate
	server *replication.Server
	scene  *snapshots.Scene
	tree   *relations.Hierarchy
	wornBy *relations.Relation[WornBy]

	position *database.Component[Position]
	health   *database.Component[Health]
	hero     *database.Component[Hero]
	monster  *database.Component[Monster]
	drop     *database.Component[Drop]
	offer    *database.Component[Offer]
	place    *database.Component[Place]
	purse    *database.Component[Purse]
	item     *database.Component[Item]
	receipt  *database.Component[Receipt]
	buff     *database.Component[Buff]
	forSale  *database.Component[ForSale]
	loot     *database.Component[Loot]
	absent   *database.Component[Absent]
	owner    *database.Component[replication.Owner]

	heroes, monsters, drops, buffs *groups.Group
}

func newWorld(room *app.Room, db *database.DB, log *commits.Log, gate *commits.Gate, accounts *Accounts) (w *world, err error) {
	w = &world{
		room: room, db: db, log: log, gate: gate, tree: relations.HierarchyOf(db), wornBy: relations.One[WornBy](db),
		position: database.Register[Position](db), health: database.Register[Health](db), hero: database.Register[Hero](db),
		monster: database.Register[Monster](db), drop: database.Register[Drop](db), offer: database.Register[Offer](db),
		place: database.Register[Place](db), purse: database.Register[Purse](db), item: database.Register[Item](db),
		receipt: database.Register[Receipt](db), buff: database.Register[Buff](db), forSale: database.Register[ForSale](db),
		loot: database.Register[Loot](db), absent: database.Register[Absent](db), owner: database.Register[replication.Owner](db),
	}
	w.heroes, w.monsters = groups.New(db, groups.With(w.hero)), groups.New(db, groups.With(w.monster))
	w.drops, w.buffs = groups.New(db, groups.With(w.drop)), groups.New(db, groups.With(w.buff))
	if w.scene, err = snapshots.ReadSceneFS(db, data, "data"); err != nil {
		return nil, err
	}
	w.server, err = replication.Attach(room, Schema, replication.InheritOwner(), replication.AllowTravel(), replication.Authenticate(w.logIn(accounts)))
	return w, err
}

// answer has a rule answer a player's requests of one type. The player hears the result once it is durable.
func answer[T, Reply any](w *world, rule func(hero core.Key, request T) (Reply, error)) {
	replication.HandleDurably(w.server, w.log, func(call replication.From[T]) (none Reply, _ error) {
		heroes := slices.Collect(w.server.Owned(call.Client))
		if len(heroes) == 0 {
			return none, errNoHero
		}
		return rule(heroes[0], call.Input)
	})
}

// get returns an entity's component, or zero if it has none.
func get[T any](component *database.Component[T], key core.Key) T {
	value, _ := component.Get(key)
	return value
}

// placeName is the name of the entity that has the room's Place.
func placeName() core.Key { return core.Entity().Forge("place") }
