package replication

import (
	"bytes"
	"reflect"
	"slices"
)

func (c *codec) encodeEach(w *writer, list reflect.Value) {
	for i := range list.Len() {
		c.encode(w, list.Index(i))
	}
}

func (c *codec) decodeEach(r *reader, list reflect.Value) {
	for i := 0; i < list.Len() && r.err == nil; i++ {
		c.decode(r, list.Index(i))
	}
}

func (c *compiler) arrayCodec(t reflect.Type, path string) (*codec, error) {
	elem, err := c.compile(t.Elem(), path+"[i]")
	if err != nil {
		return nil, err
	}
	array := &codec{
		layout: []any{"array", elem.layout, t.Len()}, least: t.Len() * elem.least,
		keyed: elem.keyed, floats: elem.floats, indirect: elem.indirect,
		encode: elem.encodeEach,
		decode: elem.decodeEach,
	}
	if t.Len() <= maxSplitArray {
		array.split = func(v reflect.Value, add func(*codec, reflect.Value)) {
			for i := range v.Len() {
				elem.eachField(v.Index(i), add)
			}
		}
	}
	return array, nil
}

func (c *compiler) sliceCodec(t reflect.Type, path string) (*codec, error) {
	elem, err := c.compile(t.Elem(), path+"[i]")
	if err != nil {
		return nil, err
	}
	if elem.least == 0 { // the message's size would not bound their number
		return nil, unsendable(path, "has elements that hold nothing")
	}
	return &codec{
		layout: []any{"list", elem.layout}, least: 1, keyed: elem.keyed, floats: elem.floats, indirect: true,
		encode: func(w *writer, v reflect.Value) {
			w.uint(uint64(v.Len()))
			elem.encodeEach(w, v)
		},
		decode: func(r *reader, v reflect.Value) {
			n := r.count(elem.least)
			v.Grow(n)
			v.SetLen(n)
			elem.decodeEach(r, v)
		},
	}, nil
}

func (c *compiler) pointerCodec(t reflect.Type, path string) (*codec, error) {
	elem, err := c.compile(t.Elem(), path)
	if err != nil {
		return nil, err
	}
	return &codec{
		layout: []any{"optional", elem.layout}, least: 1, keyed: elem.keyed, floats: elem.floats, indirect: true,
		encode: func(w *writer, v reflect.Value) {
			if w.bool(!v.IsNil()); !v.IsNil() {
				elem.encode(w, v.Elem())
			}
		},
		decode: func(r *reader, v reflect.Value) {
			if !r.bool() {
				return
			}
			if len(r.data) < elem.least {
				r.fail("it ends too soon")
				return
			}
			v.Set(reflect.New(t.Elem()))
			elem.decode(r, v.Elem())
		},
	}, nil
}

// mapCodec sorts entries by their bytes, so that equal maps have equal encodings.
// Like core.Remapper, it leaves out an entry whose key has become zero.
func (c *compiler) mapCodec(t reflect.Type, path string) (*codec, error) {
	index, err := c.compile(t.Key(), path+"[key]")
	if err != nil {
		return nil, err
	}
	clear(c.steps[len(c.steps)-index.floats:]) // rounding could make two keys equal
	elem, err := c.compile(t.Elem(), path+"[key]")
	if err != nil {
		return nil, err
	}
	if index.least == 0 {
		return nil, unsendable(path, "has keys that hold nothing")
	}
	encode := func(w *writer, v reflect.Value) {
		if v.Len() == 0 {
			w.uint(0)
			return
		}
		k, e := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		entries, part := make([][]byte, 0, v.Len()), &writer{number: w.number, steps: w.steps}
		for entry := v.MapRange(); entry.Next(); {
			k.SetIterKey(entry)
			e.SetIterValue(entry)
			part.data, part.lost = part.data[len(part.data):], false
			if index.encode(part, k); !part.lost {
				elem.encode(part, e)
				entries = append(entries, part.data)
			}
		}
		slices.SortFunc(entries, bytes.Compare)
		w.uint(uint64(len(entries)))
		for _, entry := range entries {
			w.data = append(w.data, entry...)
		}
	}
	decode := func(r *reader, v reflect.Value) {
		n := r.count(index.least + elem.least)
		if n == 0 {
			return
		}
		v.Set(reflect.MakeMap(t))
		k, e := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		for ; n > 0 && r.err == nil; n-- {
			k.SetZero()
			e.SetZero()
			r.lost = false
			index.decode(r, k)
			lost := r.lost
			if elem.decode(r, e); !lost {
				v.SetMapIndex(k, e)
			}
		}
	}
	return &codec{
		layout: []any{"map", index.layout, elem.layout}, least: 1, keyed: index.keyed || elem.keyed, indirect: true,
		floats: index.floats + elem.floats, encode: encode, decode: decode,
	}, nil
}
