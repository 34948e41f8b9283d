package attributes

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// state is a table as a database.State. Its bytes are those of codec.State for a map[core.Key]T,
// so an attribute can take over the saves of such a map. An empty table has no bytes, and a save
// with one opens in a program that lacks the attribute.
type state table

func (t *table) mapType() reflect.Type {
	return reflect.MapOf(reflect.TypeFor[core.Key](), t.valueType)
}

// RecordsUndo keeps the table out of checkpoints; see history.go.
func (s *state) RecordsUndo() {}

// Changes implements [database.CountingState].
func (s *state) Changes() uint64 { return s.history.changes }

func (s *state) MarshalBinary() ([]byte, error) { return s.MarshalWithout(nil) }

// MarshalWithout makes it a database.PartialState.
func (s *state) MarshalWithout(keys []core.Key) ([]byte, error) {
	values := reflect.MakeMapWithSize((*table)(s).mapType(), len(s.entries))
	for key, e := range s.entries {
		if _, omitted := slices.BinarySearchFunc(keys, key, core.Key.Compare); !omitted {
			values.SetMapIndex(reflect.ValueOf(key), reflect.ValueOf(e.cell).Elem())
		}
	}
	if values.Len() == 0 {
		return nil, nil
	}
	return s.marshal(values.Interface())
}

func (s *state) UnmarshalBinary(data []byte) error {
	commit, err := s.Decode(data)
	if err == nil {
		commit()
	}
	return err
}

// Decode makes it a database.StagedState.
func (s *state) Decode(data []byte) (commit func(), err error) {
	t, data := (*table)(s), bytes.Clone(data)
	values, err := t.decode(data)
	if err != nil {
		return nil, fmt.Errorf("attributes: cannot read %s: %w", t.name, err)
	}
	var committed bool
	var changes uint64
	return func() {
		if committed && changes == t.history.changes {
			return
		}
		if committed { // the entries have shared what the values point to, and may have changed it
			values, _ = t.decode(data)
		}
		t.load(values)
		committed, changes = true, t.history.changes
	}, nil
}

// decode returns a map[core.Key]T.
func (t *table) decode(data []byte) (reflect.Value, error) {
	if len(data) == 0 {
		return reflect.Zero(t.mapType()), nil
	}
	values, err := t.unmarshal(data)
	return reflect.ValueOf(values), err
}

// load replaces all the entries.
func (t *table) load(values reflect.Value) {
	t.db.Hold()
	t.announceReplaced()
	for _, key := range slices.Clone(t.sortedKeys()) {
		t.recordUndo(key, t.entries[key].cell)
		t.replace(key, false)
	}
	for boxed, value := range values.Seq2() {
		key, _ := reflect.TypeAssert[core.Key](boxed)
		if _, ok := t.accepts(key); ok { // an entity may have died while the data was dormant
			t.recordUndo(key, nil)
			reflect.ValueOf(t.replace(key, true)).Elem().Set(value)
		}
	}
	if !t.history.replacing {
		t.compare()
	}
	t.db.Release()
}
