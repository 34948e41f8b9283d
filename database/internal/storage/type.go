package storage

import (
	"reflect"
	"unsafe"

	"github.com/shoal-ecs/shoal/database/internal/slots"
)

// A Type is one component as storage knows it: how to copy its values, and where they are.
//
// Values that hold pointers are only ever allocated, copied and cleared by typed Go code,
// so that the collector sees every pointer. As little of that code as speed allows is
// generic, because generic code is compiled again for every component.
type Type struct {
	// Records is the store's, at full capacity, which spares a read by key one load.
	Records []slots.Record
	// Bases has the address of the type's column in each table, by id, and nil where a
	// table lacks the type.
	Bases []Address
	// Sparse holds the values if they are stored apart from the tables, and is otherwise nil.
	Sparse *SparseSet

	ID   int     // the place in Store.Types
	Size uintptr // of a value; zero for a tag

	// Copy copies n values, by typed code.
	Copy func(to, from Address, n int)
	// Clone replaces a value with its clone. It is nil if a copy is enough. It runs the
	// user's code, and so may panic.
	Clone func(p Address)

	slice       reflect.Type
	pointerFree bool
	zero        Address // a zero value, unless the type is pointer-free
}

// Clear zeroes n values.
func (t *Type) Clear(first Address, n int) {
	if t.pointerFree {
		clear(t.Raw(first, n))
	} else if n > 0 {
		t.Fill(first, t.zero, n)
	}
}

// Find returns where the value of the entity in a slot is, or nil if it has none.
func (t *Type) Find(slot uint32, r *slots.Record) Address {
	if t.Sparse != nil {
		return t.Sparse.Find(slot)
	}
	if base := t.Base(r.Table); base != nil {
		return t.Offset(base, int(r.Row))
	}
	return nil
}

// Has reports whether the entity in a slot has a value.
func (t *Type) Has(slot uint32, r *slots.Record) bool {
	if t.Sparse != nil {
		return t.Sparse.Has(slot)
	}
	return t.Base(r.Table) != nil
}

// Base returns the start of the type's column in a table that has rows, or nil if the
// table lacks the type.
func (t *Type) Base(table uint32) Address {
	if uint(table) < uint(len(t.Bases)) {
		return t.Bases[table]
	}
	return nil
}

func (t *Type) setBase(table uint32, base Address) {
	for len(t.Bases) <= int(table) {
		t.Bases = append(t.Bases, nil)
	}
	t.Bases[table] = base
}

// Offset returns the address of the value that lies n after the one at p.
func (t *Type) Offset(p Address, n int) Address { return unsafe.Add(p, uintptr(n)*t.Size) }

// Allocate returns n zero values.
func (t *Type) Allocate(n int) Address { return reflect.MakeSlice(t.slice, n, n).UnsafePointer() }

// Fill stores n copies of the value at from. Doubling lets memmove do the work, in
// steps that stay in the cache.
func (t *Type) Fill(to, from Address, n int) {
	const step = 256
	t.Copy(to, from, 1)
	for done := 1; done < n; {
		count := min(done, step, n-done)
		t.Copy(t.Offset(to, done), to, count)
		done += count
	}
}

// Detach replaces n values with their clones, if the type has any.
func (t *Type) Detach(first Address, n int) {
	for i := 0; t.Clone != nil && i < n; i++ {
		t.Clone(t.Offset(first, i))
	}
}

// Capture returns clones of n values as a slice. It reuses the slice into if it can.
func (t *Type) Capture(into any, from Address, n int) any {
	values := reflect.ValueOf(into)
	if !values.IsValid() || values.Type() != t.slice || values.Cap() < n {
		values = reflect.MakeSlice(t.slice, n, n+n/8)
	}
	t.Copy(values.UnsafePointer(), from, n)
	t.Detach(values.UnsafePointer(), n)
	return values.Slice(0, n).Interface()
}

// Wrap returns n values as a slice, without copying them.
func (t *Type) Wrap(first Address, n int) any {
	return reflect.SliceAt(t.slice.Elem(), first, n).Interface()
}

// Unwrap is the inverse of [Type.Wrap]. It reports false if values is not a slice of the type.
func (t *Type) Unwrap(values any) (first Address, n int, ok bool) {
	if reflect.TypeOf(values) != t.slice {
		return nil, 0, false
	}
	slice := reflect.ValueOf(values)
	return slice.UnsafePointer(), slice.Len(), true
}

// Raw returns the memory of n values.
func (t *Type) Raw(first Address, n int) []byte { return SliceAt[byte](first, n*int(t.Size)) }

// Release lets go of whatever n values point to. It leaves pointer-free values as they are.
func (t *Type) Release(first Address, n int) {
	if !t.pointerFree && n > 0 {
		t.Clear(first, n)
	}
}
