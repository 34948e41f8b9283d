package database

import "github.com/shoal-ecs/shoal/core"

// Links are the links of a relation, taken in one direction, with data of type R on each. They are
// to links what [Members] is to entities: one plugin keeps them, and another follows them.
//
//	ready := computeds.HavingAll(packages, imports.ToTargets(), built)
//
// A program only passes them on. The fields are for those two plugins.
type Links[R any] struct {
	Graph LinkGraph
	Data  func(LinkID) R
}

// A LinkID is a small number that stands for a link while it exists, and may then be used for
// another. Zero is no link.
type LinkID uint32

// A DirectedLink leads from one living entity to another. Its keys are allocated.
type DirectedLink struct {
	From, To core.Key
	ID       LinkID
	Next     LinkID // the next link that leads from From, or zero
}

// A LinkGraph is [Links] without their data.
type LinkGraph interface {
	DB() *DB
	Name() string
	// Reverse returns the same links, with the same ids, in the other direction.
	Reverse() LinkGraph

	// First returns the first link that leads from an entity, or the zero value. The order of an
	// entity's links is the same in a restored world as in the one that was saved.
	First(from core.Key) DirectedLink
	// Neighbors returns where an entity's links lead, in their order. The slice must not be modified,
	// and is good until the links change.
	Neighbors(from core.Key) []core.Key
	// Link returns the link with an id, or the zero value.
	Link(id LinkID) DirectedLink
	// MaxID returns a number that no link's id exceeds.
	MaxID() LinkID

	// Follow has note called when a link is [Added] or [Removed], and with [Changed] when its data
	// or its place in the order may differ. The call comes in the middle of the change, so note must
	// not read the links or change the world. It should request a [Job].
	Follow(note func(DirectedLink, EventType)) (stop func())
}
