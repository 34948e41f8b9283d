package database

import (
	"errors"
	"fmt"

	"github.com/shoal-ecs/shoal/core"
)

// A Parcel is copies of some entities on their way to another world. It shares
// nothing with the world that it came from, so any goroutine may hold it.
type Parcel struct{ entities []packed }

type packed struct {
	key, name core.Key
	values    []unpacker
}

// An unpacker returns a packed value as a component of db, with keys replaced.
type unpacker func(db *DB, replace func(core.Key) core.Key) Value

// Export copies entities into a parcel, and leaves them as they are.
//
// Keys within their components are remapped, as [core.Remapper] describes. One
// that points within the parcel will point at the arrival. One that points
// elsewhere becomes its entity's name or, if there is none, zero.
func (db *DB) Export(keys ...core.Key) (*Parcel, error) {
	parcel, inside := new(Parcel), map[core.Key]bool{}
	for _, given := range keys {
		key, r := db.living(given)
		if r == nil {
			return nil, fmt.Errorf("database: cannot export %v: there is no such entity", given)
		}
		if !inside[key] {
			inside[key] = true
			parcel.entities = append(parcel.entities, packed{key: key, name: db.nameOf[key]})
		}
	}
	replace := func(key core.Key) core.Key {
		if key.IsForged() || inside[key] {
			return key
		}
		return db.nameOf[key]
	}
	for i := range parcel.entities {
		entity := &parcel.entities[i]
		for _, c := range db.ComponentsOf(entity.key) {
			value, err := c.untyped().pack(entity.key, replace)
			if err != nil {
				return nil, fmt.Errorf("database: cannot export %v: %w", entity.key, err)
			}
			entity.values = append(entity.values, value)
		}
	}
	return parcel, nil
}

func remapperOf[T any]() (func(address, func(core.Key) core.Key), error) {
	remap, err := core.Remapper[T]()
	if remap == nil {
		return nil, err
	}
	return func(p address, replace func(core.Key) core.Key) { remap((*T)(p), replace) }, nil
}

func (c *component) pack(key core.Key, replace func(core.Key) core.Key) (unpacker, error) {
	remap, err := c.remapper()
	if err = errors.Join(c.aliases, err); err != nil {
		return nil, err
	}
	translate := func(from address, replace func(core.Key) core.Key) address {
		to, _ := c.duplicate(from)
		if remap != nil {
			remap(to, replace)
		}
		return to
	}
	value := translate(c.find(key, false), replace)
	return func(db *DB, replace func(core.Key) core.Key) Value {
		var options []ComponentOption
		if c.sparse != nil && db.byType[c.goType] == nil {
			options = append(options, Sparse())
		}
		return Value{c.handle.registerIn(db, options...).untyped().set, translate(value, replace)}
	}, nil
}

// Import spawns a parcel's entities, with their kinds and names, and returns
// their new keys in the order they were exported. Their events are [Arrived].
// It registers the components that the world lacks. If a name is taken, it fails
// and spawns nothing.
func (db *DB) Import(parcel *Parcel) ([]core.Key, error) {
	db.mustOwn()
	for _, entity := range parcel.entities {
		if !entity.name.IsZero() && !db.available(entity.name) {
			return nil, fmt.Errorf("database: cannot import %v: an entity here has that name", entity.name)
		}
	}
	keys, arrivals := make([]core.Key, len(parcel.entities)), map[core.Key]core.Key{}
	for i, entity := range parcel.entities {
		keys[i] = db.reserveKey(entity.key.KindNumber(), entity.name)
		arrivals[entity.key] = keys[i]
	}
	replace := func(key core.Key) core.Key {
		if key.IsForged() {
			return key
		}
		return arrivals[key]
	}
	db.Hold()
	db.WithOrigin(Arrived, func() {
		for i, entity := range parcel.entities {
			values := make([]Value, len(entity.values))
			for j, unpack := range entity.values {
				values[j] = unpack(db, replace)
			}
			db.enqueue(change{action: spawn, key: keys[i], name: entity.name, shape: db.shape(values)}, values)
		}
	})
	db.Release()
	return keys, nil
}
