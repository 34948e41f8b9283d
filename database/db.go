package database

import (
	"reflect"
	"sync"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/grow"
	"github.com/shoal-ecs/shoal/database/internal/storage"
	"github.com/shoal-ecs/shoal/database/internal/undo"
)

// A DB is one world's entities and their components. One goroutine owns it;
// others may only observe its streams.
type DB struct {
	store storage.Store // the entities and their values
	frame               // what kind of code is running
	mode  mode          // nonzero if no call may take a fast path
	hub   *core.Hub     // what the world's streams share
	undo  *undo.Log     // nil unless a Journal is open

	archetypes archetypes // the sets of components that entities have had
	registry   registry   // the components, prefabs and kinds
	shapes     shapes     // the lists of values that spawns and edits have used

	queue    queue    // the structural changes that wait for a loop or a callback to end
	notifier notifier // who hears of structural changes
	tracker  tracker  // the writes that have yet to be delivered as "changed"
	agenda   agenda   // the jobs and tasks that wait for the world to settle
	history  history  // the journals, the states, and who hears of restores and rewinds
	guard    guard    // the calls of Guard that are under way
	debugger debugger // what Debug needs

	slotReaders []*SlotReader // the open ones

	locals locals // see Local
	config
}

// New returns an empty world.
func New(options ...Option) *DB {
	db := &DB{config: newConfig(options)}
	if db.debug {
		db.mode = debugging
	}
	if db.growAhead {
		db.store.Pool = new(grow.Pool)
	}
	db.hub = core.NewHub(db.log)
	db.hub.Revise() // so that a cache of revision zero is out of date
	db.hub.SetProtector(db.protectSubscriber)
	db.archetypes.all = []*Archetype{{db: db}}
	db.store.Init(&db.archetypes.all[0].table)
	db.store.OnUnpin = func() { db.tracker.unpin(&db.store) }
	db.store.OnVacate = func(table *storage.Table, row uint32) { db.tracker.vacate(&db.store, table, row) }
	db.registry.terms, db.registry.kinds = firstTerms, firstKinds
	db.queue.init()
	return db
}

// Hub returns what the world's streams share. Any goroutine may call it.
func (db *DB) Hub() *core.Hub { return db.hub }

// Close completes the world's observers and waits for their goroutines. A world
// that nobody observes need not be closed.
func (db *DB) Close() {
	db.hub.Close()
	db.store.Pool.Wait()
}

// Report passes err to the world's error handler.
func (db *DB) Report(err error) {
	if db.onError == nil {
		db.log.Error("world error", "error", err)
		return
	}
	db.onError(err)
}

// Local returns the world's one T, which create makes on first use. It is how a
// plugin keeps state per world, under an unexported type, with no globals. To have
// that saved and rewound, see [DB.AddState].
//
// Any goroutine may call it if create does not touch the world. Of the results of
// calls that overlap, one is kept.
func Local[T any](db *DB, create func(*DB) *T) *T {
	local := db.locals.get((*T)(nil))
	if local == nil {
		local = db.locals.keep(create(db))
	}
	return local.(*T)
}

// locals holds one pointer of each type. It is no sync.Map, because every package that mentions
// a DB would then compile a hundred generic functions of that again.
type locals struct {
	mu     sync.RWMutex
	byType map[reflect.Type]any
}

// get returns the pointer that has the type of the given one, or nil.
func (l *locals) get(pointer any) any {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.byType[reflect.TypeOf(pointer)]
}

// keep stores a pointer, unless one of its type came first, and returns the one that is kept.
func (l *locals) keep(pointer any) any {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := reflect.TypeOf(pointer)
	if l.byType[t] == nil {
		put(&l.byType, t, pointer)
	}
	return l.byType[t]
}

// put stores in a map that is made on first use, which keeps New cheap.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// emptied returns s with no elements and nothing for the collector to keep.
func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}
