package database

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// A Parcel is copies of some entities on their way to another world, as plain data.
// It shares nothing with the world that it came from, so any goroutine may hold it.
type Parcel struct {
	// Tables has the entities in order, under the keys that they had. Sparse
	// components are columns like any other.
	Tables []Table
	// Names lists the forged keys that are bound to them.
	Names []Binding
}

// Export copies entities into a parcel, and leaves them as they are.
//
// Keys within their components are remapped, as [core.Remapper] describes. One
// that points within the parcel will point at the arrival. One that points
// elsewhere becomes its entity's name or, if there is none, zero.
func (db *DB) Export(keys []core.Key, options ...CopyOption) (*Parcel, error) {
	parcel, inside, skip := new(Parcel), map[core.Key]bool{}, skipper(options)
	for _, given := range keys {
		key, r := db.living(given)
		if r == nil {
			return nil, fmt.Errorf("database: cannot export %v: there is no such entity", given)
		}
		if !inside[key] {
			inside[key] = true
			parcel.list(db, key, skip)
		}
	}
	replace := func(key core.Key) core.Key {
		if key.IsForged() || inside[key] {
			return key
		}
		return db.nameOf[key]
	}
	for _, t := range parcel.Tables {
		for i, column := range t.Columns {
			c := column.Component.untyped()
			translate, err := c.translator()
			if err != nil {
				return nil, fmt.Errorf("database: cannot export %v: %w", t.Keys[0], err)
			}
			values := c.store.allocate(len(t.Keys))
			for row, key := range t.Keys {
				c.store.copy(offset(values, row, c.size), translate(c.find(key, false), replace), 1)
			}
			t.Columns[i].Values = c.store.wrap(values, len(t.Keys))
		}
	}
	return parcel, nil
}

// list adds an entity without its values, to the last table if that has the same
// components.
func (p *Parcel) list(db *DB, key core.Key, skip func(AnyComponent) bool) {
	var columns []Column
	for _, c := range db.ComponentsOf(key) {
		if !skip(c) {
			columns = append(columns, Column{Component: c})
		}
	}
	if len(p.Tables) == 0 || !slices.Equal(p.Tables[len(p.Tables)-1].Columns, columns) {
		p.Tables = append(p.Tables, Table{Columns: columns})
	}
	last := &p.Tables[len(p.Tables)-1]
	last.Keys = append(last.Keys, key)
	if name, ok := db.nameOf[key]; ok {
		p.Names = append(p.Names, Binding{name, key})
	}
}

// A translation returns a clone of a value, with its keys replaced.
type translation func(from address, replace func(core.Key) core.Key) address

func remapperOf[T any]() (func(address, func(core.Key) core.Key), error) {
	remap, err := core.Remapper[T]()
	if remap == nil {
		return nil, err
	}
	return func(p address, replace func(core.Key) core.Key) { remap((*T)(p), replace) }, nil
}

func (c *component) translator() (translation, error) {
	remap, err := c.remapper()
	return func(from address, replace func(core.Key) core.Key) address {
		to, _ := c.duplicate(from)
		if remap != nil {
			remap(to, replace)
		}
		return to
	}, errors.Join(c.aliases, err)
}

// Import spawns a parcel's entities, with their kinds and names, and returns their
// new keys in the parcel's order. Their events are [Arrived]. It registers the
// components that the world lacks. If a name is taken, or the parcel is not
// consistent, it fails and spawns nothing.
func (db *DB) Import(parcel *Parcel) ([]core.Key, error) {
	db.mustOwn()
	names, namesErr := db.namesIn(parcel)
	sources, err := db.sourcesOf(parcel)
	if err = cmp.Or(namesErr, err); err != nil {
		return nil, fmt.Errorf("database: cannot import: %w", err)
	}
	keys, arrivals := make([]core.Key, 0, len(names)), make(map[core.Key]core.Key, len(names))
	for _, t := range parcel.Tables {
		for _, key := range t.Keys {
			arrivals[key] = db.reserveKey(key.KindNumber(), names[key])
			keys = append(keys, arrivals[key])
		}
	}
	replace := func(key core.Key) core.Key {
		if key.IsForged() {
			return key
		}
		return arrivals[key]
	}
	db.Hold()
	db.WithOrigin(Arrived, func() {
		for i, t := range parcel.Tables {
			for row, key := range t.Keys {
				values := make([]Value, len(sources[i]))
				for j, s := range sources[i] {
					values[j] = Value{s.set, s.translate(offset(s.first, row, s.size), replace)}
				}
				db.enqueue(change{action: spawn, key: arrivals[key], name: names[key], shape: db.shape(values)}, values)
			}
		}
	})
	db.Release()
	return keys, nil
}

// namesIn returns the name, or zero, of each of a parcel's entities.
func (db *DB) namesIn(parcel *Parcel) (map[core.Key]core.Key, error) {
	names, used := map[core.Key]core.Key{}, map[core.Key]bool{}
	for _, t := range parcel.Tables {
		for _, key := range t.Keys {
			if _, twice := names[key]; twice || key.IsForged() || key.KindNumber() == 0 {
				return nil, fmt.Errorf("%v is listed twice, or is not the allocated key of an object", key)
			}
			names[key] = core.Key{}
		}
	}
	for _, b := range parcel.Names {
		switch name, listed := names[b.Key]; {
		case !listed || !name.IsZero() || !suits(b.Name, b.Key) || used[b.Name]:
			return nil, fmt.Errorf("%v must be a forged key, and the only name of one listed entity of its kind", b.Name)
		case !db.available(b.Name):
			return nil, fmt.Errorf("an entity here has the name %v", b.Name)
		}
		names[b.Key], used[b.Name] = b.Name, true
	}
	return names, nil
}

// A source is a parcel's column, as a component of the world that imports it.
type source struct {
	*component
	first     address
	translate translation
}

func (db *DB) sourcesOf(parcel *Parcel) ([][]source, error) {
	sources := make([][]source, len(parcel.Tables))
	for i, t := range parcel.Tables {
		for _, column := range t.Columns {
			if column.Component == nil {
				return nil, errors.New("a column has no component")
			}
			var options []ComponentOption
			if column.Component.IsSparse() && db.byType[column.Component.Type()] == nil {
				options = append(options, Sparse())
			}
			c := column.Component.registerIn(db, options...).untyped()
			translate, err := c.translator()
			if err != nil {
				return nil, err
			}
			first, err := c.valuesIn(column, len(t.Keys))
			if err != nil {
				return nil, err
			}
			if first == nil {
				first = c.store.allocate(len(t.Keys))
			}
			sources[i] = append(sources[i], source{c, first, translate})
		}
	}
	return sources, nil
}
