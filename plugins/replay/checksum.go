package replay

// This file follows a world's values by their checksums. A recorder stores the sums that have changed in each tick:
//
//	tick 7: entity 3 is spawned, its Position has the sum 9a41c2e0, and entity 1 has lost its Shield
//
// A replay follows its own world in the same way, and compares. A write that leaves a value as it was is no change, so
// the two agree whenever their worlds do, however each came by its state.

import (
	"encoding"
	"fmt"
	"hash/crc32"
	"reflect"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// The sums that stand for no bytes. That of a value is never absent.
const (
	absent  = 0
	present = 1 // an entity, or a tag
)

// A column identifies a component in a recording. The zero column stands for the entities themselves.
type column struct{ name, layout string }

// A change is a value's new sum.
type change struct {
	column *column
	key    core.Key
	sum    uint32
}

// checksums has the sum of every value that a snapshot would hold.
type checksums struct {
	db         *database.DB
	saving     []snapshots.Option
	table      *crc32.Table
	entities   column
	registered int // how many of the world's components have been looked at
	readers    []reader
	components []*summed
	changes    []change // since the last take

	keys   []core.Key
	packed []byte
}

// A reader follows the components that were registered at one time.
type reader struct {
	*database.Reader
	components []*summed
}

type summed struct {
	column
	component database.AnyComponent
	codec     *codec.Codec
	fixedSize bool
	values    reflect.Value // a slice to gather into
	lists     [65]any       // its first n elements, for each small n, so that a tick allocates nothing
	sums      []uint32      // by slot
}

// newChecksums starts from the world as it is.
func newChecksums(db *database.DB, saving []snapshots.Option) (*checksums, error) {
	c := &checksums{db: db, saving: saving, table: crc32.MakeTable(crc32.Castagnoli)}
	if _, err := c.update(); err != nil {
		c.close()
		return nil, err
	}
	c.changes = nil
	return c, nil
}

func (c *checksums) close() {
	for _, r := range c.readers {
		r.Close()
	}
}

// take returns the changes that update has found. They are good until the next update.
func (c *checksums) take() (changes []change) {
	changes, c.changes = c.changes, c.changes[:0]
	return changes
}

// update catches up with the world, and reports whether that has changed.
func (c *checksums) update() (changed bool, err error) {
	if err := c.followNewComponents(); err != nil {
		return false, err
	}
	before := len(c.changes)
	for i, r := range c.readers {
		read := r.Read()
		if i == 0 {
			c.updateEntities(read)
		}
		for j, s := range r.components {
			if changes := &read.Components[j]; len(changes.Added)+len(changes.Removed)+len(changes.Written) != 0 {
				if err := c.updateComponent(s, changes); err != nil {
					return false, fmt.Errorf("component %s: %w", s.name, err)
				}
			}
		}
	}
	return len(c.changes) != before, nil
}

func (c *checksums) followNewComponents() error {
	count := 0
	for range c.db.Components() {
		count++
	}
	if count == c.registered && c.readers != nil {
		return nil
	}
	saved, err := snapshots.Components(c.db, c.saving...)
	if err != nil {
		return err
	}
	var (
		r       reader
		handles []database.AnyComponent
	)
	for _, component := range saved {
		if component.ID() < c.registered {
			continue
		}
		t := component.Type()
		packer, err := codec.New(t)
		if err != nil {
			return err
		}
		s := &summed{column: column{component.Name(), packer.Layout()}, component: component, codec: packer, fixedSize: hasFixedSize(t)}
		s.values = reflect.MakeSlice(reflect.SliceOf(t), 0, 0)
		r.components, handles = append(r.components, s), append(handles, component)
	}
	r.Reader = c.db.NewReader(handles...)
	c.readers, c.components, c.registered = append(c.readers, r), append(c.components, r.components...), count
	return nil
}

// hasFixedSize reports whether every value of a type is packed in the same number of bytes.
func hasFixedSize(t reflect.Type) bool {
	switch pointer := reflect.PointerTo(t); {
	case t == reflect.TypeFor[core.Key]():
		return true
	case pointer.Implements(reflect.TypeFor[encoding.BinaryMarshaler]()), pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return false
	case t.Kind() == reflect.Array:
		return hasFixedSize(t.Elem())
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			if !hasFixedSize(field.Type) {
				return false
			}
		}
		return true
	}
	return t.Kind() <= reflect.Complex128
}

func (c *checksums) updateEntities(read *database.Changes) {
	for _, key := range read.Destroyed {
		c.changes = append(c.changes, change{&c.entities, key, absent})
		for _, s := range c.components {
			if slot := int(key.Slot()); slot < len(s.sums) {
				s.sums[slot] = absent
			}
		}
	}
	for _, key := range read.Spawned {
		c.changes = append(c.changes, change{&c.entities, key, present})
	}
}

func (c *checksums) updateComponent(s *summed, changes *database.ComponentChanges) (err error) {
	for _, key := range changes.Removed {
		c.set(s, key, absent)
	}
	c.keys = append(c.keys[:0], changes.Added...)
	for _, rows := range changes.Written {
		c.keys = append(c.keys, rows.Keys()...)
	}
	n := 1 // the values that are packed at once
	if s.fixedSize {
		n = len(s.lists) - 1
	}
	for keys := c.keys; len(keys) != 0; keys = keys[n:] {
		n = min(n, len(keys))
		values := s.list(n)
		database.Column{Component: s.component, Values: values}.Gather(keys[:n])
		if c.packed, err = s.codec.Append(c.packed[:0], values); err != nil {
			return err
		}
		size := len(c.packed) / n
		for i, key := range keys[:n] {
			c.set(s, key, max(crc32.Checksum(c.packed[i*size:][:size], c.table), present))
		}
	}
	return nil
}

// list returns a slice of n values of the component's type.
func (s *summed) list(n int) any {
	if s.lists[n] == nil {
		if s.values.Len() < n {
			size := min(2*n, len(s.lists))
			s.values = reflect.MakeSlice(s.values.Type(), size, size)
		}
		s.lists[n] = s.values.Slice(0, n).Interface()
	}
	return s.lists[n]
}

func (c *checksums) set(s *summed, key core.Key, sum uint32) {
	slot := int(key.Slot())
	if slot >= len(s.sums) {
		s.sums = append(s.sums, make([]uint32, slot+1-len(s.sums))...)
	}
	if s.sums[slot] != sum {
		s.sums[slot], c.changes = sum, append(c.changes, change{&s.column, key, sum})
	}
}

// sumOf returns the sum that an entity's value had at the last update.
func (s *summed) sumOf(key core.Key) uint32 {
	if slot := int(key.Slot()); slot < len(s.sums) && s.component.Has(key) {
		return s.sums[slot]
	}
	return absent
}
