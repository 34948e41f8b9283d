package inspector

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// patch calls set with the part of v that a path of names leads to. v must be a settable
// copy. Each slice, map and pointer on the way is replaced by a copy too, so that
// nothing changes for whoever shares it, nor at all if the patch fails.
func patch(v reflect.Value, path []string, set func(leaf reflect.Value) error) error {
	if isLeaf(v) {
		if len(path) > 0 {
			return noPart(v, path[0])
		}
		return set(v)
	}
	if len(path) > deepest {
		return fmt.Errorf("a path has at most %d names", deepest)
	}
	// The loop is bounded because a pointer can lead to itself.
	for range deepest {
		switch v.Kind() {
		case reflect.Pointer:
			if v.IsNil() || !isCopyable(v.Type().Elem()) {
				return fmt.Errorf("a %v that is nil, or has unexported fields, cannot be edited", v.Type())
			}
			v.Set(copyOf(v.Elem()).Addr())
			v = v.Elem()
		case reflect.Interface:
			if v.IsNil() {
				return fmt.Errorf("a nil %v cannot be edited", v.Type())
			}
			boxed := v
			v = copyOf(v.Elem())
			defer boxed.Set(v)
		default:
			return patchWithin(v, path, set)
		}
	}
	return errors.New("the value is nested too deeply to edit")
}

func patchWithin(v reflect.Value, path []string, set func(leaf reflect.Value) error) error {
	if isLeaf(v) {
		return patch(v, path, set)
	}
	if len(path) == 0 {
		return fmt.Errorf("a %v cannot be set as a whole: name one of its parts", v.Type())
	}
	name, rest := path[0], path[1:]
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			// An unexported embedded struct may still have exported fields.
			if field.Name == name && (field.IsExported() || field.Anonymous && value.Kind() == reflect.Struct) {
				return patch(value, rest, set)
			}
		}
	case reflect.Slice, reflect.Array:
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < v.Len() {
			if v.Kind() == reflect.Slice {
				v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
			}
			return patch(v.Index(i), rest, set)
		}
	case reflect.Map:
		if key := reflect.New(v.Type().Key()).Elem(); isLeaf(key) && parse(key, name) == nil && v.MapIndex(key).IsValid() {
			entries, element := reflect.MakeMapWithSize(v.Type(), v.Len()), copyOf(v.MapIndex(key))
			for k, e := range v.Seq2() {
				entries.SetMapIndex(k, e)
			}
			err := patch(element, rest, set)
			entries.SetMapIndex(key, element)
			v.Set(entries)
			return err
		}
	}
	return noPart(v, name)
}

func noPart(v reflect.Value, name string) error {
	return fmt.Errorf("a %v has no part %.40q that can be edited", v.Type(), name)
}

func copyOf(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

// isCopyable reports whether what a pointer leads to is plain data. A struct with
// unexported fields may hold a lock, or be known by its address.
func isCopyable(t reflect.Type) bool {
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if !field.IsExported() || !isTextual(field.Type) && !isCopyable(field.Type) {
				return false
			}
		}
	}
	return true
}

func isParsable(t reflect.Type) bool {
	return !isTextual(t) || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// parse is the inverse of format, but refuses numbers that are not finite. Spaces around
// anything but a string are ignored.
func parse(v reflect.Value, text string) (err error) {
	defer survive(&err)
	t := v.Type()
	if !isParsable(t) {
		return fmt.Errorf("a %v cannot be edited, as it has no UnmarshalText", t)
	}
	if isTextual(t) {
		v.SetZero() // or the method might write to memory that is shared
		unmarshaler, _ := reflect.TypeAssert[encoding.TextUnmarshaler](v.Addr())
		err := unmarshaler.UnmarshalText([]byte(text))
		if trimmed := strings.TrimSpace(text); err != nil && trimmed != text {
			return parse(v, trimmed)
		}
		return err
	}
	if t.Kind() != reflect.String {
		text = strings.TrimSpace(text)
	}
	scalar, err := parseScalar(v, text)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return fmt.Errorf("%.40q is out of range for %v", text, t)
	case err != nil:
		return fmt.Errorf("%.40q is not a valid %v", text, t)
	}
	v.Set(reflect.ValueOf(scalar).Convert(t))
	return nil
}

func parseScalar(v reflect.Value, text string) (any, error) {
	switch t := v.Type(); {
	case t == reflect.TypeFor[time.Duration]():
		return time.ParseDuration(text)
	case v.CanInt():
		return strconv.ParseInt(text, 10, t.Bits())
	case v.CanUint():
		return strconv.ParseUint(text, 10, t.Bits())
	case v.CanFloat():
		x, err := strconv.ParseFloat(text, t.Bits())
		if !isFinite(x) {
			return nil, strconv.ErrRange
		}
		return x, err
	case v.CanComplex():
		z, err := strconv.ParseComplex(text, t.Bits())
		if !isFinite(real(z)) || !isFinite(imag(z)) {
			return nil, strconv.ErrRange
		}
		return z, err
	case t.Kind() == reflect.Bool:
		return strconv.ParseBool(text)
	default:
		return text, nil
	}
}
