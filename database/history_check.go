package database

// Images and parcels may come from a file or from the network. This file checks them in full
// before anything has changed.

import (
	"errors"
	"fmt"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// check returns an error unless the table's keys are allocated ones, and it has each component
// once, with a value for each key. It also passes each component to allow, and then the keys to list.
func (t Table) check(allow func(*component) error, list func([]core.Key) error) error {
	seen := make(map[*component]bool, len(t.Columns))
	for _, column := range t.Columns {
		if column.Component == nil {
			return errors.New("a column's component is nil")
		}
		c := column.Component.untyped()
		if err := allow(c); err != nil {
			return err
		}
		if seen[c] {
			return fmt.Errorf("%s is in a table twice", c.name)
		}
		seen[c] = true
		if _, n, ok := c.store.Unwrap(column.Values); column.Values != nil && (!ok || n != len(t.Keys)) {
			return fmt.Errorf("the column of %s must be a []%v of length %d", c.name, c.goType, len(t.Keys))
		}
	}
	for _, key := range t.Keys {
		if key.IsForged() || key.KindNumber() == 0 {
			return fmt.Errorf("%v is not the allocated key of an object", key)
		}
	}
	return list(t.Keys)
}

// checkNames returns each named entity's name. It fails unless each name suits an entity that is
// listed, and neither is bound twice.
func checkNames(bindings []Binding, isListed func(core.Key) bool) (map[core.Key]core.Key, error) {
	names, used := make(map[core.Key]core.Key, len(bindings)), make(map[core.Key]bool, len(bindings))
	for _, b := range bindings {
		switch _, named := names[b.Key]; {
		case !slots.Suits(b.Name, b.Key):
			return nil, fmt.Errorf("%v is not a forged key of its entity's kind: a name stands only for an entity of its kind", b.Name)
		case used[b.Name] || named:
			return nil, fmt.Errorf("%v is bound twice, or %v has two names", b.Name, b.Key)
		case !isListed(b.Key):
			return nil, fmt.Errorf("%v is bound to %v, but there is no such entity", b.Name, b.Key)
		}
		names[b.Key], used[b.Name] = b.Name, true
	}
	return names, nil
}

// check returns each named entity's name, or an error unless db can import the parcel.
func (p *Parcel) check(db *DB) (map[core.Key]core.Key, error) {
	if err := p.home.check(db); err != nil {
		return nil, err
	}
	listed, defined := map[core.Key]bool{}, map[string]*component{}
	for _, t := range p.Tables {
		err := t.check(func(c *component) error {
			if other := defined[c.name]; c.defined && other != nil && other != c {
				return fmt.Errorf("the parcel has two components that are defined as %s", c.name)
			} else if c.defined {
				defined[c.name] = c
			}
			_, err := c.translator()
			return errors.Join(err, db.registry.checkAdoption(c))
		}, func(keys []core.Key) error {
			for _, key := range keys {
				if listed[key] {
					return fmt.Errorf("%v is listed twice", key)
				}
				listed[key] = true
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	names, err := checkNames(p.Names, func(key core.Key) bool { return listed[key] })
	for i := 0; err == nil && i < len(p.Names); i++ {
		if name := p.Names[i].Name; !db.store.Available(name) {
			err = fmt.Errorf("an entity here has the name %v", name)
		}
	}
	return names, err
}

// An imageCheck is the slots that have been found in an image so far.
type imageCheck struct {
	db     *DB
	living []core.Key // by slot
	used   storage.Bitset
}

// check returns an error unless image describes a consistent world for db.
func (image *Image) check(db *DB) error {
	count := len(image.Free) + len(image.Retired)
	for _, t := range image.Tables {
		count += len(t.Keys)
	}
	c := imageCheck{db, make([]core.Key, count), make(storage.Bitset, count/64+1)}
	for _, t := range image.Tables {
		if err := t.check(c.allow(false), c.useForEntities); err != nil {
			return err
		}
	}
	for _, free := range image.Free {
		if free.Generation > slots.GenerationMask {
			return fmt.Errorf("slot %d has generation %d, which no key can", free.Slot, free.Generation)
		}
		if err := c.use(free.Slot); err != nil {
			return err
		}
	}
	for _, slot := range image.Retired {
		if err := c.use(slot); err != nil {
			return err
		}
	}
	if err := c.checkSparse(image.Sparse); err != nil {
		return err
	}
	_, err := checkNames(image.Names, c.isLiving)
	return err
}

func (c *imageCheck) allow(sparse bool) func(*component) error {
	return func(component *component) error {
		if component.db != c.db {
			return errors.New("a column's component belongs to another world")
		}
		if component.public().IsSparse() != sparse {
			return fmt.Errorf("%s is in the wrong kind of table", component.name)
		}
		return nil
	}
}

func (c *imageCheck) use(slot uint32) error {
	if uint(slot) >= uint(len(c.living)) || c.used.Has(int(slot)) {
		return fmt.Errorf("slot %d is listed twice, or is beyond the %d that are listed", slot, len(c.living))
	}
	c.used.Add(int(slot))
	return nil
}

func (c *imageCheck) useForEntities(keys []core.Key) error {
	for _, key := range keys {
		if err := c.use(key.Slot()); err != nil {
			return err
		}
		c.living[key.Slot()] = key
	}
	return nil
}

func (c *imageCheck) isLiving(key core.Key) bool {
	return uint(key.Slot()) < uint(len(c.living)) && c.living[key.Slot()] == key
}

func (c *imageCheck) checkSparse(tables []Table) error {
	var components storage.Bitset
	for _, t := range tables {
		var holders storage.Bitset
		err := t.check(c.allow(true), func(keys []core.Key) error {
			for _, key := range keys {
				if !c.isLiving(key) || holders.Has(int(key.Slot())) {
					return fmt.Errorf("a sparse component is given to %v twice, or there is no such entity", key)
				}
				holders.Add(int(key.Slot()))
			}
			return nil
		})
		if err != nil {
			return err
		}
		if len(t.Columns) != 1 || components.Has(t.Columns[0].Component.ID()) {
			return errors.New("each sparse component must have one table, with one column")
		}
		components.Add(t.Columns[0].Component.ID())
	}
	return nil
}
