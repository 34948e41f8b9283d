package database

// This file, store.go and column.go hold all of the package's unsafe code.

import (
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

// borrow prepares p for an indirect call that copies from it and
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
