// Package slots hands out the keys of a world's entities, and finds an entity from
// its key or its name.
//
// A key holds a slot and a generation. Each slot has a [Record], which says where
// the slot's entity is stored. When the entity is destroyed, the slot goes on the
// free list with the next generation, so the old key no longer matches it:
//
//	key, r := index.Take(kind) // 1-7-0
//	index.Recycle(key.Slot(), r)
//	index.Match(key)           // nil
//	index.Take(kind)           // 1-7-1
package slots

import (
	"fmt"
	"math"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/grow"
)

// A stamp is the upper half of a key: its kind, forged bit and generation.
const (
	kindShift = 25
	// GenerationMask is the bits of a stamp that hold the generation.
	GenerationMask = 1<<24 - 1
)

// Nowhere is the id of the table of free and reserved slots. That table has no rows
// and no columns, so every read of such a slot finds nothing.
const Nowhere = 0

const (
	maxEntities = math.MaxInt32
	minCapacity = 8
)

// A Record says where a slot's entity is.
type Record struct {
	Stamp  uint32 // for a free slot, only the generation that it will have next
	Table  uint32
	Row    uint32 // for a free slot, the next free slot plus one
	Flags  uint16
	Sparse uint16 // how many sparse components the entity has
}

// The flags of a record.
const (
	Reserved = 1 << iota // the entity's spawn is queued
	Doomed               // its destruction is queued or under way
	Named                // a forged key is bound to it
	Listed               // the bulk change that is being prepared includes it
)

// StampOf returns the stamp that a key's record has while the key is valid.
func StampOf(key core.Key) uint32 { return uint32(key.Bits() >> 32) }

// KeyOf is the inverse of [StampOf] and [core.Key.Slot].
func KeyOf(stamp, slot uint32) core.Key { return core.KeyFromBits(uint64(stamp)<<32 | uint64(slot)) }

// An Index is the slots and the names of one world.
type Index struct {
	Records []Record // by slot
	Free    uint32   // the slot to use next, plus one; zero if none is free
	// OnMove is called when Records has been given new memory.
	OnMove func()
	// Pool, if set, has large arrays grow ahead of need.
	Pool *grow.Pool

	ahead    grow.Ahead
	reserved int // how many slots Reserve has promised room for

	names
}

// Match returns the record that has key's stamp, or nil. The record may be [Nowhere].
func (x *Index) Match(key core.Key) *Record {
	if slot := uint(key.Slot()); slot < uint(len(x.Records)) && x.Records[slot].Stamp == StampOf(key) {
		return &x.Records[slot]
	}
	return nil
}

// Living returns the allocated key and the record of the entity that key stands
// for, or a nil record.
func (x *Index) Living(key core.Key) (core.Key, *Record) {
	if key.IsForged() {
		key = x.holders[key]
	}
	if r := x.Match(key); r != nil && r.Table != Nowhere {
		return key, r
	}
	return core.Key{}, nil
}

// Writable is like [Index.Living], but also finds entities whose spawn is queued.
func (x *Index) Writable(key core.Key) (core.Key, *Record) {
	if key.IsForged() {
		key = x.Claimant(key)
	}
	if r := x.Match(key); r != nil && (r.Table != Nowhere || r.Flags&Reserved != 0) {
		return key, r
	}
	return core.Key{}, nil
}

// Take returns a new key, whose record is still [Nowhere]. A slot must be free: if
// Free is zero, call [Index.AddSlot] first. The two are apart so that Take is inlined.
func (x *Index) Take(kind uint8) (core.Key, *Record) {
	slot := x.Free - 1
	r := &x.Records[slot]
	x.Free = r.Row
	r.Stamp |= uint32(kind) << kindShift
	return KeyOf(r.Stamp, slot), r
}

// AddSlot adds a free slot, when there is none.
func (x *Index) AddSlot() {
	if len(x.Records) == cap(x.Records) {
		x.grow(max(len(x.Records), minCapacity))
	} else if x.Pool != nil && len(x.Records)%grow.Step == 0 {
		x.growAhead()
	}
	x.Records = append(x.Records, Record{})
	x.Free = uint32(len(x.Records))
}

func (x *Index) growAhead() {
	const recordBytes = 16
	capacity := cap(x.Records)
	if len(x.Records) < max(x.Pool.Start(capacity, recordBytes, 5), x.reserved) || capacity > maxEntities/2 {
		return
	}
	x.ahead.Poll(x.Pool, recordBytes, func() func() {
		records := make([]Record, 0, 2*capacity)
		grow.Touch(capacity, recordBytes, func(first, n int) { clear(records[first : first+n]) })
		return func() {
			if cap(records) > cap(x.Records) {
				x.Replace(append(records, x.Records...))
			}
		}
	})
}

// TakeMany fills keys as [Index.Take] would, for entities in consecutive rows of a table.
func (x *Index) TakeMany(keys []core.Key, kind uint8, table, firstRow uint32) {
	stamp, free, records := uint32(kind)<<kindShift, x.Free, x.Records
	i := 0
	for ; i < len(keys) && free != 0; i++ {
		r := &records[free-1]
		keys[i] = KeyOf(r.Stamp|stamp, free-1)
		r.Stamp, r.Table, r.Row, free = r.Stamp|stamp, table, firstRow+uint32(i), r.Row
	}
	if fresh := len(keys) - i; fresh > cap(records)-len(records) {
		x.grow(max(fresh, len(records)))
		records = x.Records
	}
	for ; i < len(keys); i++ {
		keys[i] = KeyOf(stamp, uint32(len(records)))
		records = append(records, Record{Stamp: stamp, Table: table, Row: firstRow + uint32(i)})
	}
	x.Free, x.Records = free, records
}

// Untake is the inverse of [Index.Take] and, if added is set, of the [Index.AddSlot] before it.
func (x *Index) Untake(key core.Key, added bool) {
	if added {
		x.Records[key.Slot()] = Record{}
		x.Records = x.Records[:key.Slot()]
		return
	}
	x.Records[key.Slot()] = Record{Stamp: StampOf(key) & GenerationMask, Row: x.Free}
	x.Free = key.Slot() + 1
}

// Recycle frees a slot.
func (x *Index) Recycle(slot uint32, r *Record) { x.Free = r.Recycle(slot, x.Free) }

// Recycle puts the record's slot at the head of the list free, or retires the slot
// if its generations have run out. It returns the new head.
func (r *Record) Recycle(slot, free uint32) uint32 {
	generation := r.Stamp & GenerationMask
	if generation == GenerationMask {
		*r = Record{}
		return free
	}
	*r = Record{Stamp: generation + 1, Row: free}
	return slot + 1
}

// Unrecycle is the inverse of [Index.Recycle].
func (x *Index) Unrecycle(key core.Key) {
	r := &x.Records[key.Slot()]
	if x.Free == key.Slot()+1 { // otherwise the slot was retired
		x.Free = r.Row
	}
	*r = Record{Stamp: StampOf(key)}
}

// Reserve makes room for n slots in all.
func (x *Index) Reserve(n int) {
	if x.reserved = max(x.reserved, n); n > cap(x.Records) {
		x.grow(n - len(x.Records))
	}
}

// Shrink gives back spare memory. Every slot stays, to keep its old keys dead.
func (x *Index) Shrink() {
	x.Replace(append(make([]Record, 0, len(x.Records)), x.Records...))
	x.ahead, x.reserved = grow.Ahead{}, 0
	x.shrink()
}

// Replace gives the index other records. Those past their length must be zero.
func (x *Index) Replace(records []Record) {
	x.Records = records
	x.OnMove()
}

func (x *Index) grow(extra int) {
	MustFit(1, len(x.Records))
	extra = min(extra, maxEntities-len(x.Records))
	x.Replace(append(make([]Record, 0, len(x.Records)+extra), x.Records...))
}

// MustFit panics unless n more entities fit in a world. Call it before taking memory
// for them, because running out of memory ends the process.
func MustFit(n, present int) {
	if n > maxEntities-present {
		panic(fmt.Sprintf("database: no room for %d more entities: a world holds at most 2,147,483,647", n))
	}
}
