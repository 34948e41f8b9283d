package computeds

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// sort puts buckets in the order of their labels, or else oldest first.
func (t *totals) sort(buckets []*bucket) {
	typ := t.labels.values.typ.goType
	slices.SortFunc(buckets, func(a, b *bucket) int {
		return cmp.Or(compareLabels(reflect.NewAt(typ, a.label).Elem(), reflect.NewAt(typ, b.label).Elem()), cmp.Compare(a.id, b.id))
	})
}

// compareLabels orders two comparable values of one type, in a way that is the same in every run.
// So it cannot tell pointers or channels apart.
func compareLabels(a, b reflect.Value) int {
	switch kind := a.Kind(); {
	case a.Type() == reflect.TypeFor[core.Key]() && a.CanInterface():
		x, _ := reflect.TypeAssert[core.Key](a)
		y, _ := reflect.TypeAssert[core.Key](b)
		return x.Compare(y)
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	case a.CanFloat():
		return cmp.Compare(a.Float(), b.Float())
	case a.CanComplex():
		return cmp.Or(cmp.Compare(real(a.Complex()), real(b.Complex())), cmp.Compare(imag(a.Complex()), imag(b.Complex())))
	case kind == reflect.String:
		return cmp.Compare(a.String(), b.String())
	case kind == reflect.Bool:
		return compareBools(a.Bool(), b.Bool())
	case kind == reflect.Struct:
		return compareParts(a.NumField(), a.Field, b.Field)
	case kind == reflect.Array:
		return compareParts(a.Len(), a.Index, b.Index)
	case kind != reflect.Interface:
		return 0
	case a.IsNil() || b.IsNil():
		return compareBools(!a.IsNil(), !b.IsNil())
	case a.Elem().Type() != b.Elem().Type():
		return cmp.Compare(a.Elem().Type().String(), b.Elem().Type().String())
	default:
		return compareLabels(a.Elem(), b.Elem())
	}
}

func compareParts(n int, a, b func(int) reflect.Value) int {
	for i := range n {
		if order := compareLabels(a(i), b(i)); order != 0 {
			return order
		}
	}
	return 0
}

// compareBools puts false first.
func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return +1
}
