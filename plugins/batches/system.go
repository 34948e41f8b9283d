package batches

import (
	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Pass is one run of a batched system over its entities.
type Pass struct {
	core.Step
	ended bool
}

// End skips the entities that the pass has not reached. Its [After] hooks still
// run.
func (p *Pass) End() { p.ended = true }

// A Hook runs around each pass of a batched system, outside its loop.
type Hook struct{ before, after func(*Pass) }

// Before has fn run before each pass. It may end the pass.
func Before(fn func(*Pass)) Hook { return Hook{before: fn} }

// After has fn run after each pass, once what the pass queued has been applied.
func After(fn func(*Pass)) Hook { return Hook{after: fn} }

func system(hooks []Hook, visit func(*Pass)) app.Logic {
	pass := new(Pass)
	return app.Task(func(step core.Step) {
		*pass = Pass{Step: step}
		for _, hook := range hooks {
			if hook.before != nil {
				hook.before(pass)
			}
		}
		if !pass.ended {
			visit(pass)
		}
		for _, hook := range hooks {
			if hook.after != nil {
				hook.after(pass)
			}
		}
	})
}

// ChunkSystem returns the logic of a system that calls fn with each chunk.
func (b *Batch[C]) ChunkSystem(fn func(*Pass, C), hooks ...Hook) app.Logic {
	return system(hooks, func(pass *Pass) {
		b.visit(func(chunk C) bool {
			fn(pass, chunk)
			return !pass.ended
		})
	})
}

// ParallelSystem returns the logic of a system that runs fn as [Batch.Parallel]
// does.
func (b *Batch[C]) ParallelSystem(fn func(core.Step, C, *database.Buffer), hooks ...Hook) app.Logic {
	var step core.Step
	work := func(chunk C, changes *database.Buffer) { fn(step, chunk, changes) }
	return system(hooks, func(pass *Pass) {
		step = pass.Step
		b.Parallel(work)
	})
}
