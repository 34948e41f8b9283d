package computeds

import (
	"math"
	"reflect"

	"github.com/shoal-ecs/shoal/database"
)

// equality returns the test by which results of type T are not sent on. If an
// Equal method panics under a guard, the results count as different, so that the
// new one is not lost.
func equality[T any](db *database.DB) func(a, b T) bool {
	t := reflect.TypeFor[T]()
	switch {
	case t.Kind() != reflect.Pointer && t.Kind() != reflect.Interface && t.Implements(reflect.TypeFor[equaler[T]]()):
		method, _ := t.MethodByName("Equal")
		equal, _ := reflect.TypeAssert[func(a, b T) bool](method.Func)
		return func(a, b T) (same bool) {
			db.Protect(func() { same = equal(a, b) })
			return same
		}
	case t == reflect.TypeFor[float64]():
		return any(sameFloat).(func(a, b T) bool)
	case isFloat[T]():
		return func(a, b T) bool { return sameFloat(reflect.ValueOf(a).Float(), reflect.ValueOf(b).Float()) }
	case alwaysComparable(t):
		return func(a, b T) bool { return any(a) == any(b) }
	default:
		return func(a, b T) bool { return reflect.DeepEqual(a, b) }
	}
}

func sameFloat(x, y float64) bool {
	return math.Float64bits(x) == math.Float64bits(y) || math.IsNaN(x) && math.IsNaN(y)
}

type equaler[T any] interface{ Equal(T) bool }

func isFloat[T any]() bool {
	kind := reflect.TypeFor[T]().Kind()
	return kind == reflect.Float32 || kind == reflect.Float64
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
