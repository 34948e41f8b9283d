package database

import "reflect"

// merger returns t's method MergeValue, if it has one of the form that [Value] asks.
func merger(t reflect.Type) (method reflect.Value, ok bool) {
	m, ok := t.MethodByName("MergeValue")
	if !ok || t.Kind() == reflect.Interface || m.Type != reflect.FuncOf([]reflect.Type{t, t}, []reflect.Type{t}, false) {
		return method, false
	}
	return m.Func, true
}

// follows reports whether w is merged with an earlier write, rather than replacing it.
func (w *write) follows(earlier write) bool {
	if w.component != earlier.component || w.each || earlier.each || w.fixed != nil || earlier.fixed != nil {
		return false
	}
	_, ok := merger(w.component.goType)
	return ok
}

// merged returns new memory with w's value merged into those before it.
func (w *write) merged(values []Value) address {
	c := w.component
	both := c.store.allocate(2)
	first, second := reflect.NewAt(c.goType, both).Elem(), offset(both, 1, c.size)
	c.store.copy(both, borrow(w.earlier.from(values)), 1)
	c.store.copy(second, borrow(values[w.argument].data), 1)
	merge, _ := merger(c.goType)
	first.Set(merge.Call([]reflect.Value{first, reflect.NewAt(c.goType, second).Elem()})[0])
	return both
}
