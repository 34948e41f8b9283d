package relations

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Duplicate copies root and all below it as one change, and returns the copy of root. That
// alone gets the overrides, and has root's parent unless they give it another.
//
// The copy refers to itself as the original does: a link of any relation, or a key in a
// component, that leads within the subtree leads to the copy of that entity. Those that lead
// out of it stay. Children keep their order; the sources of other relations come in that of
// [Hierarchy.Subtree]. It returns the zero key, and panics, as [database.DB.CloneMany] does.
func (h *Hierarchy) Duplicate(root core.Key, overrides ...database.Value) core.Key {
	if copies := h.relation.db.CloneMany(slices.Collect(h.Subtree(root)), overrides...); len(copies) != 0 {
		return copies[0]
	}
	return core.Key{}
}

// Destroy destroys root and all that would die with it, as one change. So each teardown
// can still read its parent, and the other targets among them. After [database.DB.Destroy]
// of root, the rest follows in a second change, when root has gone.
//
// It reports false if root is absent or doomed, or has been given to Destroy already. Inside
// a loop or a callback it is queued, and takes the tree as it is in its turn. Until then,
// none of it is [database.DB.Doomed].
func (h *Hierarchy) Destroy(root core.Key) bool {
	db := h.relation.db
	root, ok := db.Writable(root)
	if ok {
		mustOwn(db)
		if _, ok = h.destroying.Put(root); ok {
			h.destructions.Call(root)
		}
	}
	return ok
}

// destroyInTurn lists the entities nearest first, as a sweep does.
func (h *Hierarchy) destroyInTurn(root core.Key) {
	db := h.relation.db
	h.destroying.Delete(root)
	h.victims = append(h.victims[:0], root)
	h.listed.Put(root)
	for i := 0; i != len(h.victims); i++ { // it grows meanwhile
		for _, r := range h.relation.reaper.relations {
			if r == h.relation || r.config.dies && r.live() {
				h.listSources(r, h.victims[i])
			}
		}
	}
	for _, key := range h.victims {
		h.listed.Delete(key)
	}
	db.DestroyInTurn(h.victims)
}

func (h *Hierarchy) listSources(r *relation, target core.Key) {
	x := &r.index
	for e := x.first(target, asTarget); e != 0; e = x.edges[e].next[asTarget] {
		if source := x.edges[e].ends[asSource]; r.current(e) {
			if _, added := h.listed.Put(source); added {
				h.victims = append(h.victims, source)
			}
		}
	}
}
