package replication

import (
	"reflect"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// An outcome is the simulation at the end of one tick. It has a copy of the predicted values, because
// looking each up in the journal would cost more than all the rest of a replay.
type outcome struct {
	checkpoint database.Checkpoint
	keys       []core.Key // of the entities that were predicted, and alive
	columns    []outcomeColumn
}

// An outcomeColumn is a predicted component, for each of an outcome's keys.
type outcomeColumn struct {
	has    []bool
	values reflect.Value // a slice
}

// record fills an outcome, apart from its checkpoint.
func (s *simulation) record(o *outcome) {
	s.recalled, o.keys = nil, o.keys[:0]
	for _, t := range s.own {
		if s.db.Alive(t.key) {
			o.keys = append(o.keys, t.key)
		}
	}
	if o.columns == nil {
		o.columns = make([]outcomeColumn, len(s.columns))
	}
	for _, n := range s.predicted {
		c, kept := &s.columns[n], &o.columns[n]
		kept.has = kept.has[:0]
		for _, key := range o.keys {
			kept.has = append(kept.has, c.handle.Has(key))
		}
		if !kept.values.IsValid() {
			kept.values = reflect.New(reflect.SliceOf(c.value.Type())).Elem()
		}
		kept.values.SetLen(0)
		kept.values.Grow(len(o.keys))
		kept.values.SetLen(len(o.keys))
		database.Column{Component: c.handle, Values: kept.values.Interface()}.Gather(o.keys)
	}
}

// recall chooses the outcome that wasAlive and loadPast look at.
func (s *simulation) recall(o *outcome) {
	if s.recalled == o {
		return
	}
	s.recalled = o
	s.places.Clear()
	for i, key := range o.keys {
		place, _ := s.places.Put(key)
		*place = i
	}
}

func (s *simulation) wasAlive(key core.Key) bool { return !key.IsZero() && s.places.Get(key) != nil }

// loadPast is column.load for a predicted column, as of the outcome that has been recalled.
func (s *simulation) loadPast(column int, key core.Key) bool {
	if !s.wasAlive(key) {
		return false
	}
	c, kept, place := &s.columns[column], &s.recalled.columns[column], *s.places.Get(key)
	if c.indirect { // the copy shares memory that later ticks may have written
		return c.past(key, s.recalled.checkpoint)
	}
	c.value.Set(kept.values.Index(place))
	return kept.has[place]
}
