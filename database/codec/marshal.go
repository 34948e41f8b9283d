package codec

import (
	"bytes"
	"fmt"
	"reflect"
	"sync"
)

// Marshal returns a value's layout, a newline and its bytes.
//
// It refuses a T that has MarshalBinary itself, since a call from that method would
// never end. To save a variable with a world, use [State].
func Marshal[T any](value T) ([]byte, error) {
	if err := refuseSelf(reflect.TypeFor[T]()); err != nil {
		return nil, err
	}
	return marshal(value)
}

// Unmarshal is the inverse of [Marshal].
func Unmarshal[T any](data []byte) (value T, err error) {
	if err := refuseSelf(reflect.TypeFor[T]()); err != nil {
		return value, err
	}
	return unmarshal[T](data)
}

func refuseSelf(t reflect.Type) error {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if declares(t, reflect.TypeFor[binaryCodec]()) {
		return fmt.Errorf("codec: %v has MarshalBinary of its own: call that or, if it is the caller, drop it and use codec.State", t)
	}
	return nil
}

// codecs remembers the *Codec of each reflect.Type that has been marshalled. A codec never changes, and working one
// out takes far longer than packing a small value, which a commit log asks of each state in every tick.
var codecs sync.Map

func codecOf(t reflect.Type) (*Codec, error) {
	if known, ok := codecs.Load(t); ok {
		return known.(*Codec), nil
	}
	c, err := New(t)
	if err == nil {
		codecs.Store(t, c)
	}
	return c, err
}

func marshal[T any](value T) ([]byte, error) {
	c, err := codecOf(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	return c.Append([]byte(c.layout+"\n"), []T{value})
}

func unmarshal[T any](data []byte) (value T, err error) {
	values, err := decodeOne(reflect.TypeFor[T](), data, (*Codec).Decoder)
	if list, ok := values.([]T); ok {
		value = list[0]
	}
	return value, err
}

func withoutUnknownFields(t reflect.Type, data []byte) (_ []byte, skipped []string, err error) {
	var codec *Codec
	values, err := decodeOne(t, data, func(c *Codec, layout string) (d *Decoder, err error) {
		codec = c
		d, skipped, err = c.PartialDecoder(layout)
		return d, err
	})
	if err != nil {
		return nil, nil, err
	}
	data, err = codec.Append([]byte(codec.layout+"\n"), values)
	return data, skipped, err
}

func decodeOne(t reflect.Type, data []byte, decoder func(*Codec, string) (*Decoder, error)) (any, error) {
	c, err := codecOf(t)
	if err != nil {
		return nil, err
	}
	layout, packed, ok := bytes.Cut(data, []byte("\n"))
	if !ok {
		return nil, failure(ErrMalformed)
	}
	d, err := decoder(c, string(layout[:min(len(layout), maxLayoutBytes+1)]))
	if err != nil {
		return nil, err
	}
	return d.Decode(packed, 1)
}
