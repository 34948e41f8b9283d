package database

import (
	"reflect"

	"github.com/shoal-ecs/shoal/core"
)

// Traits is what the plugin that manages a component says about it. With that, another plugin,
// such as the one that reads scenes, can handle the component without importing its manager:
//
//	db.SetTraits(world, database.Traits{Derived: true, Source: local})
//
// The database keeps traits, and does not act on them.
type Traits struct {
	// Derived is set if the component is computed, so that a value given to it is lost.
	Derived bool
	// Source is the component that a derived one is computed from, if there is just one.
	Source AnyComponent
	// Relation is set if the component holds an entity's links.
	Relation *RelationTraits
}

// RelationTraits describes the component in which each source of a relation keeps its links.
type RelationTraits struct {
	Data      reflect.Type // of each link
	Many      bool         // a source may have several targets
	Acyclic   bool         // no chain of links may lead back to its start
	Hierarchy bool         // it links children to their parents
	// DiesWithTarget is set if a source is destroyed when a target of its is.
	DiesWithTarget bool
	// Graph is the links, as leading from sources to their targets.
	Graph LinkGraph
	// Of returns links as a value for a spawn. It takes exactly one, unless Many is set.
	Of func(links []Link) Value
	// AppendLinks appends a source's links, in their order. Their data are shallow copies.
	AppendLinks func(links []Link, source core.Key) []Link
}

// A Link is one link of a source, for [RelationTraits].
type Link struct {
	Target core.Key
	Data   any // of the type [RelationTraits.Data], or nil for its zero value
	// Order ranks the link among those of its source and those of its target. It is
	// below 1<<63. With zero, the link goes after the links that they have.
	Order uint64
}

type traitsByComponent map[AnyComponent]Traits

func (db *DB) traits() traitsByComponent {
	return *Local(db, func(*DB) *traitsByComponent { return &traitsByComponent{} })
}

// SetTraits replaces the traits of one of the world's components.
func (db *DB) SetTraits(c AnyComponent, traits Traits) {
	db.mustOwn()
	if c.DB() != db {
		panic(c.untyped().foreign())
	}
	db.traits()[c] = traits
}

// Traits returns what [DB.SetTraits] was last given for a component, or else the zero value.
func (db *DB) Traits(c AnyComponent) Traits { return db.traits()[c] }
