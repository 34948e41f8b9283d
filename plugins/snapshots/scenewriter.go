package snapshots

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// WriteScene writes the world's entities as a scene, one to a line, with their keys as
// ids. It leaves out [database.Unsaved] entities and [Transient] components, and refuses
// components that cannot be saved.
//
// It is for reading, comparing and editing. Only a snapshot has the free slots and
// plugins' states that a run needs to go on exactly.
func WriteScene(w io.Writer, db *database.DB, options ...Option) error {
	e := sceneWriter{catalog: newCatalog(db, options), notations: notations{}}
	if e.err = e.update(); e.err == nil {
		e.world(bufio.NewWriter(w))
	}
	if e.err != nil {
		return fmt.Errorf("snapshots: cannot write the scene: %w", e.err)
	}
	return nil
}

// A sceneWriter writes no more values after its first error. They are addressable.
type sceneWriter struct {
	*catalog
	notations
	text  []byte
	depth int
	err   error
}

func (e *sceneWriter) write(text string) { e.text = append(e.text, text...) }

func (e *sceneWriter) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

func (e *sceneWriter) quote(text string) {
	quoted, err := json.Marshal(text)
	e.text = append(e.text, quoted...)
	e.fail(err)
}

// separate writes what goes before part number i of an object or a list.
func (e *sceneWriter) separate(i int) {
	if i > 0 {
		e.write(", ")
	}
}

func (e *sceneWriter) member(i int, name string) {
	e.separate(i)
	e.quote(name)
	e.write(": ")
}

func (e *sceneWriter) world(out *bufio.Writer) {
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
	e.write("\n]}\n")
	_, _ = out.Write(e.text) // Flush has the error
	e.fail(out.Flush())
}

func (e *sceneWriter) entity(key core.Key) {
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
	for i, c := range slices.DeleteFunc(e.db.ComponentsOf(key), e.skips) {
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
func (e *sceneWriter) component(v reflect.Value) {
	if v.Kind() == reflect.Slice && v.IsNil() {
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	} else if v.Kind() == reflect.Map && v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	e.keyAsText(v)
}

// keyAsText is value, but it writes even the zero key as a string.
func (e *sceneWriter) keyAsText(v reflect.Value) {
	if s := e.of(v.Type()).style; s == asKey || s == asTypedKey {
		e.quote(keyIn(v).String())
	} else {
		e.value(v)
	}
}

func addressable(v reflect.Value) reflect.Value {
	kept := reflect.New(v.Type()).Elem()
	kept.Set(v)
	return kept
}

func (e *sceneWriter) value(v reflect.Value) {
	const deepest = 1000
	if e.depth++; e.depth > deepest {
		e.fail(fmt.Errorf("it is more than %d levels deep, or leads back to itself", deepest))
	}
	switch n, kind := e.of(v.Type()), v.Kind(); {
	case e.err != nil:
	case (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && v.IsNil():
		e.write("null")
	case n.style != byKind:
		e.styled(v, n.style)
	case kind == reflect.Pointer:
		e.value(v.Elem())
	case kind == reflect.Struct:
		e.write("{")
		for i, field := range n.fields {
			e.member(i, field.name)
			e.value(v.FieldByIndex(field.index))
		}
		e.write("}")
	case kind == reflect.Slice || kind == reflect.Array:
		e.write("[")
		for i := range v.Len() {
			e.separate(i)
			e.value(v.Index(i))
		}
		e.write("]")
	case kind == reflect.Map:
		e.mapping(v)
	default:
		e.scalar(v)
	}
	e.depth--
}

func (e *sceneWriter) mapping(v reflect.Value) {
	named, outer := e.namesMembers(v.Type().Key()), e.text
	var entries [][]byte
	for key, elem := range v.Seq2() {
		e.text = nil
		key, elem = addressable(key), addressable(elem)
		switch e.keyAsText(key); {
		case !named:
			e.text = slices.Concat([]byte("["), e.text, []byte(", "))
			e.value(elem)
			e.write("]")
		case !bytes.HasPrefix(e.text, []byte(`"`)):
			e.text = slices.Concat([]byte(`"`), e.text, []byte(`"`))
			fallthrough
		default:
			e.write(": ")
			e.value(elem)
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

func (e *sceneWriter) scalar(v reflect.Value) {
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

func (e *sceneWriter) float(x float64, bits int) {
	if text := strconv.FormatFloat(x, 'g', -1, bits); math.IsNaN(x) || math.IsInf(x, 0) {
		e.quote(text)
	} else {
		e.write(text)
	}
}

func (e *sceneWriter) styled(v reflect.Value, s style) {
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
