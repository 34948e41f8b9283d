package web

import (
	"errors"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/views"
)

// Player tags a ship that a person flies.
type Player struct{}

// A roster keeps each player's connection as a view of their ship, so that when
// either goes, the other does. It is for the loop's goroutine.
type roster struct {
	*views.Resolver[*connection]
	yard    *ships.Yard
	player  *database.Component[Player]
	joining *connection // whose ship is being built
}

func newRoster(db *database.DB, yard *ships.Yard, player *database.Component[Player]) *roster {
	r := &roster{yard: yard, player: player}
	r.Resolver = views.New(groups.New(db, groups.All(player)), views.Handler[*connection]{
		Create: func(core.Key) (*connection, error) {
			if r.joining == nil {
				return nil, errors.New("a player's ship was built with no connection")
			}
			return r.joining, nil
		},
		Destroy: func(c *connection) { c.end(errShipGone) },
	}, views.DestroyEntity())
	return r
}

func (r *roster) join(name string, c *connection) core.Key {
	r.joining = c
	defer func() { r.joining = nil }()
	return r.yard.Build(name, r.player.Of(Player{}))
}

// sweep drops the connections that are over. They do not post their leaving,
// which a full inbox could refuse.
func (r *roster) sweep() {
	for _, c := range r.All() {
		if c.ctx.Err() != nil {
			r.Drop(c)
		}
	}
}
