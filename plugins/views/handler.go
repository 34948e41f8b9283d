package views

import (
	"errors"

	"github.com/shoal-ecs/shoal/core"
)

// A Handler makes, shows and ends views of type V, which is usually a pointer.
// No two views may be equal. Only Create is required.
//
// A resolver calls these as callbacks, so structural changes that they make are
// queued. In the life of a view the order is Create, Update, Activate(true), any
// more Updates, Activate(false), Destroy.
type Handler[V comparable] struct {
	// Create returns an inactive view for a member or, if the key is zero, for a
	// [Pool]. If it fails it must leave nothing behind: Destroy is not called.
	Create func(key core.Key) (V, error)
	// Update makes a view show its member: when it gets one, and see [UpdateOn].
	// For a pooled view it must overwrite all that the last member left.
	Update func(key core.Key, view V)
	// Activate puts a view into use, or takes it out. Calls alternate.
	Activate func(view V, active bool)
	// Destroy ends a view. It is called once for each that was created.
	Destroy func(view V)
}

var errDuplicate = errors.New("the view exists already: have Create return a new one each time")
