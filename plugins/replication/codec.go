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
	floats bool // it sends nothing else
	// indirect says that it sends what a slice, a map or a pointer leads to. That can be
	// written through any copy of the value, which the database does not notice. The docs promise
	// that such a write arrives, as changes are found by comparing bytes, so the cache encodes the
	// component in every round that sends its entity.
	indirect bool

	encode func(*writer, reflect.Value)
	decode func(*reader, reflect.Value)
}

// A compiler makes the codec of one entry.
type compiler struct {
	input bool           // the values come from clients, and are checked harder
	open  []reflect.Type // those that enclose the type in hand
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
		return floatCodec(int(t.Size()), c.input), nil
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

type field struct {
	*codec
	name  string
	index []int
}

// fields lists what is sent of a struct, with embedded structs flattened.
func (c *compiler) fields(t reflect.Type, path string, prefix []int) ([]field, error) {
	var fields []field
	for f := range t.Fields() {
		path, index := path+"."+f.Name, slices.Concat(prefix, f.Index)
		switch tag := f.Tag.Get("replicate"); {
		case tag == "-" || f.Name == "_":
		case tag != "":
			return nil, fmt.Errorf("%s has the tag replicate:%q: the only one is \"-\"", path, tag)
		case f.Anonymous && f.Type.Kind() == reflect.Struct && !isKey(f.Type):
			inner, err := c.fields(f.Type, path, index)
			if err != nil {
				return nil, err
			}
			fields = append(fields, inner...)
		case !f.IsExported():
			return nil, unsendable(path, "is not exported")
		default:
			codec, err := c.compile(f.Type, path)
			if err != nil {
				return nil, err
			}
			fields = append(fields, field{codec, f.Name, index})
		}
	}
	return fields, nil
}

func (f *field) of(v reflect.Value) reflect.Value {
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
		floats: true,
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
		if slices.ContainsFunc(fields[:i], func(other field) bool { return other.name == f.name }) {
			return nil, unsendable(path, "has two fields named "+f.name)
		}
		layout = append(layout, []any{f.name, f.layout})
		whole.least += f.least
		whole.keyed, whole.floats = whole.keyed || f.keyed, whole.floats && f.floats
		whole.indirect = whole.indirect || f.indirect
	}
	whole.layout = layout
	return whole, nil
}
