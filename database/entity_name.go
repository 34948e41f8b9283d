package database

import (
	"errors"
	"fmt"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
)

// Declare tells the world of kinds, and returns an error if one has the number
// of another. Spawning declares a kind too, but can only panic at a clash.
func (db *DB) Declare(kinds ...core.Kind) error {
	for _, kind := range kinds {
		if kind.Number() == 0 {
			return errors.New("database: the zero Kind is not an object: make one with core.NewKind")
		}
		switch known, ok := db.Kind(kind.Number()); {
		case !ok:
			db.registry.kinds = append(db.registry.kinds, kind)
		case known != kind:
			return fmt.Errorf("database: kinds %q and %q both have number %d: renumber one", known, kind, kind.Number())
		}
	}
	return nil
}

// Kind returns the declared kind with the given number.
func (db *DB) Kind(number uint8) (core.Kind, bool) {
	for _, kind := range db.registry.kinds {
		if kind.Number() == number {
			return kind, true
		}
	}
	return core.Kind{}, false
}

// Resolve returns the allocated key of the living entity that key stands for. A
// name is never == to that, so resolve it before comparing it or keeping it in a map.
func (db *DB) Resolve(key core.Key) (core.Key, bool) {
	key, r := db.store.Living(key)
	return key, r != nil
}

// GetOrSpawn returns the allocated key of the entity that has a name. If there is none, or
// it is [DB.Doomed], it spawns one with the name and the values, and reports true. Unlike
// [DB.Resolve], it finds an entity whose spawn is queued, so two calls inside one loop or
// callback give the same key.
//
// It returns the zero key if name is not a forged key.
func (db *DB) GetOrSpawn(name core.Key, values ...Value) (key core.Key, spawned bool) {
	if !slots.IsName(name) {
		return core.Key{}, false
	}
	if key, ok := db.Writable(name); ok {
		return key, false
	}
	db.mustOwn()
	copies := db.takeCopies()
	defer db.returnCopies(copies)
	copies.keep(db, values)
	copies.keep(db, []Value{Named(name)})
	return db.Spawn(copies.values...), true
}

// NameOf returns the forged key that is bound to an entity.
func (db *DB) NameOf(key core.Key) (core.Key, bool) {
	key, _ = db.store.Living(key)
	name := db.store.NameOf(key)
	return name, !name.IsZero()
}

// Bind makes the forged key name stand for a living entity, at once and until
// the entity is destroyed. It reports false if name is taken or is not a forged
// key of the entity's kind, or if the entity is absent or has a name already. To
// name an entity as it is spawned, use [Named].
func (db *DB) Bind(name, key core.Key) bool {
	key, bound := db.tryBind(name, key)
	if b, ok := db.locals.get((*bindings)(nil)).(*bindings); ok && bound {
		b.emitter.Publish(key)
	}
	return bound
}

// tryBind is Bind without the event. It also returns the allocated key.
func (db *DB) tryBind(name, key core.Key) (core.Key, bool) {
	if db.mode != 0 {
		defer db.enter().leave()
	}
	key, r := db.store.Living(key)
	if r == nil || r.Flags&slots.Named != 0 || !slots.Suits(name, key) || !db.store.Claimant(name).IsZero() {
		return key, false
	}
	db.bind(name, key)
	return key, true
}

// bindings is the publishing end of [DB.Bound], which is made on first use.
type bindings struct{ emitter *Emitter[core.Key] }

// Bound returns the stream of the entities that [DB.Bind] has named. No other event tells of that. A name
// otherwise comes and goes only with its entity, or in a restore or a rewind; see [DB.History].
func (db *DB) Bound() *core.Stream[core.Key] {
	return Local(db, func(db *DB) *bindings { return &bindings{NewEmitter[core.Key](db, "entity bound")} }).emitter.Stream()
}

func (db *DB) bind(name, key core.Key) {
	if db.undo != nil {
		db.undo.RecordBound(key)
	}
	db.touchSlot(key)
	db.store.Bind(name, key)
}

// bindClaimed gives an entity that is being spawned the name that it claimed, if any. The
// name is free, unless a runaway cascade or a rewind has spared its holder.
func (db *DB) bindClaimed(name, key core.Key) {
	if name.IsZero() {
		return
	}
	if db.store.Unclaim(name, key); db.store.Holder(name).IsZero() {
		db.bind(name, key)
	}
}

// identify returns the kind and name that a spawn's values ask for, given
// the kind that it would have otherwise.
func (db *DB) identify(s *shape, kind uint8, values []Value) (uint8, core.Key) {
	name := s.nameIn(values)
	if s.name != nil {
		kind = name.KindNumber()
	}
	if s.kind != nil {
		asked := *(*core.Kind)(s.kind.from(values))
		if err := db.Declare(asked); err != nil {
			panic(err)
		}
		if slots.IsName(name) && kind != asked.Number() {
			panic(fmt.Sprintf("database: an entity of kind %q cannot be named %v: forge its name from its own kind", asked, name))
		}
		kind = asked.Number()
	}
	return kind, name
}
