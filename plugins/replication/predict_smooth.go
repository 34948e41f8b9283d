// This file spreads a correction over the ticks that follow it.

package replication

import (
	"reflect"
	"time"
)

const smoothingTime = 150 * time.Millisecond // over which a correction is shown

// eachLeaf visits the smoothed floats of an entity's present values, with their places among its errors.
func (s *simulation) eachLeaf(t *twin, visit func(b *blender, l *leaf, value float64, at int)) {
	at := 0
	for _, n := range s.predicted {
		if c := &s.columns[n]; c.blender != nil {
			for l, has := 0, c.load(t.key); has && l < len(c.blender.leaves); l++ {
				visit(c.blender, &c.blender.leaves[l], c.blender.leaves[l].of(c.value).Float(), at+l)
			}
			at += len(c.blender.leaves)
		}
	}
}

// notePlaces comes before a correction, and keeps what is shown in each entity's errors.
func (s *simulation) notePlaces() {
	for _, t := range s.own {
		if t.errors == nil {
			t.errors = make([]float64, s.leaves)
		}
		left := float64(t.fade) / float64(smoothingTime)
		s.eachLeaf(t, func(_ *blender, _ *leaf, value float64, at int) { t.errors[at] = value + float64(t.errors[at]*left) })
		t.fade = -1
	}
}

// noteErrors comes after a correction, and finds how far each entity has moved from what is shown.
func (s *simulation) noteErrors() {
	for _, t := range s.own {
		if t.fade >= 0 {
			continue
		}
		t.fade = smoothingTime
		s.eachLeaf(t, func(b *blender, l *leaf, value float64, at int) {
			var near bool
			if t.errors[at], near = b.difference(l, value, t.errors[at]); !near {
				t.fade = 0
			}
		})
		if t.fade == 0 {
			clear(t.errors)
		}
	}
}

func addErrors(value reflect.Value, b *blender, errors []float64, share float64) {
	for l := range b.leaves {
		float := b.leaves[l].of(value)
		float.SetFloat(float.Float() + float64(errors[l]*share))
	}
}
