package transforms

import (
	"slices"

	"github.com/go-gl/mathgl/mgl64"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

const (
	name2D = "transforms.2d"
	name3D = "transforms.3d"
)

// Space2D is the [Space] of [Transform2D].
type Space2D = Space[Transform2D, World2D, mgl64.Vec2, float64]

// Space3D is the [Space] of [Transform3D].
type Space3D = Space[Transform3D, World3D, mgl64.Vec3, mgl64.Quat]

// A Space is everything in a world that has a place, in two dimensions or in
// three. Name it as [Space2D] or [Space3D], which set the transform T, the world
// transform W, the vector V and the rotation R.
type Space[T Local[T, W, V, R], W World[T, W], V Vec, R any] struct {
	db    *database.DB
	local *database.Component[T]
	world *database.Component[W]
	queue *Queue[T]
	inner innerSpace[T, W, V]
}

// innerSpace is a space, as its [Space] sees it. A package that mentions a generic type compiles
// the methods of all that its fields lead to, and an interface ends that.
type innerSpace[T Transform[T], W any, V Vec] interface {
	newIndex(cell float64, options ...IndexOption) *Index[V]
	newSwarm(kind core.Kind) (*Swarm[T], error)
	own(kind core.Kind, owner Owner[T]) (stop func(), err error)
	report(key core.Key)
	reparent(child, parent core.Key) error
	readWorld(key core.Key) (W, bool)
	read(key core.Key) (T, bool)
	write(key core.Key, t T, e extent) bool
	drive(room *app.Room) error
	recomputed() uint64
}

// space does the work of a [Space].
type space[T Local[T, W, V, R], W World[T, W], V Vec, R any] struct {
	db    *database.DB
	name  string
	tree  *relations.Hierarchy
	local *database.Component[T]
	world *database.Component[W]

	owners  [kindCount]Owner[T] // by kind; nil for entities
	indexes []*Index[V]
	queue   Queue[T]
	driven  bool // by a room

	stale          staleSet
	propagation    *database.Job // empties stale
	kernel         kernel[T, W]
	operands       operands[T, W]
	runs           []columnRun[T, W]
	newcomers      newcomers[W]
	recomputations uint64
	unfollowWorlds func() // nil except between a rewind and the next propagation
	clearing       bool   // a restore is destroying the old entities

	unread    []core.Key    // whose owner panicked, so that the indexes may have them wrong
	rereading *database.Job // empties unread
	later     *database.Deferred[func()]

	writing     *database.Deferred[queuedWrite[T]]
	reparenting *database.Deferred[reparentStep]
	kept        keptPose[T]
	overtaken   overtaken[T]
	orphans     orphans[T]
	ancestors   ancestors[W]
}

// Of2D returns the world's one 2D space, which it makes on first use. In an app,
// use [Plugin2D] or [Attach2D].
//
//go:noinline
func Of2D(db *database.DB) *Space2D {
	return database.Local(db, func(db *database.DB) *Space2D {
		return new(space[Transform2D, World2D, mgl64.Vec2, float64]).open(db, name2D, kernel[Transform2D, World2D]{place2D, same2D})
	})
}

// Of3D is [Of2D] in three dimensions. A world may have both.
//
//go:noinline
func Of3D(db *database.DB) *Space3D {
	return database.Local(db, func(db *database.DB) *Space3D {
		return new(space[Transform3D, World3D, mgl64.Vec3, mgl64.Quat]).open(db, name3D, kernel[Transform3D, World3D]{place3D, same3D})
	})
}

func (s *space[T, W, V, R]) open(db *database.DB, name string, k kernel[T, W]) *Space[T, W, V, R] {
	s.db, s.name, s.kernel, s.tree = db, name, k, relations.HierarchyOf(db)
	s.local, s.world = database.Register[T](db), database.Register[W](db)
	db.SetTraits(s.world, database.Traits{Derived: true, Source: s.local})
	s.queue = Queue[T]{db: db, target: s, limit: defaultQueueLimit, applied: sequences{last: map[core.Key]uint64{}}}
	if _, err := db.AddState(name+".queue", &s.queue.applied); err != nil {
		panic(err)
	}
	s.writing = database.NewDeferred(db, name+" kine", s.writeInTurn).OnDrop(func(queuedWrite[T]) { s.overtaken.endTurn() })
	s.reparenting = database.NewDeferred(db, name+" re-parenting", s.keepPose).OnDrop(func(reparentStep) { s.overtaken.endTurn() })
	s.later = database.NewDeferred(db, name, func(fn func()) { fn() }).Derived()
	s.stale = staleSet{db: db, tree: s.tree, local: s.local}
	s.propagation = db.NewJob(name, database.StagePropagate, s.propagate)
	s.rereading = db.NewJob(name+" owners", database.StagePropagate, s.reread)
	s.follow()
	return &Space[T, W, V, R]{db, s.local, s.world, &s.queue, s}
}

// Local returns the component that places an entity relative to its parent, or
// to the world if it has none. A parent without one counts as none.
func (s *Space[T, W, V, R]) Local() *database.Component[T] { return s.local }

// World returns the component that says where an entity was in the world when
// that last settled. Every entity with a [Space.Local] then has one. It is for
// reading and subscribing: it is "changed" only if its value is another.
func (s *Space[T, W, V, R]) World() *database.Component[W] { return s.world }

// Recomputations counts the world transforms that settling has computed.
func (s *Space[T, W, V, R]) Recomputations() uint64 { return s.inner.recomputed() }

func (s *space[T, W, V, R]) recomputed() uint64 { return s.recomputations }

// parentOf returns the parent that an entity is placed relative to, or zero.
func (s *space[T, W, V, R]) parentOf(key core.Key) core.Key {
	if parent, ok := s.tree.Parent(key); ok && s.local.Has(parent) {
		return parent
	}
	return core.Key{}
}

// multiply returns an entity's world transform as it is now, with the very bits
// that settling would give it.
func (s *space[T, W, V, R]) multiply(key core.Key) (w W, ok bool) {
	if !s.local.Has(key) {
		return w, false
	}
	return s.product(key)
}

// product is multiply, but also for a dead parent that is kept for its orphans.
func (s *space[T, W, V, R]) product(key core.Key) (w W, ok bool) {
	// On the stack, unless it is very long, so that a parallel pass may read.
	chain := append(make([]core.Key, 0, 64), key)
	for parent := s.placedUnder(key); !parent.IsZero(); parent = s.placedUnder(parent) {
		chain = append(chain, parent)
	}
	for i, link := range slices.Backward(chain) {
		t, ok := s.local.Get(link)
		if !ok {
			if dead := s.orphans.dead.Get(link); dead != nil {
				t, ok = dead.local, true
			}
		}
		if s.overtaken.serving != 0 {
			t = s.overtaken.asCalled(link, t)
		}
		switch {
		case !ok:
			return *new(W), false
		case i == len(chain)-1:
			w = t.World()
		default:
			w = w.child(t)
		}
	}
	return w, true
}

// beneath converts a transform from the world's coordinates to a parent's.
func (s *space[T, W, V, R]) beneath(parent core.Key, t T) (T, bool) {
	if w, ok := s.multiply(parent); ok {
		return w.relative(t)
	}
	return t, true
}

func (s *space[T, W, V, R]) identify(key core.Key) (core.Key, bool) {
	if owner := s.ownerOf(key); owner != nil {
		_, ok := owner.Transform(key)
		return key, ok
	}
	key, _ = s.db.Resolve(key)
	return key, s.local.Has(key)
}
