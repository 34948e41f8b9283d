package database

import "github.com/shoal-ecs/shoal/core"

// A Buffer records changes without touching the world, for a goroutine that
// works inside [DB.Share]. Each goroutine needs its own.
type Buffer struct {
	db   *DB
	list commandList
}

// NewBuffer returns an empty buffer.
func (db *DB) NewBuffer() *Buffer { return &Buffer{db: db} }

// Spawn records a [DB.Spawn]. The key is not known until it is applied.
func (b *Buffer) Spawn(values ...Value) { b.record(spawn, core.Key{}, values) }

// Edit records a [DB.Edit].
func (b *Buffer) Edit(key core.Key, values ...Value) { b.record(edit, key, values) }

// Destroy records a [DB.Destroy].
func (b *Buffer) Destroy(key core.Key) { b.record(destroy, key, nil) }

// Mark records a [Component.Mark].
func (b *Buffer) Mark(key core.Key, c AnyComponent) {
	// The mark is only for those who track the component now. Otherwise an observer, by having
	// it recorded, would pass it on to a subscriber that came later.
	if tracked := c.untyped().tracked.Load(); tracked != 0 {
		b.list.add(header{action: mark, shape: c.untyped().adder, tracked: tracked}, key)
	}
}

func (b *Buffer) record(action action, key core.Key, values []Value) {
	for _, v := range values {
		b.db.registry.own(v) // so that a bad value panics before anything is recorded
	}
	b.list.add(header{action: action, arity: int32(len(values))}, key)
	b.list.keep(b.db, values)
}

// Apply makes the recorded calls in order, as if inside a loop, and empties the
// buffer. It is for the goroutine that owns the world.
func (b *Buffer) Apply() {
	b.db.Hold()
	b.replay()
	b.db.Release()
}

func (b *Buffer) replay() {
	defer b.Reset() // also after a panic, or the calls before it would be made twice
	db := b.db
	for i := range b.list.commands {
		c := &b.list.commands[i]
		for i, key := range b.list.keysOf(c) {
			switch values := b.list.valuesOf(c, i, nil); c.action {
			case spawn:
				db.Spawn(values...)
			case edit:
				db.Edit(key, values...)
			case destroy:
				db.Destroy(key)
			default:
				component := c.shape.sole
				if key, r := db.store.Living(key); r != nil && component.store.Has(key.Slot(), r) {
					component.noteWrite(c.tracked&component.tracked.Load(), key, r)
				}
			}
		}
	}
}

// Reset forgets what was recorded.
func (b *Buffer) Reset() { b.list.reset() }
