package replication

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// A codec writes and reads the values of one type. Both take addressable values,
// and decode takes only zero ones.
type codec struct {
	layout any  // the type, as the protocol describes it in JSON
	least  int  // bytes in the shortest encoding
	keyed  bool // it holds keys, so each client has its own encoding
	floats int  // in its layout
	// indirect says that it sends what a slice, a map or a pointer leads to. That can be
	// written through any copy of the value, which the database does not notice. The docs promise
	// that such a write arrives, as changes are found by comparing bytes, so the cache encodes the
	// component in every round that sends its entity.
	indirect bool

	encode func(*writer, reflect.Value)
	decode func(*reader, reflect.Value)
	// split lists the fields of a struct or of a short array. It is nil for a type that is one field.
	split func(v reflect.Value, add func(*codec, reflect.Value))
	float int // if the type is a float, its place among those of its entry, counted from 1
}

// eachField lists the parts of a value that an update can change separately.
func (c *codec) eachField(v reflect.Value, add func(*codec, reflect.Value)) {
	if c.split == nil {
		add(c, v)
	} else {
		c.split(v, add)
	}
}

// A compiler makes the codec of one entry.
type compiler struct {
	input bool           // the values come from clients, and are checked harder
	open  []reflect.Type // those that enclose the type in hand

	step  float64            // the precision of the floats in the type in hand
	steps []float64          // of each float so far
	named map[string]float64 // the fields of Entry.Precision that have not been met yet
	path  []string           // the names of the fields that enclose the type in hand
}

func (c *compiler) compile(t reflect.Type, path string) (*codec, error) {
	if slices.Contains(c.open, t) {
		return nil, unsendable(path, "contains itself")
	}
	c.open = append(c.open, t)
	defer func() { c.open = c.open[:len(c.open)-1] }()

	switch kind := t.Kind(); {
	case isTypedKey(t) && c.input:
		return nil, fmt.Errorf("%s is a typed key, which a client could fake: make it a core.Key, and narrow that", path)
	case isKey(t):
		return keyCodec(), nil
	case kind == reflect.Bool:
		return boolCodec(), nil
	case kind >= reflect.Int && kind <= reflect.Int64:
		return intCodec(t), nil
	case kind >= reflect.Uint && kind <= reflect.Uint64:
		return uintCodec(t), nil
	case kind == reflect.Float32 || kind == reflect.Float64:
		c.steps = append(c.steps, c.step)
		return floatCodec(int(t.Size()), len(c.steps), c.input), nil
	case kind == reflect.String:
		return stringCodec(c.input), nil
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return bytesCodec(), nil
	case kind == reflect.Struct:
		return c.structCodec(t, path)
	case kind == reflect.Map:
		return c.mapCodec(t, path)
	case kind == reflect.Array:
		return c.arrayCodec(t, path)
	case kind == reflect.Slice:
		return c.sliceCodec(t, path)
	case kind == reflect.Pointer:
		return c.pointerCodec(t, path)
	default:
		return nil, unsendable(path, "is of kind "+kind.String())
	}
}

func unsendable(path, why string) error {
	return fmt.Errorf("%s %s, so it cannot be sent: change it, or leave its field out with the tag `replicate:\"-\"`", path, why)
}

// isKey accepts the types that are a key in memory: those defined as one, and typed keys.
func isKey(t reflect.Type) bool { return t.ConvertibleTo(reflect.TypeFor[core.Key]()) || isTypedKey(t) }

func isTypedKey(t reflect.Type) bool {
	key := reflect.TypeFor[core.Key]()
	return t.Kind() == reflect.Struct && t.NumField() == 1 && t.Field(0).Type == key && t.Field(0).PkgPath == key.PkgPath()
}

type structField struct {
	*codec
	name  string
	index []int
}

// fields lists what is sent of a struct, with embedded structs flattened.
func (c *compiler) fields(t reflect.Type, path string, prefix []int) ([]structField, error) {
	var fields []structField
	for f := range t.Fields() {
		if f.Tag.Get("replicate") == "-" || f.Name == "_" {
			continue
		}
		sent, err := c.field(f, path+"."+f.Name, slices.Concat(prefix, f.Index))
		if err != nil {
			return nil, err
		}
		fields = append(fields, sent...)
	}
	return fields, nil
}

// field returns one field or, for an embedded struct, the fields of that.
func (c *compiler) field(f reflect.StructField, path string, index []int) (fields []structField, err error) {
	outerStep, outerPath, floats := c.step, c.path, len(c.steps)
	defer func() { c.step, c.path = outerStep, outerPath }()
	embedded := f.Anonymous && f.Type.Kind() == reflect.Struct && !isKey(f.Type)
	if !embedded {
		c.path = append(c.path, f.Name)
	}
	declared, err := c.takePrecision(f, path, embedded)
	switch {
	case err != nil:
	case embedded:
		fields, err = c.fields(f.Type, path, index)
	case !f.IsExported():
		err = unsendable(path, "is not exported")
	default:
		fields = []structField{{name: f.Name, index: index}}
		fields[0].codec, err = c.compile(f.Type, path)
	}
	if err == nil && declared && len(c.steps) == floats {
		err = fmt.Errorf("%s has a precision and no float: remove the precision", path)
	}
	return fields, err
}

func (f *structField) of(v reflect.Value) reflect.Value {
	for _, i := range f.index {
		v = v.Field(i)
	}
	return v
}

func (c *compiler) structCodec(t reflect.Type, path string) (*codec, error) {
	fields, err := c.fields(t, path, nil)
	if err != nil {
		return nil, err
	}
	whole := &codec{
		split: func(v reflect.Value, add func(*codec, reflect.Value)) {
			for i := range fields {
				fields[i].eachField(fields[i].of(v), add)
			}
		},
		encode: func(w *writer, v reflect.Value) {
			for i := range fields {
				fields[i].encode(w, fields[i].of(v))
			}
		},
		decode: func(r *reader, v reflect.Value) {
			for i := range fields {
				fields[i].decode(r, fields[i].of(v))
			}
		},
	}
	layout := []any{"struct"}
	for i, f := range fields {
		if slices.ContainsFunc(fields[:i], func(other structField) bool { return other.name == f.name }) {
			return nil, unsendable(path, "has two fields named "+f.name)
		}
		layout = append(layout, []any{f.name, f.layout})
		whole.least += f.least
		whole.keyed, whole.floats = whole.keyed || f.keyed, whole.floats+f.floats
		whole.indirect = whole.indirect || f.indirect
	}
	whole.layout = layout
	return whole, nil
}
