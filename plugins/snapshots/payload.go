package snapshots

import (
	"reflect"
	"slices"
)

// isPayload is for plugins that wrap a type of the user's in a component that the user
// cannot name. They tag each field on the way to it, and [Migrate] and [Transient] then
// go by that type.
func isPayload(f reflect.StructField) bool { return f.Tag.Get("snapshots") == "payload" }

// A wrapping is the way from a component to its payload. It is empty for an ordinary
// component, which is its own payload.
type wrapping []int

// element is the step from a slice to its elements. The others are indexes of fields.
const element = -1

func unwrap(t reflect.Type) (way wrapping, payload reflect.Type) {
	const deepest = 16 // so that a tag on a field that leads back ends
	for len(way) < deepest {
		holder, sliced := t, t.Kind() == reflect.Slice && len(way) > 0
		if sliced {
			holder = t.Elem()
		}
		if holder.Kind() != reflect.Struct {
			break
		}
		fields := slices.Collect(holder.Fields())
		i := slices.IndexFunc(fields, isPayload)
		if i < 0 || slices.ContainsFunc(fields, func(f reflect.StructField) bool { return !f.IsExported() }) {
			break
		}
		if sliced {
			way = append(way, element)
		}
		way, t = append(way, i), fields[i].Type
	}
	return way, t
}

// around returns a type like the component t, but with another payload.
func (w wrapping) around(t, payload reflect.Type) reflect.Type {
	switch {
	case len(w) == 0:
		return payload
	case w[0] == element:
		return reflect.SliceOf(w[1:].around(t.Elem(), payload))
	}
	fields := slices.Collect(t.Fields())
	fields[w[0]].Type = w[1:].around(fields[w[0]].Type, payload)
	return reflect.StructOf(fields)
}

// upgrade turns a slice of a type from [wrapping.around] into one of the component t.
func (w wrapping) upgrade(values any, t reflect.Type, route route) (any, error) {
	if len(w) == 0 {
		return route.apply(values)
	}
	upgraded := reflect.New(reflect.SliceOf(t)).Elem()
	err := append(wrapping{element}, w...).copy(upgraded, reflect.ValueOf(values), route)
	return upgraded.Interface(), err
}

func (w wrapping) copy(to, from reflect.Value, route route) (err error) {
	switch {
	case len(w) == 0:
		one, err := route.apply(reflect.Append(reflect.Zero(reflect.SliceOf(from.Type())), from).Interface())
		if err != nil {
			return err
		}
		to.Set(reflect.ValueOf(one).Index(0))
	case w[0] != element:
		for i := range from.NumField() {
			if i != w[0] {
				to.Field(i).Set(from.Field(i))
			}
		}
		return w[1:].copy(to.Field(w[0]), from.Field(w[0]), route)
	case !from.IsNil():
		to.Set(reflect.MakeSlice(to.Type(), from.Len(), from.Len()))
		for i := 0; i < from.Len() && err == nil; i++ {
			err = w[1:].copy(to.Index(i), from.Index(i), route)
		}
	}
	return err
}
