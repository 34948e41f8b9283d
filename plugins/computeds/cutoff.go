package computeds

import (
	"math"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// This file spares a Top from keeping all its elements in order.
//
// When many of 16,000 scores have changed, a Top of ten is rebuilt: one pass finds the best 36,
// and a copy of the 36th becomes the cutoff. From then on, a score that changes is compared with
// the cutoff, and is put in order only if it is not behind that. If fewer than ten are ever left,
// the Top is rebuilt to a greater depth, so that the passes cost little for each change.

const (
	rebuildShare = 8  // a Top is rebuilt if one in so many of its elements has changed
	depthShare   = 16 // and keeps at most one in so many in order, if that is enough
)

// A cutoff is an entry that every element outside a ranking's order comes after.
type cutoff struct {
	key   core.Key // zero if there is no cutoff, and all elements are in order
	value address
	depth int // how many the last rebuild looked for
	// stragglers are in the order although they are behind the cutoff. They were members when they
	// fell behind, and a member must be in the order until it has left.
	stragglers core.KeyMap[struct{}]

	blame    database.Stamp // of the last change that moved a member
	previous []core.Key     // who was in the order before a rebuild
}

func (r *ranking) leastDepth() int { return 2*r.limit + 16 }

func (r *ranking) greaterDepth() int {
	return max(r.leastDepth(), min(8*r.cutoff.depth, r.source.elements.Len()/depthShare))
}

func (r *ranking) muchHasChanged() bool {
	n := r.source.elements.Len()
	return r.limit < n/rebuildShare && r.leastDepth() < n && len(r.pending.items) >= n/rebuildShare && r.failed.Len() == 0
}

// isShort reports whether an element behind the cutoff may deserve to be a member.
func (r *ranking) isShort() bool {
	return !r.cutoff.key.IsZero() && r.order.len()-r.cutoff.stragglers.Len() < r.limit
}

func (r *ranking) isBehind(key core.Key, element address) bool {
	return !r.cutoff.key.IsZero() && r.order.follows(key, element, r.cutoff.key, r.cutoff.value)
}

// putIn puts an element in order if it has to be. It changes nothing if the comparison panics.
func (r *ranking) putIn(key core.Key, element address) {
	switch {
	case !r.isBehind(key, element):
		r.order.insert(key, element)
	case r.has(key):
		r.order.insert(key, element)
		r.cutoff.stragglers.Put(key)
	}
}

func (r *ranking) takeOut(key core.Key) {
	r.order.remove(key)
	r.cutoff.stragglers.Delete(key)
}

// rebuild makes the order again from the present elements, and deals with all that is pending.
func (r *ranking) rebuild(depth int) {
	r.cutoff.depth = depth
	if r.failed.Len() != 0 {
		r.placeEach(firstTry)
	} else if !r.graph.try(firstTry, r.findFront) {
		r.placeEach(retry) // which finds who is to blame
	}
	r.reconsiderAll()
}

// clearOrder leaves no cutoff, and nothing in the order.
func (r *ranking) clearOrder() {
	c := &r.cutoff
	c.key, c.previous = core.Key{}, c.previous[:0]
	r.order.walk(r.order.root, func(key core.Key, _ address) bool {
		c.previous = append(c.previous, key)
		return true
	})
	for _, key := range c.previous {
		r.takeOut(key)
	}
}

func (r *ranking) findFront() {
	r.clearOrder()
	for _, key := range r.cutoff.previous { // these give a good cutoff early
		if element := r.source.find(key); element != nil && !r.isBehind(key, element) {
			r.offer(key, element)
		}
	}
	for key, e := range r.source.elements.All() {
		if element := r.source.values.at(e.cell); !r.isBehind(key, element) && !r.order.has(key) {
			r.offer(key, element)
		}
	}
	for key := range r.members.All() {
		if element := r.source.find(key); element != nil && !r.order.has(key) {
			r.putIn(key, element)
		}
	}
}

// offer puts an element in order, and moves the cutoff up if there are then enough.
func (r *ranking) offer(key core.Key, element address) {
	c, t := &r.cutoff, r.order.values.typ
	if r.order.insert(key, element); r.order.len() < c.depth {
		return
	}
	if extra, _ := r.order.at(c.depth); !extra.IsZero() {
		r.order.remove(extra)
	}
	if c.value == nil {
		c.value = t.newBox().address
	}
	last, value := r.order.at(c.depth - 1)
	c.key = last
	t.assign(c.value, value)
}

// placeEach puts every element in order that can be compared. Those that have changed go
// last, because the one that is being placed takes the blame for a panic.
func (r *ranking) placeEach(pass attempt) {
	r.clearOrder()
	changed := map[core.Key]bool{}
	for _, key := range r.pending.items {
		changed[key] = true
	}
	for _, suspects := range [...]bool{false, true} {
		for key, element := range r.source.present {
			hasFailed := r.failed.Get(key) != nil
			if suspects == (changed[key] || hasFailed) {
				a := pass || attempt(hasFailed && !changed[key])
				r.failed.note(r.graph, key, a, r.graph.try(a, func() { r.order.insert(key, element) }))
			}
		}
	}
}

// reconsiderAll finds who must join or leave after a rebuild. One whose own element has changed
// does so with the origin and the cause of that change. The others were displaced, by a change
// that crossed the limit: a live one, if there is any.
func (r *ranking) reconsiderAll() {
	db, c := r.graph.db, &r.cutoff
	crossed := false
	r.pending.drainRuns(r.graph, func(keys []core.Key) {
		if !crossed {
			c.blame = db.Stamp()
		}
		for _, key := range keys {
			_, belongs := r.belongs(key)
			if belongs != r.has(key) {
				r.reconsider(key)
			} else if belongs || r.source.elements.Get(key) != nil {
				continue
			}
			if stamp := db.Stamp(); !crossed || db.Overrules(stamp, c.blame) {
				c.blame, crossed = stamp, true
			}
		}
	})
	db.WithStamp(c.blame, func() {
		r.signal.invalidate()
		if r.ranks != nil {
			r.shift(span{0, math.MaxInt})
		}
		for key := range r.members.All() {
			if _, belongs := r.belongs(key); !belongs {
				r.displace(key)
			}
		}
		for rank := range min(r.limit, r.order.len()) {
			if key, _ := r.order.at(rank); !r.has(key) {
				r.displace(key)
			}
		}
	})
}
