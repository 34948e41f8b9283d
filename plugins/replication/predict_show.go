// This file writes predicted values to the mirror.

package replication

import (
	"bytes"
	"math"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// show writes the predicted values to the mirror, as one change.
func (s *simulation) show(delta time.Duration) {
	db := s.mirror.db
	db.Together(func() {
		for _, t := range s.own { // first, so that keys can lead to them
			if t.number == 0 && t.shown.IsZero() {
				t.shown = db.Spawn(kindValues(db, t.key.KindNumber())...)
			}
		}
		for _, t := range s.own {
			t.fade = max(t.fade-delta, 0)
			s.showEntity(t)
		}
	})
}

func (s *simulation) showEntity(t *twin) {
	s.values = s.values[:0]
	errors, left := t.errors, float64(t.fade)/float64(smoothingTime)
	for n := range s.columns {
		ours, shown := &s.columns[n], &s.mirror.columns[n]
		if !ours.predicted && t.number != 0 {
			continue
		}
		has := ours.load(t.key)
		if ours.predicted && ours.blender != nil && left != 0 {
			addErrors(ours.value, ours.blender, errors, left)
			errors = errors[len(ours.blender.leaves):]
		}
		if has {
			s.showValue(ours, shown, t.shown)
		} else if n != s.owner && shown.handle.Has(t.shown) {
			s.values = append(s.values, shown.handle.Without())
		}
	}
	if len(s.values) != 0 {
		s.mirror.db.Edit(t.shown, s.values...)
	}
}

// showValue copies a value by encoding it, which translates its keys and shares no memory. It writes only one that differs.
func (s *simulation) showValue(ours, shown *column, key core.Key) {
	s.ours = writer{data: s.ours.data[:0], number: s.shownBits}
	s.theirs = writer{data: s.theirs.data[:0], number: core.Key.Bits}
	if data := ours.encoded(&s.ours); !shown.load(key) || !bytes.Equal(data, shown.encoded(&s.theirs)) {
		shown.value.SetZero()
		s.in = reader{data: data, key: core.KeyFromBits}
		shown.decode(&s.in, shown.value)
		s.values = shown.store(key, s.values)
	}
}

// detach leaves the mirror as it would be without prediction.
func (s *simulation) detach() {
	s.dropSpawns(math.MaxUint64)
	for n := range s.mirror.replicas {
		i := &s.mirror.replicas[n]
		if i.twin != nil && i.twin.owned {
			s.mirror.showReceived(i, func(n int) bool { return s.columns[n].predicted })
		}
		i.twin = nil
	}
}

// showReceived gives some of a replica's components the values that the server last sent.
func (m *mirror) showReceived(i *replica, which func(column int) bool) {
	var values []database.Value
	for n := range m.columns {
		c := &m.columns[n]
		switch fields, sent := i.received.get(n); {
		case !which(n):
		case sent:
			m.received = c.read(&reader{key: m.keyOf}, opNone, fields, m.received[:0])
			values = c.store(i.key, values)
		case c.handle.Has(i.key):
			values = append(values, c.handle.Without())
		}
	}
	if len(values) != 0 {
		m.db.Edit(i.key, values...)
	}
}
