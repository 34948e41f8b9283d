package modeltest

import (
	"maps"

	"github.com/shoal-ecs/shoal/core"
)

// A modelReader compares the world with a copy of it.
type modelReader struct {
	model      *model
	components []component
	last       map[core.Key]values
	written    map[write]bool // including values that were added; without origins
	closed     bool
}

func (m *model) newReader(components []component) changeReader {
	r := &modelReader{model: m, components: components, written: map[write]bool{}}
	m.readers = append(m.readers, r)
	return r
}

func (r *modelReader) close() { r.closed = true }

func (r *modelReader) read() (d difference) {
	now := map[core.Key]values{}
	for key, v := range r.model.entities {
		now[key] = maps.Clone(v)
	}
	if r.closed {
		now, r.last = nil, nil
	}
	where := func(among map[core.Key]values, test func(core.Key) bool) (keys []core.Key) {
		for key := range among {
			if test(key) {
				keys = append(keys, key)
			}
		}
		return sorted(keys)
	}
	d.Spawned = where(now, func(key core.Key) bool { return r.last[key] == nil })
	d.Destroyed = where(r.last, func(key core.Key) bool { return now[key] == nil })
	for _, c := range r.components {
		d.Components = append(d.Components, componentDifference{
			Added:   where(now, func(key core.Key) bool { return !r.last[key].has(c) && now[key].has(c) }),
			Removed: where(now, func(key core.Key) bool { return r.last[key].has(c) && !now[key].has(c) }),
			Written: where(now, func(key core.Key) bool {
				return r.last[key].has(c) && now[key].has(c) && r.written[write{key: key, component: c}]
			}),
		})
	}
	r.last = now
	clear(r.written)
	return d
}
