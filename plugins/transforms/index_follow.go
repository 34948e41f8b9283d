package transforms

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// This file lets a plugin that does not import this one build on an index, as replication
// does. Positions have three coordinates here, and in 2D the last is zero.

// DB returns the world of the index.
func (x *Index[V]) DB() *database.DB { return x.db }

// Contains reports whether the index has a thing. An entity's key must be its allocated one.
func (x *Index[V]) Contains(key core.Key) bool {
	_, ok := x.grid.places[key]
	return ok
}

// Locate returns the position that the index has for a thing, or would have if its options
// named the thing. It reports false if the thing is not in the space.
func (x *Index[V]) Locate(key core.Key) (at [3]float64, ok bool) {
	position, ok := x.locate(key)
	return widen(position), ok
}

// Visit calls fn for each thing between two corners or on the boundary. It is faster than the
// queries because it does not sort, so its order depends on how things came to be where they are.
func (x *Index[V]) Visit(low, high [3]float64, fn func(key core.Key, at [3]float64)) {
	if !ordered(low, high) {
		return
	}
	x.grid.scan(low, high, func(p *point) {
		if ordered(low, p.at) && ordered(p.at, high) {
			fn(p.key, p.at)
		}
	})
}

// Follow has note called for each thing that enters the index, moves or leaves. The call comes in
// the middle of the change, so note must not read the index or change the world.
func (x *Index[V]) Follow(note func(core.Key)) (stop func()) {
	x.grid.followers = append(x.grid.followers, &note)
	return func() {
		x.grid.followers = slices.DeleteFunc(x.grid.followers, func(other *func(core.Key)) bool { return other == &note })
	}
}
