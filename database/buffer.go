package database

import "github.com/shoal-ecs/shoal/core"

// A Buffer records changes without touching the world, for a goroutine that
// works inside [DB.Share]. Each goroutine needs its own.
type Buffer struct {
	db       *DB
	recorded []recording
	stash    stash
}

type recording struct {
	action action
	key    core.Key
	values []Value
	marked *component // if set, the recording is a Mark
	// The audiences when the mark was made. Otherwise an observer, by having it
	// recorded, would pass it on to a subscriber that came later.
	tracked uint32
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
	if tracked := c.untyped().tracked.Load(); tracked != 0 {
		b.recorded = append(b.recorded, recording{key: key, marked: c.untyped(), tracked: tracked})
	}
}

func (b *Buffer) record(action action, key core.Key, values []Value) {
	b.recorded = append(b.recorded, recording{action: action, key: key, values: b.stash.keepValues(b.db, values)})
}

// Apply makes the recorded calls in order, as if inside a loop, and empties the
// buffer. It is for the goroutine that owns the world.
func (b *Buffer) Apply() {
	db := b.db
	db.Hold()
	for _, r := range b.recorded {
		switch {
		case r.marked != nil:
			if key, at := db.living(r.key); at != nil && r.marked.presentAt(key, at) {
				r.marked.touchFor(r.tracked&r.marked.tracked.Load(), []core.Key{key})
			}
		case r.action == spawn:
			db.Spawn(r.values...)
		case r.action == edit:
			db.Edit(r.key, r.values...)
		default:
			db.Destroy(r.key)
		}
	}
	b.Reset()
	db.Release()
}

// Reset forgets what was recorded.
func (b *Buffer) Reset() {
	b.recorded = emptied(b.recorded)
	b.stash.reset()
}
