package relations

import (
	"iter"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A role is one end of a link.
type role int

const (
	asSource role = iota
	asTarget
)

// An edgeID is a place in index.edges. Zero is no edge.
type edgeID uint32

// An edge is a link, threaded on a list of each of its ends.
type edge struct {
	ends           [2]core.Key // by role, as are previous and next
	order          uint64
	previous, next [2]edgeID
	place          int // among the links of the source's component
}

// A list is the edges in which an entity has one role, by their order.
type list struct {
	first, last edgeID
	count       uint32
	shuffled    bool // it must be sorted before a loop; see order.go
}

type node struct {
	key    core.Key
	target core.Key // of the first edge in lists[asSource], which spares a look at that
	lists  [2]list  // by role
}

type listID struct {
	slot uint32
	role role
}

// An index finds the links of one relation from either end.
type index struct {
	db       *database.DB
	nodes    []node // by slot; a core.KeyMap makes a look-up a third slower
	edges    []edge
	free     edgeID                 // chained through next[asSource]
	byEnds   map[[2]core.Key]edgeID // nil if a source has one target
	ceilings map[listID]uint64      // of each shuffled list, the highest order that was put at its front
	sorting  []edgeID               // scratch
}

func (x *index) allocated(key core.Key) core.Key {
	if key.IsForged() {
		key, _ = x.db.Resolve(key)
	}
	return key
}

// node takes an allocated key, and returns nil if it has never had an edge.
func (x *index) node(key core.Key) *node {
	if slot := uint(key.Slot()); slot < uint(len(x.nodes)) && x.nodes[slot].key == key {
		return &x.nodes[slot]
	}
	return nil
}

// list takes an allocated key. Use first if the order matters.
func (x *index) list(key core.Key, r role) list {
	if n := x.node(key); n != nil {
		return n.lists[r]
	}
	return list{}
}

// keys returns the entities that have an edge, in the order of their slots.
func (x *index) keys() (keys []core.Key) {
	for i := range x.nodes {
		if n := &x.nodes[i]; n.lists[asSource].count+n.lists[asTarget].count != 0 {
			keys = append(keys, n.key)
		}
	}
	return keys
}

func (x *index) count(key core.Key, r role) int {
	if key.IsForged() {
		key = x.allocated(key)
	}
	if n := x.node(key); n != nil {
		return int(n.lists[r].count)
	}
	return 0
}

// lookUp is find for any keys.
func (x *index) lookUp(source, target core.Key) edgeID {
	if source.IsForged() || target.IsForged() {
		source, target = x.allocated(source), x.allocated(target)
	}
	return x.find(source, target)
}

// find takes allocated keys.
func (x *index) find(source, target core.Key) edgeID {
	if x.byEnds != nil {
		return x.byEnds[[2]core.Key{source, target}]
	}
	if e := x.list(source, asSource).first; x.edges[e].ends[asTarget] == target {
		return e
	}
	return 0
}

// firstTarget writes nothing. It relies on adopt, which leaves a source's list sorted.
func (x *index) firstTarget(source core.Key) (core.Key, bool) {
	if source.IsForged() {
		source = x.allocated(source)
	}
	target := x.parent(source)
	return target, !target.IsZero()
}

// others yields the far ends of the links in which key has a role.
func (x *index) others(key core.Key, r role) iter.Seq[core.Key] {
	return func(yield func(core.Key) bool) { x.visit(key, r, yield) }
}

func (x *index) visit(key core.Key, r role, yield func(core.Key) bool) {
	x.db.Hold()
	for e := x.first(x.allocated(key), r); e != 0 && yield(x.edges[e].ends[1-r]); {
		e = x.edges[e].next[r]
	}
	x.db.Release()
}

// reserve returns an edge that is in no list.
func (x *index) reserve() edgeID {
	e := x.free
	if e != 0 {
		x.free = x.edges[e].next[asSource]
	} else {
		e, x.edges = edgeID(len(x.edges)), append(x.edges, edge{})
	}
	return e
}

func (x *index) release(e edgeID) { x.edges[e].next[asSource], x.free = x.free, e }

// insert adds an edge between two living entities.
func (x *index) insert(source, target core.Key, order uint64) edgeID {
	e := x.reserve()
	ends := [2]core.Key{source, target}
	x.edges[e] = edge{ends: ends, order: order}
	if x.byEnds != nil {
		x.byEnds[ends] = e
	}
	for r, key := range ends {
		if missing := int(key.Slot()) + 1 - len(x.nodes); missing > 0 {
			x.nodes = append(x.nodes, make([]node, missing)...)
		}
		x.nodes[key.Slot()].key = key // the slot's last tenant took its links with it
		x.thread(e, role(r))
	}
	return e
}

func (x *index) remove(e edgeID) {
	x.unthread(e, asSource)
	x.unthread(e, asTarget)
	if x.byEnds != nil {
		delete(x.byEnds, x.edges[e].ends)
	}
	x.edges[e].ends = [2]core.Key{}
	x.release(e)
}

func (x *index) reorder(e edgeID, order uint64) {
	x.edges[e].order = order
	for r := asSource; r <= asTarget; r++ {
		x.unthread(e, r)
		x.thread(e, r)
	}
}

// thread adds e to the list of one of its ends.
func (x *index) thread(e edgeID, r role) {
	slot := x.edges[e].ends[r].Slot()
	l := &x.nodes[slot].lists[r]
	x.edges[e].previous[r], x.edges[e].next[r] = l.last, 0
	switch last := &x.edges[l.last]; {
	case l.last == 0:
		x.setFirst(slot, r, e)
	case last.order < x.edges[e].order || x.compare(l.last, e) < 0:
		last.next[r] = e
	default:
		x.threadFirst(e, slot, r)
		return
	}
	l.last = e
	l.count++
}

func (x *index) unthread(e edgeID, r role) {
	slot := x.edges[e].ends[r].Slot()
	l := &x.nodes[slot].lists[r]
	previous, next := x.edges[e].previous[r], x.edges[e].next[r]
	if previous == 0 {
		x.setFirst(slot, r, next)
	} else {
		x.edges[previous].next[r] = next
	}
	if next == 0 {
		l.last = previous
	} else {
		x.edges[next].previous[r] = previous
	}
	if l.count--; l.shuffled && l.count == 0 {
		l.shuffled = false
		delete(x.ceilings, listID{slot, r})
	}
}

func (x *index) setFirst(slot uint32, r role, e edgeID) {
	n := &x.nodes[slot]
	if n.lists[r].first = e; r == asSource {
		n.target = x.edges[e].ends[asTarget]
	}
}
