package reactive

// Generic code is compiled again for every type, in every package that mentions it. So inside
// this package a trigger's value is an any that holds a *T, and the generic functions only
// convert: On turns each T into a pointer, and ToEvent turns the pointer back.

import (
	"fmt"
	"reflect"

	"github.com/shoal-ecs/shoal/core"
)

// An emitter takes a trigger's values. key is the member that a value is about, or zero.
// value is a *T, which is good until the call returns.
type emitter func(key core.Key, value any)

// nothing is the value of every Trigger[struct{}].
var nothing any = new(struct{})

// relay returns a function that emits its argument, without allocating.
//
//go:noinline
func relay[T any](emit emitter) func(T) {
	var spare *T
	return func(value T) {
		cell := spare
		if spare = nil; cell == nil { // the first call, or one that a handler has caused
			cell = new(T)
		}
		*cell = value
		emit(core.Key{}, cell)
		var zero T
		*cell, spare = zero, cell
	}
}

// A valuePool holds copies of the values that wait, and reuses their memory.
type valuePool struct {
	typ    reflect.Type
	detach func(any) // nil if assignment is enough
	spare  []any
}

func (t trigger) newPool(sample any) (*valuePool, error) {
	p := &valuePool{typ: reflect.TypeOf(sample).Elem()}
	if t.owned {
		return p, nil
	}
	var err error
	if p.detach, err = core.AnyCloner(p.typ); err != nil {
		return nil, fmt.Errorf("reactive: cannot keep values for later: %w", err)
	}
	return p, nil
}

// keep returns a clone of a value.
func (p *valuePool) keep(value any) any {
	kept := p.copyOf(reflect.ValueOf(value).Elem())
	if p.detach != nil {
		p.detach(kept)
	}
	return kept
}

func (p *valuePool) copyOf(value reflect.Value) (pointer any) {
	if last := len(p.spare) - 1; last >= 0 {
		pointer, p.spare = p.spare[last], p.spare[:last]
	} else {
		pointer = reflect.New(p.typ).Interface()
	}
	reflect.ValueOf(pointer).Elem().Set(value)
	return pointer
}

// release takes back a value, or nil, that nothing refers to any more.
func (p *valuePool) release(value any) {
	if value != nil {
		reflect.ValueOf(value).Elem().SetZero()
		p.spare = append(p.spare, value)
	}
}

// slice returns the values as a []T.
func (p *valuePool) slice(values []any) any {
	list := reflect.MakeSlice(reflect.SliceOf(p.typ), len(values), len(values))
	for i, value := range values {
		list.Index(i).Set(reflect.ValueOf(value).Elem())
	}
	return list.Interface()
}

// unpack returns the values of a saved part as a []T.
func (p *valuePool) unpack(r *reactor, from savedPart) (reflect.Value, error) {
	list := reflect.New(reflect.SliceOf(p.typ))
	return list.Elem(), r.unpack(from, list.Interface())
}
