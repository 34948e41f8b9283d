package codec

import (
	"encoding"
	"reflect"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// A form is a way in which values are packed.
type form uint8

const (
	formless form = iota
	boolForm
	intForm
	uintForm
	floatForm
	complexForm
	keyForm
	stringForm
	binaryForm
	textForm
	structForm
	arrayForm
	sliceForm
	mapForm
	pointerForm
)

// A shape is a form and, if that is of a fixed width, its bytes.
type shape struct {
	form  form
	width int
}

// words are the layouts that have no parts.
var words = map[string]shape{
	"bool": {boolForm, 1}, "key": {keyForm, 8},
	"int8": {intForm, 1}, "int16": {intForm, 2}, "int32": {intForm, 4}, "int64": {intForm, 8},
	"uint8": {uintForm, 1}, "uint16": {uintForm, 2}, "uint32": {uintForm, 4}, "uint64": {uintForm, 8},
	"float32": {floatForm, 4}, "float64": {floatForm, 8},
	"complex64": {complexForm, 8}, "complex128": {complexForm, 16},
	"string": {stringForm, 0}, "binary": {binaryForm, 0}, "text": {textForm, 0},
}

// shapeOf returns how a type is packed, and its layout if that is a word.
func shapeOf(t reflect.Type) (shape, string) {
	word := t.Kind().String()
	switch kind := t.Kind(); {
	case t.Size() == 0:
		return shape{form: structForm}, ""
	case isKey(t):
		word = "key"
	case declares(t, reflect.TypeFor[binaryCodec]()):
		word = "binary"
	case declares(t, reflect.TypeFor[textCodec]()) && hasHidden(t):
		word = "text"
	case kind == reflect.Int || kind == reflect.Uint:
		word += "64"
	case kind == reflect.Struct:
		return shape{form: structForm}, ""
	case kind == reflect.Array:
		return shape{form: arrayForm}, ""
	case kind == reflect.Slice:
		return shape{form: sliceForm}, ""
	case kind == reflect.Map:
		return shape{form: mapForm}, ""
	case kind == reflect.Pointer:
		return shape{form: pointerForm}, ""
	}
	return words[word], word
}

// isKey accepts a key, a typed key, and a type that is defined as either.
func isKey(t reflect.Type) bool {
	key := reflect.TypeFor[core.Key]()
	return t.ConvertibleTo(key) || t.ConvertibleTo(reflect.TypeFor[core.TypedKey[core.Key]]())
}

type binaryCodec interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

type textCodec interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

// declares reports whether t has the methods, and not by way of an embedded field.
func declares(t, methods reflect.Type) bool {
	if !reflect.PointerTo(t).Implements(methods) {
		return false
	}
	for _, field := range fieldsOf(t) {
		if field.Anonymous && (field.Type.Implements(methods) || reflect.PointerTo(field.Type).Implements(methods)) {
			return false
		}
	}
	return true
}

// fieldsOf returns the fields that hold something.
func fieldsOf(t reflect.Type) (fields []reflect.StructField) {
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if field.Name != "_" && field.Type.Size() != 0 {
				fields = append(fields, field)
			}
		}
	}
	return fields
}

// hidden lets an embedded struct through, as its own fields may be exported.
func hidden(field reflect.StructField) bool {
	return !field.IsExported() && (!field.Anonymous || field.Type.Kind() != reflect.Struct)
}

func hasHidden(t reflect.Type) bool { return slices.ContainsFunc(fieldsOf(t), hidden) }
