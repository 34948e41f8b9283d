package relations

// This file keeps the lists of the index in the order of their links.
//
// A live link goes last, so a list normally stays in order for free. A restore, a rewind or an
// import may bring a link that belongs earlier. That is put first, and the list is marked as shuffled.
// Say a list has the orders [1 2 5], and 3 arrives: it is then [3 1 2 5]. It is sorted when
// somebody next loops over it, so a link costs O(1) however many its target has.

import (
	"cmp"
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// compare falls back on keys, since a link that arrives from another world may
// have the order of one that is here.
func (x *index) compare(a, b edgeID) int {
	p, q := &x.edges[a], &x.edges[b]
	if p.order != q.order {
		return cmp.Compare(p.order, q.order)
	}
	return slices.CompareFunc(p.ends[:], q.ends[:], core.Key.Compare)
}

// threadFirst puts an edge that is out of order at the front of a list that is not empty.
func (x *index) threadFirst(e edgeID, slot uint32, r role) {
	l := &x.nodes[slot].lists[r]
	x.edges[e].previous[r], x.edges[e].next[r], x.edges[l.first].previous[r] = 0, l.first, e
	x.setFirst(slot, r, e)
	l.count++
	l.shuffled = true
	x.ceilings[listID{slot, r}] = max(x.ceilings[listID{slot, r}], x.edges[e].order)
}

// first returns the first edge of a list, which it sorts if need be. It takes an allocated key.
func (x *index) first(key core.Key, r role) edgeID {
	n := x.node(key)
	if n == nil {
		return 0
	}
	if n.lists[r].shuffled {
		x.sort(key.Slot(), r)
	}
	return n.lists[r].first
}

// nextOrder returns the order that puts a new link last at both its ends. As it
// follows from the links that exist, there is no counter to save or rewind.
func (x *index) nextOrder(source, target core.Key) uint64 {
	return 1 + max(x.highestOrder(source, asSource), x.highestOrder(target, asTarget))
}

func (x *index) highestOrder(key core.Key, r role) uint64 {
	n := x.node(key)
	if n == nil {
		return 0
	}
	l := &n.lists[r]
	if l.shuffled && x.edges[l.last].order < x.ceilings[listID{key.Slot(), r}] { // those that were last have gone
		x.sort(key.Slot(), r)
	}
	return x.edges[l.last].order
}

func (x *index) sort(slot uint32, r role) {
	l := &x.nodes[slot].lists[r]
	x.sorting = x.sorting[:0]
	for e := l.first; e != 0; e = x.edges[e].next[r] {
		x.sorting = append(x.sorting, e)
	}
	slices.SortFunc(x.sorting, x.compare)
	*l = list{}
	delete(x.ceilings, listID{slot, r})
	for _, e := range x.sorting {
		x.thread(e, r)
	}
}
