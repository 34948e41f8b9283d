package storage

// An Arena keeps shallow copies of values until it is reset, in memory that it then reuses.
// The zero Arena is ready to use.
type Arena struct {
	lists []*List // by type id
	used  []*List // those that hold something
}

// A List is an arena's values of one type, in the order that they were kept.
type List struct {
	Column
	Len int
}

// List returns the arena's values of a type that has a size. The caller must append to it.
func (a *Arena) List(t *Type) *List {
	for len(a.lists) <= t.ID {
		a.lists = append(a.lists, nil)
	}
	if a.lists[t.ID] == nil {
		a.lists[t.ID] = &List{Column: newColumn(t)}
	}
	l := a.lists[t.ID]
	if l.Len == 0 {
		a.used = append(a.used, l)
	}
	return l
}

// Grow adds a value, which the caller must set, and returns its address. If the list has to move,
// an address that was taken earlier stays good, because it keeps the old memory alive.
func (l *List) Grow() (cell Address) {
	Inline(func() {
		if l.Len == l.capacity {
			l.resize(l.Len, max(2*l.capacity, minCapacity))
		}
		cell = l.At(uint32(l.Len))
		l.Len++
	})
	return cell
}

// Append adds a copy of the value at from.
func (l *List) Append(from Address) {
	l.Grow()
	l.Set(uint32(l.Len-1), from)
}

// Keep returns the address of a copy of the value at from.
func (a *Arena) Keep(t *Type, from Address) Address {
	if t.Size == 0 {
		return nothing()
	}
	l := a.List(t)
	l.Append(from)
	return l.At(uint32(l.Len - 1))
}

// Reset forgets the values.
func (a *Arena) Reset() {
	for _, l := range a.used {
		l.wipe(l.Len)
		l.Len = 0
	}
	a.used = a.used[:0]
}
