package storage

import (
	"unsafe"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/grow"
	"github.com/shoal-ecs/shoal/database/internal/slots"
)

// A SparseSet stores one type's values apart from the tables.
type SparseSet struct {
	Index  slots.Map // a slot's place in Keys and Values, plus one
	Keys   []core.Key
	Values Column // unused for a tag
	// Room is how many keys there can be before Insert must make room.
	Room int

	reserved int // how many keys Reserve has promised room for
	pool     *grow.Pool
	ahead    grow.Ahead
}

// Has reports whether the entity in a slot is in the set.
func (s *SparseSet) Has(slot uint32) bool { return s.Index.Get(slot) != 0 }

// Find returns where the value of the entity in a slot is, or nil.
func (s *SparseSet) Find(slot uint32) Address {
	if place := s.Index.Get(slot); place != 0 {
		return s.Values.At(place - 1)
	}
	return nil
}

// Insert makes sure that key is in the set, and returns the place of its value.
func (s *SparseSet) Insert(key core.Key, r *slots.Record) uint32 {
	place := s.Index.At(key.Slot())
	if *place == 0 {
		if len(s.Keys) >= s.Room {
			s.makeRoom()
		}
		s.Push(key, r, place)
	}
	return *place - 1
}

func (s *SparseSet) makeRoom() {
	columns := unsafe.Slice(&s.Values, min(s.Values.Size, 1))
	start := func() int { return max(s.pool.Start(leastCapacity(s.Keys, columns), rowBytes(columns), 7), s.reserved) }
	n := len(s.Keys)
	if n == leastCapacity(s.Keys, columns) {
		s.resize(max(2*n, minCapacity))
	} else if n >= start() {
		growAhead(&s.ahead, s.pool, &s.Keys, columns)
	}
	s.Room = grow.Next(n, start(), leastCapacity(s.Keys, columns))
}

// Push adds a key that there is room for. place is its entry in Index.
func (s *SparseSet) Push(key core.Key, r *slots.Record, place *uint32) {
	n := len(s.Keys)
	s.Keys = s.Keys[:n+1]
	s.Keys[n], *place = key, uint32(n+1)
	r.Sparse++
}

// Remove takes the entity in a slot out of the set, and reports whether it was there.
// The last entity takes its place.
func (s *SparseSet) Remove(slot uint32, r *slots.Record) bool {
	entry := s.Index.Find(slot)
	if entry == nil || *entry == 0 {
		return false
	}
	place, last := *entry-1, uint32(len(s.Keys)-1)
	moved := s.Keys[last]
	s.Keys[place] = moved
	s.Keys = s.Keys[:last]
	*s.Index.Find(moved.Slot()) = place + 1
	*entry = 0
	if c := &s.Values; c.plainSize == 16 {
		copy16(c.At(place), c.At(last))
	} else if c.Size != 0 {
		c.evict(place, last)
	}
	r.Sparse--
	return true
}

// Reinsert is the inverse of [SparseSet.Remove], for a key that had a place and a value.
func (s *SparseSet) Reinsert(key core.Key, r *slots.Record, place uint32, value Address) {
	last := s.Insert(key, r)
	displaced := s.Keys[place]
	s.Keys[last], *s.Index.At(displaced.Slot()) = displaced, last+1
	s.Keys[place], *s.Index.At(key.Slot()) = key, place+1
	if c := &s.Values; c.Size != 0 {
		c.Set(last, c.At(place))
		c.Set(place, value)
	}
}

// Reserve makes room for n more entities, in any of the first slotCount slots.
func (s *SparseSet) Reserve(n, slotCount int) {
	if s.reserved = max(s.reserved, len(s.Keys)+n); s.reserved > s.Room {
		s.resize(max(s.reserved, cap(s.Keys)))
	}
	for slot := 0; slot < slotCount; slot += slots.PageSize {
		s.Index.At(uint32(slot))
	}
}

// Shrink gives back the memory that is not in use.
func (s *SparseSet) Shrink() {
	s.resize(len(s.Keys))
	s.Index.Shrink()
	s.reserved, s.ahead = 0, grow.Ahead{}
}

func (s *SparseSet) resize(capacity int) {
	s.Keys = append(make([]core.Key, 0, capacity), s.Keys...)
	s.Room = capacity
	if s.Values.Size != 0 {
		s.Values.resize(len(s.Keys), capacity)
	}
}

// Bytes returns the memory that is reserved for the set.
func (s *SparseSet) Bytes() int { return keyBytes(s.Keys) + s.Values.Bytes() + s.Index.Bytes() }
