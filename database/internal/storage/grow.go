package storage

import (
	"unsafe"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/grow"
)

// The functions in this file work on keys and their columns, of a table or of a sparse set.

const keySize = int(unsafe.Sizeof(core.Key{}))

func leastCapacity(keys []core.Key, columns []Column) int {
	least := cap(keys)
	for i := range columns {
		least = min(least, columns[i].capacity)
	}
	return least
}

func rowBytes(columns []Column) int {
	total := keySize
	for i := range columns {
		total += int(columns[i].Size)
	}
	return total
}

// growAhead works towards doubling the first of the arrays that have the least capacity. It
// moves at most one array.
func growAhead(ahead *grow.Ahead, pool *grow.Pool, keys *[]core.Key, columns []Column) {
	least := leastCapacity(*keys, columns)
	for i := range columns {
		if c, t := &columns[i], columns[i].Type; c.capacity == least {
			ahead.Poll(pool, rowBytes(columns), func() func() {
				base := t.allocateColumn(2 * least)
				grow.Touch(least, int(t.Size), func(first, n int) { t.Clear(t.Offset(base, first), n) })
				return func() {
					if c.capacity < 2*least {
						c.moveTo(base, len(*keys), 2*least)
					}
				}
			})
			return
		}
	}
	ahead.Poll(pool, rowBytes(columns), func() func() {
		next := make([]core.Key, 0, 2*least)
		grow.Touch(least, keySize, func(first, n int) { clear(next[first : first+n]) })
		return func() {
			if cap(*keys) < cap(next) {
				*keys = append(next, *keys...)
			}
		}
	})
}
