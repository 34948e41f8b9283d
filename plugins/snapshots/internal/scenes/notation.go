package scenes

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/shoal-ecs/shoal/core"
)

// A style is how a type is written in JSON, where its kind does not say.
type style uint8

const (
	byKind style = iota
	asKey
	asTypedKey
	asDuration
	asPrefab // the name of one
	asBytes
	asJSON   // by its own methods
	asText   // by its own methods
	asBinary // by its own methods, in base64
)

type (
	jsonCodec interface {
		json.Marshaler
		json.Unmarshaler
	}
	textCodec interface {
		encoding.TextMarshaler
		encoding.TextUnmarshaler
	}
	binaryCodec interface {
		encoding.BinaryMarshaler
		encoding.BinaryUnmarshaler
	}
)

// A notation is what reading and writing must agree on about a type.
type notation struct {
	style  style
	fields []jsonField
	names  *vocabulary // of the fields
	// embedsKey is set for struct{ core.Key } and the like, which may be written as the key itself.
	embedsKey bool
	// fault is set if the type has a method SceneDuration or ScenePrefab that cannot apply to it.
	fault string
}

type jsonField struct {
	name  string
	index []int
	mark  style  // asDuration or asPrefab if its tag says so
	fault string // set if that tag is mistyped, or cannot apply to the field
}

// marks are the values of a field's tag "snapshots". A mark applies to the field's values of
// one kind, also inside lists, maps and pointers.
var (
	marks       = map[string]style{"duration": asDuration, "prefab": asPrefab}
	markedKinds = map[style]reflect.Kind{asDuration: reflect.Int64, asPrefab: reflect.String}
)

// markOf reads a field's tag. It lets through one that is not like a mark, such as "payload".
func markOf(field reflect.StructField) (mark style, fault string) {
	tag := field.Tag.Get("snapshots")
	if mark = marks[tag]; mark != byKind {
		if !canMark(field.Type, mark, 0) {
			fault = fmt.Sprintf("is a %v, but its snapshots tag is for a field of kind %v", field.Type, markedKinds[mark])
		}
		return mark, fault
	}
	first, _, _ := strings.Cut(tag, ",")
	if meant, ok := nearest(first, slices.Sorted(maps.Keys(marks))); ok {
		fault = fmt.Sprintf("has the tag snapshots:%q, where snapshots:%q seems to be meant", tag, meant)
	}
	return byKind, fault
}

// faultOf is for a method that would be ignored, because the type is of another kind than it needs.
func faultOf(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind != reflect.Int64 && declares(t, reflect.TypeFor[interface{ SceneDuration() }]()):
		return fmt.Sprintf("is a %v, whose method SceneDuration is for a type of kind int64, such as time.Duration", t)
	case kind != reflect.String && declares(t, reflect.TypeFor[interface{ ScenePrefab() }]()):
		return fmt.Sprintf("is a %v, whose method ScenePrefab is for a type of kind string", t)
	default:
		return ""
	}
}

// canMark reports whether a field of type t has values that a mark applies to.
func canMark(t reflect.Type, mark style, depth int) bool {
	const deepest = 16 // so that a type that leads back to itself ends
	switch kind := t.Kind(); {
	case depth > deepest:
		return false
	case kind == reflect.Map && canMark(t.Key(), mark, depth+1):
		return true
	case kind == reflect.Map || kind == reflect.Slice || kind == reflect.Array || kind == reflect.Pointer:
		return canMark(t.Elem(), mark, depth+1)
	default:
		return kind == markedKinds[mark]
	}
}

// notations remembers those that have been worked out.
type notations map[reflect.Type]*notation

func (ns notations) of(t reflect.Type) *notation {
	n := ns[t]
	if n == nil {
		n = &notation{style: styleOf(t), fault: faultOf(t), names: newVocabulary("field", " of "+t.String())}
		if n.style == byKind && t.Kind() == reflect.Struct {
			n.fields = ns.fieldsOf(t)
		}
		for i, field := range n.fields {
			n.names.add(field.name, i)
		}
		if len(n.fields) == 1 {
			field := t.FieldByIndex(n.fields[0].index)
			n.embedsKey = field.Anonymous && ownStyle(field.Type).isKey()
		}
		ns[t] = n
	}
	return n
}

// style returns how a t is written in a field that has a mark, which is byKind for none.
func (ns notations) style(t reflect.Type, mark style) style {
	return ns.of(t).styleIn(t.Kind(), mark)
}

func (n *notation) styleIn(kind reflect.Kind, mark style) style {
	if mark != byKind && kind == markedKinds[mark] {
		return mark
	}
	return n.style
}

func (s style) isKey() bool { return s == asKey || s == asTypedKey }

// styleOf leaves base64 for when there is no other way.
func styleOf(t reflect.Type) style {
	s := ownStyle(t)
	if s == asBinary && !hidesAnything(t, map[reflect.Type]bool{}) {
		return byKind
	}
	return s
}

func ownStyle(t reflect.Type) style {
	switch {
	case t.ConvertibleTo(reflect.TypeFor[core.Key]()):
		return asKey
	case t.ConvertibleTo(reflect.TypeFor[core.TypedKey[core.Key]]()):
		return asTypedKey
	case t == reflect.TypeFor[time.Duration]():
		return asDuration
	case t.Kind() == reflect.Int64 && declares(t, reflect.TypeFor[interface{ SceneDuration() }]()):
		return asDuration
	case t.Kind() == reflect.String && declares(t, reflect.TypeFor[interface{ ScenePrefab() }]()):
		return asPrefab
	case declares(t, reflect.TypeFor[jsonCodec]()):
		return asJSON
	case declares(t, reflect.TypeFor[textCodec]()):
		return asText
	case declares(t, reflect.TypeFor[binaryCodec]()):
		return asBinary
	case t.Kind() == reflect.Slice && t.Elem() == reflect.TypeFor[byte]():
		return asBytes
	default:
		return byKind
	}
}

// declares reports whether t has the methods, other than from an embedded field,
// whose methods would leave out the rest of t.
func declares(t, methods reflect.Type) bool {
	return reflect.PointerTo(t).Implements(methods) && !anyField(t, func(field reflect.StructField) bool {
		return field.Anonymous && (field.Type.Implements(methods) || reflect.PointerTo(field.Type).Implements(methods))
	})
}

// hidesAnything reports whether t has more in it than JSON could show.
func hidesAnything(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	hides := func(part reflect.Type) bool { return ownStyle(part) == byKind && hidesAnything(part, seen) }
	switch t.Kind() {
	case reflect.Struct:
		return anyField(t, func(field reflect.StructField) bool { return !field.IsExported() || hides(field.Type) })
	case reflect.Map:
		return hides(t.Key()) || hides(t.Elem())
	case reflect.Array, reflect.Slice, reflect.Pointer:
		return hides(t.Elem())
	default:
		return slices.Contains([]reflect.Kind{reflect.Func, reflect.Chan, reflect.Interface, reflect.UnsafePointer}, t.Kind())
	}
}

func anyField(t reflect.Type, test func(reflect.StructField) bool) bool {
	return t.Kind() == reflect.Struct && slices.ContainsFunc(slices.Collect(t.Fields()), test)
}

// fieldsOf follows the names in json tags. It lifts the fields of an embedded struct,
// unless one would have the name of another.
func (ns notations) fieldsOf(t reflect.Type) (fields []jsonField) {
	var embedded []jsonField
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		isEmbedded := field.Anonymous && field.Type.Kind() == reflect.Struct
		f := jsonField{name: cmp.Or(name, field.Name), index: field.Index}
		f.mark, f.fault = markOf(field)
		if field.Tag.Get("json") == "-" || !field.IsExported() && !isEmbedded {
			continue
		}
		if fields = append(fields, f); isEmbedded && name == "" && styleOf(field.Type) == byKind {
			embedded = append(embedded, f)
		}
	}
	for _, e := range embedded {
		at := slices.IndexFunc(fields, func(f jsonField) bool { return f.index[0] == e.index[0] })
		inner, clash := slices.Clone(ns.of(t.Field(e.index[0]).Type).fields), false
		for i := range inner {
			inner[i].index = slices.Concat(e.index, inner[i].index)
			clash = clash || slices.ContainsFunc(fields, func(f jsonField) bool { return f.name == inner[i].name && f.index[0] != e.index[0] })
		}
		if !clash {
			fields = slices.Replace(fields, at, at+1, inner...)
		}
	}
	return fields
}

// pointerTo reaches an embedded struct of an unexported type too. v is addressable.
func pointerTo(v reflect.Value) any {
	return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Interface()
}

func keyIn(v reflect.Value) *core.Key { return (*core.Key)(v.Addr().UnsafePointer()) }

// namesMembers reports whether a map with such keys is an object, and not a list of
// pairs.
func (ns notations) namesMembers(key reflect.Type) bool {
	switch v := reflect.Zero(key); ns.of(key).style {
	case byKind:
		return v.CanInt() || v.CanUint() || key.Kind() == reflect.String
	case asJSON:
		return false
	default:
		return true
	}
}
