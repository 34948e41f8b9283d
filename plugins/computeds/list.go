package computeds

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/shoal-ecs/shoal/core"
)

// A List is the members of a [Ranking], in order.
type List[V any] []Entry[V]

// Clone returns a copy, which lets a list be observed. The values are cloned as
// [core.Cloner] says, and it panics if they would alias.
func (l List[V]) Clone() List[V] {
	l = append(l[:0:0], l...)
	detach := mustCloner((*V)(nil))
	for i := 0; detach != nil && i < len(l); i++ {
		detach(&l[i].Value)
	}
	return l
}

// mustCloner takes a nil pointer to the type of a list's values.
func mustCloner(pointer any) (detach func(pointer any)) {
	detach, err := core.AnyCloner(reflect.TypeOf(pointer).Elem())
	if err != nil {
		panic(fmt.Errorf("computeds: cannot clone a list: %w", err))
	}
	return detach
}

// An anyList has the layout of every List.
type anyList struct {
	first            address
	length, capacity int
}

// openList takes a nil pointer to the type of the list.
func (r *ranking) openList(name string, pointer any) {
	element, t := r.source.values.typ, &valueType{goType: reflect.TypeOf(pointer).Elem()}
	entry := newEntryType(t.goType.Elem(), element)
	at := func(l *anyList, i int) address { return unsafe.Add(l.first, uintptr(i)*entry.goType.Size()) }
	t.assign = func(to, from address) { *(*anyList)(to) = *(*anyList)(from) }
	t.equal = func(a, b address) bool {
		x, y := (*anyList)(a), (*anyList)(b)
		same := x.length == y.length
		for i := 0; same && i < x.length; i++ {
			same = entry.equal(at(x, i), at(y, i))
		}
		return same
	}
	_, r.aliases = core.AnyCloner(element.goType)
	r.list = newValue(r.graph, name, t, func(result address) {
		n := r.count()
		list := anyList{first: reflect.MakeSlice(t.goType, n, n).UnsafePointer(), capacity: n}
		for key, value := range r.entries {
			if list.length < n {
				entry.set(at(&list, list.length), key, value)
				list.length++
			}
		}
		*(*anyList)(result) = list
	}, r.source.name)
}

func (r *ranking) listValue() anyValue { return r.list }

func (r *ranking) mustList() {
	if r.aliases != nil {
		panic(fmt.Errorf("computeds: cannot list %s: %w", r.job.name, r.aliases))
	}
}
