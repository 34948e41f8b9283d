package transforms

import (
	"github.com/go-gl/mathgl/mgl64"

	"github.com/shoal-ecs/shoal/core"
)

// Kine2D is a [Kine] in the plane.
type Kine2D = Kine[Transform2D, World2D, mgl64.Vec2, float64]

// Kine3D is a [Kine] in three dimensions.
type Kine3D = Kine[Transform3D, World3D, mgl64.Vec3, mgl64.Quat]

// A Kine reads and moves whatever is behind a key, in the coordinates of the
// world: an entity, an instance of a [Swarm], or the thing of another [Owner].
// Reads are up to date without settling, and cost a step for each ancestor.
//
// If the thing is gone, every method reports false and does nothing. So does a
// write beneath a parent that has an axis scaled to nothing, and so does the zero
// Kine. A restore or a rewind may give an allocated key to something else, and
// therefore ends its kines: keep the key, and ask [Space.Kine] when it is needed.
//
// In a loop or a callback a write is immediate, unless a change to the transform or
// the parent of the entity or an ancestor is queued. It then waits behind that and
// reports true, and is dropped if it cannot be made in its turn.
//
// A Kine is a plain value that holds nothing alive and needs no closing.
type Kine[T Local[T, W, V, R], W World[T, W], V Vec, R any] struct {
	space *Space[T, W, V, R]
	key   core.Key
	epoch uint64
}

// Kine returns the handle for any key, at no cost.
func (s *Space[T, W, V, R]) Kine(key core.Key) Kine[T, W, V, R] {
	return Kine[T, W, V, R]{s, key, s.db.Epoch()}
}

// Key returns the key that the kine was made from.
func (k Kine[T, W, V, R]) Key() core.Key { return k.key }

// current reports whether the key still means what it did. The space does not know its kines, which
// are plain values, so it cannot tell them of a restore or a rewind: each compares the epoch.
func (k Kine[T, W, V, R]) current() bool {
	return k.space != nil && (k.epoch == k.space.db.Epoch() || k.key.IsForged())
}

// World returns the thing's world transform, for conversions.
func (k Kine[T, W, V, R]) World() (w W, ok bool) {
	if !k.current() {
		return w, false
	}
	return k.space.inner.readWorld(k.key)
}

// Transform returns the thing's position, rotation and scale.
func (k Kine[T, W, V, R]) Transform() (t T, ok bool) {
	if !k.current() {
		return t, false
	}
	return k.space.inner.read(k.key)
}

// Position returns where the thing is.
func (k Kine[T, W, V, R]) Position() (V, bool) {
	t, ok := k.Transform()
	position, _ := t.parts()
	return position, ok
}

// Rotation returns how the thing is turned.
func (k Kine[T, W, V, R]) Rotation() (R, bool) {
	t, ok := k.Transform()
	_, rotation := t.parts()
	return rotation, ok
}

// SetTransform sets the thing's position, rotation and scale.
func (k Kine[T, W, V, R]) SetTransform(t T) bool {
	return k.current() && k.space.inner.write(k.key, t, everything)
}

// SetPosition moves the thing, and leaves the rest as it is.
func (k Kine[T, W, V, R]) SetPosition(position V) bool {
	var t T
	return k.current() && k.space.inner.write(k.key, t.withPosition(position), onlyPosition)
}

// SetRotation turns the thing, and leaves its position and its scale in the world as
// they are. Beneath a parent that is scaled unevenly, that changes its local scale.
func (k Kine[T, W, V, R]) SetRotation(rotation R) bool {
	var t T
	return k.current() && k.space.inner.write(k.key, t.withRotation(rotation), onlyRotation)
}

// An extent is how much of a transform is written.
type extent uint8

const (
	everything extent = iota
	onlyPosition
	onlyRotation
)

func (s *space[T, W, V, R]) readWorld(key core.Key) (w W, ok bool) {
	owner := s.ownerOf(key)
	if owner == nil {
		return s.multiply(key)
	}
	if t, ok := owner.Transform(key); ok {
		return t.World(), true
	}
	return w, false
}

func (s *space[T, W, V, R]) read(key core.Key) (t T, ok bool) {
	if owner := s.ownerOf(key); owner != nil {
		if t, ok := owner.Transform(key); ok {
			return t.explicit(), true
		}
	} else if w, ok := s.multiply(key); ok {
		return w.Transform(), true
	}
	return t, false
}

func (s *space[T, W, V, R]) write(key core.Key, t T, e extent) bool {
	t = t.explicit()
	if owner := s.ownerOf(key); owner != nil {
		return s.writeOwned(owner, key, t, e)
	}
	if s.db.Held() && s.mustWait(key) {
		return s.writeLater(key, t, e)
	}
	t, ok := s.localFor(key, t, e)
	return ok && s.writeNow(key, t)
}

// writeLater queues a write of a transform in the world's coordinates.
func (s *space[T, W, V, R]) writeLater(key core.Key, t T, e extent) bool {
	key, ok := s.db.Writable(key)
	if ok {
		s.writing.CallOn(key, s.local, queuedWrite[T]{key, t, e, s.overtaken.nextTurn()})
	}
	return ok
}

// writeNow sets the local transform of an entity that has one.
func (s *space[T, W, V, R]) writeNow(key core.Key, local T) bool {
	if s.overtaken.queued != 0 {
		key, _ = s.db.Resolve(key)
		old, _ := s.local.Get(key)
		s.overtaken.note(key, old)
	}
	return s.local.Set(key, local)
}

// mustWait reports whether a change is queued that a write to an entity depends on.
func (s *space[T, W, V, R]) mustWait(key core.Key) bool {
	for !s.local.Queued(key) {
		if !s.local.Has(key) {
			return false // it ends the chain
		}
		if s.tree.Component().Queued(key) {
			break
		}
		var ok bool
		if key, ok = s.tree.Parent(key); !ok {
			return false
		}
	}
	return true
}

// A queuedWrite stands in the world's queue, behind a change that it depends on.
type queuedWrite[T any] struct {
	key       core.Key
	transform T
	extent    extent
	turn      uint64
}

func (s *space[T, W, V, R]) writeInTurn(w queuedWrite[T]) {
	s.overtaken.serving = w.turn
	t, ok := s.localFor(w.key, w.transform, w.extent)
	if s.overtaken.endTurn(); ok {
		s.db.EditInTurn(w.key, s.local.Of(t))
	}
}

// localFor returns the transform that a write gives an entity.
func (s *space[T, W, V, R]) localFor(key core.Key, t T, e extent) (T, bool) {
	old, ok := s.local.Get(key)
	parentKey := s.placedUnder(key)
	if !ok || parentKey.IsZero() {
		return s.merge(old, t, e), ok
	}
	parent, _ := s.product(parentKey)
	if e == onlyRotation && parent.uneven() { // the local scale must change, for that in the world to stay
		position, _ := old.parts()
		t, ok = parent.relative(s.merge(parent.child(old).Transform(), t, e))
		return t.withPosition(position), ok
	}
	t, ok = parent.relative(t)
	return s.merge(old, t, e), ok
}

func (*space[T, W, V, R]) merge(old, t T, e extent) T {
	switch position, rotation := t.parts(); e {
	case onlyPosition:
		return old.withPosition(position)
	case onlyRotation:
		return old.withRotation(rotation)
	default:
		return t
	}
}
