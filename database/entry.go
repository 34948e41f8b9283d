package database

import (
	"cmp"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

const blockEntries = 1024

// A block is entries with consecutive serials, and the values that they keep.
type block struct {
	first   uint64
	entries []entry
	stash   stash
}

type entryType uint8

const (
	entryAllocated entryType = iota // key; row is 1 if its slot was new
	entryRecycled                   // key
	entryBound                      // key and name
	entryUnbound                    // key and name
	entryMoved                      // key took edge from row
	entryDropped                    // a column's value, which the entry before takes from key
	entryInserted                   // key joined a sparse set
	entryEvicted                    // key left a sparse set, from row
	entryWritten                    // key's value, before a write
	entryAbsent                     // key lacked an included component; only for Past
	entryArchetype                  // an archetype was made
	entryCustom                     // undo
)

type entry struct {
	what      entryType
	row       uint32
	key, name core.Key
	component *component
	value     address
	previous  uint64 // the serial of the last entry about the same value, or zero
	edge      *edge
	undo      func()
}

type valueID struct {
	component *component
	key       core.Key
}

func (b *block) last() uint64 { return b.first + uint64(len(b.entries)) - 1 }

func (j *Journal) entry(serial uint64) *entry {
	i, _ := slices.BinarySearchFunc(j.blocks, serial, func(b *block, serial uint64) int { return cmp.Compare(b.last(), serial) })
	return &j.blocks[i].entries[serial-j.blocks[i].first]
}

// open returns the block that the next entry goes in.
func (j *Journal) open() *block {
	if n := len(j.blocks); n > 0 && len(j.blocks[n-1].entries) < blockEntries && j.blocks[n-1].last() == j.serial {
		return j.blocks[n-1]
	}
	b := new(block)
	if n := len(j.spare); n > 0 {
		b, j.spare = j.spare[n-1], j.spare[:n-1]
	}
	b.first = j.serial + 1
	j.blocks = append(j.blocks, b)
	return b
}

// retire keeps a few blocks for reuse, so that a steady window allocates little.
func (j *Journal) retire(b *block) {
	if len(j.spare) <= len(j.blocks) {
		b.entries = emptied(b.entries)
		b.stash.reset()
		j.spare = append(j.spare, b)
	}
}

func (j *Journal) add(e entry) {
	b := j.open()
	j.serial++
	if c := e.component; c != nil && c.journaled() && e.what != entryInserted {
		id := valueID{c, e.key}
		e.previous, j.valueChain[id] = j.valueChain[id], j.serial
	}
	b.entries = append(b.entries, e)
}

// addValue is add for an entry that keeps the entity's present value. One that
// stays in the world is cloned; one that leaves it needs no clone.
func (j *Journal) addValue(e entry, r *record) {
	c := e.component
	e.value = j.open().stash.keep(c, c.addressAt(e.key, r))
	if e.what == entryWritten && c.store.clone != nil {
		c.store.clone(e.value, e.value, 1)
	}
	j.add(e)
}

func (j *Journal) recordWrites(c *component, keys []core.Key) {
	if j.rewinding || c.size == 0 {
		return
	}
	for _, key := range keys {
		j.addValue(entry{what: entryWritten, key: key, component: c}, &j.db.records[key.Slot()])
	}
}

// recordMove comes just before an entity takes e.
func (j *Journal) recordMove(e *edge, key core.Key, r *record) {
	if e.to != e.from {
		j.add(entry{what: entryMoved, key: key, edge: e, row: r.row})
		for _, c := range e.from.components {
			if !e.to.mask.has(c.id) && (c.size != 0 || c.journaled()) {
				j.addValue(entry{what: entryDropped, key: key, component: c}, r)
			}
		}
	}
	evicted := e.unsets
	if e.shape == nil {
		evicted = j.db.sparse
	} else {
		j.recordArrivals(e, key)
	}
	for _, c := range evicted {
		if place := c.sparse.index.get(key.Slot()); place != 0 {
			j.addValue(entry{what: entryEvicted, key: key, component: c, row: place - 1}, r)
		}
	}
	if e.shape == nil && r.flags&named != 0 {
		j.add(entry{what: entryUnbound, key: key, name: j.db.nameOf[key]})
	}
	if e.shape == nil {
		j.add(entry{what: entryRecycled, key: key})
	}
}

func (j *Journal) recordArrivals(e *edge, key core.Key) {
	for i := range e.shape.writes {
		c := e.shape.writes[i].component
		if e.from.mask.has(c.id) || c.sparse != nil && c.sparse.has(key.Slot()) {
			continue
		}
		if c.journaled() {
			j.add(entry{what: entryAbsent, key: key, component: c})
		}
		if c.sparse != nil {
			j.add(entry{what: entryInserted, key: key, component: c})
		}
	}
}
