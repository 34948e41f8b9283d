package snapshots

// This file carries dormant data from a load to every later save.
//
// Say a save has the component Mana for the entities a and b, and the program has no Mana. The load
// keeps both keys and the packed values. Then a is destroyed, and its slot goes to c. The next save
// lists Mana as a sparse component of b alone, and a program that has Mana reads that as it would any
// other. Keys inside the values need no care: a load keeps every key, and a stale key stays dead.

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
)

// dormant is the data as it was loaded. It never changes, so a save can read it off the loop, and an
// entity that a rewind brings back finds its values again.
type dormant struct {
	components []dormantComponent
	states     []storedState
	owners     owners
}

type dormantComponent struct {
	storedComponent
	keys   [][]byte // packed, for each table that it was in
	count  int      // of keys
	values []byte
	set    func() map[core.Key]bool // the same keys, gathered at the first call
}

// newDormant returns the items of a document that are to be kept, or nil if there are none. The
// document's tables must have been checked.
func newDormant(d *document, kept owners) (*dormant, error) {
	if len(kept) == 0 {
		return nil, nil
	}
	data, byPlace := &dormant{owners: kept}, map[int]*dormantComponent{}
	for place, stored := range d.Components {
		if _, ok := kept[item{componentSort, stored.Name}]; ok {
			byPlace[place] = &dormantComponent{storedComponent: stored}
		}
	}
	for _, t := range slices.Concat(d.Tables, d.Sparse) {
		for _, column := range t.Columns {
			if c := byPlace[column.Component]; c != nil {
				c.keys, c.count, c.values = append(c.keys, t.Keys), c.count+len(t.Keys)/keySize, append(c.values, column.Values...)
			}
		}
	}
	for _, place := range slices.Sorted(maps.Keys(byPlace)) {
		c := byPlace[place]
		if _, err := codec.Filter(c.Layout, c.values, c.count, func(int) bool { return false }); err != nil {
			return nil, corrupt("component %.100q: %w", c.Name, codec.ErrMalformed)
		}
		c.set = sync.OnceValue(func() map[core.Key]bool {
			set := make(map[core.Key]bool, c.count)
			for _, key := range readKeys(slices.Concat(c.keys...)) {
				set[key] = true
			}
			return set
		})
		data.components = append(data.components, *c)
	}
	for _, s := range d.States {
		if _, ok := kept[item{stateSort, s.Name}]; ok {
			data.states = append(data.states, s)
		}
	}
	return data, nil
}

// checkNoneOf fails if one of the entities has a dormant component. data may be nil.
func (data *dormant) checkNoneOf(db *database.DB, keys []core.Key) error {
	if data == nil {
		return nil
	}
	for _, c := range data.components {
		for _, key := range keys {
			if allocated, _ := db.Resolve(key); c.set()[allocated] {
				return fmt.Errorf("%v has the dormant component %.200q, which would be lost: start with its plugin again, or discard it with snapshots.Drop(%.200q)", key, c.Name, c.Name)
			}
		}
	}
	return nil
}

// keepDormant gives the world dormant data until its next restore, whose entities may be others with the same keys.
func (c *catalog) keepDormant(data *dormant) {
	if data == nil {
		return
	}
	p := provenanceOf(c.db)
	p.dormant = data
	var stop func()
	stop = c.db.History().Subscribe(func(e database.HistoryEvent) {
		if e.Reason == database.ByRestore && e.Step == database.HistoryChanging {
			p.dormant = nil
			stop()
		}
	})
	var names []string
	for it := range data.owners {
		names = append(names, it.name)
	}
	slices.Sort(names)
	c.log.Info("keeping data dormant", "world", c.name, "what", names[:min(len(names), mostListed)])
}

// takeDormant must follow the taking of entries and states. A file has each name once. So where the
// program has registered a dormant name since the load, the dormant data is saved only until the
// program has data of its own under that name.
func (c *capture) takeDormant(from *catalog) {
	p := provenanceOf(from.db)
	if c.dormant = nil; p.dormant == nil {
		return
	}
	replaced := func(name string, inUse bool) bool {
		if inUse {
			from.log.Warn("dormant data is replaced by something of the same name that was added after the load: add that before the load",
				"world", from.name, "what", name)
		}
		return inUse
	}
	data := *p.dormant
	data.components = slices.DeleteFunc(slices.Clone(data.components), func(d dormantComponent) bool {
		component, known := from.db.Component(d.Name)
		if known && component.Count() == 0 {
			c.entries = slices.Clone(c.entries)
			c.entries[component.ID()] = nil
		}
		return replaced(d.Name, known && c.entries[component.ID()] != nil)
	})
	data.states = slices.DeleteFunc(slices.Clone(data.states), func(d storedState) bool {
		c.states = slices.DeleteFunc(c.states, func(s storedState) bool { return s.Name == d.Name && len(s.Data) == 0 })
		return replaced(d.Name, slices.ContainsFunc(c.states, func(s storedState) bool { return s.Name == d.Name }))
	})
	p.dormant, c.dormant = &data, &data
}

// addTo adds the data to the document of an image, and its owners to o. data may be nil.
func (data *dormant) addTo(d *document, image *database.Image, o owners) error {
	if data == nil {
		return nil
	}
	var living core.KeyMap[int] // the last component that each entity was listed for, plus one
	for _, t := range image.Tables {
		for _, key := range t.Keys {
			living.Put(key)
		}
	}
	for n, c := range data.components {
		var table storedTable
		keys := slices.Concat(c.keys...)
		values, err := codec.Filter(c.Layout, c.values, c.count, func(i int) bool {
			key := core.KeyFromBits(binary.LittleEndian.Uint64(keys[i*keySize:]))
			listed := living.Get(key)
			if listed == nil || *listed == n+1 {
				return false
			}
			*listed, table.Keys = n+1, appendKeys(table.Keys, key)
			return true
		})
		if err != nil {
			return err
		}
		if len(table.Keys) != 0 {
			table.Columns = []storedColumn{{Component: len(d.Components), Values: values}}
			d.Components, d.Sparse = append(d.Components, c.storedComponent), append(d.Sparse, table)
			o[item{componentSort, c.Name}] = data.owners[item{componentSort, c.Name}]
		}
	}
	for _, s := range data.states {
		d.States, o[item{stateSort, s.Name}] = append(d.States, s), data.owners[item{stateSort, s.Name}]
	}
	return nil
}
