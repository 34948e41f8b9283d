package app

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/reactivex/rxgo/v2"

	"github.com/shoal-ecs/shoal/core"
)

// Pipe is [core.Pipe] for as long as a system lives, or until stop is called. An
// error that ends the pipeline goes to [Scope.Report].
//
// A room that stops first gives its pipelines a second to deliver what was published up
// to the end of its [Shutdown] phase. Removing the system, like stop, cancels at once.
//
// The sink runs off the loop. The system's stop waits for it, so one that blocks
// must heed [Scope.Context]. To have results on the loop instead, see [Receive].
// In a replay, Pipe does nothing.
func Pipe[T, U any](
	s *Scope,
	stream *core.Stream[T],
	build func(context.Context, rxgo.Observable) rxgo.Observable,
	sink func(U) error,
	options ...core.ObserveOption,
) (stop func()) {
	if s.room.replaying {
		return func() {}
	}
	pipeline := core.Pipe(s.ctx, stream, build, sink, append(slices.Clip(options), core.ObserveFor(s.Actor()))...)
	s.pipelines = append(slices.DeleteFunc(s.pipelines, func(p *core.Pipeline) bool { return isClosed(p.Done()) }), pipeline)
	report := sync.OnceFunc(func() {
		err := pipeline.Wait()
		if refused := s.room.quitting() && errors.Is(err, ErrStopped); err != nil && !refused && !errors.Is(err, s.ctx.Err()) {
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

// finishPipelines comes before any system stops, while what their sinks use is open.
func (r *Room) finishPipelines() {
	const grace = time.Second
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	for _, s := range r.started {
		for _, p := range s.pipelines {
			p.Finish()
		}
	}
	for _, s := range r.started {
		for _, p := range s.pipelines {
			select {
			case <-p.Done():
			case <-ctx.Done():
			}
			if !isClosed(p.Done()) {
				r.log.Warn("a pipeline is cancelled unfinished: its sink is slow, or it has a source that never ends", "system", s.system.name, "waited", grace)
				p.Stop() // now, so that those which are slow to drain take that time together
			}
		}
	}
}
