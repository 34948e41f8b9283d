// This file compares a prediction with the server's update, and matches predicted spawns to the server's.

package replication

import (
	"bytes"
	"math"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// match finds the predicted spawn that a new replica is, preferring one with the same values. It returns nil if there is none.
func (s *simulation) match(i *replica, tick uint64) (found *twin) {
	if !s.owns(i) {
		return nil
	}
	for _, t := range s.own {
		if t.number != 0 || t.spawnedAt > tick || t.key.KindNumber() != i.kind || !s.wasAlive(t.key) {
			continue
		}
		alike := !slices.ContainsFunc(s.predicted, func(n int) bool {
			_, sent := i.received.get(n)
			return sent != s.loadPast(n, t.key)
		})
		if alike && s.agrees(t.key, i) {
			return t
		}
		if alike && found == nil {
			found = t
		}
	}
	return found
}

// compare reports whether the ticks since the recalled one must be run again, and whether that is because the prediction was wrong.
func (s *simulation) compare(tick uint64) (replay, wrong bool) {
	for n := range s.mirror.replicas {
		i := &s.mirror.replicas[n]
		if !s.owns(i) {
			continue
		}
		switch t := i.twin; {
		case t == nil || !t.owned: // it is new to the client, which has predicted nothing of it
			replay = replay || !s.agrees(core.Key{}, i)
		case !s.agrees(t.key, i):
			return true, true
		}
	}
	wrong = slices.ContainsFunc(s.own, func(t *twin) bool {
		return t.number == 0 && t.spawnedAt <= tick && s.wasAlive(t.key)
	})
	return replay || wrong, wrong
}

// agrees reports whether an entity's predicted components in the recalled outcome are those that the server has sent.
func (s *simulation) agrees(key core.Key, i *replica) bool {
	for _, n := range s.predicted {
		ours, theirs := &s.columns[n], &s.mirror.columns[n]
		fields, sent := i.received.get(n)
		if sent != s.loadPast(n, key) {
			return false
		}
		if !sent {
			continue
		}
		s.in = reader{key: core.KeyFromBits} // so its keys hold their numbers
		s.fields = theirs.read(&s.in, opNone, fields, s.fields[:0])
		for f := range ours.fields {
			if !s.fieldAgrees(&ours.fields[f], &theirs.fields[f], ours.steps) {
				return false
			}
		}
	}
	return true
}

// fieldAgrees allows a float to be one step out: half for the server's rounding, and half for that of the value it was predicted from.
func (s *simulation) fieldAgrees(ours, theirs *field, steps []float64) bool {
	if ours.value.CanFloat() {
		a, b := ours.value.Float(), theirs.value.Float()
		return a == b || math.Abs(a-b) <= ours.step || math.IsNaN(a) && math.IsNaN(b)
	}
	s.ours = writer{data: s.ours.data[:0], number: s.numberOfTwins, steps: steps}
	s.theirs = writer{data: s.theirs.data[:0], number: core.Key.Bits, steps: steps}
	ours.encode(&s.ours, ours.value)
	theirs.encode(&s.theirs, theirs.value)
	return bytes.Equal(s.ours.data, s.theirs.data)
}

// adopt makes a new replica the predicted spawn that it matches, and reports whether there is one.
func (m *mirror) adopt(i *replica) bool {
	p := m.predictor
	if !p.recallTick(m.latest.Tick) {
		return false
	}
	t := p.match(i, m.latest.Tick)
	if t == nil || t.shown.IsZero() {
		return false
	}
	t.number, t.stale, i.twin, i.key = i.number, true, t, t.shown
	m.setNumber(i)
	m.showReceived(i, func(n int) bool { return !m.columns[n].predicted })
	return true
}
