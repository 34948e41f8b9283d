package transforms

import (
	"errors"
	"fmt"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// ErrFlat says that a parent has an axis scaled to nothing, so that no transform
// relative to it gives the pose that is wanted.
var ErrFlat = errors.New("the parent has an axis scaled to nothing")

// Reparent gives an entity a parent, or none for the zero key, and rewrites its
// transform so that its position, rotation and scale in the world stay as they
// are. To keep the transform instead, use [relations.Hierarchy.SetParent].
//
// It is queued and fails as that does, or with [ErrFlat]. If the parent is found to be
// flat only when the call has its turn, the entity goes back to the parent that it had.
func (s *Space[T, W, V, R]) Reparent(child, parent core.Key) (err error) {
	return s.inner.reparent(child, parent)
}

func (s *space[T, W, V, R]) reparent(child, parent core.Key) (err error) {
	pose, _ := s.multiply(child)
	if _, ok := s.beneath(parent, pose.Transform()); !ok && s.local.Has(child) && !s.mustWait(parent) {
		return fmt.Errorf("transforms: cannot keep %v in place beneath %v: %w", child, parent, ErrFlat)
	}
	s.db.Hold()
	s.reparenting.Call(reparentStep{child: child, turn: s.overtaken.nextTurn()})
	if !parent.IsZero() {
		err = s.tree.SetParent(child, parent)
	} else if _, ok := s.db.Writable(child); ok {
		s.tree.RemoveParent(child)
	} else {
		err = fmt.Errorf("transforms: cannot remove the parent of %v: %w", child, relations.ErrAbsent)
	}
	s.reparenting.CallOn(child, s.local, reparentStep{child: child, turn: s.overtaken.nextTurn(), after: true})
	s.db.Release()
	return err
}

// A reparentStep stands in the world's queue just before the change of parent,
// or just after it.
type reparentStep struct {
	child core.Key
	turn  uint64
	after bool
}

// A keptPose is what the first step leaves for the second.
type keptPose[T any] struct {
	pose   T
	parent core.Key // in the hierarchy, whether or not it has a transform
	placed bool
}

func (s *space[T, W, V, R]) keepPose(step reparentStep) {
	parent, _ := s.tree.Parent(step.child)
	s.overtaken.serving = step.turn
	if !step.after {
		w, ok := s.multiply(step.child)
		s.kept = keptPose[T]{w.Transform(), parent, ok}
		s.overtaken.endTurn()
		return
	}
	t, ok := s.beneath(parent, s.kept.pose)
	switch s.overtaken.endTurn(); {
	case !s.kept.placed || parent == s.kept.parent || !s.local.Has(parent) && !s.local.Has(s.kept.parent):
	case ok:
		s.db.EditInTurn(step.child, s.local.Of(t))
	case s.tree.Component().Queued(step.child): // a later call gives it another parent anyway
	case s.kept.parent.IsZero():
		s.tree.RemoveParent(step.child)
	default:
		_ = s.tree.SetParent(step.child, s.kept.parent) // it fails only if later calls have doomed either
	}
}
