package database

import (
	"reflect"
	"unsafe"
)

// A store does for a component what needs its Go type, so that the collector
// sees every pointer that is allocated, copied or dropped. As little of it as
// speed allows is generic, because that is compiled again for every component.
type store struct {
	slice reflect.Type
	size  uintptr
	copy  func(to, from address, n int)
	clear func(p address, n int)
	// clone stores n separate clones of *from. It is nil if copy is enough.
	clone func(to, from address, n int)
}

func newStore[T any](clone func(T) T) store {
	s := store{
		slice: reflect.TypeFor[[]T](),
		size:  reflect.TypeFor[T]().Size(),
		copy: func(to, from address, n int) {
			if n == 1 {
				*(*T)(to) = *(*T)(from)
			} else {
				copy(unsafe.Slice((*T)(to), n), unsafe.Slice((*T)(from), n))
			}
		},
		clear: func(p address, n int) { clear(unsafe.Slice((*T)(p), n)) },
	}
	if clone != nil {
		s.clone = func(to, from address, n int) {
			for i := range uint32(n) {
				*elementAt[T](to, i) = clone(*(*T)(from))
			}
		}
	}
	return s
}

func (s *store) allocate(n int) address { return reflect.MakeSlice(s.slice, n, n).UnsafePointer() }

// fill stores n copies of *from. Doubling lets memmove do the work, in steps that
// stay in the cache.
func (s *store) fill(to, from address, n int) {
	const step = 256
	s.copy(to, from, 1)
	for done := 1; done < n; {
		count := min(done, step, n-done)
		s.copy(offset(to, done, s.size), to, count)
		done += count
	}
}

// elements opens the slice at p. Slices of all types have one layout.
func (*store) elements(p address) (first address, n int) {
	values := *(*[]struct{})(p)
	return address(unsafe.SliceData(values)), len(values)
}

// cloneSlice returns the address of a shallow copy of the slice at p.
func (s *store) cloneSlice(p address) address {
	from, n := s.elements(p)
	to := s.allocate(n)
	s.copy(to, from, n)
	values := unsafe.Slice((*struct{})(to), n)
	return address(&values)
}

// capture returns copies of n values as a slice, reusing into if it can.
func (s *store) capture(into any, from address, n int) any {
	values := reflect.ValueOf(into)
	if !values.IsValid() || values.Type() != s.slice || values.Cap() < n {
		values = reflect.MakeSlice(s.slice, n, n+n/8)
	}
	to := values.UnsafePointer()
	if s.clone == nil {
		s.copy(to, from, n)
	} else {
		for i := range n {
			s.clone(offset(to, i, s.size), offset(from, i, s.size), 1)
		}
	}
	return values.Slice(0, n).Interface()
}

// wrap returns n values as a slice.
func (s *store) wrap(first address, n int) any {
	return reflect.SliceAt(s.slice.Elem(), first, n).Interface()
}

// open is the inverse of capture and wrap.
func (s *store) open(values any) (first address, n int, ok bool) {
	if reflect.TypeOf(values) != s.slice {
		return nil, 0, false
	}
	slice := reflect.ValueOf(values)
	return slice.UnsafePointer(), slice.Len(), true
}
