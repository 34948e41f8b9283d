package codec

import (
	"math/bits"
	"reflect"
)

// Size returns how many bytes values would take, without packing them. It stops
// counting once that is more than limit, and is O(1) for most types without pointers.
// A value that packs itself, by its own methods, counts as one byte, so
// [Codec.Append] may take more than Size says, but never less.
func (c *Codec) Size(values any, limit int64) int64 {
	s := sizer{left: limit}
	s.list(c.plan, c.listOf("Size", values))
	return limit - s.left
}

// A sizer goes through values as a packer would.
type sizer struct {
	left  int64
	depth int
}

func (s *sizer) list(elem *plan, list reflect.Value) {
	if elem.spans != nil || elem.least == 0 {
		s.left -= int64(list.Len()) * int64(elem.least)
		return
	}
	for i := 0; i < list.Len() && s.going(); i++ {
		s.value(elem, list.Index(i))
	}
}

// going is false for good once a value is too deep, which the packer will report.
func (s *sizer) going() bool { return s.left >= 0 && s.depth <= maxValueDepth }

func (s *sizer) value(plan *plan, v reflect.Value) {
	switch {
	case !s.going():
	case plan.form == structForm && plan.spans == nil:
		for _, field := range plan.fields {
			s.value(field.plan, v.Field(field.index))
		}
	case plan.form == arrayForm:
		s.list(plan.elem, v)
	case plan.form == stringForm:
		s.count(v.Len())
		s.left -= int64(v.Len())
	case (plan.form == pointerForm || plan.form == sliceForm || plan.form == mapForm) && !v.IsNil():
		s.reference(plan, v)
	default:
		s.left -= int64(plan.least)
	}
}

func (s *sizer) count(n int) { s.left -= int64(bits.Len(uint(n)|1)+6) / 7 }

func (s *sizer) reference(plan *plan, v reflect.Value) {
	s.depth++
	if plan.form == pointerForm {
		s.count(1)
		s.value(plan.elem, v.Elem())
	} else {
		s.count(v.Len() + 1)
		s.left -= int64(plan.filler(v.Len()))
		if plan.form == sliceForm {
			s.list(plan.elem, v)
		} else {
			for entry := v.MapRange(); s.going() && entry.Next(); {
				s.value(plan.key, entry.Key())
				s.value(plan.elem, entry.Value())
			}
		}
	}
	if s.depth <= maxValueDepth {
		s.depth--
	}
}
