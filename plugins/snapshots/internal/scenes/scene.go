// Package scenes reads, spawns and writes the scenes of package snapshots.
//
// A scene goes through these steps, each with a file of its own:
//
//	files.go   finds and parses the files               text -> nodes
//	read.go    reads each prefab and entity as written  nodes -> templates
//	plan.go    gives each the children of its prefabs   templates -> a flat list of instances
//	check.go   fills every value once, to find mistakes; links.go does the same for relations
//	spawn.go   fills the values again, for each copy    instances -> entities
//
// Take a prefab "orc" with a child "sword", and an entity "chief" that extends it. Those are three
// templates. The scene's plan has two instances, the chief and his sword. The prefab has a plan of
// its own, for an orc that is spawned from code.
package scenes

import (
	"maps"
	"math"
	"reflect"
	"strings"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/snapshots/internal/jsonc"
)

// A Scene is prefabs and entities that have been checked against one world's components.
type Scene struct {
	db              *database.DB
	notations       notations
	hierarchy       *component // nil if the world has none
	prefabs         map[string]*prefab
	externalPrefabs map[string]bool        // names that a field may hold, although the scene has no such prefab
	named           map[string][]*template // the entities, by the text of their names
	plan            *plan                  // of the entities
}

// A component is one of the world's, with what the scene needs to know of it.
type component struct {
	database.AnyComponent
	database.Traits
	title string // for messages
}

// A template is a prefab or an entity as it was written.
type template struct {
	at       *jsonc.Node
	members  [memberCount]*jsonc.Node // those that are strings
	prefab   string                   // its name, if it is one
	base     *template                // the prefab that it extends
	kind     core.Kind                // zero unless it or a prefab gives one
	name     core.Key
	settings []*setting
	children []*template

	dropsChildren bool        // it has "children": null
	emptyChildren *jsonc.Node // its "children", if that is []
	dropsPrefab   bool        // it has "prefab": null
	ownSize       int         // of its text, without that of its children
}

// A setting is a component's value or, if that is null, its absence.
type setting struct {
	component *component
	value     *jsonc.Node
	links     []writtenLink // nil unless it is of a relation, and replaces or adds to the links of a prefab
	constant  bool          // it has been checked and refers to no entity, so it is right wherever it is used
}

// text returns a member that is a string, or "" if it was not written.
func (t *template) text(member int) string {
	if p := t.members[member]; p != nil {
		return p.Text
	}
	return ""
}

func (t *template) identity() (values []database.Value) {
	if t.kind.Number() != 0 {
		values = append(values, database.OfKind(t.kind))
	}
	if !t.name.IsZero() {
		values = append(values, database.Named(t.name))
	}
	return values
}

func (s *Scene) unknownPrefab(name string) error {
	e := unknownName{sort: "prefab", name: name, valid: maps.Keys(s.prefabs)}
	if len(s.prefabs) == 0 {
		e.advice = `there are none, so define it under "prefabs", or "include" the file that does`
	}
	return e
}

// componentsOf returns the components that a scene may give, and their names. A name of dropped
// means a number past the end of the components.
func componentsOf(db *database.DB, dropped []string) (components []*component, names *vocabulary) {
	names = newVocabulary("component", "")
	for c := range db.Components() {
		if c.Type() == reflect.TypeFor[unfinished]() {
			continue
		}
		known := &component{c, db.Traits(c), c.Name()}
		if known.Relation != nil && c.Name() == c.Type().String() {
			known.title = known.Relation.Data.String() // the user has never seen the component's own type
		}
		names.add(c.Name(), len(components))
		components = append(components, known)
	}
	for i, c := range components {
		if short := shortName(c.Name()); short != "" {
			if _, taken := db.Component(short); !taken {
				names.add(short, i)
			}
		}
	}
	for i, name := range dropped {
		for _, spelling := range []string{name, shortName(name)} {
			if spelling != "" && names.exact[spelling] == nil {
				names.add(spelling, len(components)+i)
			}
		}
	}
	return components, names
}

// shortName returns a component's name without its package, or "" if it has none.
func shortName(name string) string {
	_, short, _ := strings.Cut(name, ".")
	return short
}

func kindsOf(db *database.DB) (kinds []core.Kind, names *vocabulary) {
	names = newVocabulary("kind", "")
	for number := range uint8(math.MaxInt8 + 1) {
		if kind, ok := db.Kind(number); ok {
			names.add(kind.String(), len(kinds))
			kinds = append(kinds, kind)
		}
	}
	return kinds, names
}
