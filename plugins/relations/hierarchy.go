package relations

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Plugin provides the room's *[Hierarchy], and makes it whether or not a system
// asks for it. A relation needs no plugin, only a constructor:
//
//	app.Provide(relations.One[Aims])
var Plugin = app.NewPlugin("relations", app.Service(HierarchyOf))

// Why a link is not made. [Hierarchy.SetParent] returns these, and where there is no
// caller to tell, they go to the world's error handler.
var (
	ErrAbsent = errors.New("relations: an entity is absent or doomed")
	ErrCycle  = errors.New("relations: an entity cannot be its own ancestor")
)

// ChildOf is the relation of a child, the source, to its parent. It is declared by
// [HierarchyOf].
type ChildOf struct{}

// A Hierarchy arranges a world's entities in trees. Children die with their
// parent, as [DieWithTarget] describes, and there is never a cycle. What is said
// of the keys and costs of a [Relation] holds here too.
type Hierarchy struct {
	relation  *relation
	component *database.Component[one[ChildOf]]
	streams   [eventKinds]*core.Stream[Event[ChildOf]]

	destructions *database.Deferred[core.Key] // the calls of Destroy
	destroying   core.KeyMap[struct{}]        // their roots, while they are queued
	victims      []core.Key                   // scratch of destroyInTurn
	listed       core.KeyMap[struct{}]        // the same, as a set
}

// HierarchyOf returns the world's hierarchy, which it makes on first use.
//
//go:noinline
func HierarchyOf(db *database.DB) *Hierarchy {
	return database.Local(db, func(db *database.DB) *Hierarchy {
		r := One[ChildOf](db, DieWithTarget(), Acyclic())
		r.untyped.isHierarchy = true
		h := &Hierarchy{relation: r.untyped, component: database.Register[one[ChildOf]](db), streams: r.streams}
		h.destructions = database.NewDeferred(db, "destruction of a tree", h.destroyInTurn).
			OnDrop(func(root core.Key) { h.destroying.Delete(root) })
		return h
	})
}

// SetParent makes child the last child of parent, unless it is one already. It
// fails with [ErrAbsent], or with an [ErrCycle] that lists the cycle if parent is
// child or below it.
//
// Inside a loop or a callback it is queued, like [Relation.Link]. Behind other
// changes to the hierarchy it cannot tell whether there will be a cycle: if there
// is in its turn, it is dropped, and sent to [Hierarchy.Refused].
func (h *Hierarchy) SetParent(child, parent core.Key) error {
	r := h.relation
	source, ok := r.db.Writable(child)
	target, found := r.db.Writable(parent)
	if !ok || !found {
		return fmt.Errorf("%w: cannot make %v a child of %v", ErrAbsent, child, parent)
	}
	if source == target || r.queuedRequests == 0 {
		// An edit or a removal of the component that is queued may yet break the path.
		if path := r.path(target, source); path != nil && !slices.ContainsFunc(path[:len(path)-1], h.component.Queued) {
			return r.cycleError(source, path)
		}
	}
	r.ask(request{verb: toLink, checked: r.queuedRequests == 0 && !r.db.Held(), source: source, target: target})
	return nil
}

// RemoveParent makes child a root, which keeps its own children. It is queued, and
// reports, like [Relation.Unlink].
func (h *Hierarchy) RemoveParent(child core.Key) bool { return h.relation.askUnlinkAll(child) }

// Under returns a parent as a value for a spawn, a clone or a prefab; see
// [Relation.To]. A child whose parent is gone by then is destroyed at once.
//
//	db.Spawn(pos.Of(mount), tree.Under(ship))
func (h *Hierarchy) Under(parent core.Key) database.Value {
	return h.component.Of(one[ChildOf]{Target: parent})
}

// Parent returns the parent of child.
func (h *Hierarchy) Parent(child core.Key) (core.Key, bool) {
	return h.relation.index.firstTarget(child)
}

// ChildCount returns how many children parent has.
func (h *Hierarchy) ChildCount(parent core.Key) int { return h.relation.index.count(parent, asTarget) }

// Children yields the children of parent, in the order they became so. It is a
// loop, so structural changes are queued until it ends.
func (h *Hierarchy) Children(parent core.Key) iter.Seq[core.Key] {
	return h.relation.index.others(parent, asTarget)
}

// Ancestors is a loop over the parent of child, its parent, and so on to the root.
func (h *Hierarchy) Ancestors(child core.Key) iter.Seq[core.Key] {
	return func(yield func(core.Key) bool) { h.relation.index.climb(child, yield) }
}

// Subtree is a loop over root and all below it, depth first, with each parent
// before its children. It is what to export for an entity to travel whole:
//
//	parcel, err := db.Export(slices.Collect(tree.Subtree(ship)))
func (h *Hierarchy) Subtree(root core.Key) iter.Seq[core.Key] {
	return func(yield func(core.Key) bool) { h.relation.index.descend(root, yield) }
}

// Clone is [database.DB.Clone] for root and all below it, and returns the clone of
// root. That alone gets the overrides, and has root's parent unless they give it
// another. Other relations, and keys in components, still lead to the originals;
// [Hierarchy.Duplicate] remaps them.
func (h *Hierarchy) Clone(root core.Key, overrides ...database.Value) (clone core.Key) {
	db, clones := h.relation.db, map[core.Key]core.Key{}
	for key := range h.Subtree(root) {
		if parent, _ := h.Parent(key); len(clones) != 0 {
			clones[key] = db.Clone(key, h.Under(clones[parent]))
		} else if clone = db.Clone(key, overrides...); clone.IsZero() {
			break // its name is taken
		} else {
			clones[key] = clone
		}
	}
	return clone
}

// Linked returns the stream of entities that have been given a parent; see
// [Relation.Linked].
func (h *Hierarchy) Linked() *core.Stream[Event[ChildOf]] { return h.streams[linked] }

// Unlinked returns the stream of entities that have left a parent; see
// [Relation.Unlinked].
func (h *Hierarchy) Unlinked() *core.Stream[Event[ChildOf]] { return h.streams[unlinked] }

// Refused returns the stream of links that would have closed a cycle, when there
// was no caller to tell. The child keeps the parent that it had. While nobody subscribes,
// a cycle in a spawn, an edit or an import goes to the world's error handler instead.
func (h *Hierarchy) Refused() *core.Stream[Event[ChildOf]] { return h.streams[refused] }

// Component returns the component that every child has, and no root; see
// [Relation.Component].
func (h *Hierarchy) Component() database.AnyComponent { return h.component }
