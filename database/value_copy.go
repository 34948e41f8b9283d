package database

// Values are copied for two reasons. A change that is queued needs copies that outlive the
// call. And a prefab, a bulk change or a merge needs the user's Clone and MergeValue methods.
// Those run at the call, before anything has changed, so a queued call gives the same result
// as a direct one, and a panic in them leaves nothing half done.

import (
	"reflect"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// A valueList holds copies of Values until it is reset, in memory that it then reuses.
type valueList struct {
	values []Value
	arena  storage.Arena
	kinds  []core.Kind
	names  []core.Key
}

// keep appends shallow copies of values. It only reads db.
func (l *valueList) keep(db *DB, values []Value) {
	for _, v := range values {
		kept := Value{term: db.registry.own(v)}
		switch c := kept.term.component; kept.term.role {
		case sets:
			kept.data = l.arena.Keep(&c.store, v.data)
		case setsEach:
			from, n := storage.Elements(storage.Borrow(v.data))
			to := c.store.Allocate(n)
			c.store.Copy(to, from, n)
			kept.data = storage.NewSlice(to, n)
		case givesKind:
			l.kinds = append(l.kinds, *(*core.Kind)(v.data))
			kept.data = storage.Address(&l.kinds[len(l.kinds)-1])
		case givesName:
			l.names = append(l.names, *(*core.Key)(v.data))
			kept.data = storage.Address(&l.names[len(l.names)-1])
		case unsets, expands:
		}
		l.values = append(l.values, kept)
	}
}

func (l *valueList) reset() {
	l.arena.Reset()
	l.values, l.kinds, l.names = emptied(l.values), l.kinds[:0], l.names[:0]
}

// takeCopies returns an empty list for one call. Calls nest, so there may be several.
func (db *DB) takeCopies() *valueList {
	spare := db.shapes.spareCopies
	if len(spare) == 0 {
		return new(valueList)
	}
	db.shapes.spareCopies = spare[:len(spare)-1]
	return spare[len(spare)-1]
}

func (db *DB) returnCopies(l *valueList) {
	l.reset()
	db.shapes.spareCopies = append(db.shapes.spareCopies, l)
}

// alone is the count of entities in a change that is not a bulk change.
const alone = -1

// resolve does all the merging and cloning that giving values to n entities needs. It returns
// values that only have to be copied, in the empty list l, and their shape. The kind is left out.
func (l *valueList) resolve(db *DB, s *shape, values []Value, n int) (*shape, []Value) {
	db.unmarked(func() {
		for i := range s.writes {
			l.resolveWrite(db, &s.writes[i], values, n)
		}
	})
	for _, c := range s.removes {
		l.values = append(l.values, c.public().Without())
	}
	if s.name != nil {
		l.keep(db, []Value{Named(s.nameIn(values))})
	}
	return db.shape(l.values), l.values
}

func (l *valueList) resolveWrite(db *DB, w *write, values []Value, n int) {
	c := w.component
	switch from := w.merged(values); {
	case w.each:
		l.keep(db, []Value{{c.setEach, from}})
	case c.store.Clone != nil && n != alone:
		clones := c.store.Allocate(n)
		if n > 0 {
			c.store.Fill(clones, storage.Borrow(from), n)
		}
		c.store.Detach(clones, n)
		l.values = append(l.values, Value{c.setEach, storage.NewSlice(clones, n)})
	default:
		kept := l.arena.Keep(&c.store, from)
		if w.fixed != nil {
			c.store.Detach(kept, 1)
		}
		l.values = append(l.values, Value{c.set, kept})
	}
}

// duplicate returns a copy of a value that shares nothing mutable with it.
func (c *component) duplicate(from storage.Address) (storage.Address, error) {
	if c.aliases != nil {
		return nil, c.aliases
	}
	to := c.store.Allocate(1)
	c.store.Copy(to, storage.Borrow(from), 1)
	c.store.Detach(to, 1)
	return to, nil
}

// mergeMethod returns t's method MergeValue, if it has one of the form that [Value] asks.
func mergeMethod(t reflect.Type) (method reflect.Value, ok bool) {
	m, ok := t.MethodByName("MergeValue")
	if !ok || t.Kind() == reflect.Interface || m.Type != reflect.FuncOf([]reflect.Type{t, t}, []reflect.Type{t}, false) {
		return method, false
	}
	return m.Func, true
}

// mergesWith reports whether w is merged with an earlier write, rather than replacing it.
func (w *write) mergesWith(earlier write) bool {
	if w.component != earlier.component || w.each || earlier.each || w.fixed != nil || earlier.fixed != nil {
		return false
	}
	_, ok := mergeMethod(w.component.goType)
	return ok
}

// merged returns w's value, merged in new memory into those before it if there are any.
func (w *write) merged(values []Value) storage.Address {
	if w.earlier == nil {
		return w.from(values)
	}
	c := w.component
	both := c.store.Allocate(2)
	first, second := reflect.NewAt(c.goType, both).Elem(), c.store.Offset(both, 1)
	c.store.Copy(both, storage.Borrow(w.earlier.merged(values)), 1)
	c.store.Copy(second, storage.Borrow(w.from(values)), 1)
	merge, _ := mergeMethod(c.goType)
	first.Set(merge.Call([]reflect.Value{first, reflect.NewAt(c.goType, second).Elem()})[0])
	return both
}
