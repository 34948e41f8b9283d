package reactive

import (
	"context"
	"errors"
	"time"

	"github.com/reactivex/rxgo/v2"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Trigger says when a system runs, and with what value. It is a description:
// each system that is given one subscribes for itself, from its start to its
// stop.
type Trigger[T any] struct {
	sample *T // always nil; it gives the type
	spec   trigger
}

// A trigger is a [Trigger] without its type.
type trigger struct {
	open      opener        // nil for a timer
	wait      time.Duration // of a timer
	timer     timerKind
	addressed bool // each value is about one entity
	owned     bool // values may be kept without cloning
	direct    bool // it can call link.handler itself
}

// An opener subscribes. It passes emit the member that a value is about, or the
// zero key if the link has no members.
type opener func(l link, emit emitter) (stop func(), err error)

// A link is the system that a trigger is opened for.
type link struct {
	*reactor
	members database.Members // nil unless values are wanted by member
	handler any              // a func(core.Key, T) that a direct trigger calls in place of emit, or nil

	// Within PerMember, these are the member and the parts of its own trigger.
	owner core.Key
	own   *parts
}

// admit returns the key that a value about an entity is to be emitted with, if
// it is to be emitted at all.
func (l link) admit(key core.Key) (core.Key, bool) {
	if l.members == nil {
		return core.Key{}, true
	}
	key, alive := l.db.Resolve(key)
	return key, alive && l.members.Contains(key) && !l.db.Doomed(key)
}

// onLeave has forget told of each member that leaves, or that [Timers.Restart] starts afresh.
func (l link) onLeave(forget func(core.Key)) (stop func()) {
	if l.members == nil {
		return func() {}
	}
	l.forgetters = append(l.forgetters, forget)
	return l.members.Removing().Subscribe(func(e database.Event) {
		l.catchUp()
		forget(e.Key)
	}, l.as())
}

func (t trigger) start(l link, emit emitter) (stop func(), err error) {
	switch {
	case t.timer != noTimer:
		return t.startAlarm(l, emit)
	case t.open == nil:
		return nil, errors.New("reactive: a zero Trigger: make one with On, From, Changes or their like")
	}
	return t.open(l, emit)
}

// On fires with each event of a stream: of a bus, a component, a group or a
// computed.
//
//go:noinline
func On[T any](stream *core.Stream[T]) Trigger[T] {
	return Trigger[T]{spec: on(stream == nil, func(emit emitter, as core.SubscribeOption) func() {
		return stream.Subscribe(relay[T](emit), as)
	})}
}

func on(missing bool, subscribe func(emitter, core.SubscribeOption) (stop func())) trigger {
	return trigger{open: func(l link, emit emitter) (func(), error) {
		if missing {
			return nil, errors.New("reactive: On a nil stream")
		}
		return subscribe(func(key core.Key, value any) {
			if l.listening() {
				emit(key, value)
			}
		}, l.as()), nil
	}}
}

// settling returns an emitter that settles the world after each value.
func (r *reactor) settling(emit emitter) emitter {
	return func(key core.Key, value any) {
		emit(key, value)
		r.settle()
	}
}

// From fires with each item of an RxGo observable, in order, in the system's
// turn. An error item, or one that is not a T, ends it and is reported with the
// system's name. See [app.Receive].
//
//go:noinline
func From[T any](observable rxgo.Observable) Trigger[T] {
	return Trigger[T]{spec: trigger{owned: true, open: func(l link, emit emitter) (func(), error) {
		if observable == nil {
			return nil, errors.New("reactive: From a nil observable")
		}
		return app.Receive(l.scope, observable, relay[T](l.settling(emit))), nil
	}}}
}

// Through is [From] for a stream's events, of every origin, passed through the
// RxGo operators that build adds. They run off the loop and in real time, as a
// [core.Pipe] does, so the tick in which a result arrives is not deterministic.
//
//go:noinline
func Through[U, T any](stream *core.Stream[T], build func(context.Context, rxgo.Observable) rxgo.Observable) Trigger[U] {
	return Trigger[U]{spec: trigger{owned: true, open: func(l link, emit emitter) (func(), error) {
		if stream == nil {
			return nil, errors.New("reactive: Through a nil stream")
		}
		if l.room.Replaying() { // the recording has the results
			return From[U](rxgo.Empty()).spec.start(l, emit)
		}
		ctx, cancel := context.WithCancel(l.scope.Context())
		results := make(chan rxgo.Item)
		pipeline := core.Pipe(ctx, stream, build, func(result U) error {
			rxgo.Of(result).SendContext(ctx, results)
			return nil
		}, core.ObserveFor(l.actor))
		go func() {
			defer close(results)
			if err := pipeline.Wait(); err != nil && ctx.Err() == nil {
				rxgo.Error(err).SendContext(ctx, results)
			}
		}()
		stop, err := From[U](rxgo.FromChannel(results)).spec.start(l, emit)
		return both(stop, cancel), err
	}}}
}

// Filter passes on only the values that keep accepts.
//
//go:noinline
func (t Trigger[T]) Filter(keep func(T) bool) Trigger[T] {
	return Trigger[T]{spec: t.spec.filter(func(value any) bool { return keep(*value.(*T)) })}
}

func (t trigger) filter(keep func(any) bool) trigger {
	return trigger{addressed: t.addressed, owned: t.owned, open: func(l link, emit emitter) (func(), error) {
		return t.start(l, func(key core.Key, value any) {
			if keep(value) {
				emit(key, value)
			}
		})
	}}
}

func both(first, second func()) func() {
	return func() {
		first()
		second()
	}
}
