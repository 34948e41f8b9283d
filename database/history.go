package database

import (
	"encoding"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

type history struct {
	origin Origin
	epoch  atomic.Uint64
	states map[string]State
}

// Origin returns the origin that a change made now would have: that of the event
// being handled, or the one given to [DB.WithOrigin], or else [Live].
func (db *DB) Origin() Origin { return db.origin }

// WithOrigin calls fn, and gives origin to the events of the changes that it
// makes and of all that those cause. Work that an event caused and that was put
// off, as by [DB.AtSettle], uses it to keep that event's origin.
func (db *DB) WithOrigin(origin Origin, fn func()) {
	db.mustOwn()
	outer := db.origin
	db.origin = origin
	fn()
	db.origin = outer
}

// beginHistory is WithOrigin for a restore or a rewind.
func (db *DB) beginHistory(origin Origin, fn func()) {
	db.epoch.Add(1)
	db.WithOrigin(origin, fn)
}

// Epoch counts the restores and rewinds, each of which begins a new history. Within
// one, an allocated key never reaches a second entity; whoever keeps keys outside
// the world should drop them when the epoch changes. Any goroutine may call it.
func (db *DB) Epoch() uint64 { return db.epoch.Load() }

// A State is simulation state that a plugin keeps outside components, and that
// must be saved and rewound with them. Unmarshalling replaces it whole. Package
// codec makes one of a plain variable.
type State interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// AddState has state take part in save and rewind until remove is called. The
// name identifies it in saved worlds, and must be unique.
func (db *DB) AddState(name string, state State) (remove func(), err error) {
	if name == "" || state == nil {
		return nil, fmt.Errorf("database: cannot add state %q: it needs a name, and must not be nil", name)
	}
	if _, taken := db.states[name]; taken {
		return nil, fmt.Errorf("database: two states are named %q: rename one", name)
	}
	put(&db.states, name, state)
	return sync.OnceFunc(func() { delete(db.states, name) }), nil
}

// States yields the states that were added, in the order of their names.
func (db *DB) States() iter.Seq2[string, State] {
	return func(yield func(string, State) bool) {
		for _, name := range slices.Sorted(maps.Keys(db.states)) {
			if state, ok := db.states[name]; ok && !yield(name, state) {
				return
			}
		}
	}
}
