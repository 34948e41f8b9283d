package database

import (
	"iter"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

const minCapacity = 8

// An Archetype is the table of all entities that have one set of components,
// sparse ones aside. It lasts until the world is restored or rewound.
type Archetype struct {
	keys       []core.Key // by row
	room       int        // the least capacity among keys and columns
	id         uint32
	columns    []column // of the components that have a size
	components []*component
	mask       bitset
	exit       *edge // to nowhere
	db         *DB
}

// Archetypes yields the world's archetypes, empty ones too, oldest first.
func (db *DB) Archetypes() iter.Seq[*Archetype] { return slices.Values(db.archetypes[1:]) }

// ArchetypeOf returns the archetype of a living entity, and otherwise nil.
func (db *DB) ArchetypeOf(key core.Key) *Archetype {
	if _, r := db.living(key); r != nil {
		return db.archetypes[r.archetype]
	}
	return nil
}

// Has reports whether c is one of the archetype's components. A sparse one never
// is.
func (a *Archetype) Has(c AnyComponent) bool { return a.mask.has(c.ID()) }

// Components yields the archetype's components in the order of registration.
func (a *Archetype) Components() iter.Seq[AnyComponent] {
	return func(yield func(AnyComponent) bool) {
		for _, c := range a.components {
			if !yield(c.handle) {
				return
			}
		}
	}
}

// Rows returns all of the archetype's rows.
func (a *Archetype) Rows() Rows { return Rows{a, 0, len(a.keys)} }

// Rows is a run of adjacent rows of one archetype, from From up to but not
// including To. It is good until the next structural change, so get and use it
// while the world is held; see [DB.Hold].
type Rows struct {
	Archetype *Archetype
	From, To  int
}

// Count returns the number of rows.
func (r Rows) Count() int { return r.To - r.From }

// Keys returns the rows' entities. The slice must not be modified.
func (r Rows) Keys() []core.Key { return r.Archetype.keys[r.From:r.To:r.To] }

func (r Rows) whole() bool { return r.Count() == len(r.Archetype.keys) }

// archetype returns the archetype of the components in mask, which it keeps.
func (db *DB) archetype(mask bitset) *Archetype {
	if a := db.byMask[mask.String()]; a != nil {
		return a
	}
	a := &Archetype{db: db, id: uint32(len(db.archetypes)), mask: mask}
	for id := range mask.all() {
		c := db.components[id]
		a.components = append(a.components, c)
		if c.size != 0 {
			a.columns = append(a.columns, newColumn(c))
		}
	}
	a.exit = &edge{from: a, to: db.archetypes[nowhere]}
	db.archetypes = append(db.archetypes, a)
	db.enrol(a)
	if db.journal != nil {
		db.journal.add(entry{what: entryArchetype})
	}
	return a
}

// enrol tells everything that goes by an archetype's id about it.
func (db *DB) enrol(a *Archetype) {
	put(&db.byMask, a.mask.String(), a)
	if len(db.occupied) <= int(a.id>>6) {
		db.occupied = append(db.occupied, 0)
	}
	for _, c := range a.components {
		if c.size == 0 {
			c.bind(a.id, nil)
		}
	}
	a.rebind()
	for _, s := range db.selections {
		s.consider(a)
	}
}

func (a *Archetype) column(c *component) *column {
	for i := range a.columns {
		if a.columns[i].component == c {
			return &a.columns[i]
		}
	}
	return nil
}

// extend adds n rows, whose keys and values the caller must set, and returns the
// first.
func (a *Archetype) extend(n int) uint32 {
	row := len(a.keys)
	if row+n > a.room {
		a.reserve(max(row+n, 2*row, minCapacity))
	}
	if row == 0 {
		a.db.occupied[a.id>>6] |= 1 << (a.id & 63)
	}
	a.keys = a.keys[:row+n]
	return uint32(row)
}

// ready reports whether push can do without a call of prepare. Keeping that call
// apart lets both be inlined.
func (a *Archetype) ready() bool { return len(a.keys) != 0 && len(a.keys) != a.room }

func (a *Archetype) prepare() { a.keys = a.keys[:a.extend(1)] }

// push is extend for one entity.
func (a *Archetype) push(key core.Key) uint32 {
	row := len(a.keys)
	a.keys = a.keys[:row+1]
	a.keys[row] = key
	return uint32(row)
}

// truncate keeps the first n rows.
func (a *Archetype) truncate(n uint32) {
	a.keys = a.keys[:n]
	if n == 0 {
		a.db.occupied[a.id>>6] &^= 1 << (a.id & 63)
	}
}

func (a *Archetype) reserve(capacity int) {
	a.resize(capacity, func(have int) bool { return have < capacity })
}

func (a *Archetype) shrink() {
	a.resize(len(a.keys), func(have int) bool { return have > len(a.keys) })
}

// resize gives capacity to the keys and columns whose own is unfit.
func (a *Archetype) resize(capacity int, unfit func(int) bool) {
	if unfit(cap(a.keys)) {
		a.keys = append(make([]core.Key, 0, capacity), a.keys...)
	}
	for i := range a.columns {
		if c := &a.columns[i]; unfit(c.capacity) {
			c.resize(len(a.keys), capacity)
		}
	}
	a.rebind()
}

// rebind must follow any change to where the keys or columns are.
func (a *Archetype) rebind() {
	a.room = cap(a.keys)
	for i := range a.columns {
		c := &a.columns[i]
		a.room = min(a.room, c.capacity)
		c.component.bind(a.id, c)
	}
}
