package scenes

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Write writes a world's entities as a scene, one to a line, with their keys as ids. It leaves
// out unsaved entities, derived components, and those for which skips returns true.
func Write(w io.Writer, db *database.DB, skips func(database.AnyComponent) bool) error {
	e := writer{db: db, notations: notations{}, prefabs: map[string]bool{}}
	for c := range db.Components() {
		e.skipped = append(e.skipped, skips(c) || db.Traits(c).Derived)
	}
	e.world(bufio.NewWriter(w))
	return e.err
}

// A writer writes no more values after its first error. They are addressable.
type writer struct {
	notations
	db      *database.DB
	skipped []bool          // by component id
	prefabs map[string]bool // that fields have named
	text    []byte          // of the entity being written
	depth   int
	err     error
}

func (e *writer) write(text string) { e.text = append(e.text, text...) }

func (e *writer) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

func (e *writer) quote(text string) {
	quoted, err := json.Marshal(text)
	e.text = append(e.text, quoted...)
	e.fail(err)
}

// separate writes what goes before part number i of an object or a list.
func (e *writer) separate(i int) {
	if i > 0 {
		e.write(", ")
	}
}

func (e *writer) member(i int, name string) {
	e.separate(i)
	e.quote(name)
	e.write(": ")
}

func (e *writer) world(out *bufio.Writer) {
	e.write(`{"entities": [`)
	before := "\n  "
	unsaved := e.db.UnsavedKeys()
	for key := range e.db.All() {
		if _, skipped := slices.BinarySearchFunc(unsaved, key, core.Key.Compare); skipped {
			continue
		}
		e.write(before)
		if e.entity(key); e.err != nil {
			return
		}
		if _, e.err = out.Write(e.text); e.err != nil {
			return
		}
		e.text, before = e.text[:0], ",\n  "
	}
	e.write("\n]")
	if delete(e.prefabs, ""); len(e.prefabs) != 0 {
		e.write(`, "externalPrefabs": `)
		e.value(addressable(reflect.ValueOf(slices.Sorted(maps.Keys(e.prefabs)))), byKind)
	}
	e.write("}\n")
	_, _ = out.Write(e.text) // Flush has the error
	e.fail(out.Flush())
}

func (e *writer) entity(key core.Key) {
	e.write(`{"id": "` + key.String() + `"`)
	if number := key.KindNumber(); number != core.Entity().Number() {
		e.write(`, "kind": `)
		if kind, ok := e.db.Kind(number); ok {
			e.quote(kind.String())
		} else { // it was restored, and never declared
			e.quote(strconv.Itoa(int(number)))
		}
	}
	if name, ok := e.db.NameOf(key); ok {
		e.write(`, "name": "` + name.String() + `"`)
	}
	e.write(`, "components": {`)
	skips := func(c database.AnyComponent) bool { return e.skipped[c.ID()] }
	for i, c := range slices.DeleteFunc(e.db.ComponentsOf(key), skips) {
		e.member(i, c.Name())
		value, _ := c.GetAny(key)
		if e.component(addressable(reflect.ValueOf(value))); e.err != nil {
			e.err = fmt.Errorf("%s of %v: %w", c.Name(), key, e.err)
			return
		}
	}
	e.write("}}")
}

// component avoids null, which would say that the component is absent.
func (e *writer) component(v reflect.Value) {
	if v.Kind() == reflect.Slice && v.IsNil() {
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	} else if v.Kind() == reflect.Map && v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	e.keyAsText(v, byKind)
}

// keyAsText is value, but it writes even the zero key as a string.
func (e *writer) keyAsText(v reflect.Value, mark style) {
	if e.of(v.Type()).style.isKey() {
		e.quote(keyIn(v).String())
	} else {
		e.value(v, mark)
	}
}

func addressable(v reflect.Value) reflect.Value {
	kept := reflect.New(v.Type()).Elem()
	kept.Set(v)
	return kept
}

func (e *writer) value(v reflect.Value, mark style) {
	const deepest = 1000
	if e.depth++; e.depth > deepest {
		e.fail(fmt.Errorf("it is more than %d levels deep, or leads back to itself", deepest))
	}
	switch s, kind := e.style(v.Type(), mark), v.Kind(); {
	case e.err != nil:
	case (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && v.IsNil():
		e.write("null")
	case s != byKind:
		e.styled(v, s)
	case kind == reflect.Pointer:
		e.value(v.Elem(), mark)
	case kind == reflect.Struct:
		e.write("{")
		for i, field := range e.of(v.Type()).fields {
			e.member(i, field.name)
			e.value(v.FieldByIndex(field.index), field.mark)
		}
		e.write("}")
	case kind == reflect.Slice || kind == reflect.Array:
		e.write("[")
		for i := range v.Len() {
			e.separate(i)
			e.value(v.Index(i), mark)
		}
		e.write("]")
	case kind == reflect.Map:
		e.mapping(v, mark)
	default:
		e.scalar(v)
	}
	e.depth--
}

func (e *writer) mapping(v reflect.Value, mark style) {
	named, outer := e.namesMembers(v.Type().Key()), e.text
	var entries [][]byte
	for key, elem := range v.Seq2() {
		e.text = nil
		key, elem = addressable(key), addressable(elem)
		switch e.keyAsText(key, mark); {
		case !named:
			e.text = slices.Concat([]byte("["), e.text, []byte(", "))
			e.value(elem, mark)
			e.write("]")
		case !bytes.HasPrefix(e.text, []byte(`"`)):
			e.text = slices.Concat([]byte(`"`), e.text, []byte(`"`))
			fallthrough
		default:
			e.write(": ")
			e.value(elem, mark)
		}
		entries = append(entries, e.text)
	}
	slices.SortFunc(entries, bytes.Compare)
	brackets := "[]"
	if named {
		brackets = "{}"
	}
	e.text = append(append(append(outer, brackets[0]), bytes.Join(entries, []byte(", "))...), brackets[1])
}

func (e *writer) scalar(v reflect.Value) {
	switch {
	case v.CanInt():
		e.text = strconv.AppendInt(e.text, v.Int(), 10)
	case v.CanUint():
		e.text = strconv.AppendUint(e.text, v.Uint(), 10)
	case v.CanFloat():
		e.float(v.Float(), v.Type().Bits())
	case v.CanComplex():
		e.write("[")
		e.float(real(v.Complex()), v.Type().Bits()/2)
		e.write(", ")
		e.float(imag(v.Complex()), v.Type().Bits()/2)
		e.write("]")
	case v.Kind() == reflect.Bool:
		e.text = strconv.AppendBool(e.text, v.Bool())
	case v.Kind() == reflect.String:
		e.quote(v.String())
	default:
		e.fail(fmt.Errorf("a %v cannot be written in JSON", v.Type()))
	}
}

func (e *writer) float(x float64, bits int) {
	if text := strconv.FormatFloat(x, 'g', -1, bits); math.IsNaN(x) || math.IsInf(x, 0) {
		e.quote(text)
	} else {
		e.write(text)
	}
}

func (e *writer) styled(v reflect.Value, s style) {
	var data []byte
	var err error
	switch s {
	case asKey, asTypedKey:
		if key := *keyIn(v); key.IsZero() {
			e.write("null")
		} else {
			e.quote(key.String())
		}
	case asDuration:
		e.quote(time.Duration(v.Int()).String())
	case asPrefab:
		e.prefabs[v.String()] = true
		e.quote(v.String())
	case asBytes:
		e.quote(base64.StdEncoding.EncodeToString(v.Bytes()))
	case asJSON:
		data, err = json.Marshal(pointerTo(v))
		e.text = append(e.text, data...)
	case asText:
		data, err = pointerTo(v).(textCodec).MarshalText()
		e.quote(string(data))
	default:
		data, err = pointerTo(v).(binaryCodec).MarshalBinary()
		e.quote(base64.StdEncoding.EncodeToString(data))
	}
	e.fail(err)
}
