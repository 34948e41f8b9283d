package database

import (
	"reflect"

	"github.com/shoal-ecs/shoal/core"
)

// Bytes returns the memory that is reserved for the archetype's keys and
// columns, in use or not. What values point to is not counted.
func (a *Archetype) Bytes() int {
	total := keyBytes(a.keys)
	for i := range a.columns {
		total += a.columns[i].bytes()
	}
	return total
}

// Bytes returns the memory that is reserved for the component: its columns in
// every archetype or, if it is sparse, its own keys, values and index. What
// values point to is not counted.
func (c *face) Bytes() int {
	if s := c.sparse; s != nil {
		return keyBytes(s.keys) + s.values.bytes() + s.index.bytes()
	}
	total := 0
	for a := range c.db.Archetypes() {
		if column := a.column(c.untyped()); column != nil {
			total += column.bytes()
		}
	}
	return total
}

func keyBytes(keys []core.Key) int { return cap(keys) * int(reflect.TypeFor[core.Key]().Size()) }

func (c *column) bytes() int { return c.capacity * int(c.size) }

func (m slotMap) bytes() (total int) {
	for _, page := range m {
		if page != nil {
			total += int(reflect.TypeFor[[pageSize]uint32]().Size())
		}
	}
	return total
}
