package computeds

import (
	"iter"
	"math/bits"

	"github.com/shoal-ecs/shoal/core"
)

const pageSize = 64 // the bits of a word

// A table maps allocated keys to values, which stay where they are. It is walked
// in the order of slots, which, unlike the order of arrival, a restored world
// shares with the original.
type table[V any] struct {
	pages    []*page[V]
	occupied []uint64 // a bit for each page that has rows
	len      int
}

type page[V any] struct {
	used uint64
	rows [pageSize]struct {
		key   core.Key
		value V
	}
}

// find returns key's value, or nil.
func (t *table[V]) find(key core.Key) *V {
	if p := int(key.Slot() / pageSize); p < len(t.pages) && t.pages[p] != nil && !key.IsZero() {
		if row := &t.pages[p].rows[key.Slot()%pageSize]; row.key == key {
			return &row.value
		}
	}
	return nil
}

// add gives a value to a key whose slot has none.
func (t *table[V]) add(key core.Key, value V) {
	p, i := int(key.Slot()/pageSize), key.Slot()%pageSize
	for len(t.pages) <= p {
		t.pages = append(t.pages, nil)
	}
	for len(t.occupied) <= p/pageSize {
		t.occupied = append(t.occupied, 0)
	}
	if t.pages[p] == nil {
		t.pages[p] = new(page[V])
	}
	t.occupied[p/pageSize] |= 1 << (p % pageSize)
	t.pages[p].used |= 1 << i
	t.pages[p].rows[i].key, t.pages[p].rows[i].value = key, value
	t.len++
}

// remove takes out a key that is there.
func (t *table[V]) remove(key core.Key) {
	p, i := key.Slot()/pageSize, key.Slot()%pageSize
	var zero V
	t.pages[p].rows[i].key, t.pages[p].rows[i].value = core.Key{}, zero
	if t.pages[p].used &^= 1 << i; t.pages[p].used == 0 {
		t.occupied[p/pageSize] &^= 1 << (p % pageSize)
	}
	t.len--
}

// all lets the loop remove the key that it is given.
func (t *table[V]) all() iter.Seq2[core.Key, *V] {
	return func(yield func(core.Key, *V) bool) {
		for word, pages := range t.occupied {
			for ; pages != 0; pages &= pages - 1 {
				p := t.pages[word*pageSize+bits.TrailingZeros64(pages)]
				for used := p.used; used != 0; used &= used - 1 {
					if row := &p.rows[bits.TrailingZeros64(used)]; !yield(row.key, &row.value) {
						return
					}
				}
			}
		}
	}
}

// allocated returns the key under which tables know an entity.
func (g *graph) allocated(key core.Key) core.Key {
	if key.IsForged() {
		key, _ = g.db.Resolve(key)
	}
	return key
}
