package attributes

import (
	"fmt"
	"iter"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// An Attribute is a value of type T for each of some keys. It belongs to the goroutine that
// owns its world.
//
// The value of an entity goes when the entity is destroyed. The value of any other key stays
// until it is removed. As with a component, adding and removing are queued inside a loop or a
// callback, and reads do not see the queue.
type Attribute[T any] struct {
	table   *table
	streams [streamCount]*core.Stream[database.ValueEvent[T]]
}

// New adds an attribute to a world. Call it before the world is loaded. The name identifies the
// attribute in saves, and follows the rules of [database.Define].
//
// It fails if the name is taken, or if a T cannot be saved or copied; see package codec and [core.Cloner].
//
//go:noinline
func New[T any](db *database.DB, name string) (*Attribute[T], error) {
	a := &Attribute[T]{table: &table{db: db, name: name}}
	err := a.table.open((*T)(nil), func() error { return bind(a) })
	if err != nil {
		return nil, fmt.Errorf("attributes: cannot add %.128q: %w", name, err)
	}
	return a, nil
}

// Name returns the attribute's name.
func (a *Attribute[T]) Name() string { return a.table.name }

// Count returns how many keys have the attribute.
func (a *Attribute[T]) Count() int { return len(a.table.entries) }

// Has reports whether a key has the attribute.
func (a *Attribute[T]) Has(key core.Key) bool { return a.table.read(key) != nil }

// Get returns a shallow copy of a key's value.
func (a *Attribute[T]) Get(key core.Key) (value T, ok bool) {
	if cell, ok := a.table.read(key).(*T); ok {
		return *cell, true
	}
	return value, false
}

// Ref returns a pointer to a key's value, and counts as writing to it. The pointer is good until
// the next structural change or settling.
func (a *Attribute[T]) Ref(key core.Key) (*T, bool) {
	cell, ok := a.table.ref(key).(*T)
	return cell, ok
}

// Set gives a key a value. It reports false for a key that is no object, for an entity that is
// [database.DB.Doomed], and for a dead key of the kind [core.Entity]. Keys of other kinds need
// not be entities, so it cannot tell whether one of those is dead.
func (a *Attribute[T]) Set(key core.Key, value T) bool {
	cell := a.table.takeCell()
	*cell.(*T) = value
	return a.table.write(request{key: key, cell: cell})
}

// Update has fn change a key's value, starting from the zero value if there is none. Unlike a
// Get and a Set, it gives the same result inside a loop as outside. It reports what Set would.
func (a *Attribute[T]) Update(key core.Key, fn func(*T)) bool {
	return a.table.update(key, fn, fn == nil)
}

// Remove takes the attribute from a key. It reports false if the key neither has it nor may be
// about to get it.
func (a *Attribute[T]) Remove(key core.Key) bool { return a.table.remove(key) }

// All yields the keys in order, with shallow copies of their values. It is a loop, so structural
// changes are queued until it ends.
func (a *Attribute[T]) All() iter.Seq2[core.Key, T] {
	return func(yield func(core.Key, T) bool) {
		a.table.visit(func(key core.Key, cell any) bool { return yield(key, *cell.(*T)) })
	}
}

// Added returns the stream of values that keys have been given. Like the other methods that return
// a stream, it is safe on any goroutine.
func (a *Attribute[T]) Added() *core.Stream[database.ValueEvent[T]] { return a.streams[database.Added] }

// Removing returns the stream of values that are about to be removed, alone or with their entity.
func (a *Attribute[T]) Removing() *core.Stream[database.ValueEvent[T]] {
	return a.streams[database.Removing]
}

// Removed returns the stream of values that have been removed.
func (a *Attribute[T]) Removed() *core.Stream[database.ValueEvent[T]] {
	return a.streams[database.Removed]
}

// Changed returns the stream of values that were written, once per key when the world settles.
// Adding the attribute is not a change.
func (a *Attribute[T]) Changed() *core.Stream[database.ValueEvent[T]] {
	return a.streams[database.Changed]
}

// Events returns the stream of all four types of event, in order.
func (a *Attribute[T]) Events() *core.Stream[database.ValueEvent[T]] { return a.streams[allEvents] }
