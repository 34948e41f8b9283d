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

// End skips the entities that the pass has not reached. Its [AfterPass] hooks still
// run.
func (p *Pass) End() { p.ended = true }

// A PassOption configures the passes of a batched system.
type PassOption func(*passConfig)

type passConfig struct{ before, after []func(*Pass) }

// BeforePass has fn run before each pass, outside its loop. It may end the pass.
func BeforePass(fn func(*Pass)) PassOption {
	return func(c *passConfig) { c.before = append(c.before, fn) }
}

// AfterPass has fn run after each pass, once what the pass queued has been applied.
func AfterPass(fn func(*Pass)) PassOption {
	return func(c *passConfig) { c.after = append(c.after, fn) }
}

func system(options []PassOption, visit func(*Pass)) app.Logic {
	var c passConfig
	for _, option := range options {
		option(&c)
	}
	pass := new(Pass)
	return app.Task(func(step core.Step) {
		*pass = Pass{Step: step}
		for _, hook := range c.before {
			hook(pass)
		}
		if !pass.ended {
			visit(pass)
		}
		for _, hook := range c.after {
			hook(pass)
		}
	})
}

// ChunkSystem returns the logic of a system that calls fn with each chunk.
func (b *Batch[C]) ChunkSystem(fn func(*Pass, C), options ...PassOption) app.Logic {
	return system(options, func(pass *Pass) {
		b.visit(func(chunk C) bool {
			fn(pass, chunk)
			return !pass.ended
		})
	})
}

// ParallelSystem returns the logic of a system that runs fn as [Batch.Parallel]
// does.
func (b *Batch[C]) ParallelSystem(fn func(core.Step, C, *database.Buffer), options ...PassOption) app.Logic {
	var step core.Step
	work := func(chunk C, changes *database.Buffer) { fn(step, chunk, changes) }
	return system(options, func(pass *Pass) {
		step = pass.Step
		b.Parallel(work)
	})
}
