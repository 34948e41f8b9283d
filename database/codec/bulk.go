package codec

// This file holds all of the package's unsafe code.

import (
	"encoding/binary"
	"reflect"
	"slices"
	"unsafe"

	"github.com/shoal-ecs/shoal/core"
)

// A span is a run of a value's memory that is packed as it is. It has no pointer
// and no padding in it.
type span struct {
	offset, size int
	bools        bool // each byte must be 0 or 1
}

func wordSpans(s shape, t reflect.Type) []span {
	littleEndian := binary.NativeEndian.Uint16([]byte{1, 0}) == 1
	if now, _ := shapeOf(t); !littleEndian || now != s || s.width != int(t.Size()) {
		return nil
	}
	return []span{{size: s.width, bools: s.form == boolForm}}
}

func arraySpans(elem *plan, n int) (spans []span) {
	const most = 64 // beyond that, going element by element is as good
	size := int(elem.goType.Size())
	if elem.dense() {
		return []span{{size: n * size, bools: elem.spans[0].bools}}
	}
	if n*len(elem.spans) <= most && elem.spans != nil {
		for i := range n {
			spans = appendSpans(spans, elem.spans, i*size)
		}
	}
	return spans
}

// appendSpans joins those that touch.
func appendSpans(spans, more []span, offset int) []span {
	for _, s := range more {
		s.offset += offset
		if last := len(spans) - 1; last >= 0 && spans[last].offset+spans[last].size == s.offset && spans[last].bools == s.bools {
			spans[last].size += s.size
		} else {
			spans = append(spans, s)
		}
	}
	return spans
}

// dense reports whether a value's bytes are all of its memory.
func (p *plan) dense() bool { return len(p.spans) == 1 && p.spans[0].size == int(p.goType.Size()) }

// memory returns the bytes of n values in a row, the first of which is addressable.
func (p *plan) memory(first reflect.Value, n int) []byte {
	return unsafe.Slice((*byte)(first.Addr().UnsafePointer()), n*int(p.goType.Size()))
}

// gather appends the spans of n values.
func (p *plan) gather(data []byte, first reflect.Value, n int) []byte {
	memory := p.memory(first, n)
	if p.dense() {
		return append(data, memory...)
	}
	data = slices.Grow(data, n*p.least)
	for size := int(p.goType.Size()); len(memory) > 0; memory = memory[size:] {
		for _, s := range p.spans {
			data = append(data, memory[s.offset:][:s.size]...)
		}
	}
	return data
}

// scatter is the inverse of gather. It reports false for a bool that is neither.
func (p *plan) scatter(data []byte, first reflect.Value, n int) bool {
	memory := p.memory(first, n)
	if p.dense() && !p.spans[0].bools {
		copy(memory, data)
		return true
	}
	for size := int(p.goType.Size()); len(memory) > 0; memory = memory[size:] {
		for _, s := range p.spans {
			if s.bools && slices.Max(data[:s.size]) > 1 {
				return false
			}
			data = data[copy(memory[s.offset:][:s.size], data):]
		}
	}
	return true
}

func keyIn(v reflect.Value) *core.Key { return (*core.Key)(v.Addr().UnsafePointer()) }

// methodsOf returns a pointer to v. Going through the address reaches an embedded
// struct of an unexported type too.
func methodsOf(v reflect.Value) any {
	return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Interface()
}
