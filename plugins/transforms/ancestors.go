package transforms

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// ancestors remembers what one [Queue.Apply] has worked out about the ancestors of the entities that
// it moves, so that it visits each once.
//
// Say every link of a rope has an update. The depth and the world transform of the 1,000th link then
// follow from those of the 999th, and not from a climb to the root. Updates are applied in the order
// of their depths, so an ancestor has had its own before it is remembered.
type ancestors[W any] struct {
	depths core.KeyMap[int]
	poses  core.KeyMap[ancestorPose[W]]
	chain  []core.Key // scratch
}

type ancestorPose[W any] struct {
	world W
	waits bool // see mustWait
}

func (s *space[T, W, V, R]) forgetAncestors() {
	s.ancestors.depths.Clear()
	s.ancestors.poses.Clear()
}

// depth counts the ancestors that a thing is placed relative to.
func (s *space[T, W, V, R]) depth(key core.Key) (depth int) {
	if s.ownerOf(key) != nil {
		return 0 // so that an owner, which may move entities, runs before any pose is remembered
	}
	a := &s.ancestors
	a.chain = a.chain[:0]
	for key = s.parentOf(key); !key.IsZero(); key = s.parentOf(key) {
		if known := a.depths.Get(key); known != nil {
			depth = *known + 1
			break
		}
		a.chain = append(a.chain, key)
	}
	for _, ancestor := range slices.Backward(a.chain) {
		known, _ := a.depths.Put(ancestor)
		*known = depth
		depth++
	}
	return depth
}

// poseOf agrees with multiply and mustWait, for an entity that has a transform.
func (s *space[T, W, V, R]) poseOf(key core.Key) (pose *ancestorPose[W]) {
	a := &s.ancestors
	for a.chain = a.chain[:0]; !key.IsZero(); key = s.parentOf(key) {
		if pose = a.poses.Get(key); pose != nil {
			break
		}
		a.chain = append(a.chain, key)
	}
	for _, key := range slices.Backward(a.chain) {
		t, _ := s.local.Get(key)
		parent := pose
		if pose, _ = a.poses.Put(key); parent == nil {
			*pose = ancestorPose[W]{t.World(), s.mustWait(key)}
		} else {
			*pose = ancestorPose[W]{parent.world.child(t), parent.waits || s.placeIsQueued(key)}
		}
	}
	return pose
}

// placeIsQueued reports whether a change to an entity's own transform or parent is queued.
func (s *space[T, W, V, R]) placeIsQueued(key core.Key) bool {
	return s.local.Queued(key) || s.tree.Component().Queued(key)
}

// apply is the fast path for write, in a [Queue.Apply]. Orphans rule it out.
func (s *space[T, W, V, R]) apply(key core.Key, t T) bool {
	parent := s.parentOf(key)
	if parent.IsZero() || s.ownerOf(key) != nil || !s.local.Has(key) || s.orphans.dead.Len() != 0 {
		return s.write(key, t, everything)
	}
	pose := s.poseOf(parent)
	if s.db.Held() && (pose.waits || s.placeIsQueued(key)) {
		return s.writeLater(key, t.explicit(), everything)
	}
	t, ok := pose.world.relative(t.explicit())
	return ok && s.writeNow(key, t)
}
