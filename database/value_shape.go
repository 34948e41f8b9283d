package database

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// shapes caches the shape of each list of values that a world has been given.
type shapes struct {
	lastSpawned *shape      // the last that Spawn's fast path may use
	recent      *[64]*shape // made on first use, which keeps New cheap
	plain       shapeSet    // those that have no prefab
	generation  int         // counts the calls of forgetShapes
	spareCopies []*valueList
}

// A shapeSet finds shapes by the codes of their terms.
type shapeSet struct {
	byCodes    map[string]*shape
	generation int // the world's when it was filled
}

// forgetShapes drops every shape and edge that can be worked out again. Those of prefabs go when
// they are next asked for.
func (db *DB) forgetShapes() {
	db.shapes = shapes{generation: db.shapes.generation + 1, spareCopies: db.shapes.spareCopies}
	db.shapes.plain.generation = db.shapes.generation
	for _, c := range db.registry.components {
		for _, s := range [...]*shape{c.adder, c.remover} {
			s.edges = nil
			put(&db.shapes.plain.byCodes, string(binary.AppendVarint(nil, int64(s.terms[0].code))), s)
		}
	}
	db.queue.waiting(func(_ *commandList, c *command, _ int) {
		if c.shape != nil {
			c.shape.edges = nil
		}
	})
}

// A shape is a list of Values without their data, worked out once: what it sets
// and removes, and where that leads from each archetype. The shape of
// (orc.Value(), health.Of(500)), for example, takes Position from the prefab and
// Health from argument 1.
type shape struct {
	terms      []*term
	edges      []*edge // by the id of the archetype that they leave
	writes     []write // one per component
	removes    []*component
	kind, name *write // nil if not given

	// sole is the component of a shape that is one Of, or one Without, and nothing else.
	sole *component

	needsValues bool // it reads data from the Values, which tags and removals do not
	special     bool // it has a kind, a name or an OfEach, and so must be checked
	// These say that the values must go through valueList.resolve, for a single change and
	// for a bulk change.
	copiesForOne, copiesForMany bool
}

// A write says where one value comes from.
type write struct {
	component *component
	argument  int             // the place among the Values
	fixed     storage.Address // or else a prefab's own value
	each      bool            // the Value holds a slice, with a value per entity
	earlier   *write          // that it is merged with, if any
}

func (w *write) from(values []Value) storage.Address {
	if w.fixed != nil {
		return w.fixed
	}
	return values[w.argument].data
}

// at returns the value for the entity that has some place in a bulk change.
func (w *write) at(values []Value, index int) storage.Address {
	switch {
	case w.component.store.Size == 0: // the queue keeps no values for tags
		return storage.Address(w)
	case !w.each:
		return w.from(values)
	}
	first, _ := storage.Elements(storage.Borrow(w.from(values)))
	return w.component.store.Offset(first, index)
}

// nameIn returns the name that values give, or the zero key.
func (s *shape) nameIn(values []Value) core.Key {
	if s.name == nil {
		return core.Key{}
	}
	return *(*core.Key)(s.name.from(values))
}

// shape returns the shape of values.
func (db *DB) shape(values []Value) *shape {
	hash := len(values)
	if hash > 0 && values[0].term != nil && values[hash-1].term != nil {
		hash += values[0].term.code + 7*values[hash-1].term.code
	}
	if db.shapes.recent == nil {
		db.mustOwn()
		db.shapes.recent = new([64]*shape)
	}
	recent := &db.shapes.recent[uint(hash)%uint(len(db.shapes.recent))]
	if s := *recent; s == nil || !s.fits(values) {
		*recent = db.findShape(values)
	}
	return *recent
}

func (s *shape) fits(values []Value) bool {
	if len(s.terms) != len(values) {
		return false
	}
	for i, t := range s.terms {
		if values[i].term != t {
			return false
		}
	}
	return true
}

func (db *DB) findShape(values []Value) *shape {
	db.mustOwn()
	name, set, newest := make([]byte, 0, 128), &db.shapes.plain, 0
	for _, v := range values {
		t := db.registry.own(v)
		if name = binary.AppendVarint(name, int64(t.code)); t.code < newest {
			set, newest = &t.prefab.shapes, t.code
		}
	}
	if set.generation != db.shapes.generation {
		*set = shapeSet{generation: db.shapes.generation}
	}
	if s := set.byCodes[string(name)]; s != nil {
		return s
	}
	s := &shape{terms: make([]*term, len(values)), writes: make([]write, 0, len(values))}
	for i, v := range values {
		s.terms[i] = db.registry.own(v)
		s.add(s.terms[i], write{argument: i})
	}
	if len(s.terms) == 1 && (s.terms[0].role == sets || s.terms[0].role == unsets) {
		s.sole = s.terms[0].component
	}
	s.needsValues = s.special
	for _, w := range s.writes {
		s.needsValues = s.needsValues || w.component.store.Size != 0
		clones := w.component.store.Clone != nil && !w.each
		s.copiesForOne = s.copiesForOne || w.earlier != nil || clones && w.fixed != nil
		s.copiesForMany = s.copiesForMany || w.earlier != nil || clones
	}
	put(&set.byCodes, string(name), s)
	return s
}

func (s *shape) add(t *term, w write) {
	switch t.role {
	case givesKind:
		s.kind = &w
	case givesName:
		s.name = &w
	case expands:
		for _, v := range t.prefab.values {
			s.add(v.term, write{fixed: v.data})
		}
	case sets, setsEach, unsets:
		w.component, w.each = t.component, t.role == setsEach
		if i := slices.IndexFunc(s.writes, w.mergesWith); i >= 0 {
			w.earlier = new(s.writes[i])
		}
		s.writes = slices.DeleteFunc(s.writes, func(old write) bool { return old.component == t.component })
		s.removes = slices.DeleteFunc(s.removes, func(old *component) bool { return old == t.component })
		if t.role == unsets {
			s.removes = append(s.removes, t.component)
		} else {
			s.writes = append(s.writes, w)
		}
		s.special = s.special || t.role == setsEach
	}
	s.special = s.special || s.kind != nil || s.name != nil
}

// check panics unless values can be given to n entities, before anything has
// changed.
func (s *shape) check(values []Value, n int, spawning bool) {
	if !spawning && (s.kind != nil || s.name != nil) {
		panic("database: an edit cannot change a kind or a name: use OfKind and Named to spawn, and DB.Bind later")
	}
	if s.name != nil && n != 1 {
		panic(fmt.Sprintf("database: one name cannot be given to %d entities: spawn them one at a time", n))
	}
	for i := range s.writes {
		w := &s.writes[i]
		if w.each {
			if _, given := storage.Elements(storage.Borrow(w.from(values))); given != n {
				panic(fmt.Sprintf("database: OfEach has %d values of %s for %d entities", given, w.component.name, n))
			}
		} else if n > 1 && w.component.aliases != nil {
			panic(fmt.Sprintf("database: cannot give one %s to many entities: %v; or use OfEach", w.component.name, w.component.aliases))
		}
	}
}

// String describes the shape for traces and errors: "+Position -Velocity".
func (s *shape) String() string {
	var text []byte
	for _, w := range s.writes {
		text = fmt.Appendf(text, " +%s", w.component.name)
	}
	for _, c := range s.removes {
		text = fmt.Appendf(text, " -%s", c.name)
	}
	return string(text[min(1, len(text)):])
}

func (s *shape) sets(c *component) bool {
	return slices.ContainsFunc(s.writes, func(w write) bool { return w.component == c })
}

func (s *shape) mentions(c *component) bool { return s.sets(c) || slices.Contains(s.removes, c) }
