package codec

import (
	"errors"
	"fmt"
	"reflect"
)

// ErrMalformed says that bytes, or a layout, were not made by this package.
var ErrMalformed = errors.New("the data is malformed")

// failure puts the package's name before an error that leaves it.
func failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("codec: %w", err)
}

// A Codec packs and unpacks slices of one type. It is safe for concurrent use.
type Codec struct {
	layout string
	plan   *plan
}

// New returns the codec for values of type t, or an error that names the part of
// t that cannot be packed.
func New(t reflect.Type) (*Codec, error) {
	layout, err := describe(t, t.String(), nil)
	if err != nil {
		return nil, failure(err)
	}
	p, err := newPlan(layout, t)
	if err != nil {
		return nil, fmt.Errorf("codec: %.100s does not fit in %s: give it MarshalBinary and UnmarshalBinary", t, layoutLimits)
	}
	return &Codec{layout, p}, nil
}

// Layout describes the bytes that the codec makes. Store it with them.
func (c *Codec) Layout() string { return c.layout }

// Append packs values, a slice of the codec's type, onto data. Values without
// pointers go at about the speed of a copy.
func (c *Codec) Append(data []byte, values any) ([]byte, error) {
	p := packer{data: data}
	p.list(c.plan, c.listOf("Append", values))
	return p.data, failure(p.err)
}

func (c *Codec) listOf(call string, values any) reflect.Value {
	list := reflect.ValueOf(values)
	if list.Kind() != reflect.Slice || list.Type().Elem() != c.plan.goType {
		panic(fmt.Sprintf("codec: %s of a %T: want a []%v", call, values, c.plan.goType))
	}
	return list
}

// A Decoder unpacks one layout into one type. It is safe for concurrent use.
type Decoder struct{ plan *plan }

// Decoder returns the decoder for bytes of the given layout, or an error that
// names the part of it that the codec's type has no place for.
func (c *Codec) Decoder(layout string) (*Decoder, error) {
	if layout == c.layout {
		return &Decoder{c.plan}, nil
	}
	p, err := newPlan(layout, c.plan.goType)
	if err != nil {
		return nil, failure(err)
	}
	return &Decoder{p}, nil
}

// Decode returns a new slice of the n values that make up data. Values with no
// fields take no bytes, so it is for the caller to limit n.
func (d *Decoder) Decode(data []byte, n int) (any, error) {
	if n < 0 || d.plan.least > 0 && n > len(data)/d.plan.least {
		return nil, failure(ErrMalformed)
	}
	list := reflect.MakeSlice(reflect.SliceOf(d.plan.goType), n, n)
	u := unpacker{data: data, elements: len(data)}
	u.list(d.plan, list)
	if !u.check(len(u.data) == 0) {
		return nil, failure(u.err)
	}
	return list.Interface(), nil
}
