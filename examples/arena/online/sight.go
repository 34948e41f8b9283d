package online

import (
	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/plugins/replication"
	"github.com/shoal-ecs/shoal/plugins/timeline"
)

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
