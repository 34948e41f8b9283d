package core

import (
	"fmt"
	"reflect"
)

// A keyWalk replaces each key in an addressable value.
type keyWalk func(v reflect.Value, replace func(Key) Key)

// Remapper returns a function that replaces every key within a T, for values
// that cross to another world. The function is nil if a T holds no keys.
//
// It finds keys, typed or not, in struct fields, arrays, slices and maps; a map
// entry whose key becomes zero is deleted. It cannot tell what a pointer or an
// interface owns, so a type that keeps keys behind one needs a method
//
//	func (*T) RemapKeys(replace func(Key) Key)
//
// Without it, a pointer that leads to keys is an error, and an interface is left
// alone. The method answers for the whole value, also where it is promoted from
// an embedded field.
func Remapper[T any]() (func(v *T, replace func(Key) Key), error) {
	remap, err := AnyRemapper(reflect.TypeFor[T]())
	if remap == nil {
		return nil, err
	}
	return func(v *T, replace func(Key) Key) { remap(v, replace) }, nil
}

// AnyRemapper is [Remapper] without the type. The function takes a pointer to a t.
func AnyRemapper(t reflect.Type) (func(pointer any, replace func(Key) Key), error) {
	walk, err := walker(t, t.String(), map[reflect.Type]*keyWalk{})
	if walk == nil {
		return nil, err
	}
	return func(pointer any, replace func(Key) Key) { walk(reflect.ValueOf(pointer).Elem(), replace) }, nil
}

type remapsKeys interface{ RemapKeys(replace func(Key) Key) }

// isKey also accepts types that are defined as a key: "type Owner core.Key".
func isKey(t reflect.Type) bool { return t.ConvertibleTo(reflect.TypeFor[Key]()) }

func walker(t reflect.Type, path string, known map[reflect.Type]*keyWalk) (keyWalk, error) {
	switch {
	case isKey(t):
		return func(v reflect.Value, replace func(Key) Key) {
			key := (*Key)(v.Addr().UnsafePointer())
			*key = replace(*key)
		}, nil
	case reflect.PointerTo(t).Implements(reflect.TypeFor[remapsKeys]()):
		return func(v reflect.Value, replace func(Key) Key) {
			self, _ := reflect.TypeAssert[remapsKeys](v.Addr())
			self.RemapKeys(replace)
		}, nil
	case !leadsToKeys(t, map[reflect.Type]bool{}):
		return nil, nil
	}
	if walk := known[t]; walk != nil { // t may contain itself, and still be in the making
		return func(v reflect.Value, replace func(Key) Key) { (*walk)(v, replace) }, nil
	}
	known[t] = new(keyWalk)
	var err error
	switch t.Kind() {
	case reflect.Struct:
		*known[t], err = structWalker(t, path, known)
	case reflect.Array, reflect.Slice:
		*known[t], err = listWalker(t, path, known)
	case reflect.Map:
		*known[t], err = mapWalker(t, path, known)
	default:
		err = fmt.Errorf("core: keys lie behind the pointer %s: give the type T that holds it a method (*T) RemapKeys(func(core.Key) core.Key)", path)
	}
	return *known[t], err
}

func leadsToKeys(t reflect.Type, seen map[reflect.Type]bool) bool {
	if isKey(t) || reflect.PointerTo(t).Implements(reflect.TypeFor[remapsKeys]()) {
		return true
	}
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			if leadsToKeys(field.Type, seen) {
				return true
			}
		}
		return false
	case reflect.Map:
		return leadsToKeys(t.Key(), seen) || leadsToKeys(t.Elem(), seen)
	case reflect.Array, reflect.Slice, reflect.Pointer:
		return leadsToKeys(t.Elem(), seen)
	default:
		return false
	}
}

func structWalker(t reflect.Type, path string, known map[reflect.Type]*keyWalk) (keyWalk, error) {
	walks := make([]keyWalk, t.NumField())
	for i := range walks {
		var err error
		if walks[i], err = walker(t.Field(i).Type, path+"."+t.Field(i).Name, known); err != nil {
			return nil, err
		}
	}
	return func(v reflect.Value, replace func(Key) Key) {
		for i, walk := range walks {
			if field := v.Field(i); walk != nil {
				// Going through the address reaches unexported fields too.
				walk(reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem(), replace)
			}
		}
	}, nil
}

func listWalker(t reflect.Type, path string, known map[reflect.Type]*keyWalk) (keyWalk, error) {
	walk, err := walker(t.Elem(), path+"[i]", known)
	if err != nil {
		return nil, err
	}
	return func(v reflect.Value, replace func(Key) Key) {
		for i := range v.Len() {
			walk(v.Index(i), replace)
		}
	}, nil
}

func mapWalker(t reflect.Type, path string, known map[reflect.Type]*keyWalk) (keyWalk, error) {
	walkKey, err := walker(t.Key(), path+"[key]", known)
	if err != nil {
		return nil, err
	}
	walkElem, err := walker(t.Elem(), path+"[key]", known)
	if err != nil {
		return nil, err
	}
	return func(v reflect.Value, replace func(Key) Key) {
		if v.IsNil() {
			return
		}
		remapped := reflect.MakeMapWithSize(t, v.Len())
		key, elem := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		for entry := v.MapRange(); entry.Next(); {
			key.SetIterKey(entry)
			elem.SetIterValue(entry)
			lost := false
			if walkKey != nil {
				walkKey(key, func(old Key) Key {
					replacement := replace(old)
					lost = lost || replacement.IsZero() && !old.IsZero()
					return replacement
				})
			}
			if walkElem != nil {
				walkElem(elem, replace)
			}
			if !lost {
				remapped.SetMapIndex(key, elem)
			}
		}
		v.Set(remapped)
	}, nil
}
