package scenes

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/snapshots/internal/jsonc"
)

// A filler sets Go values from JSON. It records each mistake, and goes on.
type filler struct {
	*Scene
	mistakes *jsonc.Mistakes
	// resolve returns the key that a string stands for, when it is written in a scope.
	resolve func(reference *jsonc.Node, in *scope) (core.Key, error)
	scope   *scope   // of the text being read
	path    []string // to the value being filled, for messages
	dead    int      // counts the references that were to no entity
}

func (f *filler) place() string { return strings.Join(f.path, ".") }

func (f *filler) mismatch(p *jsonc.Node, want string) { f.mistakes.Mismatch(p, f.place(), want) }

func (f *filler) hint(p *jsonc.Node, want, hint string) {
	f.mistakes.MismatchWithHint(p, f.place(), want, hint)
}

// faultyType records a mistake of the program's, which makes the meaning of p doubtful.
func (f *filler) faultyType(p *jsonc.Node, fault string) {
	f.mistakes.Add(p, "%s %s: correct the Go type", f.place(), fault)
}

// value returns a new t, filled from each of layers in turn. Messages call it title.
func (f *filler) value(t reflect.Type, title string, layers []layer) any {
	v := reflect.New(t).Elem()
	for _, l := range layers {
		f.scope, f.path = l.scope, append(f.path[:0], title)
		switch isTag := t.Size() == 0; {
		case isTag && l.node.Kind == jsonc.True:
		case isTag && l.node.Kind == jsonc.False:
			f.hint(l.node, "true or {}", "to go without the tag, leave it out, or write null if a prefab has it")
		case isTag && l.node.Kind != jsonc.Object && t.Kind() == reflect.Struct && f.notations.of(t).style == byKind:
			f.mismatch(l.node, "true or {}")
		default:
			f.fill(v, l.node, byKind)
		}
	}
	return v.Interface()
}

// fill changes only the fields that p names, so that it can go over a prefab's value. Lists
// and maps are replaced whole. v is addressable, and mark is that of the field it is in.
func (f *filler) fill(v reflect.Value, p *jsonc.Node, mark style) {
	n := f.notations.of(v.Type())
	switch s, kind := n.styleIn(v.Kind(), mark), v.Kind(); {
	case p.Kind == jsonc.Invalid || f.mistakes.Full():
	case n.fault != "":
		f.faultyType(p, n.fault)
	case p.Kind == jsonc.Null && s.isKey():
		*keyIn(v) = core.Key{}
	case p.Kind == jsonc.Null && (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map || s == asPrefab):
		v.SetZero()
	case s != byKind:
		f.styled(v, p, s)
	case kind == reflect.Struct:
		f.structure(v, p)
	case kind == reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		f.fill(v.Elem(), p, mark)
	case kind == reflect.Slice || kind == reflect.Array:
		f.list(v, p, mark)
	case kind == reflect.Map:
		f.mapping(v, p, mark)
	default:
		f.scalar(v, p)
	}
}

func (f *filler) structure(v reflect.Value, p *jsonc.Node) {
	switch n := f.notations.of(v.Type()); {
	case p.Kind == jsonc.Object:
		n.names.members(p, f.mistakes, func(i int, member *jsonc.Node) {
			field, into := n.fields[i], v.FieldByIndex(n.fields[i].index)
			f.path = append(f.path, field.name)
			if field.fault != "" {
				f.faultyType(member, field.fault)
			} else {
				f.fill(into, member, field.mark)
			}
			f.path = f.path[:len(f.path)-1]
		})
	case n.embedsKey:
		f.fill(v.FieldByIndex(n.fields[0].index), p, byKind)
	case len(n.fields) != 0:
		f.hint(p, "an object", fmt.Sprintf("write {%q: ...}", n.fields[0].name))
	default:
		f.mismatch(p, "an object")
	}
}

func (f *filler) list(v reflect.Value, p *jsonc.Node, mark style) {
	switch n := len(p.Parts); {
	case p.Kind != jsonc.List:
		f.mismatch(p, "a list")
		return
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), n, n))
	case n > v.Len() && reflect.Zero(v.Type().Elem()).CanFloat():
		f.mistakes.Add(p, "%s wants a list of %d, not of %d (a fraction is written 1.5, not 1,5)", f.place(), v.Len(), n)
		return
	case n != v.Len():
		f.mistakes.Add(p, "%s wants a list of %d, not of %d", f.place(), v.Len(), n)
		return
	default:
		v.SetZero()
	}
	for i, part := range p.Parts {
		f.fill(v.Index(i), part, mark)
	}
}

func (f *filler) mapping(v reflect.Value, p *jsonc.Node, mark style) {
	t := v.Type()
	named := f.notations.namesMembers(t.Key()) || f.notations.of(t.Key()).embedsKey && p.Kind == jsonc.Object
	if named && p.Kind != jsonc.Object {
		f.mismatch(p, "an object")
		return
	} else if !named && p.Kind != jsonc.List {
		f.mismatch(p, "a list of [key, value] pairs")
		return
	}
	v.Set(reflect.MakeMapWithSize(t, len(p.Parts)))
	for _, part := range p.Parts {
		pair := part.Parts
		if named {
			pair = []*jsonc.Node{f.memberName(part, t.Key(), mark), part}
		} else if part.Kind != jsonc.List || len(pair) != 2 {
			f.mismatch(part, "a [key, value] pair")
			continue
		}
		key, elem := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		dead, mistakes := f.dead, f.mistakes.Count()
		f.fill(key, pair[0], mark)
		usable := f.mistakes.Count() == mistakes && (f.dead == dead || !key.IsZero()) // else it is about an entity that the scene does not have
		f.fill(elem, pair[1], mark)
		switch {
		case !usable:
		case !key.Comparable():
			f.mismatch(pair[0], "a key that can be compared")
		case v.MapIndex(key).IsValid() && pair[0].Text != "":
			f.mistakes.Add(pair[0], "%s has the key %.40q twice", f.place(), pair[0].Text)
		case v.MapIndex(key).IsValid():
			f.mistakes.Add(pair[0], "%s has this key twice", f.place())
		default:
			v.SetMapIndex(key, elem)
		}
	}
}

// memberName returns a member's name as the node for a map's key.
func (f *filler) memberName(member *jsonc.Node, key reflect.Type, mark style) *jsonc.Node {
	if zero := reflect.Zero(key); (zero.CanInt() || zero.CanUint()) && f.notations.style(key, mark) == byKind {
		if _, err := strconv.ParseFloat(member.Name.Text, 64); err == nil {
			number := *member.Name
			number.Kind = jsonc.Number
			return &number
		}
	}
	return member.Name
}

func (f *filler) styled(v reflect.Value, p *jsonc.Node, s style) {
	var data []byte
	var err error
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		f.moment(v, p)
	case s == asDuration:
		f.duration(v, p)
	case s == asJSON:
		if data, err = p.JSON(); err == nil {
			err = pointerTo(v).(jsonCodec).UnmarshalJSON(data)
		} else if f.mistakes.Any() {
			return // it has a mistake of syntax, which has been reported
		}
	case p.Kind != jsonc.String && s.isKey():
		f.mismatch(p, "an entity's id, as a string")
	case p.Kind != jsonc.String:
		f.mismatch(p, "a string")
	case s == asKey:
		*keyIn(v), err = f.key(p)
	case s == asTypedKey:
		err = f.typedKey(v, p)
	case s == asPrefab:
		if v.SetString(p.Text); p.Text != "" && f.prefabs[p.Text] == nil && !f.externalPrefabs[p.Text] {
			err = f.unknownPrefab(p.Text)
		}
	case s == asText:
		err = pointerTo(v).(textCodec).UnmarshalText([]byte(p.Text))
	case s == asBytes:
		data, err = base64.StdEncoding.DecodeString(p.Text)
		v.SetBytes(data)
	default:
		if data, err = base64.StdEncoding.DecodeString(p.Text); err == nil {
			err = pointerTo(v).(binaryCodec).UnmarshalBinary(data)
		}
	}
	if err != nil {
		f.mistakes.Add(p, "%s: %w", f.place(), err)
	}
}

func (f *filler) key(p *jsonc.Node) (core.Key, error) {
	key, err := f.resolve(p, f.scope)
	if key.IsZero() && p.Text != (core.Key{}).String() {
		f.dead++
	}
	return key, err
}

// typedKey goes through text, which is where a typed key checks its kind.
func (f *filler) typedKey(v reflect.Value, p *jsonc.Node) error {
	typed, ok := pointerTo(v).(textCodec)
	if !ok {
		return fmt.Errorf("a %v cannot check its kind: use a core.TypedKey itself, or a core.Key", v.Type())
	}
	key, err := f.key(p)
	if err != nil {
		return err
	}
	return typed.UnmarshalText([]byte(key.String()))
}
