package core

import (
	"iter"
	"math/bits"
)

const keyMapPage = 64 // the bits of a word

// A KeyMap maps the allocated keys of one world to values. It is indexed by [Key.Slot], so
// it is several times faster than a Go map, and holds at most one key for each slot. Values
// never move, so a pointer to one is good until its key is deleted.
//
// The zero KeyMap is empty and ready to use. Resolve a forged key before passing it.
type KeyMap[V any] struct {
	pages    []*keyPage[V]
	occupied []uint64 // a bit for each page that has entries
	len      int
}

type keyPage[V any] struct {
	used    uint64 // a bit for each entry
	entries [keyMapPage]struct {
		key   Key
		value V
	}
}

// Len returns the number of keys.
func (m *KeyMap[V]) Len() int { return m.len }

// Get returns a key's value, or nil.
func (m *KeyMap[V]) Get(key Key) *V {
	if p := uint(key.Slot() / keyMapPage); p < uint(len(m.pages)) && m.pages[p] != nil && !key.IsZero() {
		if entry := &m.pages[p].entries[key.Slot()%keyMapPage]; entry.key == key {
			return &entry.value
		}
	}
	return nil
}

// InSlot returns whichever key has a slot, and its value, or the zero key and nil.
func (m *KeyMap[V]) InSlot(slot uint32) (Key, *V) {
	if p := uint(slot / keyMapPage); p < uint(len(m.pages)) && m.pages[p] != nil {
		if entry := &m.pages[p].entries[slot%keyMapPage]; !entry.key.IsZero() {
			return entry.key, &entry.value
		}
	}
	return Key{}, nil
}

// Put returns a key's value, and reports whether it has just added the key with a zero
// value. The key replaces any other that has its slot. Put panics if the key is zero or forged.
func (m *KeyMap[V]) Put(key Key) (value *V, added bool) {
	if key.IsZero() || key.IsForged() {
		panicNotAllocated(key)
	}
	p, i := int(key.Slot()/keyMapPage), key.Slot()%keyMapPage
	if p >= len(m.pages) || m.pages[p] == nil {
		m.addPage(p)
	}
	page := m.pages[p]
	entry := &page.entries[i]
	switch entry.key {
	case key:
		return &entry.value, false
	case Key{}:
		m.occupied[p/keyMapPage] |= 1 << (p % keyMapPage)
		page.used |= 1 << i
		m.len++
	default:
		entry.value = *new(V)
	}
	entry.key = key
	return &entry.value, true
}

func panicNotAllocated(key Key) {
	panic("core: " + key.String() + " is not an allocated key, and has no slot in a KeyMap: resolve it first")
}

func (m *KeyMap[V]) addPage(p int) {
	for len(m.pages) <= p {
		m.pages = append(m.pages, nil)
	}
	for len(m.occupied) <= p/keyMapPage {
		m.occupied = append(m.occupied, 0)
	}
	m.pages[p] = new(keyPage[V])
}

// Delete removes a key, and reports whether it was there.
func (m *KeyMap[V]) Delete(key Key) bool {
	value := m.Get(key)
	if value == nil {
		return false
	}
	p, i := key.Slot()/keyMapPage, key.Slot()%keyMapPage
	page := m.pages[p]
	page.entries[i].key, *value = Key{}, *new(V)
	if page.used &^= 1 << i; page.used == 0 {
		m.occupied[p/keyMapPage] &^= 1 << (p % keyMapPage)
	}
	m.len--
	return true
}

// Clear removes every key, and keeps the memory. Its cost follows the number of keys.
func (m *KeyMap[V]) Clear() {
	if m.len != 0 {
		for key := range m.All() {
			m.Delete(key)
		}
	}
}

// All yields the keys and their values in the order of their slots. Unlike the order of
// insertion, that is the same in a restored world as in the one that was saved. The loop may
// delete any key; one that it adds may or may not be yielded.
func (m *KeyMap[V]) All() iter.Seq2[Key, *V] {
	return func(yield func(Key, *V) bool) {
		for word, pages := range m.occupied {
			for ; pages != 0; pages &= pages - 1 {
				page := m.pages[word*keyMapPage+bits.TrailingZeros64(pages)]
				for used := page.used; used != 0; used &= used - 1 {
					if entry := &page.entries[bits.TrailingZeros64(used)]; !entry.key.IsZero() && !yield(entry.key, &entry.value) {
						return
					}
				}
			}
		}
	}
}
