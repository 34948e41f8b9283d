package codec

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"

	"github.com/shoal-ecs/shoal/core"
)

// An unpacker fills zero values, which are addressable. It does nothing after its
// first error.
type unpacker struct {
	data     []byte
	elements int // that slices and maps may still claim
	depth    int
	err      error
}

func (u *unpacker) check(ok bool) bool {
	if !ok && u.err == nil {
		u.err = ErrMalformed
	}
	return u.err == nil
}

func (u *unpacker) take(n int) (taken []byte) {
	if u.check(n <= len(u.data)) {
		taken, u.data = u.data[:n], u.data[n:]
	}
	return taken
}

// count reads a number that cannot exceed the bytes that follow by more than one.
func (u *unpacker) count() int {
	n, size := binary.Uvarint(u.data)
	if !u.check(size > 0 && n <= uint64(len(u.data))) {
		return 0
	}
	u.data = u.data[size:]
	return int(n)
}

func (u *unpacker) bulk(plan *plan, first reflect.Value, n int) {
	if data := u.take(n * plan.least); u.err == nil {
		u.check(plan.scatter(data, first, n))
	}
}

func (u *unpacker) list(elem *plan, list reflect.Value) {
	switch n := list.Len(); {
	case n == 0 || elem.least == 0:
	case elem.spans != nil:
		u.bulk(elem, list.Index(0), n)
	default:
		for i := 0; i < n && u.err == nil; i++ {
			u.value(elem, list.Index(i))
		}
	}
}

func (u *unpacker) value(plan *plan, v reflect.Value) {
	if u.err != nil {
		return
	}
	if plan.spans != nil {
		u.bulk(plan, v, 1)
		return
	}
	switch plan.form {
	case structForm:
		for _, field := range plan.fields {
			if field.skipped != nil {
				u.skip(field.skipped)
			} else {
				u.value(field.plan, v.Field(field.index))
			}
		}
	case arrayForm:
		u.list(plan.elem, v)
	case pointerForm, sliceForm, mapForm:
		u.reference(plan, v)
	case stringForm:
		v.SetString(string(u.take(u.count())))
	case binaryForm, textForm:
		u.custom(plan, v)
	case boolForm:
		bit := u.bits(1)
		v.SetBool(u.check(bit <= 1) && bit == 1)
	case intForm, uintForm:
		u.integer(plan, v)
	case floatForm:
		v.SetFloat(u.float(plan.width))
	case complexForm:
		v.SetComplex(complex(u.float(plan.width/2), u.float(plan.width/2)))
	default:
		*keyIn(v) = core.KeyFromBits(u.bits(plan.width))
	}
}

func (u *unpacker) bits(width int) uint64 {
	var buffer [8]byte
	copy(buffer[:], u.take(width))
	return binary.LittleEndian.Uint64(buffer[:])
}

func (u *unpacker) float(width int) float64 {
	if width == 4 {
		return float64(math.Float32frombits(uint32(u.bits(width))))
	}
	return math.Float64frombits(u.bits(width))
}

func (u *unpacker) integer(plan *plan, v reflect.Value) {
	unsigned := u.bits(plan.width)
	signed := int64(unsigned)
	if spare := 64 - 8*plan.width; plan.form == intForm {
		signed = signed << spare >> spare
	}
	negative := plan.form == intForm && signed < 0
	switch {
	case v.CanInt() && negative == (signed < 0) && !v.OverflowInt(signed):
		v.SetInt(signed)
	case v.CanUint() && !negative && !v.OverflowUint(unsigned):
		v.SetUint(unsigned)
	case negative:
		u.err = fmt.Errorf("%s was saved as %d, which does not fit in %v", plan.path, signed, plan.goType)
	default:
		u.err = fmt.Errorf("%s was saved as %d, which does not fit in %v", plan.path, unsigned, plan.goType)
	}
}

func (u *unpacker) custom(plan *plan, v reflect.Value) {
	data := bytes.Clone(u.take(u.count())) // a careless method may keep it
	if u.err != nil {
		return
	}
	var err error
	if plan.form == binaryForm {
		err = methodsOf(v).(binaryCodec).UnmarshalBinary(data)
	} else {
		err = methodsOf(v).(textCodec).UnmarshalText(data)
	}
	if err != nil {
		u.err = fmt.Errorf("%s: %w", plan.path, err)
	}
}

func (u *unpacker) reference(plan *plan, v reflect.Value) {
	n := u.count() - 1
	if n < 0 {
		return
	}
	if u.depth == maxValueDepth {
		u.err = fmt.Errorf("%w: %s is more than %d levels deep", ErrMalformed, plan.path, maxValueDepth)
		return
	}
	u.depth++
	if plan.form == pointerForm {
		if u.check(n == 0 && plan.elem.least <= len(u.data)) {
			v.Set(reflect.New(plan.elem.goType))
			u.value(plan.elem, v.Elem())
		}
	} else if u.elements -= n; u.check(u.elements >= 0 && n <= len(u.data)/max(plan.elementSize(), 1)) {
		u.take(plan.filler(n))
		if plan.form == sliceForm {
			v.Set(reflect.MakeSlice(plan.goType, n, n))
			u.list(plan.elem, v)
		} else {
			u.entries(plan, v, n)
		}
	}
	u.depth--
}

func (u *unpacker) entries(plan *plan, v reflect.Value, n int) {
	v.Set(reflect.MakeMapWithSize(plan.goType, n))
	key, elem := reflect.New(plan.key.goType).Elem(), reflect.New(plan.elem.goType).Elem()
	for i := 0; i < n && u.err == nil; i++ {
		key.SetZero()
		elem.SetZero()
		u.value(plan.key, key)
		u.value(plan.elem, elem)
		v.SetMapIndex(key, elem)
	}
	u.check(v.Len() == n)
}
