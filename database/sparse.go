package database

import (
	"fmt"

	"github.com/shoal-ecs/shoal/core"
)

// A sparseSet stores one component apart from the archetypes.
type sparseSet struct {
	index  slotMap // a slot's place in keys and values, plus one
	keys   []core.Key
	values column // unused for a tag
}

func (c *component) sparseSet() *sparseSet {
	if c.sparse == nil {
		panic(fmt.Sprintf("database: %s is not sparse: register it with database.Sparse()", c.name))
	}
	return c.sparse
}

func (s *sparseSet) has(slot uint32) bool { return s.index.get(slot) != 0 }

// insert makes sure that key is in the set, and returns the place of its value.
func (s *sparseSet) insert(key core.Key, r *record) uint32 {
	place := s.index.at(key.Slot())
	if *place == 0 {
		if n := len(s.keys); n == cap(s.keys) {
			s.resize(max(2*n, minCapacity))
		}
		s.push(key, r, place)
	}
	return *place - 1
}

// push adds a key that there is room for. place is its entry in the index.
func (s *sparseSet) push(key core.Key, r *record, place *uint32) {
	n := len(s.keys)
	s.keys = s.keys[:n+1]
	s.keys[n], *place = key, uint32(n+1)
	r.sparse++
}

func (s *sparseSet) remove(slot uint32, r *record) bool {
	entry := s.index.find(slot)
	if entry == nil || *entry == 0 {
		return false
	}
	place, last := *entry-1, uint32(len(s.keys)-1)
	moved := s.keys[last]
	s.keys[place] = moved
	s.keys = s.keys[:last]
	*s.index.find(moved.Slot()) = place + 1
	*entry = 0
	if c := &s.values; c.plainSize == 16 {
		copy16(c.at(place), c.at(last))
	} else if c.size != 0 {
		c.evict(place, last)
	}
	r.sparse--
	return true
}

// reserve makes room for n more entities, in any of the first slots.
func (s *sparseSet) reserve(n, slots int) {
	if len(s.keys)+n > cap(s.keys) {
		s.resize(len(s.keys) + n)
	}
	for slot := 0; slot < slots; slot += pageSize {
		s.index.at(uint32(slot))
	}
}

func (s *sparseSet) resize(capacity int) {
	s.keys = append(make([]core.Key, 0, capacity), s.keys...)
	if s.values.size != 0 {
		s.values.resize(len(s.keys), capacity)
	}
}

// valueAt returns where the value at a place is. All of a tag's are in one spot.
func (s *sparseSet) valueAt(place uint32) address {
	if s.values.size == 0 {
		return addressOf(new(struct{}))
	}
	return s.values.at(place)
}
