// This file keeps the encoded components of the entities that clients see.
//
// The server works in rounds, one for each tick that has updates to send. A round begins
// by asking a database.Reader what has changed, and marks those components as stale. A
// stale component is encoded when an update first needs its entity, once for all clients, and a
// field counts as changed only if its bytes differ. For a ship that stays in view:
//
//	round 1   first seen        Position and Hull are encoded; all fields changed in round 1
//	round 2   nothing written   nothing is encoded
//	round 3   both are set      both are encoded; only Position.X differs, and changed in round 3
//
// A client whose last update was of round 1 or 2 is then sent Position.X alone.
//
// Composers read the cache on other goroutines. The loop changes records and columns only
// after Server.finishRound.

package replication

import (
	"bytes"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A cache holds the encoded components of the entities that have been in a view, and
// the round in which each field last changed.
type cache struct {
	db          *database.DB
	columns     []column
	ownerColumn int
	marksHeirs  bool // see heirBit
	owners      *owners
	family      family
	rules       []sharingRule
	changes     *database.Reader // nil while there is no session, so that writes are not tracked
	log         changeLog

	records core.KeyMap[record]
	lives   uint32   // counts the records that were made
	indexes int32    // counts the indexes that records have been given
	spare   []record // the index and memory of records that were deleted

	round    uint64 // counts the ticks that have had updates to send
	seen     int    // entities that the latest round has fetched, or has left alone in a view
	allStale uint64 // the highest allStale of any column
	fresh    int    // bytes of public values that have changed, since it was last zeroed

	scratch writer
	encoded *component // the one that scratch is encoding
	roots   []core.Key
}

// A record is an entity, as of the last round that fetched it. What each client's update reads
// comes first, to share a cache line.
type record struct {
	picked  uint64 // the last selection that had it in view; only the loop uses this
	owner   ID
	rules   uint64 // the bits of the rules that its components have
	changed uint64 // the last round in which a component changed, came or went
	refers  keyFilter
	index   int32  // small, and unique among the living records
	life    uint32 // tells it from other entities of its slot, whose keys may repeat across histories
	public  bool   // it has a public component, other than a relation
	parent  bool   // it has children, and the server has inheritance

	// polled says that what clients get of it can change without a write: it has an indirect
	// component, a forged key or a rule. Each fetch then logs it for the next round.
	polled bool
	stale  columnSet // those to read from the world at the next fetch
	round  uint64    // the last that fetched it
	key    core.Key

	components []component // in the order of their columns
}

// A columnSet has a bit for each column. Columns whose numbers differ by 32 share one,
// which costs only a needless comparison.
type columnSet uint32

const allColumns = ^columnSet(0)

func columnBit(column int) columnSet { return 1 << (column & 31) }

// A keyFilter is a Bloom filter of keys: two that share no bit share no key.
type keyFilter uint64

func filterOf(key core.Key) keyFilter { return 1 << (key.Slot() & 63) }

// A component is one value of a record. Keys in it are encoded as their bits.
type component struct {
	column  int32
	named   bool // it holds a forged key, which can pass to another entity without a write
	changed uint64
	refers  keyFilter
	data    []byte
	fields  []fieldState
}

type fieldState struct {
	end     int    // in data
	changed uint64 // the last round in which its bytes did
}

func (c *cache) init(db *database.DB, columns []column, owners *owners, inherits inheritance) {
	c.db, c.columns, c.owners, c.family = db, columns, owners, newFamily(owners.component, inherits)
	c.scratch.number = c.encodeKey
	c.ownerColumn = slices.Index(handles(columns), database.AnyComponent(owners.component))
	if owner := &columns[c.ownerColumn]; inherits.owner {
		value := owner.value.Addr().Interface().(*Owner)
		owner.load = func(key core.Key) bool {
			if value.Client = c.family.ownerOf(key); value.Client != 0 && c.marksHeirs && !owners.component.Has(key) {
				value.Client |= heirBit
			}
			return value.Client != 0
		}
	}
}

// beginRound must precede the fetches of each tick.
func (c *cache) beginRound() {
	if c.changes == nil {
		followed := handles(c.columns)
		if c.family.tree != nil {
			followed = append(followed, c.family.tree.Component())
		}
		c.changes = c.db.NewReader(followed...)
	}
	c.readChanges()
	c.adoptRules()
	c.family.owners.Clear()
	c.round++
	c.seen = 0
}

// close forgets every entity and stops following the world, until the next round. No
// view may be used afterwards that was sent anything before.
func (c *cache) close() {
	if c.changes != nil {
		c.changes.Close()
		c.changes, c.records, c.spare, c.indexes, c.log = nil, core.KeyMap[record]{}, nil, 0, changeLog{}
	}
}

// readChanges deletes the records of destroyed entities, and marks stale what has been
// added, removed or written. It must not be called between the fetches of a round.
func (c *cache) readChanges() {
	if c.changes == nil {
		return
	}
	changes := c.changes.Read()
	for _, key := range changes.Destroyed {
		if r := c.records.Get(key); r != nil {
			c.log.add(key)
			c.spare = append(c.spare, record{index: r.index, components: r.components[:0]})
			c.records.Delete(key) // which zeroes its life, for the views that still point to it
		}
	}
	for i := range c.columns {
		c.markStale(i, &changes.Components[i])
	}
	// A new owner or parent can bring an entity into a view, so it is logged even if it has no record.
	c.roots = appendChanged(c.roots[:0], &changes.Components[c.ownerColumn])
	if c.family.tree != nil {
		c.roots = appendChanged(c.roots, &changes.Components[len(c.columns)])
	}
	if c.family.inherits.owner {
		c.family.eachHeir(c.roots, c.markOwnerStale)
		return
	}
	for _, key := range c.roots {
		c.log.add(key)
	}
}

func appendChanged(keys []core.Key, changes *database.ComponentChanges) []core.Key {
	keys = append(append(keys, changes.Added...), changes.Removed...)
	for _, rows := range changes.Written {
		keys = append(keys, rows.Keys()...)
	}
	return keys
}

func (c *cache) markOwnerStale(key core.Key) {
	if c.log.add(key); c.records.Get(key) != nil {
		c.records.Get(key).stale |= columnBit(c.ownerColumn)
	}
}

// markStale marks a column's changes one by one, unless they far outnumber the entities
// that clients see. Then it is cheaper to compare that column for each of those.
func (c *cache) markStale(column int, changes *database.ComponentChanges) {
	const (
		marksPerComparison = 8   // roughly, by their cost
		few                = 256 // marks that cost too little to be worth saving
	)
	count := len(changes.Added) + len(changes.Removed)
	for _, rows := range changes.Written {
		count += rows.Count()
	}
	if count > few+marksPerComparison*c.seen {
		c.markAllStale(column)
		return
	}
	mark := func(keys []core.Key, mayAppear bool) {
		for _, key := range keys {
			if r := c.records.Get(key); r != nil {
				r.stale |= columnBit(column)
			} else if !mayAppear {
				continue
			}
			c.log.add(key)
		}
	}
	mark(changes.Added, true)
	mark(changes.Removed, false)
	for _, rows := range changes.Written {
		mark(rows.Keys(), false)
	}
}

func (c *cache) markAllStale(column int) {
	c.allStale = c.round + 1
	c.columns[column].allStale = c.allStale
	c.log.forget()
}

// fetch returns the up-to-date record of the entity that any key stands for, or nil.
func (c *cache) fetch(key core.Key) *record {
	r := c.records.Get(key)
	if r == nil {
		key, alive := c.db.Resolve(key)
		if !alive {
			return nil
		}
		r = c.recordOf(key)
	}
	if r.round != c.round {
		if r.stale != 0 || r.round < c.allStale {
			c.refresh(r)
		}
		if r.polled {
			c.log.add(r.key)
		}
		r.round, r.parent = c.round, c.family.tree != nil && c.family.tree.ChildCount(r.key) != 0
		c.seen++
	}
	return r
}

// recordOf returns the record of an allocated key, which it makes if there is none.
func (c *cache) recordOf(key core.Key) *record {
	r, added := c.records.Put(key)
	if added {
		if last := len(c.spare) - 1; last >= 0 {
			*r, c.spare = c.spare[last], c.spare[:last]
		} else {
			r.index = c.indexes
			c.indexes++
		}
		c.lives++
		r.key, r.life, r.stale = key, c.lives, allColumns
	}
	return r
}

// refresh encodes a record's stale components, and notes those that have changed.
func (c *cache) refresh(r *record) {
	stale := r.stale
	r.stale, r.public, r.polled, r.rules, r.refers = 0, false, false, 0, 0
	next := 0
	for i := range c.columns {
		column := &c.columns[i]
		known := next < len(r.components) && r.components[next].column == int32(i)
		present := known
		if stale&columnBit(i) != 0 || r.round < column.allStale {
			present = c.reload(r, next, i, known)
		}
		if !present {
			continue
		}
		value := &r.components[next]
		next++
		r.public = r.public || !column.private && column.relation == nil
		r.rules, r.refers = r.rules|column.ruleBit, r.refers|value.refers
		if column.indirect || value.named {
			r.stale |= columnBit(i)
		}
	}
	r.polled = r.stale != 0 || r.rules != 0
}

// reload reads one component from the world, and reports whether the entity has it. It is, or
// belongs, at an index of the record's components.
func (c *cache) reload(r *record, at, n int, known bool) bool {
	column := &c.columns[n]
	present := column.load(r.key)
	if n == c.ownerColumn {
		if r.owner = 0; present {
			r.owner = ID(column.fields[0].value.Uint()) &^ heirBit
		}
	}
	switch {
	case present:
		if !known {
			r.insert(at, n, len(column.fields))
		}
		if value := &r.components[at]; c.encode(value, column, known) {
			if r.changed = c.round; !column.private {
				c.fresh += len(value.data)
			}
		}
	case known:
		r.remove(at)
		r.changed = c.round
	}
	return present
}

// encode gives a component the value that its column has just loaded, and reports whether that differs.
func (c *cache) encode(value *component, column *column, known bool) bool {
	w := &c.scratch
	w.data, w.steps, c.encoded = w.data[:0], column.steps, value
	value.named, value.refers = false, 0
	changed, oldStart := !known, 0
	for i := range column.fields {
		f, state, start := &column.fields[i], &value.fields[i], len(w.data)
		if f.encode(w, f.value); !known || !bytes.Equal(w.data[start:], value.data[oldStart:state.end]) {
			state.changed, changed = c.round, true
		}
		oldStart, state.end = state.end, len(w.data)
	}
	if changed {
		value.data, value.changed = append(value.data[:0], w.data...), c.round
	}
	return changed
}

// encodeKey keeps the key of a dead entity, because a rewind may bring that back.
func (c *cache) encodeKey(key core.Key) uint64 {
	if key.IsForged() {
		c.encoded.named = true
		key, _ = c.db.Resolve(key)
	}
	c.encoded.refers |= filterOf(key)
	return key.Bits()
}

// insert makes room for a component, with the memory of an earlier one if there is any.
func (r *record) insert(at, column, fields int) {
	n := len(r.components)
	r.components = slices.Grow(r.components, 1)[:n+1]
	spare := r.components[n]
	copy(r.components[at+1:], r.components[at:n])
	r.components[at] = component{column: int32(column), data: spare.data[:0], fields: slices.Grow(spare.fields[:0], fields)[:fields]}
}

func (r *record) remove(at int) {
	spare, last := r.components[at], len(r.components)-1
	copy(r.components[at:], r.components[at+1:])
	r.components[last] = spare
	r.components = r.components[:last]
}
