package replication

import (
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Received returns a mirrored entity's component as the server last sent it, whatever the program
// has written to the mirror since. It reports false if the server's entity has none for this client.
// It is for the goroutine that owns the mirror, and panics unless the schema has the component.
func Received[T any](c *Client, component *database.Component[T], key core.Key) (value T, ok bool) {
	ok = c.mirror.loadReceived(component, key, &value)
	return value, ok
}

// Rounded returns a value with its floats as they would arrive from the server, which may have given
// them a precision. Compare that with [Received] to check a prediction. It is
// for the goroutine that owns the mirror, and panics as Received does.
func Rounded[T any](c *Client, component *database.Component[T], value T) T {
	c.mirror.round(component, &value)
	return value
}

func (m *mirror) columnOf(component database.AnyComponent) int {
	n := slices.IndexFunc(m.columns, func(c column) bool { return c.handle == component })
	if n < 0 {
		panic(fmt.Sprintf("replication: %s is not a component of this client's mirror and schema: list it, and register it in the mirror", component.Name()))
	}
	return n
}

func (m *mirror) loadReceived(component database.AnyComponent, key core.Key, pointer any) bool {
	n := m.columnOf(component)
	key, _ = m.db.Resolve(key)
	i := m.replica(m.number(key))
	if i == nil {
		return false
	}
	fields, ok := i.received.get(n)
	if ok {
		c := &m.columns[n]
		m.received = c.read(&reader{key: m.keyOf}, opNone, fields, m.received[:0])
		variable(pointer).Set(c.value)
	}
	return ok
}

func (m *mirror) round(component database.AnyComponent, pointer any) {
	c := &m.columns[m.columnOf(component)]
	if c.steps == nil {
		return
	}
	c.value.Set(variable(pointer))
	w := writer{data: m.received[:0], number: core.Key.Bits, steps: c.steps}
	r := reader{key: core.KeyFromBits, steps: c.steps}
	for _, f := range c.fields {
		if f.floats != 0 {
			w.data = w.data[:0]
			f.encode(&w, f.value)
			f.value.SetZero()
			r.data = w.data
			f.decode(&r, f.value)
		}
	}
	m.received = w.data
	variable(pointer).Set(c.value)
}
