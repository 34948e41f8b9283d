package core

import (
	"fmt"
	"net/netip"
	"reflect"
	"time"
)

// Cloner returns a function that copies a T so that the copy shares nothing
// mutable with the original. The function is nil if assignment does that.
//
// A type that holds a pointer, slice, map, channel, func or interface says how
// it is copied with a method
//
//	func (T) Clone() T
//
// which may return its receiver if sharing is intended. Exported struct fields
// and array elements with such a method are cloned by it. For any other type
// that would alias, Cloner returns an error that names the field.
//
// An error needs no method. Go programs do not modify an error once they have
// returned it, so the copy holds the same one, and [errors.Is] still matches.
func Cloner[T any]() (func(T) T, error) {
	c, err := clonerFor((*T)(nil))
	if clone, ok := c.byValue.(func(T) T); ok || c.detach == nil {
		return clone, err
	}
	return func(v T) T {
		c.detach.call(&v)
		return v
	}, nil
}

// AnyCloner is [Cloner] without the type, for generic code that must stay thin. detach takes a
// pointer to a t, and replaces the value with its clone. It works by reflection, so it is slower
// than Cloner's function.
func AnyCloner(t reflect.Type) (detach func(pointer any), err error) {
	c, err := clonerOf(t)
	if c.detach == nil {
		return nil, err
	}
	return c.detach.call, nil
}

// PointerFree reports whether values of t hold no pointer, not even that of a string. They may
// be copied as plain bytes, and an unused copy keeps nothing alive.
func PointerFree(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return PointerFree(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !PointerFree(field.Type) {
				return false
			}
		}
		return true
	default:
		return t.Kind() >= reflect.Bool && t.Kind() <= reflect.Complex128
	}
}

// A cloner is the ways to clone the values of one type. Both are nil if assignment is enough.
type cloner struct {
	byValue any        // the type's method Clone as a func(T) T, if it has a value receiver
	detach  detachFunc // works for any type, by reflection
}

// A detachFunc replaces, in place, whatever an addressable value shares.
type detachFunc func(reflect.Value)

func (detach detachFunc) call(pointer any) { detach(reflect.ValueOf(pointer).Elem()) }

//go:noinline
func clonerFor(pointer any) (cloner, error) { return clonerOf(reflect.TypeOf(pointer).Elem()) }

func clonerOf(t reflect.Type) (cloner, error) {
	detach, err := detacher(t, t.String(), nil)
	return cloner{valueClone(t), detach}, err
}

// valueClone returns t's method Clone as a func(T) T, if it has that form and a value receiver.
func valueClone(t reflect.Type) any {
	if method, ok := t.MethodByName("Clone"); ok && t.Kind() != reflect.Pointer && t.Kind() != reflect.Interface && hasClone(t, t) {
		return method.Func.Interface()
	}
	return nil
}

// detacher returns a function that replaces, in place, whatever an addressable
// value of type t shares. It is nil if there is nothing to replace. holder
// is the innermost type on the path that could be given a method, if any.
func detacher(t reflect.Type, path string, holder reflect.Type) (func(reflect.Value), error) {
	switch t {
	case reflect.TypeFor[time.Time](), reflect.TypeFor[netip.Addr]():
		return nil, nil // they point only at data that never changes
	}
	if t.Kind() == reflect.Interface && t.Implements(reflect.TypeFor[error]()) {
		return nil, nil
	}
	if t.Size() == 0 {
		return nil, nil // even [0]func() holds nothing
	}
	if hasClone(reflect.PointerTo(t), t) {
		method, _ := reflect.PointerTo(t).MethodByName("Clone")
		return func(v reflect.Value) { v.Set(method.Func.Call([]reflect.Value{v.Addr()})[0]) }, nil
	}
	if t.Kind() == reflect.Pointer && hasClone(t, t) {
		return func(v reflect.Value) {
			if !v.IsNil() {
				v.Set(v.MethodByName("Clone").Call(nil)[0])
			}
		}, nil
	}
	if t.PkgPath() != "" && t.Kind() != reflect.Interface && t.Kind() != reflect.UnsafePointer {
		holder = t
	}
	switch t.Kind() {
	case reflect.Struct:
		return structDetacher(t, path, holder)
	case reflect.Array:
		detach, err := detacher(t.Elem(), path+"[i]", holder)
		if detach == nil {
			return nil, err
		}
		return func(v reflect.Value) {
			for i := range v.Len() {
				detach(v.Index(i))
			}
		}, nil
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Chan, reflect.Func, reflect.Interface, reflect.UnsafePointer:
		return nil, aliasError(path, t, holder)
	default:
		return nil, nil
	}
}

func structDetacher(t reflect.Type, path string, holder reflect.Type) (func(reflect.Value), error) {
	var fields []func(reflect.Value)
	for i := range t.NumField() {
		field := t.Field(i)
		detach, err := detacher(field.Type, path+"."+field.Name, holder)
		switch {
		case err != nil:
			return nil, err
		case detach == nil:
		case !field.IsExported():
			return nil, aliasError(path+"."+field.Name, field.Type, holder)
		default:
			fields = append(fields, func(v reflect.Value) { detach(v.Field(i)) })
		}
	}
	if fields == nil {
		return nil, nil
	}
	return func(v reflect.Value) {
		for _, detach := range fields {
			detach(v)
		}
	}, nil
}

func hasClone(receiver, result reflect.Type) bool {
	method, ok := receiver.MethodByName("Clone")
	return ok && method.Type.NumIn() == 1 && method.Type.NumOut() == 1 && method.Type.Out(0) == result
}

func aliasError(path string, t, holder reflect.Type) error {
	remedy := "hold it in a type T with a method Clone() T"
	if holder != nil {
		remedy = fmt.Sprintf("add a method func (%v) Clone() %[1]v, or the like to a type that holds it", holder)
	}
	return fmt.Errorf("core: copies would share %s (%s): %s", path, t, remedy)
}
