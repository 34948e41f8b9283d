package fxapp

import (
	"fmt"
	"net/url"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"go.uber.org/fx"
)

// A Value is something that a function asks the container for, or gives to it.
type Value struct {
	Type        reflect.Type // for a value group, that of one member
	Name, Group string
	Optional    bool
}

func (v Value) is(other Value) bool {
	return v.Type == other.Type && v.Name == other.Name && v.Group == other.Group
}

// A Signature is a function as the container sees it: with its annotations applied, and
// its parameter and result objects taken apart.
type Signature struct{ Needs, Gives []Value }

// Provides reports whether the function gives a t that has no name and is in no group.
func (s Signature) Provides(t reflect.Type) bool {
	return slices.ContainsFunc(s.Gives, Value{Type: t}.is)
}

// SignatureOf takes whatever [fx.Provide] or [fx.Invoke] does. For anything else it
// returns an empty signature, and leaves it to fx to say what is wrong.
func SignatureOf(target any) (s Signature) {
	if annotated, ok := target.(fx.Annotated); ok {
		s = SignatureOf(annotated.Target)
		for i := range s.Gives {
			s.Gives[i] = member(s.Gives[i].Type, annotated.Name, annotated.Group, false)
		}
		return s
	}
	t := reflect.TypeOf(build(target))
	if t == nil || t.Kind() != reflect.Func {
		return s
	}
	for parameter := range t.Ins() {
		s.Needs = appendValues(s.Needs, parameter, "", reflect.TypeFor[fx.In]())
	}
	for result := range t.Outs() {
		if result != reflect.TypeFor[error]() {
			s.Gives = appendValues(s.Gives, result, "", reflect.TypeFor[fx.Out]())
		}
	}
	return s
}

// appendValues adds t or, if t embeds marker, its fields.
func appendValues(values []Value, t reflect.Type, tag reflect.StructTag, marker reflect.Type) []Value {
	if t.Kind() == reflect.Struct {
		if embedded, ok := t.FieldByName(marker.Name()); ok && embedded.Type == marker {
			for field := range t.Fields() {
				if field.Type != marker {
					values = appendValues(values, field.Type, field.Tag, marker)
				}
			}
			return values
		}
	}
	v := member(t, tag.Get("name"), tag.Get("group"), marker == reflect.TypeFor[fx.In]())
	v.Optional = tag.Get("optional") == "true"
	return append(values, v)
}

// member takes a group's tag with its flags, such as "routes,flatten".
func member(t reflect.Type, name, group string, isParameter bool) Value {
	group, flags, _ := strings.Cut(group, ",")
	if group != "" && t.Kind() == reflect.Slice && (isParameter || strings.Contains(flags, "flatten")) {
		t = t.Elem()
	}
	return Value{Type: t, Name: name, Group: group}
}

func isAnnotated(target any) bool { return reflect.TypeOf(target) == reflect.TypeOf(fx.Annotate(nil)) }

// build returns the function that fx makes of a result of [fx.Annotate], or else target.
func build(target any) any {
	if !isAnnotated(target) {
		return target
	}
	annotated := reflect.New(reflect.TypeOf(target))
	annotated.Elem().Set(reflect.ValueOf(target))
	if function, _ := Unwrap(target); function != nil {
		if builder, ok := reflect.TypeAssert[interface{ Build() (any, error) }](annotated); ok {
			if built, err := builder.Build(); err == nil {
				return built
			}
		}
	}
	return target
}

// Unwrap returns the arguments that [fx.Annotate] made target from, or else target itself.
func Unwrap(target any) (function any, annotations []fx.Annotation) {
	if !isAnnotated(target) {
		return target, nil
	}
	v := reflect.ValueOf(target)
	annotations, _ = reflect.TypeAssert[[]fx.Annotation](v.FieldByName("Annotations"))
	return v.FieldByName("Target").Interface(), slices.Clip(annotations)
}

// nameOf returns the name that a function has in fx's events.
func nameOf(target any) string {
	v := reflect.ValueOf(target)
	if v.Kind() != reflect.Func {
		return fmt.Sprint(target)
	}
	name := runtime.FuncForPC(v.Pointer()).Name()
	if unescaped, err := url.QueryUnescape(name); err == nil {
		name = unescaped
	}
	return name + "()"
}
