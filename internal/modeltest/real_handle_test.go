package modeltest

import (
	"reflect"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

// A handle is a real component whose values are seen as numbers.
type handle interface {
	untyped() database.AnyComponent
	of(value int) database.Value
	ofEach(first, n int) database.Value
	get(key core.Key) (int, bool)
	set(key core.Key, value int) bool
	ref(key core.Key, value int) bool
	update(key core.Key, fn func(old int, write func(int))) bool
	RemoveOnce(key core.Key) bool
	stream(t topic) stream
	loop(form string, options []batches.Option, visit func(key core.Key, value int, write func(int)) bool)
}

type typed[T any] struct {
	*database.Component[T]
	write func(*T, int)
	read  func(T) int
}

func (h typed[T]) untyped() database.AnyComponent { return h.Component }

func (h typed[T]) make(value int) (v T) {
	h.write(&v, value)
	return v
}

func (h typed[T]) of(value int) database.Value { return h.Of(h.make(value)) }

func (h typed[T]) ofEach(first, n int) database.Value {
	values := make([]T, n)
	for i := range values {
		values[i] = h.make(first + i)
	}
	return h.OfEach(values)
}

func (h typed[T]) get(key core.Key) (int, bool) {
	switch v, ok := h.Get(key); {
	case ok != h.Has(key):
		return torn, true
	case ok:
		return h.read(v), true
	default:
		return 0, false
	}
}

func (h typed[T]) set(key core.Key, value int) bool { return h.Set(key, h.make(value)) }

func (h typed[T]) ref(key core.Key, value int) bool {
	p, ok := h.Ref(key)
	if ok {
		h.write(p, value)
	}
	return ok
}

// update reads the zero value of T, which no write leaves unless it is of zero, as zero.
func (h typed[T]) update(key core.Key, fn func(int, func(int))) bool {
	return h.Update(key, func(p *T) {
		old := 0
		if !reflect.ValueOf(p).Elem().IsZero() {
			old = h.read(*p)
		}
		fn(old, func(value int) { h.write(p, value) })
	})
}

// subscribeRuns gives fn each entity of each run.
func (h typed[T]) subscribeRuns(fn func(event), options ...core.SubscribeOption) func() {
	return database.SubscribeRuns(h.Component, func(run database.Run[T]) {
		for i, key := range run.Keys {
			fn(event{database.Event{Key: key, Type: database.Changed, Origin: run.Origin}, noComponent, h.read(run.Values[i])})
		}
	}, options...)
}

func (h typed[T]) stream(t topic) stream {
	if t.KeysOnly {
		return plainStream(h.ChangedKeys())
	}
	s := [...]*core.Stream[database.ValueEvent[T]]{h.Events(), h.Added(), h.Removing(), h.Removed(), h.Changed()}[t.Type]
	values := streamOf(s, func(e database.ValueEvent[T]) event { return event{e.Event, noComponent, h.read(e.Value)} })
	if t.Runs {
		values.subscribe = h.subscribeRuns
	}
	return values
}

func (h typed[T]) loop(form string, options []batches.Option, visit func(core.Key, int, func(int)) bool) {
	b := batches.New1(h.Component, options...)
	yield := func(key core.Key, p *T) bool {
		return visit(key, h.read(*p), func(value int) { h.write(p, value) })
	}
	switch form {
	case "All": // gives no keys, but goes in its group's order
		keys := realGroup{Group: b.Group()}.all()
		for p := range b.All() {
			if !yield(keys[0], p) {
				break
			}
			keys = keys[1:]
		}
	case "Each": // cannot be left early
		more := true
		b.Each(func(key core.Key, p *T) { more = more && yield(key, p) })
	default:
		for chunk := range b.Chunks() {
			for i, key := range chunk.Keys() {
				if !yield(key, &chunk.Columns()[i]) {
					return
				}
			}
		}
	}
}
