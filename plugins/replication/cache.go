// This file keeps the encoded components of the entities that clients see.
//
// The server works in rounds, one for each tick that has updates to send. A round begins
// by asking a database.Reader what has changed, and marks those components as stale. A
// stale component is encoded when an update first needs its entity, and counts as changed
// only if its bytes differ. For a ship that stays in view:
//
//	round 1   first seen        Position and Hull are encoded; both changed in round 1
//	round 2   nothing written   nothing is encoded
//	round 3   both are set      both are encoded; only Position differs, and changed in round 3
//
// A client whose last update was of round 1 or 2 is then sent Position alone.

package replication

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A cache holds the encoded components of the entities that have been in a view, and
// the round in which each last changed.
type cache struct {
	db      *database.DB
	columns []column
	owner   *database.Component[Owner]
	changes *database.Reader // nil while there is no session, so that writes are not tracked

	records core.KeyMap[record]
	lives   uint32   // counts the records that were made
	spare   [][]part // the memory of records that were deleted

	round    uint64 // counts the ticks that have had updates to send
	fetched  int    // entities that the latest round has fetched
	allStale uint64 // the highest allStale of any column
	fresh    int    // bytes of public values that have changed, since it was last zeroed

	scratch writer
	news    []byte
}

// A record is an entity, as of the last round that fetched it. Most updates need no
// more of the entity than this, which is about two cache lines.
type record struct {
	picked uint64 // the last pass that had it in view
	number uint64 // by which that pass's client knows it

	owner   ID
	changed uint64 // the last round in which any part did
	earlier uint64 // the last in which one of the other parts did
	life    uint32 // tells it from other entities of its slot, whose keys may repeat across histories
	public  bool   // it has a public component
	keyed   bool   // it has a component that holds keys

	// The public changes of the round changed, as they go on the wire, if they fit.
	newsSize uint8
	news     [37]byte

	stale columnSet // those to read from the world at the next fetch
	key   core.Key
	round uint64 // the last that fetched it
	parts []part // in the order of their columns
}

// A columnSet has a bit for each column. Columns whose numbers differ by 32 share one,
// which costs only a needless comparison.
type columnSet uint32

const allColumns = ^columnSet(0)

func columnBit(column int) columnSet { return 1 << (column & 31) }

// A part is a component that an entity has or once had.
type part struct {
	column  int32
	present bool
	changed uint64 // the last round in which its bytes did or, if it holds keys, may have
	data    []byte // unless it holds keys
}

// beginRound must precede the fetches of each tick.
func (c *cache) beginRound() {
	if c.changes == nil {
		c.changes = c.db.NewReader(handles(c.columns)...)
	}
	c.readChanges()
	c.round++
	c.fetched = 0
}

// close forgets every entity and stops following the world, until the next round. No
// view may be used afterwards that was sent anything before.
func (c *cache) close() {
	if c.changes != nil {
		c.changes.Close()
		c.changes, c.records, c.spare = nil, core.KeyMap[record]{}, nil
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
			c.spare = append(c.spare, r.parts[:0])
			c.records.Delete(key) // which zeroes its life, for the views that still point to it
		}
	}
	for i := range changes.Components {
		c.markStale(i, &changes.Components[i])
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
	if count > few+marksPerComparison*c.fetched {
		c.markAllStale(column)
		return
	}
	mark := func(keys []core.Key) {
		for _, key := range keys {
			if r := c.records.Get(key); r != nil {
				r.stale |= columnBit(column)
			}
		}
	}
	mark(changes.Added)
	mark(changes.Removed)
	for _, rows := range changes.Written {
		mark(rows.Keys())
	}
}

func (c *cache) markAllStale(column int) {
	c.allStale = c.round + 1
	c.columns[column].allStale = c.allStale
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
		r.round = c.round
		c.fetched++
	}
	return r
}

// recordOf returns the record of an allocated key, which it makes if there is none.
func (c *cache) recordOf(key core.Key) *record {
	r, added := c.records.Put(key)
	if added {
		c.lives++
		r.key, r.life, r.stale = key, c.lives, allColumns
		if last := len(c.spare) - 1; last >= 0 {
			r.parts, c.spare = c.spare[last], c.spare[:last]
		}
	}
	return r
}

// refresh encodes a record's stale components, and notes those that have changed.
func (c *cache) refresh(r *record) {
	stale := r.stale
	r.stale, r.public, r.keyed = 0, false, false
	news, changed, earlier := c.news[:0], false, uint64(0)
	next := 0
	for i := range c.columns {
		column := &c.columns[i]
		known := next < len(r.parts) && r.parts[next].column == int32(i)
		reread := stale&columnBit(i) != 0 || r.round < column.allStale
		present := known && r.parts[next].present
		if reread {
			present = column.load(r.key)
		}
		if !known {
			if !present {
				continue
			}
			r.insert(next, i)
		}
		p := &r.parts[next]
		next++
		if present {
			r.public, r.keyed = r.public || !column.private, r.keyed || column.keyed
			if column.indirect {
				r.stale |= columnBit(i)
			}
		}
		if !reread || !c.update(p, column, present) {
			earlier = max(earlier, p.changed)
			continue
		}
		changed = true
		if !column.private {
			c.fresh += len(p.data)
			// Enough of a large value to show that it does not fit.
			news = append(appendHead(news, i, present), p.data[:min(len(p.data), len(r.news))]...)
		} else if column.handle == c.owner {
			owner, _ := c.owner.Get(r.key)
			r.owner = owner.Client
		}
	}
	if c.news = news; changed {
		r.earlier, r.changed, r.newsSize = earlier, c.round, 0
		if len(news) <= len(r.news) {
			r.newsSize = uint8(copy(r.news[:], news))
		}
	}
}

// update gives a part the value that its column has just loaded, and reports whether it
// may differ. One that holds keys always may: each client's encoding is compared later.
func (c *cache) update(p *part, column *column, present bool) bool {
	var data []byte
	hasKeys := present && column.keyed
	if present && !hasKeys {
		data = column.encoded(&c.scratch)
	}
	if !hasKeys && present == p.present && bytes.Equal(data, p.data) {
		return false
	}
	p.present, p.data, p.changed = present, append(p.data[:0], data...), c.round
	return true
}

// appendHead says that a component's value follows, or that it is removed.
func appendHead(data []byte, column int, present bool) []byte {
	head := 2*uint64(column) + 2
	if present {
		head--
	}
	return binary.AppendUvarint(data, head)
}

// insert makes room for a part, with the memory of an earlier entity's if there is any.
func (r *record) insert(at, column int) {
	n := len(r.parts)
	r.parts = slices.Grow(r.parts, 1)[:n+1]
	spare := r.parts[n].data[:0]
	copy(r.parts[at+1:], r.parts[at:n])
	r.parts[at] = part{column: int32(column), data: spare}
}
