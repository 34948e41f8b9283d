package reactive

import (
	"context"
	"errors"
	"fmt"

	"github.com/reactivex/rxgo/v2"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Trigger says when a system runs, and with what value. It is a description:
// each system that is given one subscribes for itself, from its start to its
// stop.
type Trigger[T any] struct {
	open      opener[T]
	addressed bool // each value is about one entity
	owned     bool // values may be kept without cloning
}

// An opener subscribes. It passes emit the member that a value is about, or the
// zero key if the link has no members.
type opener[T any] func(l link, emit func(core.Key, T)) (stop func(), err error)

// A link is the system that a trigger is opened for.
type link struct {
	*reactor
	members database.Members // nil unless values are wanted by member
	own     *parts           // of a member's own trigger; nil outside PerMember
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

// onLeave has forget told of each member that leaves.
func (l link) onLeave(forget func(core.Key)) (stop func()) {
	if l.members == nil {
		return func() {}
	}
	return l.members.Removing().Subscribe(func(e database.Event) { forget(e.Key) }, l.as())
}

func (t Trigger[T]) start(l link, emit func(core.Key, T)) (stop func(), err error) {
	if t.open == nil {
		return nil, errors.New("reactive: a zero Trigger: make one with On, From, Changes or their like")
	}
	return t.open(l, emit)
}

// keeper returns the function through which the trigger's values must go to be
// kept for later.
func (t Trigger[T]) keeper() (func(T) T, error) {
	clone, err := core.Cloner[T]()
	if t.owned || clone == nil && err == nil {
		return func(value T) T { return value }, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reactive: cannot keep values for later: %w", err)
	}
	return clone, nil
}

// On fires with each event of a stream: of a bus, a component, a group or a
// computed.
func On[T any](stream *core.Stream[T]) Trigger[T] {
	return Trigger[T]{open: func(l link, emit func(core.Key, T)) (func(), error) {
		if stream == nil {
			return nil, errors.New("reactive: On a nil stream")
		}
		return stream.Subscribe(func(event T) {
			if l.listening() {
				emit(core.Key{}, event)
			}
		}, l.as()), nil
	}}
}

// From fires with each item of an RxGo observable, in order, in the system's
// turn. An error item, or one that is not a T, ends it and is reported with the
// system's name. See [app.Receive].
func From[T any](observable rxgo.Observable) Trigger[T] {
	return Trigger[T]{owned: true, open: func(l link, emit func(core.Key, T)) (func(), error) {
		if observable == nil {
			return nil, errors.New("reactive: From a nil observable")
		}
		return app.Receive(l.scope, observable, func(value T) {
			emit(core.Key{}, value)
			l.settle()
		}), nil
	}}
}

// Through is [From] for a stream's events, of every origin, passed through the
// RxGo operators that build adds. They run off the loop and in real time, as a
// [core.Pipe] does, so the tick in which a result arrives is not deterministic.
func Through[U, T any](stream *core.Stream[T], build func(context.Context, rxgo.Observable) rxgo.Observable) Trigger[U] {
	return Trigger[U]{owned: true, open: func(l link, emit func(core.Key, U)) (func(), error) {
		if stream == nil {
			return nil, errors.New("reactive: Through a nil stream")
		}
		ctx, cancel := context.WithCancel(l.scope.Context())
		results := make(chan rxgo.Item)
		pipeline := core.Pipe(ctx, stream, build, func(result U) error {
			rxgo.Of(result).SendContext(ctx, results)
			return nil
		})
		go func() {
			defer close(results)
			if err := pipeline.Wait(); err != nil && ctx.Err() == nil {
				rxgo.Error(err).SendContext(ctx, results)
			}
		}()
		stop, err := From[U](rxgo.FromChannel(results)).start(l, emit)
		return both(stop, cancel), err
	}}
}

// Filter passes on only the values that keep accepts.
func (t Trigger[T]) Filter(keep func(T) bool) Trigger[T] {
	return Trigger[T]{addressed: t.addressed, owned: t.owned, open: func(l link, emit func(core.Key, T)) (func(), error) {
		return t.start(l, func(key core.Key, value T) {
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
