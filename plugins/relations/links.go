package relations

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// ToTargets returns the links as leading from each source to its targets, for the functions
// of package computeds that work across relations.
func (r *Relation[R]) ToTargets() database.Links[R] {
	return database.Links[R]{Graph: direction{r.untyped, asSource}, Data: r.dataOf}
}

// ToSources is [Relation.ToTargets] the other way: the links lead from each target to its sources.
func (r *Relation[R]) ToSources() database.Links[R] {
	return database.Links[R]{Graph: direction{r.untyped, asTarget}, Data: r.dataOf}
}

// ToParent returns the links from each child to its parent; see [Relation.ToTargets].
func (h *Hierarchy) ToParent() database.Links[ChildOf] {
	return database.Links[ChildOf]{Graph: direction{h.relation, asSource}, Data: noData}
}

// ToChildren returns the links from each parent to its children; see [Relation.ToTargets].
func (h *Hierarchy) ToChildren() database.Links[ChildOf] {
	return database.Links[ChildOf]{Graph: direction{h.relation, asTarget}, Data: noData}
}

func noData(database.LinkID) ChildOf { return ChildOf{} }

// A direction is a relation as a [database.LinkGraph]. A link's id is that of its edge.
type direction struct {
	relation *relation
	from     role
}

func (d direction) DB() *database.DB { return d.relation.db }

func (d direction) Name() string {
	return [...]string{asSource: "targets by ", asTarget: "sources by "}[d.from] + d.relation.component.Name()
}

func (d direction) Reverse() database.LinkGraph { return direction{d.relation, 1 - d.from} }

func (d direction) First(from core.Key) database.DirectedLink {
	return d.link(d.relation.index.first(from, d.from))
}

// neighbors is where one entity's links lead. Its edges may lie anywhere in memory, so a loop
// over this copy is several times faster.
type neighbors struct {
	keys    []core.Key
	current bool
}

func (d direction) Neighbors(from core.Key) []core.Key {
	cache := &d.relation.neighbors[d.from]
	n := cache.Get(from)
	if n != nil && n.current {
		return n.keys
	}
	l := d.First(from)
	if l.ID == 0 {
		return nil
	}
	n, _ = cache.Put(from)
	for n.keys, n.current = n.keys[:0], true; l.ID != 0; l = d.link(edgeID(l.Next)) {
		n.keys = append(n.keys, l.To)
	}
	return n.keys
}

func (d direction) Link(id database.LinkID) database.DirectedLink {
	if id > d.MaxID() || d.relation.index.edges[id].ends[asSource].IsZero() {
		return database.DirectedLink{}
	}
	return d.link(edgeID(id))
}

func (d direction) link(id edgeID) database.DirectedLink {
	e := &d.relation.index.edges[id]
	return database.DirectedLink{From: e.ends[d.from&1], To: e.ends[^d.from&1], ID: database.LinkID(id), Next: database.LinkID(e.next[d.from&1])}
}

func (d direction) MaxID() database.LinkID { return database.LinkID(len(d.relation.index.edges) - 1) }

func (d direction) Follow(note func(database.DirectedLink, database.EventType)) (stop func()) {
	r, f := d.relation, &follower{d, note}
	r.followers = append(r.followers, f)
	return func() { r.followers = slices.DeleteFunc(r.followers, func(other *follower) bool { return other == f }) }
}

// A follower is told of every change to the links, in its direction.
type follower struct {
	direction direction
	note      func(database.DirectedLink, database.EventType)
}

// tellFollowers must be called for every change to an edge.
func (r *relation) tellFollowers(e edgeID, what database.EventType) {
	for role := range r.neighbors {
		if r.neighbors[role].Len() == 0 {
			continue
		}
		if n := r.neighbors[role].Get(r.index.edges[e].ends[role]); n != nil {
			n.current = false
		}
	}
	for _, f := range r.followers {
		f.note(f.direction.link(e), what)
	}
}

// dataChanged says that an edge's data has been written.
func (r *relation) dataChanged(e edgeID) {
	if r.hasData {
		r.tellFollowers(e, database.Changed)
	}
}
