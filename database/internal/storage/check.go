package storage

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/shoal-ecs/shoal/database/internal/slots"
)

// Check returns an error if the store's parts disagree. If atRest is set, no change is
// queued or under way, so no entity may be reserved or doomed.
func (s *Store) Check(atRest bool) error {
	return cmp.Or(s.checkTables(), s.checkSparseSets(), s.checkSlots(atRest), s.CheckNames(atRest))
}

func (s *Store) checkTables() error {
	count := 0
	for id, t := range s.Tables {
		if int(t.ID) != id || s.Occupied.Has(id) != (len(t.Keys) != 0) || t.room < len(t.Keys) {
			return fmt.Errorf("table %d has the wrong id, occupied bit or capacity", id)
		}
		for row, key := range t.Keys {
			if r := s.Match(key); r == nil || r.Table != t.ID || int(r.Row) != row {
				return fmt.Errorf("row %d of table %d holds %v, whose record does not lead there", row, id, key)
			}
		}
		for i := range t.Columns {
			c := &t.Columns[i]
			if c.Type.Base(t.ID) != c.base || c.capacity < t.room || !c.nextIsClean(len(t.Keys)) {
				return fmt.Errorf("the column of type %d in table %d has moved, is too short, or keeps a removed value alive", c.Type.ID, id)
			}
		}
		count += len(t.Keys)
	}
	if count != s.Count {
		return fmt.Errorf("the tables hold %d entities, but the count is %d", count, s.Count)
	}
	return nil
}

// nextIsClean reports whether the row after the n in use holds no pointer.
func (c *Column) nextIsClean(n int) bool {
	return c.plainSize != 0 || n >= c.capacity || len(bytes.Trim(c.Type.Raw(c.At(uint32(n)), 1), "\x00")) == 0
}

func (s *Store) checkSparseSets() error {
	counts := make([]uint16, len(s.Records))
	for _, t := range s.Sparse {
		set := t.Sparse
		for place, key := range set.Keys {
			if _, r := s.Living(key); r == nil || int(set.Index.Get(key.Slot())) != place+1 {
				return fmt.Errorf("the sparse set of type %d holds %v, which is dead or is not indexed", t.ID, key)
			}
			counts[key.Slot()]++
		}
		if set.Index.Count() != len(set.Keys) || !set.Values.nextIsClean(len(set.Keys)) {
			return fmt.Errorf("the sparse set of type %d keeps the index or the value of an entity that has left", t.ID)
		}
	}
	for slot, count := range counts {
		if s.Records[slot].Sparse != count {
			return fmt.Errorf("slot %d is in %d sparse sets, but its record says %d", slot, count, s.Records[slot].Sparse)
		}
	}
	return nil
}

func (s *Store) checkSlots(atRest bool) error {
	var free Bitset
	for next := s.Free; next != 0; next = s.Records[next-1].Row {
		if int(next) > len(s.Records) || free.Has(int(next-1)) {
			return errors.New("the list of free slots has a cycle, or leaves the records")
		}
		free.Add(int(next - 1))
	}
	living := 0
	for slot, r := range s.Records {
		switch {
		case r.Flags&slots.Listed != 0 || atRest && r.Flags&(slots.Reserved|slots.Doomed) != 0:
			return fmt.Errorf("slot %d has the flags %04b left over from a change", slot, r.Flags)
		case free.Has(slot):
			if r.Table != slots.Nowhere || r.Flags != 0 || r.Stamp > slots.GenerationMask {
				return fmt.Errorf("slot %d is both free and in use", slot)
			}
		case r.Table != slots.Nowhere:
			living++
		case r.Flags&slots.Reserved == 0 && r != slots.Record{}:
			return fmt.Errorf("slot %d is neither free, in use nor retired", slot)
		}
	}
	if living != s.Count {
		return fmt.Errorf("%d slots are in use, but the count is %d", living, s.Count)
	}
	for _, t := range s.Types {
		if len(t.Records) != cap(s.Records) || len(s.Records) != 0 && &t.Records[0] != &s.Records[0] {
			return fmt.Errorf("type %d reads records that have moved", t.ID)
		}
	}
	return nil
}
