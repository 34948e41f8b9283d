package app

import (
	"context"
	"errors"
	"sync"

	"github.com/reactivex/rxgo/v2"

	"github.com/shoal-ecs/shoal/core"
)

// Pipe is [core.Pipe] for as long as a system lives, or until stop is called. An
// error that ends the pipeline goes to [Scope.Report].
//
// The sink runs off the loop. The system's stop waits for it to get what has been
// published, so one that blocks must heed [Scope.Context]. To have results on the loop instead, see [Receive].
func Pipe[T, U any](
	s *Scope,
	stream *core.Stream[T],
	build func(context.Context, rxgo.Observable) rxgo.Observable,
	sink func(U) error,
	options ...core.ObserveOption,
) (stop func()) {
	pipeline := core.Pipe(context.WithoutCancel(s.ctx), stream, build, sink, options...)
	report := sync.OnceFunc(func() {
		if err := pipeline.Finish(); err != nil && !errors.Is(err, s.ctx.Err()) {
			s.Report(err)
		}
	})
	s.Defer(report)
	go func() {
		if pipeline.Wait() != nil && s.ctx.Err() == nil {
			s.post(report)
		}
	}()
	return pipeline.Stop
}
