package web

import (
	"iter"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

// sight is how far from their ship a player sees. The page shows a little less.
const sight = 1100

// A viewer is a frame that is being filled for a player.
type viewer struct {
	*frame
	at space.Vec
	to *connection
}

// broadcast gives each player a frame of what is near their ship, in one pass
// over the world.
func broadcast(c ships.Components, roster *roster, field space.Field) app.Logic {
	var (
		bodies = batches.New2(c.Position, c.Body, batches.ReadOnly(c.Position, c.Body))
		fleet  = batches.New4(c.Position, c.Pilot, c.Heading, c.Helm, batches.ReadOnly(c.Position, c.Pilot, c.Heading, c.Helm))
		grid   = space.NewGrid[viewer](sight)
	)
	seeing := func(p *space.Position) iter.Seq[viewer] {
		return func(yield func(viewer) bool) {
			for _, v := range grid.At(p.Vec) {
				if p.Within(sight, v.at) && !yield(v) {
					return
				}
			}
		}
	}
	return app.Task(func(step core.Step) {
		roster.sweep()
		var viewers []viewer
		grid.Clear()
		for _, m := range roster.members {
			p, _ := c.Position.Get(m.ship)
			v := viewer{&frame{Time: step.Elapsed.Seconds(), Rim: field.Radius(), You: m.ship}, p.Vec, m.connection}
			viewers = append(viewers, v)
			grid.Add(v, v.at, sight)
		}
		if len(viewers) == 0 {
			return
		}

		bodies.Each(func(key core.Key, p *space.Position, body *space.Body) {
			for v := range seeing(p) {
				v.Bodies = append(v.Bodies, newDisc(key, p.Vec, body.Radius))
			}
		})
		fleet.Each(func(key core.Key, p *space.Position, pilot *ships.Pilot, h *ships.Heading, helm *ships.Helm) {
			for v := range seeing(p) {
				v.Ships = append(v.Ships, ship{newDisc(key, p.Vec, ships.Radius), pilot.Name, short(h.Angle), helm.Thrust})
			}
		})
		for _, v := range viewers {
			v.to.offer(v.frame)
		}
	})
}
