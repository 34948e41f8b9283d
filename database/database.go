package database

import (
	"fmt"
	"log/slog"
	"reflect"
	"sync"

	"github.com/shoal-ecs/shoal/core"
)

const defaultCascadeLimit = 128

// A DB is one world's entities and their components. One goroutine owns it;
// others may only observe its streams.
type DB struct {
	records []record // by slot
	free    uint32   // the slot to use next, plus one; zero if none is free
	count   int
	held    int    // the depth of loops and callbacks
	shared  uint32 // nonzero within Share; a number so that one test covers it and tracking
	hub     *core.Hub
	journal *Journal // nil unless changes are recorded

	archetypes []*Archetype // by id
	occupied   bitset       // the archetypes that have entities
	byMask     map[string]*Archetype
	selections []*Selection

	components []*component // by id
	sparse     []*component
	byType     map[reflect.Type]AnyComponent
	byName     map[string]AnyComponent
	terms      []*term // by code

	shapes       map[string]*shape
	recentShapes [64]*shape
	lastSpawned  *shape

	identities
	queue queue
	notifier
	tracker
	history

	locals sync.Map // by reflect.Type
	config
}

type config struct {
	log          *slog.Logger
	onError      func(error)
	cascadeLimit int
}

// An Option configures [New].
type Option func(*config)

// Logger sets where the world logs. The default is [slog.Default].
func Logger(log *slog.Logger) Option {
	if log == nil {
		panic("database: Logger(nil): for silence, use slog.New(slog.DiscardHandler)")
	}
	return func(c *config) { c.log = log }
}

// OnError sets the handler for errors that have no caller to return to, such as
// [ErrCascade]. The default logs them.
func OnError(handle func(error)) Option { return func(c *config) { c.onError = handle } }

// CascadeLimit sets how many generations of reactions to reactions one change
// or settling may cause; see [ErrCascade]. The default is 128.
func CascadeLimit(generations int) Option {
	if generations < 1 {
		panic(fmt.Sprintf("database: CascadeLimit(%d): the limit must be at least 1", generations))
	}
	return func(c *config) { c.cascadeLimit = generations }
}

// New returns an empty world.
func New(options ...Option) *DB {
	db := &DB{
		config:   config{log: slog.Default(), cascadeLimit: defaultCascadeLimit},
		occupied: bitset{0},
		terms:    []*term{kindTerm, nameTerm},
	}
	for _, option := range options {
		option(&db.config)
	}
	db.hub = core.NewHub(db.log)
	db.hub.Revise()                        // so that a cache of revision zero is out of date
	db.archetypes = []*Archetype{{db: db}} // nowhere
	db.kinds = []core.Kind{core.Entity()}
	db.entities = newEventSources[Event](db, "entity")
	db.events = newPlannedSource[AnyEvent](db, "world events")
	return db
}

// Hub returns what the world's streams share. Any goroutine may call it.
func (db *DB) Hub() *core.Hub { return db.hub }

// Close completes the world's observers and waits for their goroutines. A world
// that nobody observes need not be closed.
func (db *DB) Close() { db.hub.Close() }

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
	t := reflect.TypeFor[T]()
	local, ok := db.locals.Load(t)
	if !ok {
		local, _ = db.locals.LoadOrStore(t, create(db))
	}
	return local.(*T)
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
