package space

import (
	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/batches"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// A placedHull is a hull as the passes over bodies see it.
type placedHull struct {
	key    core.Key
	at     Vec
	radius float64
}

// gridOfHulls returns a grid, and the hook that fills it before each pass. With
// the few hulls in a grid, all cores can look the many bodies up in it.
func gridOfHulls(c Components, reach float64) (*Grid[placedHull], batches.PassOption) {
	grid := NewGrid[placedHull](reach)
	hulls := batches.New2(c.Transform, c.Hull, batches.ReadOnly(c.Transform, c.Hull))
	return grid, batches.BeforePass(func(*batches.Pass) {
		grid.Clear()
		hulls.Each(func(key core.Key, t *transforms.Transform2D, h *Hull) {
			grid.Add(placedHull{key, t.Position, h.Radius}, t.Position, h.Radius+reach)
		})
	})
}

// spot gives a track to each body that has come into sight. A body never turns,
// so that stays true.
func spot(c Components) app.Logic {
	grid, fill := gridOfHulls(c, Sight)
	unseen := batches.New2(c.Position, c.Velocity, batches.Without(c.Track), batches.ReadOnly(c.Position, c.Velocity))
	return unseen.ParallelSystem(func(step core.Step, chunk batches.Chunk2[Position, Velocity], changes *database.Buffer) {
		positions, velocities := chunk.Columns()
		for i, key := range chunk.Keys() {
			for _, hull := range grid.At(positions[i].Vec) {
				if Within(Sight, hull.at, positions[i].Vec) {
					changes.Edit(key, c.Track.Of(NewTrack(step.Elapsed, positions[i].Vec, velocities[i].Vec)))
					break
				}
			}
		}
	}, fill)
}

// collide gives a contact to each hull that touches a body.
func collide(c Components) app.Logic {
	grid, fill := gridOfHulls(c, MaxRadius)
	seen := batches.New2(c.Position, c.Body, batches.With(c.Track), batches.ReadOnly(c.Position, c.Body))
	return seen.ParallelSystem(func(_ core.Step, chunk batches.Chunk2[Position, Body], changes *database.Buffer) {
		positions, bodies := chunk.Columns()
		for i, key := range chunk.Keys() {
			for _, hull := range grid.At(positions[i].Vec) {
				if Within(hull.radius+bodies[i].Radius, hull.at, positions[i].Vec) {
					changes.Edit(hull.key, c.Contact.Of(Contact{Body: key}))
				}
			}
		}
	}, fill)
}
