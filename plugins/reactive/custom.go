package reactive

import (
	"errors"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
)

// NewTrigger returns a trigger with a source of your own, such as a connection,
// which each system opens for itself. open runs when the system starts or, within
// [PerMember], when a member joins; an error from it fails that start. Unless it
// failed, it returns the function that closes the source.
//
// Call fire on the loop, with a value that the system may keep, and not after
// stop. [app.Receive] brings values there from other goroutines.
//
//go:noinline
func NewTrigger[T any](open func(s *app.Scope, fire func(T)) (stop func(), err error)) Trigger[T] {
	return Trigger[T]{spec: custom(open == nil, func(s *app.Scope, emit emitter) (func(), error) { return open(s, relay[T](emit)) })}
}

func custom(missing bool, open func(*app.Scope, emitter) (stop func(), err error)) trigger {
	return trigger{owned: true, open: func(l link, emit emitter) (func(), error) {
		if missing {
			return nil, errors.New("reactive: NewTrigger with a nil function")
		}
		stop, err := open(l.scope, func(key core.Key, value any) {
			if l.listening() {
				emit(key, value)
				l.settle()
			}
		})
		if stop == nil {
			return func() {}, err
		}
		return func() { l.db.Protect(stop) }, err // so that what is closed after it still is
	}}
}
