package database

// An edge is the work of one kind of structural change, worked out once and cached:
//
//	shape "+Velocity", from {Position}  =>  to {Position, Velocity}
//	                                        copy the column of Position
//	                                        store argument 0 in the column of Velocity
//	                                        tell these subscribers (see notify_plan.go)

import (
	"slices"

	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// An edge is what a shape does to the entities of one archetype.
type edge struct {
	revision uint64 // the hub's when plan was last found to be up to date
	plan     *plan  // nil if the edge is quiet: the move is all there is to do
	sole     *hook  // nil unless plan is simple, and has only this hook
	route    storage.Route
	from, to *Archetype
	shape    *shape // nil for a destruction

	// direct has the column for each argument, or nil for one that stores nothing, if every
	// value is small, pointer-free and new to the entity. It is then all that has to be written.
	direct   []*storage.Column
	isDirect bool
	writes   []columnWrite
	unsets   []*component // the sparse components to remove

	dependencies dependencies // of plan
}

type columnWrite struct {
	*write
	column  *storage.Column // nil for a tag or a sparse component
	present bool            // the archetype has the component already
}

// known returns the edge that leaves an archetype, or nil if no entity has taken it yet.
func (s *shape) known(from uint32) *edge {
	if uint(from) < uint(len(s.edges)) {
		return s.edges[from]
	}
	return nil
}

func (db *DB) edge(s *shape, from uint32) *edge {
	if e := s.known(from); e != nil {
		return e
	}
	return db.addEdge(s, from)
}

func (db *DB) addEdge(s *shape, id uint32) *edge {
	from := db.archetypes.all[id]
	mask := slices.Clone(from.mask)
	for _, c := range s.removes {
		mask.Remove(c.store.ID)
	}
	for _, w := range s.writes {
		if w.component.store.Sparse == nil {
			mask.Add(w.component.store.ID)
		}
	}
	for len(s.edges) <= int(id) {
		s.edges = append(s.edges, nil)
	}
	s.edges[id] = newEdge(s, from, db.archetype(mask))
	return s.edges[id]
}

func newEdge(s *shape, from, to *Archetype) *edge {
	e := &edge{shape: s, from: from, to: to, route: storage.Route{From: &from.table, To: &to.table}}
	if s == nil {
		return e
	}
	e.route = storage.NewRoute(&from.table, &to.table)
	for _, c := range s.removes {
		if c.store.Sparse != nil {
			e.unsets = append(e.unsets, c)
		}
	}
	e.writes = make([]columnWrite, 0, len(s.writes))
	for i := range s.writes {
		w := &s.writes[i]
		c := w.component
		if column, present := to.table.Column(&c.store), from.has(c); column != nil || present || c.store.Sparse != nil {
			e.writes = append(e.writes, columnWrite{w, column, present})
		}
	}
	e.isDirect = len(e.unsets) == 0 && !slices.ContainsFunc(e.writes, func(w columnWrite) bool {
		return w.column == nil || !w.column.Small() || w.present || w.each || w.fixed != nil
	})
	if e.isDirect && len(e.writes) != 0 {
		e.direct = make([]*storage.Column, e.writes[len(e.writes)-1].argument+1) // writes are in the order of their arguments
		for _, w := range e.writes {
			e.direct[w.argument] = w.column
		}
	}
	return e
}

// touchesSparse reports whether taking the edge adds, writes or removes a sparse component.
func (e *edge) touchesSparse() bool {
	return len(e.unsets) != 0 || slices.ContainsFunc(e.writes, func(w columnWrite) bool { return w.component.store.Sparse != nil })
}

func (e *edge) String() string {
	switch {
	case e.shape == nil:
		return "destroy"
	case e.from.table.ID == nowhere:
		return "spawn " + e.shape.String()
	default:
		return "edit " + e.shape.String()
	}
}
