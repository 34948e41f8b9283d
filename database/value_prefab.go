package database

import (
	"errors"
	"fmt"

	"github.com/shoal-ecs/shoal/core"
)

// A Prefab is a template for entities. Each instance gets its own clones of the
// values, and the archetype is worked out only once. A prefab is collected once
// nobody holds it or its [Prefab.Value].
type Prefab struct {
	term     *term
	values   []Value
	registry *registry // of its world
	shapes   shapeSet  // those in which it is the newest prefab
}

// NewPrefab returns a prefab with clones of the given values. To extend a
// prefab, start with its [Prefab.Value]:
//
//	boss, err := db.NewPrefab(orc.Value(), health.Of(500), cowardly.Without())
//
// It fails if instances would share something mutable; see [core.Cloner].
func (db *DB) NewPrefab(values ...Value) (*Prefab, error) {
	db.mustOwn()
	s := db.shape(values)
	if s.name != nil {
		return nil, errors.New("database: a prefab cannot have a name, which only one entity can hold: give Named to the spawn")
	}
	p := new(Prefab)
	if s.kind != nil {
		kind := *(*core.Kind)(s.kind.from(values))
		if err := db.Declare(kind); err != nil {
			return nil, err
		}
		p.values = append(p.values, OfKind(kind))
	}
	for _, w := range s.writes {
		if w.each {
			return nil, fmt.Errorf("database: a prefab holds one %s: use Of, not OfEach", w.component.name)
		}
		data, err := w.component.duplicate(w.merged(values))
		if err != nil {
			return nil, fmt.Errorf("database: cannot make a prefab: %w", err)
		}
		p.values = append(p.values, Value{w.component.set, data})
	}
	for _, c := range s.removes {
		p.values = append(p.values, c.public().Without())
	}
	db.registry.prefabs++
	p.registry, p.term = &db.registry, &term{code: -db.registry.prefabs, role: expands, prefab: p}
	return p, nil
}

// Value returns all the prefab's values as one, for a spawn, another prefab or,
// unless it has a kind, an edit. Values that follow it override its own:
//
//	db.Spawn(orc.Value(), pos.Of(gate))
func (p *Prefab) Value() Value { return Value{term: p.term} }
