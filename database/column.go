package database

import "unsafe"

// A column is an array of one component's values. Rows past the last in use are
// zero if the type holds pointers, and hold anything if it does not.
type column struct {
	base      address
	size      uintptr // of a value; never zero, since tags have no columns
	plainSize uintptr // size if the type is pointer-free, and zero otherwise
	capacity  int
	component *component
}

func newColumn(c *component) column {
	col := column{size: c.size, component: c}
	if c.pointerFree {
		col.plainSize = c.size
	}
	return col
}

func (c *column) at(row uint32) address { return unsafe.Add(c.base, uintptr(row)*c.size) }

func offset(p address, rows int, size uintptr) address { return unsafe.Add(p, uintptr(rows)*size) }

// resize moves the first n values to new memory with room for capacity.
func (c *column) resize(n, capacity int) {
	// Large allocations start on a page boundary, which would put the same row of
	// every column in the same cache set. Start each a few lines further on.
	const pageBytes, stagger = 4096, 5 * 64
	skip := 0
	if uintptr(capacity)*c.size >= pageBytes {
		skip = c.component.id * stagger % pageBytes / int(c.size)
	}
	var base address
	if capacity > 0 {
		base = offset(c.component.store.allocate(skip+capacity), skip, c.size)
	}
	if n > 0 {
		c.component.store.copy(base, c.base, n)
	}
	c.base, c.capacity = base, capacity
}

func copy16(to, from address) { *(*[16]byte)(to) = *(*[16]byte)(from) }

// small reports whether copySmall can copy the column's values.
func (c *column) small() bool { return c.plainSize >= 4 && c.plainSize <= 32 }

// copySmall copies 4 to 32 bytes in at most two moves, which may overlap. It is
// inlined and makes no call, so a loop around it keeps its registers.
func copySmall(to, from address, n uintptr) {
	inline(func() {
		switch {
		case n == 16:
			copy16(to, from)
		case n > 16:
			copy16(to, from)
			copy16(unsafe.Add(to, n-16), unsafe.Add(from, n-16))
		case n >= 8:
			*(*[8]byte)(to) = *(*[8]byte)(from)
			*(*[8]byte)(unsafe.Add(to, n-8)) = *(*[8]byte)(unsafe.Add(from, n-8))
		default:
			*(*[4]byte)(to) = *(*[4]byte)(from)
			*(*[4]byte)(unsafe.Add(to, n-4)) = *(*[4]byte)(unsafe.Add(from, n-4))
		}
	})
}

// writeDirect stores each value in its column's row.
//
//go:noinline
func writeDirect(columns []*column, row uint32, values []Value) {
	values = values[:len(columns)]
	for i, c := range columns {
		if c != nil {
			copySmall(c.at(row), values[i].data, c.size)
		}
	}
}

// copyValue copies one of the column's values. Moves between archetypes try
// copy16 first, which is inlined.
func (c *column) copyValue(to, from address) {
	if c.small() {
		copySmall(to, from, c.size)
	} else {
		c.component.store.copy(to, borrow(from), 1)
	}
}

// evict fills row with the value of last, which goes out of use.
func (c *column) evict(row, last uint32) {
	if row != last {
		c.copyValue(c.at(row), c.at(last))
	}
	if c.plainSize == 0 {
		c.component.store.clear(c.at(last), 1)
	}
}

// wipe takes the first n rows out of use.
func (c *column) wipe(n int) {
	if c.plainSize == 0 && n > 0 {
		c.component.store.clear(c.base, n)
	}
}
