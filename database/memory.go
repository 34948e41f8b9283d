package database

// This file and column.go hold all of the package's unsafe code.

import (
	"math"
	"reflect"
	"unsafe"
)

// An address points at a value whose type is known from its context.
type address = unsafe.Pointer

func addressOf[T any](v *T) address { return address(v) }

func elementAt[T any](first address, i uint32) *T {
	return (*T)(unsafe.Add(first, uintptr(i)*unsafe.Sizeof(*new(T))))
}

func valueAs[T any](p address) T { return *(*T)(p) }

func sliceAt[T any](p address, n int) []T { return unsafe.Slice((*T)(p), n) }

// leaked is never set. Mentioning it tells escape analysis that a pointer
// reaches the heap.
var leaked struct {
	ever    bool
	pointer address
}

// borrow prepares p for a call through an interface that copies from it and
// does not keep it. Escape analysis cannot see that, and would move *p to the
// heap, at one allocation for every value of every spawn. So borrow hides p and
// states the truth in its place: whatever *p points to escapes, but p does not.
//
//go:nosplit
//go:nocheckptr
func borrow(p address) address {
	if leaked.ever {
		leaked.pointer = *(*address)(p)
	}
	hidden := uintptr(p)
	return *(*address)(address(&hidden))
}

// pointerFree reports whether values of t may be copied as plain bytes.
func pointerFree(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Bool, reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64,
		reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr,
		reflect.Float32, reflect.Float64, reflect.Complex64, reflect.Complex128:
		return true
	case reflect.Array:
		return pointerFree(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !pointerFree(field.Type) {
				return false
			}
		}
		return true
	default:
		return false
	}
}

// A store does for a component what needs its Go type, so that the collector
// sees every pointer that is allocated, copied or dropped.
type store interface {
	allocate(n int) address
	copy(to, from address, n int)
	fill(to, from address, n int)
	clear(p address, n int)
	// clone stores n separate clones of *from.
	clone(to, from address, n int)
	// elements opens the slice at p; cloneSlice returns a shallow copy of it.
	elements(p address) (first address, n int)
	cloneSlice(p address) address
	// bind tells the typed handle where an archetype's column now is.
	bind(archetype uint32, c *column)
	unbind()
	// capture returns n values as a []T, reusing into; open is its inverse.
	capture(into any, from address, n int) any
	open(values any) (first address, n int, ok bool)
}

type typedStore[T any] struct{ *Component[T] }

func (typedStore[T]) allocate(n int) address { return address(unsafe.SliceData(make([]T, n))) }

func (typedStore[T]) copy(to, from address, n int) {
	if n == 1 {
		*(*T)(to) = *(*T)(from)
		return
	}
	copy(sliceAt[T](to, n), sliceAt[T](from, n))
}

func (typedStore[T]) fill(to, from address, n int) {
	// Doubling lets memmove do the work, in steps that stay in the cache.
	const step = 256
	values := sliceAt[T](to, n)
	values[0] = *(*T)(from)
	for done := 1; done < n; {
		done += copy(values[done:], values[:min(done, step)])
	}
}

func (typedStore[T]) clear(p address, n int) { clear(sliceAt[T](p, n)) }

func (s typedStore[T]) clone(to, from address, n int) {
	values := sliceAt[T](to, n)
	for i := range values {
		values[i] = s.cloneValue(*(*T)(from))
	}
}

func (typedStore[T]) elements(p address) (address, int) {
	values := *(*[]T)(p)
	return address(unsafe.SliceData(values)), len(values)
}

func (typedStore[T]) cloneSlice(p address) address {
	values := append([]T(nil), *(*[]T)(p)...)
	return address(&values)
}

func (s typedStore[T]) bind(archetype uint32, c *column) {
	for len(s.columns) <= int(archetype) {
		s.columns = append(s.columns, nil)
	}
	if c == nil { // a tag: any number of rows, in no memory
		s.columns[archetype] = make([]T, math.MaxInt32)
		return
	}
	s.columns[archetype] = sliceAt[T](c.base, c.capacity)
}

func (s typedStore[T]) unbind() { s.columns = emptied(s.columns) }

func (s typedStore[T]) capture(into any, from address, n int) any {
	values, _ := into.([]T)
	values = append(values[:0], sliceAt[T](from, n)...)
	if s.clones {
		for i, value := range values {
			values[i] = s.cloneValue(value)
		}
	}
	return values
}

func (typedStore[T]) open(values any) (address, int, bool) {
	typed, ok := values.([]T)
	return address(unsafe.SliceData(typed)), len(typed), ok
}
