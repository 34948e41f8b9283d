package online

import (
	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/replication"
	"github.com/shoal-ecs/shoal/plugins/timeline"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// show lets each player see the board, and what is near their ship.
func show(db *database.DB, c ships.Components, server *replication.Server, roster *Roster, plane *transforms.Space2D, line *timeline.Timeline) app.Logic {
	tracked := replication.Near(c.Track, space.Sight, func(track space.Track) (x, y float64) {
		return track.At(line.Now()).Elem()
	})

	// A turret has no track. It is wherever its ship has carried it.
	index := plane.NewIndex(space.Sight, transforms.Among(groups.New(db, groups.With(c.Turret))))
	var hits []transforms.Hit
	turrets := replication.Chosen(func(client replication.ID, see func(core.Key)) {
		ship, _ := roster.Entity(client)
		at, _ := plane.Kine(ship).Position()
		hits = index.AppendWithin(hits[:0], at, space.Sight)
		for _, hit := range hits {
			see(hit.Key)
		}
	})

	board := replication.Chosen(func(_ replication.ID, see func(core.Key)) { see(Board) })
	return app.Logic{Start: func(*app.Scope) error {
		server.Show(tracked, turrets, board)
		return nil
	}}
}
