package online

import (
	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/reactive"
	"github.com/shoal-ecs/shoal/plugins/replication"
	"github.com/shoal-ecs/shoal/plugins/views"
)

// A Roster keeps each player's connection as a view of their ship, so that when
// either goes, the other does. It is for the loop's goroutine.
type Roster = views.Resolver[replication.ID]

func newRoster(db *database.DB, server *replication.Server, owner *database.Component[replication.Owner]) *Roster {
	return views.New(groups.New(db, groups.With(owner)), views.Handler[replication.ID]{
		Create: func(ship core.Key) (replication.ID, error) {
			o, _ := owner.Get(ship)
			return o.Client, nil
		},
		Destroy: func(client replication.ID) { server.Kick(client, "your ship is gone") },
	}, views.DestroyEntity())
}

func join(yard *ships.Yard, owner *database.Component[replication.Owner], joined *app.Bus[replication.Joined]) app.Logic {
	return reactive.ToEvent(reactive.On(joined.Stream()), func(e replication.Joined) {
		yard.Build(e.User, owner.Of(replication.Owner{Client: e.Client}))
	})
}

func obey(roster *Roster, helm *database.Component[ships.Helm], orders *app.Bus[replication.From[ships.Helm]]) app.Logic {
	return reactive.ToEvent(reactive.On(orders.Stream()), func(e replication.From[ships.Helm]) {
		if ship, ok := roster.Entity(e.Client); ok {
			helm.Set(ship, e.Input)
		}
	})
}

// drift lets go of the helm while a player's connection is lost.
func drift(roster *Roster, helm *database.Component[ships.Helm], dropped *app.Bus[replication.Dropped]) app.Logic {
	return reactive.ToEvent(reactive.On(dropped.Stream()), func(e replication.Dropped) {
		ship, _ := roster.Entity(e.Client)
		if h, ok := helm.Ref(ship); ok {
			*h = ships.Helm{Course: h.Course}
		}
	})
}

// leave also hears of the players in a saved world, whose sessions are over.
func leave(roster *Roster, left *app.Bus[replication.Left]) app.Logic {
	return reactive.ToEvent(reactive.On(left.Stream()), func(e replication.Left) { roster.Drop(e.Client) })
}
