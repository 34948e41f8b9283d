package storage

import "unsafe"

// An Address points at a value whose type is known from its context.
type Address = unsafe.Pointer

// ElementAt returns element i of the array that starts at first.
func ElementAt[T any](first Address, i uint32) *T {
	return (*T)(unsafe.Add(first, uintptr(i)*unsafe.Sizeof(*new(T))))
}

// SliceAt returns the n values that start at first. It is unsafe.Slice without the checks, which
// would be compiled several times for each component.
func SliceAt[T any](first Address, n int) []T { return *(*[]T)(Address(&sliceHeader{first, n, n})) }

type sliceHeader struct {
	first            Address
	length, capacity int
}

// UntypedFunc returns the func(*T) at p as a function of an Address. Pointers of all types are
// passed alike, so no adapter has to be compiled for each T.
func UntypedFunc(p Address) func(Address) { return *(*func(Address))(p) }

// Elements returns the first element and the length of the slice at p. Slices of all
// types have one layout.
func Elements(p Address) (first Address, n int) {
	values := *(*[]struct{})(p)
	return Address(unsafe.SliceData(values)), len(values)
}

// NewSlice is the inverse of [Elements].
func NewSlice(first Address, n int) Address {
	values := unsafe.Slice((*struct{})(first), n)
	return Address(&values)
}

// nothing returns the address of a value of size zero. It does not allocate.
func nothing() Address { return Address(new(struct{})) }

// leaked is never set. Mentioning it tells escape analysis that a pointer
// reaches the heap.
var leaked struct {
	ever    bool
	pointer Address
}

// Borrow prepares p for an indirect call that copies from it and does not keep it.
// Escape analysis cannot see that, and would move *p to the heap, at one allocation
// for every value of every spawn. So Borrow hides p, and states the truth in its
// place: whatever *p points to escapes, but p does not.
//
//go:nosplit
//go:nocheckptr
func Borrow(p Address) Address {
	if leaked.ever {
		leaked.pointer = *(*Address)(p)
	}
	hidden := uintptr(p)
	return *(*Address)(Address(&hidden))
}

func copy16(to, from Address) { *(*[16]byte)(to) = *(*[16]byte)(from) }

// CopySmall copies 4 to 32 bytes in at most two moves, which may overlap. It is
// inlined and makes no call, so a loop around it keeps its registers.
func CopySmall(to, from Address, n uintptr) {
	Inline(func() {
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

// Inline calls fn. The compiler does not count a function literal's body against
// the function that holds it, and inlines one that is called once. So a function
// whose body is wrapped in this is inlined whole.
func Inline(fn func()) { fn() }

// InlineLookup is [Inline] for a body that returns what it found.
func InlineLookup[T any](fn func() (T, bool)) (T, bool) { return fn() }
