package computeds

import (
	"math"
	"reflect"
	"unsafe"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// This file lets the package work on values without knowing their types.
//
// Users compile generic code again for each of their types. So Collection[V], Value[T] and
// the like only wrap a collection or a value, which is not generic. That refers to a V by
// its address, and has a valueType for the little that depends on V:
//
//	t := typeOf[Score](db)
//	last := t.newBox()
//	if !t.equal(last.address, next) {
//		t.assign(last.address, next)
//	}
//
// Memory for values is always allocated, copied and cleared as its own type.

// An address points at a value whose type is known from elsewhere.
type address = unsafe.Pointer

// A valueType is how to handle the values of one type.
type valueType struct {
	goType reflect.Type
	assign func(to, from address)
	// equal is the test by which results are not sent on. If an Equal method panics under a
	// guard, the results count as different, so that the new one is not lost.
	equal func(a, b address) bool

	isPlain  bool   // it holds no pointers, so an unused copy keeps nothing alive
	isWord   bool   // it has 64 bits, and equal only compares those, unless both are NaN
	nanAbove uint64 // a word is a NaN if, shifted left by one, it is greater than this
}

func typeOf[T any](db *database.DB) *valueType {
	return newValueType(db, (*T)(nil), func(to, from address) { *(*T)(to) = *(*T)(from) }, func(method any, a, b address) bool {
		if method != nil {
			return method.(func(T, T) bool)(*(*T)(a), *(*T)(b))
		}
		return any(*(*T)(a)) == any(*(*T)(b))
	})
}

// newValueType takes a nil pointer to the type. Its compare calls an Equal method, or for nil uses ==.
func newValueType(db *database.DB, pointer any, assign func(to, from address), compare func(method any, a, b address) bool) *valueType {
	t := reflect.TypeOf(pointer).Elem()
	kind := t.Kind()
	v := &valueType{goType: t, assign: assign, isPlain: core.PointerFree(t)}
	switch method := equalMethod(t); {
	case method != nil:
		v.equal = func(a, b address) (same bool) {
			db.Protect(func() { same = compare(method, a, b) })
			return same
		}
	case kind == reflect.Float64:
		v.equal = func(a, b address) bool { return sameFloat(*(*float64)(a), *(*float64)(b)) }
		v.isWord, v.nanAbove = true, math.Float64bits(math.Inf(+1))<<1
	case kind == reflect.Float32:
		v.equal = func(a, b address) bool { return sameFloat(float64(*(*float32)(a)), float64(*(*float32)(b))) }
	case alwaysComparable(t):
		v.equal = func(a, b address) bool { return compare(nil, a, b) }
		v.isWord, v.nanAbove = kind >= reflect.Int && kind <= reflect.Uintptr && t.Size() == 8, math.MaxUint64
	default:
		v.equal = func(a, b address) bool {
			return reflect.DeepEqual(reflect.NewAt(t, a).Interface(), reflect.NewAt(t, b).Interface())
		}
	}
	return v
}

// equalMethod returns t's method Equal as a func(T, T) bool, or nil.
func equalMethod(t reflect.Type) any {
	method, ok := t.MethodByName("Equal")
	if !ok || t.Kind() == reflect.Pointer || t.Kind() == reflect.Interface ||
		method.Type != reflect.FuncOf([]reflect.Type{t, t}, []reflect.Type{reflect.TypeFor[bool]()}, false) {
		return nil
	}
	return method.Func.Interface()
}

func sameFloat(x, y float64) bool {
	return math.Float64bits(x) == math.Float64bits(y) || math.IsNaN(x) && math.IsNaN(y)
}

// alwaysComparable reports whether == cannot panic, as it may on an interface.
func alwaysComparable(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Interface:
		return false
	case reflect.Array:
		return alwaysComparable(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !alwaysComparable(field.Type) {
				return false
			}
		}
	}
	return t.Comparable()
}

// isNaN reports whether v is, or holds, a NaN. A map cannot find such a key.
func isNaN[T comparable](v T) bool {
	same := v
	return v != same
}

// A box is the memory of one value.
type box struct {
	address address
	pointer any // the same, as a *T
}

func (t *valueType) newBox() box {
	p := reflect.New(t.goType)
	return box{p.UnsafePointer(), p.Interface()}
}

// An entryType is the valueType of an Entry[V].
type entryType struct {
	valueType
	element *valueType // V
	offset  uintptr    // of Entry.Value
}

func newEntryType(entry reflect.Type, element *valueType) *entryType {
	t := &entryType{element: element, offset: entry.Field(1).Offset}
	t.goType = entry
	t.assign = func(to, from address) { t.set(to, *(*core.Key)(from), unsafe.Add(from, t.offset)) }
	t.equal = func(a, b address) bool {
		return *(*core.Key)(a) == *(*core.Key)(b) && element.equal(unsafe.Add(a, t.offset), unsafe.Add(b, t.offset))
	}
	return t
}

func (t *entryType) set(entry address, key core.Key, value address) {
	*(*core.Key)(entry) = key
	t.element.assign(unsafe.Add(entry, t.offset), value)
}

// A cell is a place in a pool. Cell zero always holds the zero value, and stands for none.
type cell uint32

// A pool stores values of one type side by side.
type pool struct {
	typ   *valueType
	slice reflect.Value
	first address
	size  uintptr // of one value
	used  int
	free  []cell
}

func newPool(t *valueType) pool {
	p := pool{typ: t, size: t.goType.Size(), used: 1}
	p.resize(2)
	return p
}

func (p *pool) resize(n int) {
	larger := reflect.MakeSlice(reflect.SliceOf(p.typ.goType), n, n)
	if p.slice.IsValid() {
		reflect.Copy(larger, p.slice)
	}
	p.slice, p.first = larger, larger.UnsafePointer()
}

// at returns the address of a cell's value, which is good until the next allocate.
func (p *pool) at(c cell) address { return unsafe.Add(p.first, uintptr(c)*p.size) }

// wordAt reads a cell of a pool of 64-bit values.
func wordAt(first address, c cell) uint64 { return *(*uint64)(unsafe.Add(first, uintptr(c)*8)) }

func (p *pool) allocate() cell {
	if last := len(p.free) - 1; last >= 0 {
		c := p.free[last]
		p.free = p.free[:last]
		return c
	}
	if p.used == p.slice.Len() {
		p.resize(p.used + p.used/2 + 8)
	}
	p.used++
	return cell(p.used - 1)
}

func (p *pool) release(c cell) {
	if c != 0 {
		p.wipe(c)
		p.free = append(p.free, c)
	}
}

// wipe lets the collector have whatever a cell's value points to.
func (p *pool) wipe(c cell) {
	if !p.typ.isPlain {
		p.typ.assign(p.at(c), p.first)
	}
}
