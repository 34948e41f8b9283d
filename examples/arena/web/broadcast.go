package web

import (
	"iter"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/examples/arena/combat"
	"github.com/shoal-ecs/shoal/examples/arena/scores"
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
func broadcast(c combat.Components, roster *roster, score *database.Component[scores.Score], board scores.Leaderboard, field space.Field) app.Logic {
	var (
		bodies = batches.New2(c.Position, c.Body, batches.ReadOnly(c.Position, c.Body))
		shots  = batches.New3(c.Position, c.Velocity, c.Shot, batches.ReadOnly(c.Position, c.Velocity, c.Shot))
		fleet  = batches.New1(c.Position, batches.With(c.Pilot), batches.ReadOnly(c.Position))
		grid   = space.NewGrid[viewer](sight)
	)
	return app.Task(func(step core.Step) {
		if roster.sweep(); roster.Count() == 0 {
			return
		}
		common := frame{Time: step.Elapsed.Seconds(), Rim: field.Radius()}
		for _, entry := range board.List().Get() {
			common.Leaders = append(common.Leaders, leader{entry.Key, entry.Value.Name, entry.Value.Points})
		}
		var viewers []viewer
		grid.Clear()
		for key, connection := range roster.All() {
			p, _ := c.Position.Get(key)
			own, _ := score.Get(key)
			v := viewer{new(common), p.Vec, connection}
			v.You, v.Points = key, own.Points
			viewers = append(viewers, v)
			grid.Add(v, v.at, sight)
		}

		bodies.Each(func(key core.Key, p *space.Position, b *space.Body) {
			for v := range seeing(grid, p) {
				v.Bodies = append(v.Bodies, body{locate(key, p), short(b.Radius)})
			}
		})
		shots.Each(func(key core.Key, p *space.Position, velocity *space.Velocity, s *combat.Shot) {
			for v := range seeing(grid, p) {
				v.Shots = append(v.Shots, shot{locate(key, p), short(velocity.Angle()), s.By})
			}
		})
		fleet.Each(func(key core.Key, p *space.Position) {
			for v := range seeing(grid, p) {
				v.Ships = append(v.Ships, describe(c, key, p))
			}
		})
		for _, v := range viewers {
			v.to.offer(v.frame)
		}
	})
}

// seeing yields the viewers who have a position in sight.
func seeing(grid *space.Grid[viewer], p *space.Position) iter.Seq[viewer] {
	return func(yield func(viewer) bool) {
		for _, v := range grid.At(p.Vec) {
			if p.Within(sight, v.at) && !yield(v) {
				return
			}
		}
	}
}

func describe(c combat.Components, key core.Key, p *space.Position) ship {
	pilot, _ := c.Pilot.Get(key)
	heading, _ := c.Heading.Get(key)
	helm, _ := c.Helm.Get(key)
	health, _ := c.Health.Get(key)
	wreck, _ := c.Wreck.Get(key)
	return ship{
		place:   locate(key, p),
		Name:    pilot.Name,
		Heading: short(heading.Angle),
		Health:  float64(health.Points) / combat.FullHealth,
		Thrust:  helm.Thrust,
		Shield:  c.Shield.Has(key),
		Wreck:   wreck.Left.Seconds(),
	}
}
