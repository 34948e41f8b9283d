package core

// An observer collects events in a []T without knowing T, so that little code is compiled for
// each type. Only the store of an event into its cell is typed, or else done by reflection, so
// the collector sees every pointer.

import (
	"reflect"
	"unsafe"
)

// A batch is a slice of events.
type batch struct {
	events reflect.Value
	size   int
}

// filling is the batch that the world's goroutine is filling.
type filling struct {
	first          unsafe.Pointer
	size, capacity int
	eventBytes     int
	event          reflect.Type
	lastSize       int // of the last batch
}

// newObserver takes a nil pointer to the type of the events.
//
//go:noinline
func newObserver(list *subscriberList, pointer any) *observer {
	t := reflect.TypeOf(pointer).Elem()
	o := &observer{list: list, filling: filling{event: t, eventBytes: int(t.Size())}}
	o.sub = &AnySubscriber{subscription{observer: o, call: o.collect}}
	o.cloner, o.refusal = clonerOf(t)
	o.detaches = o.cloner.detach != nil && o.cloner.byValue == nil
	return o
}

// withHandler gives the observer the func(T) that adds an event.
//
//go:noinline
func (o *observer) withHandler(handler any) *observer {
	o.sub.state.handler = handler
	return o
}

// collect adds an event, given a pointer to it.
func (o *observer) collect(event any) {
	if reflect.NewAt(o.filling.event, o.nextCell()).Elem().Set(reflect.ValueOf(event).Elem()); o.cloner.detach != nil {
		o.detachLast()
	}
}

// nextCell adds an event to the batch, and returns where the caller must store it.
func (o *observer) nextCell() unsafe.Pointer {
	if o.filling.size == o.filling.capacity {
		o.grow()
	}
	return o.filling.add()
}

// add is nextCell for a batch that has room.
func (f *filling) add() unsafe.Pointer {
	f.size++
	return unsafe.Add(f.first, (f.size-1)*f.eventBytes)
}

func (o *observer) grow() {
	f := &o.filling
	if f.size == 0 {
		o.list.hub.filled = append(o.list.hub.filled, o)
	}
	f.capacity = max(f.lastSize, 2*f.size, 1)
	events := reflect.MakeSlice(reflect.SliceOf(f.event), f.capacity, f.capacity)
	reflect.Copy(events, reflect.SliceAt(f.event, f.first, f.size))
	f.first = events.UnsafePointer()
}

// detachLast clones the last event. If a Clone method panics, that event is left out.
func (o *observer) detachLast() {
	f := &o.filling
	f.size--
	o.cloner.detach(reflect.NewAt(f.event, unsafe.Add(f.first, f.size*f.eventBytes)).Elem())
	f.size++
}

// cut ends the batch.
func (f *filling) cut() batch {
	b := batch{reflect.SliceAt(f.event, f.first, f.size), f.size}
	f.first, f.size, f.capacity, f.lastSize = nil, 0, 0, f.size
	return b
}
