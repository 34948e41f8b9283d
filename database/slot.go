package database

import (
	"fmt"
	"math"

	"github.com/shoal-ecs/shoal/core"
)

// A stamp is the upper half of a key: its kind, forged bit and generation.
const (
	stampKindShift = 25
	generationMask = 1<<24 - 1
)

// nowhere is the id of the archetype that holds free and reserved slots. It has
// no rows and no columns, so every read of such a slot finds nothing.
const nowhere = 0

// A record says where a slot's entity is.
type record struct {
	stamp     uint32 // of a free slot, only the generation that it will have next
	archetype uint32
	row       uint32 // of a free slot, the next free slot plus one
	flags     uint16
	sparse    uint16 // how many sparse components the entity has
}

const (
	reserved = 1 << iota // its spawn is queued
	doomed               // its destruction is queued or under way
	named                // a forged key is bound to it
	enlisted             // the bulk change that is being prepared includes it
)

func stampOf(key core.Key) uint32 { return uint32(key.Bits() >> 32) }

func keyOf(stamp, slot uint32) core.Key { return core.KeyFromBits(uint64(stamp)<<32 | uint64(slot)) }

// match returns the record that bears key's stamp, or nil. The record may be
// nowhere.
func (db *DB) match(key core.Key) *record {
	if slot := uint(key.Slot()); slot < uint(len(db.records)) && db.records[slot].stamp == stampOf(key) {
		return &db.records[slot]
	}
	return nil
}

// living returns the allocated key and record of the entity that key stands
// for, or a nil record.
func (db *DB) living(key core.Key) (core.Key, *record) {
	if key.IsForged() {
		key = db.names[key]
	}
	if r := db.match(key); r != nil && r.archetype != nowhere {
		return key, r
	}
	return core.Key{}, nil
}

// writable is like living, but sees spawns and names that are queued.
func (db *DB) writable(key core.Key) (core.Key, *record) {
	if key.IsForged() {
		key = db.claimant(key)
	}
	if r := db.match(key); r != nil && (r.archetype != nowhere || r.flags&reserved != 0) {
		return key, r
	}
	return core.Key{}, nil
}

// allocate returns a new key, whose record is still nowhere.
func (db *DB) allocate(kind uint8) (core.Key, *record) {
	var fresh uint32
	if db.free == 0 {
		db.addSlot()
		fresh = 1
	}
	key, r := db.takeSlot(kind)
	if db.journal != nil {
		db.journal.add(entry{what: entryAllocated, key: key, row: fresh})
	}
	return key, r
}

// takeSlot is allocate when a slot is free and there is no journal.
func (db *DB) takeSlot(kind uint8) (core.Key, *record) {
	slot := db.free - 1
	r := &db.records[slot]
	db.free = r.row
	r.stamp |= uint32(kind) << stampKindShift
	return keyOf(r.stamp, slot), r
}

func (db *DB) addSlot() {
	if len(db.records) == cap(db.records) {
		db.growRecords(max(len(db.records), minCapacity))
	}
	db.records = append(db.records, record{})
	db.free = uint32(len(db.records))
}

func (db *DB) growRecords(extra int) {
	mustFit(1, len(db.records))
	extra = min(extra, maxEntities-len(db.records))
	db.moveRecords(append(make([]record, 0, len(db.records)+extra), db.records...))
}

// moveRecords must be how the records get new memory. Those past their length are nowhere.
func (db *DB) moveRecords(records []record) {
	db.records = records
	for _, c := range db.components {
		c.records = records[:cap(records)]
	}
}

const maxEntities = math.MaxInt32

// mustFit comes before any memory is taken for n more entities, because running
// out of that ends the process.
func mustFit(n, present int) {
	if n > maxEntities-present {
		panic(fmt.Sprintf("database: no room for %d more entities: a world holds at most 2,147,483,647", n))
	}
}

func (db *DB) recycle(slot uint32, r *record) { db.free = r.vacate(slot, db.free) }

// vacate puts the record's slot at the head of the list free, or retires it if
// its generations have run out, and returns the new head.
func (r *record) vacate(slot, free uint32) uint32 {
	generation := r.stamp & generationMask
	if generation == generationMask {
		*r = record{}
		return free
	}
	*r = record{stamp: generation + 1, row: free}
	return slot + 1
}
