package replication

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"unicode/utf8"

	"github.com/shoal-ecs/shoal/core"
)

func keyCodec() *codec {
	at := func(v reflect.Value) *core.Key { return (*core.Key)(v.Addr().UnsafePointer()) }
	return &codec{
		layout: "key", least: 1, keyed: true,
		encode: func(w *writer, v reflect.Value) {
			var number uint64
			if key := *at(v); !key.IsZero() {
				number = w.number(key)
				w.lost = w.lost || number == 0
			}
			w.uint(number)
		},
		decode: func(r *reader, v reflect.Value) {
			if number := r.uint(); number != 0 {
				*at(v) = r.key(number)
				r.lost = r.lost || at(v).IsZero()
			}
		},
	}
}

func boolCodec() *codec {
	return &codec{
		layout: "bool", least: 1,
		encode: func(w *writer, v reflect.Value) { w.bool(v.Bool()) },
		decode: func(r *reader, v reflect.Value) { v.SetBool(r.bool()) },
	}
}

// width is an integer's size in bits, which must not depend on the machine.
func width(t reflect.Type) int {
	if t.Kind() == reflect.Int || t.Kind() == reflect.Uint {
		return 64
	}
	return t.Bits()
}

func intCodec(t reflect.Type) *codec {
	return &codec{
		layout: fmt.Sprint("i", width(t)), least: 1,
		encode: func(w *writer, v reflect.Value) { w.data = binary.AppendVarint(w.data, v.Int()) },
		decode: func(r *reader, v reflect.Value) {
			n := unzigzag(r.uint())
			if v.OverflowInt(n) {
				r.fail("an integer is out of range")
			}
			v.SetInt(n)
		},
	}
}

func uintCodec(t reflect.Type) *codec {
	return &codec{
		layout: fmt.Sprint("u", width(t)), least: 1,
		encode: func(w *writer, v reflect.Value) { w.uint(v.Uint()) },
		decode: func(r *reader, v reflect.Value) {
			n := r.uint()
			if v.OverflowUint(n) {
				r.fail("an integer is out of range")
			}
			v.SetUint(n)
		},
	}
}

// floatCodec insists on finite numbers in an input: one NaN from a client would spread
// through a simulation.
func floatCodec(size, place int, input bool) *codec {
	least := 1 // with a precision
	if input {
		least = size
	}
	return &codec{
		layout: fmt.Sprint("f", 8*size), least: least, floats: 1, float: place,
		encode: func(w *writer, v reflect.Value) {
			if w.steps != nil && w.steps[place-1] != 0 {
				if n, ok := toSteps(v.Float(), w.steps[place-1]); ok {
					w.uint(zigzag(n) + 1)
					return
				}
				w.byte(0)
			}
			if size == 4 {
				w.data = binary.LittleEndian.AppendUint32(w.data, math.Float32bits(float32(v.Float())))
			} else {
				w.data = binary.LittleEndian.AppendUint64(w.data, math.Float64bits(v.Float()))
			}
		},
		decode: func(r *reader, v reflect.Value) {
			if r.steps != nil && r.steps[place-1] != 0 {
				if n := r.uint(); n != 0 {
					v.SetFloat(fromSteps(unzigzag(n-1), r.steps[place-1]))
					return
				}
			}
			var f float64
			switch data := r.take(size); len(data) {
			case 4:
				f = float64(math.Float32frombits(binary.LittleEndian.Uint32(data)))
			case 8:
				f = math.Float64frombits(binary.LittleEndian.Uint64(data))
			}
			if input && (math.IsNaN(f) || math.IsInf(f, 0)) {
				r.fail("a number is not finite")
			}
			v.SetFloat(f)
		},
	}
}

func zigzag(n int64) uint64   { return uint64(n<<1) ^ uint64(n>>63) }
func unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }

func stringCodec(valid bool) *codec {
	return &codec{
		layout: "string", least: 1,
		encode: func(w *writer, v reflect.Value) {
			w.uint(uint64(v.Len()))
			w.data = append(w.data, v.String()...)
		},
		decode: func(r *reader, v reflect.Value) {
			text := r.take(r.count(1))
			if valid && !utf8.Valid(text) {
				r.fail("a string is not UTF-8")
			}
			v.SetString(string(text))
		},
	}
}

func bytesCodec() *codec {
	return &codec{
		layout: "bytes", least: 1, indirect: true,
		encode: func(w *writer, v reflect.Value) {
			w.uint(uint64(v.Len()))
			w.data = append(w.data, v.Bytes()...)
		},
		decode: func(r *reader, v reflect.Value) {
			if data := r.take(r.count(1)); len(data) != 0 {
				v.SetBytes(bytes.Clone(data))
			}
		},
	}
}
