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

// writeBlocks makes no call, so it keeps its state in registers.
//
//go:noinline
func writeBlocks(blocks []block16, row uint32, values []Value) {
	for i := range blocks {
		b := &blocks[i]
		copy16(unsafe.Add(b.column.at(row), b.offset), unsafe.Add(values[b.argument].data, b.offset))
	}
}

// copyValue copies one of the column's values. Callers on hot paths try copy16
// first, which is inlined.
func (c *column) copyValue(to, from address) {
	switch n := c.plainSize; {
	case n == 8:
		*(*[8]byte)(to) = *(*[8]byte)(from)
	case n == 4:
		*(*[4]byte)(to) = *(*[4]byte)(from)
	case n >= 16 && n <= 32: // two moves that may overlap cover any size between
		copy16(to, from)
		copy16(unsafe.Add(to, n-16), unsafe.Add(from, n-16))
	case n > 8 && n < 16:
		*(*[8]byte)(to) = *(*[8]byte)(from)
		*(*[8]byte)(unsafe.Add(to, n-8)) = *(*[8]byte)(unsafe.Add(from, n-8))
	default:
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
