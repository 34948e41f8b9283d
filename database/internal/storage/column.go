package storage

import "unsafe"

const minCapacity = 8

// A Column is an array of one type's values. Rows past the last in use are zero if
// the type holds pointers, and hold anything if it does not.
type Column struct {
	base      Address
	Size      uintptr // of a value; never zero, since tags have no columns
	plainSize uintptr // Size if the type is pointer-free, and zero otherwise
	capacity  int
	Type      *Type
}

func newColumn(t *Type) Column {
	c := Column{Size: t.Size, Type: t}
	if t.pointerFree {
		c.plainSize = t.Size
	}
	return c
}

// At returns the address of a row's value.
func (c *Column) At(row uint32) Address { return unsafe.Add(c.base, uintptr(row)*c.Size) }

// at16 is [Column.At] for values of 16 bytes, which spares a multiplication.
func at16(base Address, row uint32) Address { return unsafe.Add(base, uintptr(row)*16) }

// Bytes returns the memory that is reserved for the column.
func (c *Column) Bytes() int { return c.capacity * int(c.Size) }

// resize moves the first n values to new memory with room for capacity.
func (c *Column) resize(n, capacity int) { c.moveTo(c.Type.allocateColumn(capacity), n, capacity) }

func (c *Column) moveTo(base Address, n, capacity int) {
	if n > 0 {
		c.Type.Copy(base, c.base, n)
	}
	c.base, c.capacity = base, capacity
}

func (t *Type) allocateColumn(capacity int) Address {
	if capacity == 0 {
		return nil
	}
	// Large allocations start on a page boundary, which would put the same row of
	// every column in the same cache set. Start each a few lines further on.
	const pageBytes, stagger = 4096, 5 * 64
	skip := 0
	if uintptr(capacity)*t.Size >= pageBytes {
		skip = t.ID * stagger % pageBytes / int(t.Size)
	}
	return t.Offset(t.Allocate(skip+capacity), skip)
}

// Small reports whether [CopySmall] can copy the column's values.
func (c *Column) Small() bool { return c.plainSize >= 4 && c.plainSize <= 32 }

// Set stores the value at from in a row. It is inlined, and so is the commonest size.
func (c *Column) Set(row uint32, from Address) {
	Inline(func() {
		if c.plainSize == 16 {
			copy16(c.At(row), from)
		} else {
			c.copyValue(c.At(row), from)
		}
	})
}

func (c *Column) copyValue(to, from Address) {
	if c.Small() {
		CopySmall(to, from, c.Size)
	} else {
		c.Type.Copy(to, Borrow(from), 1)
	}
}

// evict fills row with the value of last, which goes out of use.
func (c *Column) evict(row, last uint32) {
	if row != last {
		c.copyValue(c.At(row), c.At(last))
	}
	if c.plainSize == 0 {
		c.Type.Clear(c.At(last), 1)
	}
}

// wipe takes the first n rows out of use.
func (c *Column) wipe(n int) {
	if c.plainSize == 0 && n > 0 {
		c.Type.Clear(c.base, n)
	}
}
