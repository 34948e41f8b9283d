package snapshots

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shoal-ecs/shoal/core"
)

// A filler sets Go values from JSON.
type filler struct {
	notations
	resolve func(id string) (core.Key, error)
	path    []string // to the value being filled, for errors
}

func (f *filler) String() string { return strings.Join(f.path, ".") }

// fill changes only the fields that p names, so that it can go over a prefab's
// value. Lists and maps are replaced whole. v is addressable.
func (f *filler) fill(v reflect.Value, p *jsonNode) error {
	n := f.of(v.Type())
	switch kind := v.Kind(); {
	case p.token == nil && (n.style == asKey || n.style == asTypedKey):
		*keyIn(v) = core.Key{}
	case p.token == nil && (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map):
		v.SetZero()
	case n.style != byKind:
		return f.styled(v, p, n.style)
	case kind == reflect.Struct:
		return f.structure(v, p, n)
	case kind == reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return f.fill(v.Elem(), p)
	case kind == reflect.Slice || kind == reflect.Array:
		return f.list(v, p)
	case kind == reflect.Map:
		return f.mapping(v, p)
	default:
		return f.scalar(v, p)
	}
	return nil
}

func (f *filler) structure(v reflect.Value, p *jsonNode, n *notation) error {
	if !p.isObject() {
		return p.isNot(f, "an object")
	}
	return n.names.members(p, func(i int, member *jsonNode) error {
		f.path = append(f.path, n.fields[i].name)
		err := f.fill(v.FieldByIndex(n.fields[i].index), member)
		f.path = f.path[:len(f.path)-1]
		return err
	})
}

func (f *filler) list(v reflect.Value, p *jsonNode) error {
	switch n := len(p.parts); {
	case !p.isList():
		return p.isNot(f, "a list")
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), n, n))
	case n != v.Len():
		return p.errorf("%v wants a list of %d, not of %d", f, v.Len(), n)
	default:
		v.SetZero()
	}
	for i, part := range p.parts {
		if err := f.fill(v.Index(i), part); err != nil {
			return err
		}
	}
	return nil
}

func (f *filler) mapping(v reflect.Value, p *jsonNode) error {
	t := v.Type()
	named := f.namesMembers(t.Key())
	if named && !p.isObject() {
		return p.isNot(f, "an object")
	} else if !named && !p.isList() {
		return p.isNot(f, "a list of [key, value] pairs")
	}
	v.Set(reflect.MakeMapWithSize(t, len(p.parts)))
	for _, part := range p.parts {
		pair := part.parts
		if named {
			pair = []*jsonNode{f.memberName(part, t.Key()), part}
		} else if !part.isList() || len(pair) != 2 {
			return part.isNot(f, "a [key, value] pair")
		}
		key, elem := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		if err := cmp.Or(f.fill(key, pair[0]), f.fill(elem, pair[1])); err != nil {
			return err
		}
		if f.of(t.Key()).style == asKey && keyIn(key).IsZero() && pair[0].token != (core.Key{}).String() {
			continue // it is about an entity that the scene does not have
		}
		if v.MapIndex(key).IsValid() {
			return part.errorf("%v has the key %.40q twice", f, pair[0].text)
		}
		v.SetMapIndex(key, elem)
	}
	return nil
}

// memberName returns a member's name as the node for a map's key.
func (f *filler) memberName(member *jsonNode, key reflect.Type) *jsonNode {
	p := &jsonNode{token: member.name, text: []byte(member.name), line: member.line}
	if _, err := strconv.ParseFloat(member.name, 64); err == nil && key.Kind() != reflect.String && f.of(key).style == byKind {
		p.token = json.Number(member.name)
	}
	return p
}

func (f *filler) scalar(v reflect.Value, p *jsonNode) error {
	switch {
	case v.CanInt() || v.CanUint():
		return f.integer(v, p)
	case v.CanFloat():
		x, err := f.float(p, v.Type().Bits())
		v.SetFloat(x)
		return err
	case v.CanComplex():
		if !p.isList() || len(p.parts) != 2 {
			return p.isNot(f, "[real, imaginary]")
		}
		x, xErr := f.float(p.parts[0], v.Type().Bits()/2)
		y, yErr := f.float(p.parts[1], v.Type().Bits()/2)
		v.SetComplex(complex(x, y))
		return cmp.Or(xErr, yErr)
	case v.Kind() == reflect.Bool:
		b, ok := p.token.(bool)
		if v.SetBool(b); !ok {
			return p.isNot(f, "true or false")
		}
	case v.Kind() == reflect.String:
		s, ok := p.token.(string)
		if v.SetString(s); !ok {
			return p.isNot(f, "a string")
		}
	default:
		return p.errorf("%v is a %v, which cannot be written in JSON", f, v.Type())
	}
	return nil
}

// integer takes 10, 10.0 and 1e1 alike, and never rounds.
func (f *filler) integer(v reflect.Value, p *jsonNode) error {
	const longest, mostExponentDigits = 64, 3 // so that the arithmetic is small
	number, _ := p.token.(json.Number)
	_, exponent, _ := strings.Cut(strings.ToLower(string(number)), "e")
	var exact big.Rat
	if len(number) > longest || len(exponent) > mostExponentDigits || strings.ContainsAny(string(number), "xX") {
		number = ""
	}
	if _, ok := exact.SetString(string(number)); ok && exact.IsInt() {
		switch n := exact.Num(); {
		case v.CanInt() && n.IsInt64() && !v.OverflowInt(n.Int64()):
			v.SetInt(n.Int64())
			return nil
		case v.CanUint() && n.IsUint64() && !v.OverflowUint(n.Uint64()):
			v.SetUint(n.Uint64())
			return nil
		}
	}
	return p.isNot(f, fmt.Sprintf("a whole number that fits in %v", v.Kind()))
}

func (f *filler) float(p *jsonNode, bits int) (float64, error) {
	number, _ := p.token.(json.Number)
	if text, _ := p.token.(string); slices.Contains([]string{"NaN", "+Inf", "-Inf"}, text) {
		number = json.Number(text)
	}
	x, err := strconv.ParseFloat(string(number), bits)
	if err != nil {
		return 0, p.isNot(f, fmt.Sprintf("a number that fits in float%d", bits))
	}
	return x, nil
}

// moment takes the usual ways to type a time, but guesses no zone.
func (f *filler) moment(v reflect.Value, p *jsonNode) error {
	text, _ := p.token.(string)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			v.Set(reflect.ValueOf(t))
			return nil
		}
	}
	return p.isNot(f, `a time with its zone, such as "2001-02-03T04:05:06Z"`)
}

func (f *filler) styled(v reflect.Value, p *jsonNode, s style) (err error) {
	text, isString := p.token.(string)
	var data []byte
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		return f.moment(v, p)
	case s == asJSON:
		err = pointerTo(v).(jsonCodec).UnmarshalJSON(slices.Clone(p.text))
	case s == asDuration:
		d, err := time.ParseDuration(text)
		if v.SetInt(int64(d)); err != nil && p.token != json.Number("0") {
			return p.isNot(f, `a duration with its unit, such as "1.5s"`)
		}
	case !isString:
		return p.isNot(f, "a string")
	case s == asKey:
		*keyIn(v), err = f.resolve(text)
	case s == asTypedKey:
		err = f.typedKey(v, text)
	case s == asText:
		err = pointerTo(v).(textCodec).UnmarshalText([]byte(text))
	case s == asBytes:
		data, err = base64.StdEncoding.DecodeString(text)
		v.SetBytes(data)
	default:
		if data, err = base64.StdEncoding.DecodeString(text); err == nil {
			err = pointerTo(v).(binaryCodec).UnmarshalBinary(data)
		}
	}
	if err != nil {
		return p.errorf("%v: %w", f, err)
	}
	return nil
}

// typedKey goes through text, which is where a typed key checks its kind.
func (f *filler) typedKey(v reflect.Value, id string) error {
	typed, ok := pointerTo(v).(textCodec)
	if !ok {
		return fmt.Errorf("a %v cannot check its kind: use a core.TypedKey itself, or a core.Key", v.Type())
	}
	key, err := f.resolve(id)
	if err != nil {
		return err
	}
	return typed.UnmarshalText([]byte(key.String()))
}
