package codec

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
)

const maxValueDepth = 1000

// A packer does nothing after its first error. Its values are addressable.
type packer struct {
	data  []byte
	depth int
	err   error
}

// list packs the elements of a slice or an array.
func (p *packer) list(elem *plan, list reflect.Value) {
	switch n := list.Len(); {
	case n == 0 || elem.least == 0:
	case elem.spans != nil:
		p.data = elem.gather(p.data, list.Index(0), n)
	default:
		for i := 0; i < n && p.err == nil; i++ {
			p.value(elem, list.Index(i))
		}
	}
}

func (p *packer) value(plan *plan, v reflect.Value) {
	if p.err != nil {
		return
	}
	if plan.spans != nil {
		p.data = plan.gather(p.data, v, 1)
		return
	}
	switch plan.form {
	case structForm:
		for _, field := range plan.fields {
			p.value(field.plan, v.Field(field.index))
		}
	case arrayForm:
		p.list(plan.elem, v)
	case pointerForm, sliceForm, mapForm:
		p.reference(plan, v)
	case stringForm:
		p.count(v.Len())
		p.data = append(p.data, v.String()...)
	case binaryForm, textForm:
		p.custom(plan, v)
	default:
		p.number(plan.shape, v)
	}
}

func (p *packer) count(n int) { p.data = binary.AppendUvarint(p.data, uint64(n)) }

// number serves the machines on which a number's memory is not its packed form.
func (p *packer) number(s shape, v reflect.Value) {
	switch s.form {
	case boolForm:
		var bit uint64
		if v.Bool() {
			bit = 1
		}
		p.bits(bit, 1)
	case intForm:
		p.bits(uint64(v.Int()), s.width)
	case uintForm:
		p.bits(v.Uint(), s.width)
	case floatForm:
		p.float(v.Float(), s.width)
	case complexForm:
		p.float(real(v.Complex()), s.width/2)
		p.float(imag(v.Complex()), s.width/2)
	default:
		p.bits(keyIn(v).Bits(), s.width)
	}
}

func (p *packer) bits(bits uint64, width int) {
	p.data = binary.LittleEndian.AppendUint64(p.data, bits)[:len(p.data)+width]
}

func (p *packer) float(f float64, width int) {
	if width == 4 {
		p.bits(uint64(math.Float32bits(float32(f))), width)
	} else {
		p.bits(math.Float64bits(f), width)
	}
}

func (p *packer) custom(plan *plan, v reflect.Value) {
	var data []byte
	var err error
	if plan.form == binaryForm {
		data, err = methodsOf(v).(binaryCodec).MarshalBinary()
	} else {
		data, err = methodsOf(v).(textCodec).MarshalText()
	}
	if err != nil {
		p.err = fmt.Errorf("%s: %w", plan.path, err)
	}
	p.count(len(data))
	p.data = append(p.data, data...)
}

// reference packs 0 for nil. Otherwise a pointer is 1 and its target, and a slice
// or a map is the number of its elements plus one, and then those.
func (p *packer) reference(plan *plan, v reflect.Value) {
	if v.IsNil() {
		p.count(0)
		return
	}
	if p.depth++; p.depth > maxValueDepth {
		p.err = fmt.Errorf("%s is more than %d levels deep, or leads back to itself", plan.path, maxValueDepth)
		return
	}
	if plan.form == pointerForm {
		p.count(1)
		p.value(plan.elem, v.Elem())
	} else {
		p.count(v.Len() + 1)
		p.data = append(p.data, make([]byte, plan.filler(v.Len()))...)
		if plan.form == sliceForm {
			p.list(plan.elem, v)
		} else {
			p.entries(plan, v)
		}
	}
	p.depth--
}

// elementSize returns the least bytes in an element of a slice or a map.
func (p *plan) elementSize() int {
	if p.key != nil {
		return p.key.least + p.elem.least
	}
	return p.elem.least
}

// filler returns how many zeros stand for n elements that would take no bytes, so
// that no count can claim more elements than there are bytes.
func (p *plan) filler(n int) int {
	if p.elementSize() == 0 {
		return n
	}
	return 0
}

// entries packs a map in the order of its entries' bytes.
func (p *packer) entries(plan *plan, v reflect.Value) {
	key, elem := reflect.New(plan.key.goType).Elem(), reflect.New(plan.elem.goType).Elem()
	start, ends := len(p.data), make([]int, 0, v.Len())
	for entry := v.MapRange(); entry.Next(); {
		key.SetIterKey(entry)
		elem.SetIterValue(entry)
		p.value(plan.key, key)
		p.value(plan.elem, elem)
		ends = append(ends, len(p.data)-start)
	}
	unsorted, entries, from := bytes.Clone(p.data[start:]), make([][]byte, len(ends)), 0
	for i, end := range ends {
		entries[i], from = unsorted[from:end], end
	}
	slices.SortFunc(entries, bytes.Compare)
	p.data = p.data[:start]
	for _, entry := range entries {
		p.data = append(p.data, entry...)
	}
}
