package online

import (
	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/combat"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/plugins/replication"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

// A Blast tells those who see a ship that it has been shot down.
type Blast struct{ Ship core.Key }

func blast(wreck *database.Component[combat.Wreck], server *replication.Server) app.Logic {
	blasts := replication.EmitterOf[Blast](server)
	return app.Logic{Start: func(s *app.Scope) error {
		app.Subscribe(s, wreck.Events(), func(e database.ValueEvent[combat.Wreck]) {
			if e.Type == database.Added && e.Origin == database.Live {
				blasts.ToViewers(e.Key, Blast{e.Key})
			}
		})
		return nil
	}}
}

// show lets each player see the board, and what is near their ship. A turret has no track, and is seen with its ship.
func show(c ships.Components, server *replication.Server, line *timeline.Timeline) app.Logic {
	tracked := replication.Near(c.Track, space.Sight, func(track space.Track) (x, y float64) {
		return track.At(line.Now()).Elem()
	})
	board := replication.Chosen(func(_ replication.ID, see func(core.Key)) { see(Board) })
	return app.Logic{Start: func(*app.Scope) error {
		server.Show(tracked, board)
		return nil
	}}
}
