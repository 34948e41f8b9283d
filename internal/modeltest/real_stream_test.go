package modeltest

import (
	"context"
	"slices"
	"testing/synctest"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

// A stream is a real stream of any type.
type stream struct {
	subscribe func(func(event), ...core.SubscribeOption) func()
	observe   func(context.Context)
}

func streamOf[T any](s *core.Stream[T], convert func(T) event) stream {
	return stream{
		subscribe: func(fn func(event), options ...core.SubscribeOption) func() {
			return s.Subscribe(func(e T) { fn(convert(e)) }, options...)
		},
		observe: func(ctx context.Context) {
			items := s.ObserveBatches(ctx).Observe()
			go func() {
				for range items {
				}
			}()
		},
	}
}

func plainStream(s *core.Stream[database.Event]) stream {
	return streamOf(s, func(e database.Event) event { return event{Event: e, component: noComponent} })
}

func (w *realWorld) stream(t topic) stream {
	type byPhase = []*core.Stream[database.Event]
	switch g, _ := t.group.(realGroup); {
	case t.Of == ofComponent:
		return w.handle(t.Component).stream(t)
	case t.Of == ofEntities:
		return plainStream(byPhase{nil, w.db.Added(), w.db.Removing(), w.db.Removed()}[t.Type])
	case t.Replay:
		return plainStream(g.Replay())
	case t.Of == ofGroup:
		return plainStream(byPhase{g.Events(), g.Added(), g.Removing(), g.Removed()}[t.Type])
	}
	return streamOf(w.db.Events(), func(e database.AnyEvent) event {
		if e.Component == nil {
			return event{Event: e.Event, component: noComponent}
		}
		return event{Event: e.Event, component: component(e.Component.ID())}
	})
}

func (w *realWorld) subscribe(s subscription) func() {
	var options []core.SubscribeOption
	if s.stage == derived {
		options = append(options, core.Derived())
	}
	if s.liveOnly {
		options = append(options, w.db.LiveOnly())
	}
	if s.rank != 0 {
		actor := w.db.Hub().NewActor("subscriber")
		actor.SetRank(s.rank)
		options = append(options, core.As(actor))
	}
	return w.stream(s.topic).subscribe(s.fn, options...)
}

func (w *realWorld) later(call deferredCall) { w.deferred[call.stage].Call(call) }
func (w *realWorld) atSettle(fn func())      { w.db.AtSettle("task", fn) }
func (w *realWorld) settle()                 { w.db.Settle() }

// onlookers follow a world from other goroutines, in a synctest bubble.
type onlookers struct {
	ctx     context.Context // nil unless the world is observed
	cancels []context.CancelFunc
	mirrors []mirrored
}

type mirrored struct {
	mirror *groups.Mirror
	group  group
}

func (w *realWorld) observe(t topic) {
	ctx, cancel := context.WithCancel(w.ctx)
	w.cancels = append(w.cancels, cancel)
	w.stream(t).observe(ctx)
}

// checkMirrors notes each mirror that differs from its group. No other
// transcript has such a line.
func (o *onlookers) checkMirrors(log *transcript) {
	synctest.Wait()
	for _, m := range o.mirrors {
		if want := sorted(m.group.all()); !slices.Equal(want, m.mirror.Keys()) {
			log.note("the mirror has", m.mirror.Keys(), "but its group has", want)
		}
	}
}
