package replication

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Interpolated has clients show a component a little in the past, with its floats blended between two
// updates: see [Client.Interpolate]. If the component is [Entry.Predicted] too, corrections to it are smoothed.
//
// A float that changes by more than jump between two updates has teleported, and then nothing is blended. Give 0 for no limit.
// angles names the fields that hold radians, such as "Heading" or "Turret.Angle", which turn the shorter way.
func (e Entry) Interpolated(jump float64, angles ...string) Entry {
	e.blending = &blending{jump, slices.Clone(angles)}
	return e
}

// blending is what Interpolated was given, in the form that a welcome has it.
type blending struct {
	Jump   float64  `json:"jump"`
	Angles []string `json:"angles,omitempty"`
}

// A blender mixes the values of one component.
type blender struct {
	jump   float64
	leaves []leaf
}

// A leaf is a float that is reached through structs and arrays alone.
type leaf struct {
	path  []int
	angle bool
}

// newBlender returns nil for an entry that is not interpolated.
func newBlender(e Entry) (*blender, error) {
	if e.blending == nil {
		return nil, nil //nolint:nilnil // see above
	}
	b, unused := &blender{jump: e.blending.Jump}, slices.Clone(e.blending.Angles)
	eachFloat(e.goType, nil, nil, func(path []int, name string) {
		b.leaves = append(b.leaves, leaf{path, slices.Contains(e.blending.Angles, name)})
		unused = slices.DeleteFunc(unused, func(angle string) bool { return angle == name })
	})
	switch {
	case !(b.jump >= 0) || math.IsInf(b.jump, 0):
		return nil, fmt.Errorf("%v is Interpolated with the jump %v: give a distance, or 0 for no limit", e.subject(), b.jump)
	case len(b.leaves) == 0:
		return nil, fmt.Errorf("%v is Interpolated, but has no float outside a slice, a map or a pointer", e.subject())
	case len(unused) != 0:
		return nil, fmt.Errorf("%v sends no float %q for the angles of Interpolated", e.subject(), unused[0])
	}
	return b, nil
}

func eachFloat(t reflect.Type, path []int, names []string, visit func(path []int, name string)) {
	switch t.Kind() {
	case reflect.Float32, reflect.Float64:
		visit(path, strings.Join(names, "."))
	case reflect.Array:
		for i := range t.Len() {
			eachFloat(t.Elem(), append(slices.Clip(path), i), names, visit)
		}
	case reflect.Struct:
		for f := range t.Fields() {
			inner := append(slices.Clip(names), f.Name)
			if f.Anonymous && f.Type.Kind() == reflect.Struct {
				inner = names
			}
			if f.Tag.Get("replicate") != "-" && f.Name != "_" {
				eachFloat(f.Type, slices.Concat(path, f.Index), inner, visit)
			}
		}
	}
}

func (l *leaf) of(v reflect.Value) reflect.Value {
	for _, i := range l.path {
		if v.Kind() == reflect.Array {
			v = v.Index(i)
		} else {
			v = v.Field(i)
		}
	}
	return v
}

// difference returns how far it is from one value of a leaf to another. It reports false for a teleport.
func (b *blender) difference(l *leaf, from, to float64) (float64, bool) {
	d := to - from
	if l.angle {
		d = math.Remainder(d, 2*math.Pi)
	}
	return d, math.Abs(d) <= math.MaxFloat64 && (l.angle || b.jump == 0 || math.Abs(d) <= b.jump)
}

// mix moves value a share of the way to next, unless that is a teleport.
func (b *blender) mix(value, next reflect.Value, share float64) {
	for i := range b.leaves {
		l := &b.leaves[i]
		if _, near := b.difference(l, l.of(value).Float(), l.of(next).Float()); !near {
			return
		}
	}
	for i := range b.leaves {
		l := &b.leaves[i]
		float := l.of(value)
		d, _ := b.difference(l, float.Float(), l.of(next).Float())
		float.SetFloat(float.Float() + float64(d*share))
	}
}

// A track is the recent values of one entity's component, oldest first.
type track struct {
	times  []time.Duration
	values reflect.Value // a slice
}

func (t *track) add(at time.Duration, value reflect.Value) {
	if !t.values.IsValid() {
		t.values = reflect.New(reflect.SliceOf(value.Type())).Elem()
	}
	n := len(t.times)
	t.values.SetLen(n)
	t.values.Grow(1)
	t.values.SetLen(n + 1)
	t.values.Index(n).Set(value)
	t.times = append(t.times, at)
}

// restart keeps only the last value, as of a time.
func (t *track) restart(at time.Duration) {
	last := t.values.Index(len(t.times) - 1)
	t.times = t.times[:0]
	t.add(at, last)
}

// hold says that the last value was still true at a later time.
func (t *track) hold(until time.Duration) {
	if last := len(t.times) - 1; last >= 0 && t.times[last] < until {
		t.add(until, t.values.Index(last))
	}
}

// forget drops the values that no read at or after a time needs, once that is worth the copying.
func (t *track) forget(before time.Duration) {
	if n, _ := slices.BinarySearch(t.times, before+1); n > 1 && 2*n > len(t.times) {
		reflect.Copy(t.values, t.values.Slice(n-1, len(t.times)))
		t.times = slices.Delete(t.times, 0, n-1)
	}
}

// read sets value to what it was at a time. Before the first value and after the last, those hold.
func (t *track) read(value reflect.Value, at time.Duration, b *blender) {
	next, _ := slices.BinarySearch(t.times, at+1)
	value.Set(t.values.Index(max(next-1, 0)))
	if next != 0 && next != len(t.times) {
		from, to := t.times[next-1], t.times[next]
		b.mix(value, t.values.Index(next), float64(at-from)/float64(to-from))
	}
}
