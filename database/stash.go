package database

import "github.com/shoal-ecs/shoal/core"

// A stash keeps copies of values for a while, in memory that it reuses.
type stash struct {
	shelves []shelf // by component id
	used    []int   // the ids of the shelves that hold something
	values  []Value
	kinds   []core.Kind
	names   []core.Key
}

type shelf struct {
	column
	count int
}

// keep returns the address of a shallow copy of one of c's values.
func (s *stash) keep(c *component, from address) address {
	if c.size == 0 {
		return addressOf(new(struct{}))
	}
	for len(s.shelves) <= c.id {
		s.shelves = append(s.shelves, shelf{})
	}
	shelf := &s.shelves[c.id]
	if shelf.count == 0 {
		s.used = append(s.used, c.id)
	}
	if shelf.count == shelf.capacity {
		// Earlier copies stay in the old memory, which their addresses keep alive.
		capacity := max(2*shelf.capacity, minCapacity)
		shelf.column = newColumn(c)
		shelf.resize(0, capacity)
	}
	to := shelf.at(uint32(shelf.count))
	shelf.count++
	shelf.copyValue(to, from)
	return to
}

// keepValues returns copies of values, good until the stash is reset. It only
// reads db.
func (s *stash) keepValues(db *DB, values []Value) []Value {
	first := len(s.values)
	for _, v := range values {
		kept := Value{term: db.own(v)}
		switch c := kept.term.component; kept.term.role {
		case sets:
			kept.data = s.keep(c, v.data)
		case setsEach:
			kept.data = c.store.cloneSlice(borrow(v.data))
		case givesKind:
			s.kinds = append(s.kinds, valueAs[core.Kind](v.data))
			kept.data = addressOf(&s.kinds[len(s.kinds)-1])
		case givesName:
			s.names = append(s.names, valueAs[core.Key](v.data))
			kept.data = addressOf(&s.names[len(s.names)-1])
		case unsets, expands:
		}
		s.values = append(s.values, kept)
	}
	return s.values[first:]
}

func (s *stash) reset() {
	for _, id := range s.used {
		shelf := &s.shelves[id]
		shelf.wipe(shelf.count)
		shelf.count = 0
	}
	s.used, s.values, s.kinds, s.names = s.used[:0], emptied(s.values), s.kinds[:0], s.names[:0]
}
