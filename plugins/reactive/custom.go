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
func NewTrigger[T any](open func(s *app.Scope, fire func(T)) (stop func(), err error)) Trigger[T] {
	return Trigger[T]{owned: true, open: func(l link, emit func(core.Key, T)) (func(), error) {
		if open == nil {
			return nil, errors.New("reactive: NewTrigger with a nil function")
		}
		stop, err := open(l.scope, func(value T) {
			if l.listening() {
				emit(core.Key{}, value)
				l.settle()
			}
		})
		if stop == nil {
			return func() {}, err
		}
		return func() { l.db.Protect(stop) }, err // so that what is closed after it still is
	}}
}
