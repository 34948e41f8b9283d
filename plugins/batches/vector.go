package batches

import (
	"fmt"
	"reflect"
	"runtime"
	"unsafe"

	"gonum.org/v1/gonum/floats"
)

// A Float is a type that [Flat] can view values as.
type Float interface{ float32 | float64 }

// Flat returns a function that views a column of T as the floats that it is made
// of, in the order of T's fields, without copying. It fails unless T holds
// nothing but F.
//
//	flat, err := batches.Flat[float64, Position]()
func Flat[F Float, T any]() (func(column []T) []F, error) {
	t, f := reflect.TypeFor[T](), reflect.TypeFor[F]()
	count, err := countFloats(t, f, t.String())
	if err == nil && (count == 0 || uintptr(count)*f.Size() != t.Size()) {
		err = fmt.Errorf("%v is empty or has padding", t)
	}
	if err != nil {
		return nil, fmt.Errorf("batches: cannot view %v as %v: %w", t, f, err)
	}
	return func(column []T) []F {
		return unsafe.Slice((*F)(unsafe.Pointer(unsafe.SliceData(column))), count*len(column))
	}, nil
}

func countFloats(t, f reflect.Type, path string) (int, error) {
	switch t.Kind() {
	case f.Kind():
		return 1, nil
	case reflect.Array:
		count, err := countFloats(t.Elem(), f, path+"[i]")
		return count * t.Len(), err
	case reflect.Struct:
		total := 0
		for field := range t.Fields() {
			count, err := countFloats(field.Type, f, path+"."+field.Name)
			if err != nil {
				return 0, err
			}
			total += count
		}
		return total, nil
	default:
		return 0, fmt.Errorf("%s is a %v", path, t)
	}
}

// AddScaled does dst[i] += src[i] * k, on vector instructions where gonum has
// them (amd64). Each product is rounded before it is added, so the bits are the same
// on every processor. It panics if the lengths differ.
func AddScaled(dst, src []float64, k float64) {
	if len(dst) != len(src) {
		panic(fmt.Sprintf("batches: AddScaled of %d floats to %d: the two components must have as many fields", len(src), len(dst)))
	}
	if runtime.GOARCH == "amd64" {
		floats.AddScaled(dst, k, src)
		return
	}
	for i, x := range src { // gonum's own loop would be fused
		dst[i] += float64(x * k)
	}
}
