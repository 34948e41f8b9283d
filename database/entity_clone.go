package database

import (
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// CloneMany is [DB.Clone] for entities that refer to each other, as one change; see
// [DB.Together]. Within the clones' components and links, a key or a name of one of the
// originals becomes the key of its clone, as [core.Remapper] describes. Other keys stay.
//
// It returns the clone of each key, or the zero key for one that names no entity. The
// overrides are for the first entity alone, and are not remapped. If they give it a name
// that it cannot have, nothing is spawned, and all the keys are zero.
//
// It panics, and spawns nothing, if a value would alias or its keys cannot be remapped.
func (db *DB) CloneMany(keys []core.Key, overrides ...Value) []core.Key {
	db.mustOwn()
	c := cloning{db: db, clones: make(map[core.Key]core.Key, len(keys)), translations: map[*component]translation{}}
	result := make([]core.Key, len(keys))
	if len(keys) == 0 {
		return result
	}
	s := db.shape(overrides)
	s.check(overrides, 1, true)
	first, _ := db.Resolve(keys[0])
	kind, name := db.identify(s, first.KindNumber(), overrides)
	if s.name != nil && !db.store.Available(name) {
		return result
	}
	var originals []core.Key
	for i, given := range keys {
		if key, ok := db.Resolve(given); ok {
			switch {
			case i == 0:
				c.clones[key], originals = db.reserveKey(kind, name), append(originals, key)
			case c.clones[key].IsZero():
				c.clones[key], originals = db.reserveKey(key.KindNumber(), core.Key{}), append(originals, key)
			}
			result[i] = c.clones[key]
		}
	}
	spawns := make([][]Value, 0, len(originals))
	defer func() {
		for i := 0; len(spawns) != len(originals) && i < len(originals); i++ { // there has been a panic
			db.unreserveKey(c.clones[originals[i]], name)
		}
	}()
	copies := db.takeCopies()
	defer db.returnCopies(copies)
	for _, key := range originals {
		if key != first {
			spawns = append(spawns, c.values(key, nil))
			continue
		}
		values := slices.Concat(c.values(key, s), overrides)
		_, values = copies.resolve(db, db.shape(values), values, alone)
		spawns = append(spawns, values)
	}
	db.Together(func() {
		for i, values := range spawns {
			db.enqueue(spawn, db.shape(values), c.clones[originals[i]], values)
		}
	})
	return result
}

// cloning is the state of one [DB.CloneMany].
type cloning struct {
	db           *DB
	clones       map[core.Key]core.Key // by original
	translations map[*component]translation
}

// values returns remapped clones of an entity's values, except those that overrides mentions. That may be nil.
func (c *cloning) values(key core.Key, overrides *shape) (values []Value) {
	for _, handle := range c.db.ComponentsOf(key) {
		component := handle.untyped()
		if overrides != nil && overrides.mentions(component) {
			continue
		}
		translate := c.translations[component]
		if translate == nil {
			var err error
			if translate, err = component.translator(); err != nil {
				panic(fmt.Sprintf("database: cannot clone entity %v: %v", key, err))
			}
			c.translations[component] = translate
		}
		values = append(values, Value{component.set, translate(component.find(key), c.replace)})
	}
	return values
}

func (c *cloning) replace(key core.Key) core.Key {
	original, _ := c.db.Resolve(key)
	if clone, ok := c.clones[original]; ok {
		return clone
	}
	return key
}
