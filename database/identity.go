package database

import (
	"errors"
	"fmt"

	"github.com/shoal-ecs/shoal/core"
)

// identities holds the world's kinds, and the bindings of forged keys.
type identities struct {
	kinds  []core.Kind
	names  map[core.Key]core.Key // forged to allocated
	nameOf map[core.Key]core.Key // allocated to forged
	claims map[core.Key]core.Key // forged to allocated, for queued spawns
}

// Declare tells the world of kinds, and returns an error if one has the number
// of another. Spawning declares a kind too, but can only panic at a clash.
func (db *DB) Declare(kinds ...core.Kind) error {
	for _, kind := range kinds {
		if kind.Number() == 0 {
			return errors.New("database: the zero Kind is not an object: make one with core.NewKind")
		}
		switch known, ok := db.Kind(kind.Number()); {
		case !ok:
			db.kinds = append(db.kinds, kind)
		case known != kind:
			return fmt.Errorf("database: kinds %q and %q both have number %d: renumber one", known, kind, kind.Number())
		}
	}
	return nil
}

// Kind returns the declared kind with the given number.
func (db *DB) Kind(number uint8) (core.Kind, bool) {
	for _, kind := range db.kinds {
		if kind.Number() == number {
			return kind, true
		}
	}
	return core.Kind{}, false
}

// Resolve returns the allocated key of the living entity that key stands for. A
// name is never == to that, so resolve it before comparing it or keeping it in a map.
func (db *DB) Resolve(key core.Key) (core.Key, bool) {
	key, r := db.living(key)
	return key, r != nil
}

// NameOf returns the forged key that is bound to an entity.
func (db *DB) NameOf(key core.Key) (core.Key, bool) {
	key, _ = db.living(key)
	name, ok := db.nameOf[key]
	return name, ok
}

// Bind makes the forged key name stand for a living entity, at once and until
// the entity is destroyed. It reports false if name is taken or is not a forged
// key of the entity's kind, or if the entity is absent or has a name already. To
// name an entity as it is spawned, use [Named].
func (db *DB) Bind(name, key core.Key) bool {
	db.mustOwn()
	key, r := db.living(key)
	if r == nil || r.flags&named != 0 || !suits(name, key) || !db.claimant(name).IsZero() {
		return false
	}
	db.bind(name, key, r)
	return true
}

func isName(key core.Key) bool { return key.IsForged() && key.KindNumber() != 0 }

// suits reports whether name can stand for key. With another kind, a typed key would
// reach an entity of the wrong one.
func suits(name, key core.Key) bool { return isName(name) && name.KindNumber() == key.KindNumber() }

// claimant returns whom name will stand for once the queued spawns are applied.
func (db *DB) claimant(name core.Key) core.Key {
	if key, ok := db.claims[name]; ok {
		return key
	}
	return db.names[name]
}

// available reports whether a spawn, in its turn, could take name.
func (db *DB) available(name core.Key) bool {
	_, holder := db.writable(name)
	return isName(name) && (holder == nil || holder.flags&doomed != 0)
}

func (db *DB) bind(name, key core.Key, r *record) {
	db.link(name, key, r)
	if db.claims[name] == key {
		delete(db.claims, name)
	}
	if db.journal != nil {
		db.journal.add(entry{what: entryBound, key: key, name: name})
	}
}

func (db *DB) link(name, key core.Key, r *record) {
	put(&db.names, name, key)
	put(&db.nameOf, key, name)
	r.flags |= named
}

func (db *DB) unbind(key core.Key) {
	delete(db.names, db.nameOf[key])
	delete(db.nameOf, key)
}

// identify returns the kind and name that a spawn's values ask for, given
// the kind that it would have otherwise.
func (db *DB) identify(s *shape, kind uint8, values []Value) (uint8, core.Key) {
	var name core.Key
	if s.name != nil {
		name = valueAs[core.Key](s.name.from(values))
		kind = name.KindNumber()
	}
	if s.kind != nil {
		asked := valueAs[core.Kind](s.kind.from(values))
		if err := db.Declare(asked); err != nil {
			panic(err)
		}
		if s.name != nil && isName(name) && kind != asked.Number() {
			panic(fmt.Sprintf("database: an entity of kind %q cannot be named %v: forge its name from its own kind", asked, name))
		}
		kind = asked.Number()
	}
	return kind, name
}
