package app

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// Subscribe calls fn with each event of a stream, on behalf of a system, until the
// system stops or unsubscribe is called. Call it in [Logic.Start], or later on the
// loop.
//
// fn runs as the system's [Scope.Actor]: in the room's order of systems, and under
// the system's name in errors and traces. It runs only while the system is
// [Scope.Active]. Events that come while the system is disabled, while one of its
// conditions is false, or during its Stop, are skipped and not kept for later.
//
// The options are those of [core.Stream.Subscribe].
func Subscribe[T any](s *Scope, stream *core.Stream[T], fn func(T), options ...core.SubscribeOption) (unsubscribe func()) {
	if fn == nil {
		panic("app: Subscribe to " + stream.Name() + " with a nil function")
	}
	actor := s.Actor()
	return s.own(stream.Subscribe(func(event T) {
		if s.Active() {
			actor.Act()
			fn(event)
		} else {
			actor.Skip()
		}
	}, s.asActor(options)...))
}

func (s *Scope) asActor(options []core.SubscribeOption) []core.SubscribeOption {
	return append(slices.Clip(options), core.As(s.Actor()))
}

// own has a subscription end when the system stops. Unlike [Scope.Defer], it keeps
// nothing of one that ends sooner, so a system can subscribe any number of times.
func (s *Scope) own(end func()) (unsubscribe func()) {
	if s.ended {
		end()
		return end
	}
	owned := s.subscriptions.PushBack(end)
	return func() {
		s.subscriptions.Remove(owned)
		end()
	}
}

func (s *Scope) endSubscriptions() {
	for s.subscriptions.Len() > 0 {
		end, _ := s.subscriptions.Remove(s.subscriptions.Front()).(func())
		end()
	}
}
