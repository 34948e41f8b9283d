package groups

import (
	"iter"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A Group is the live set of the entities that meet some terms. It implements
// [database.Members].
type Group struct {
	*database.Streams
	definition definition
	feed       *database.Feed
	selection  *database.Selection // the archetypes that may hold members
	sparse     *sparseTerms        // nil if the archetype alone decides
	users      int
	runs       []database.Rows // reused by loops; nested ones fill it alike
}

var _ database.Members = (*Group)(nil)

// registry holds a world's groups, and routes its moves to them.
type registry struct {
	groups []*Group
	byKey  map[string]*Group
}

func registryOf(db *database.DB) *registry {
	return database.Local(db, func(*database.DB) *registry { return new(registry) })
}

// List returns a world's groups, oldest first. Unlike [New], it calls for no
// [Group.Release]. The slice must not be modified, and never changes.
func List(db *database.DB) []*Group { return slices.Clip(registryOf(db).groups) }

// New returns the group of the entities that meet all the terms; with none, that
// is every entity. Equal definitions, in any order, share one group.
func New(db *database.DB, terms ...Term) *Group {
	d, r := define(db, terms), registryOf(db)
	if r.byKey == nil { // not in registryOf, so that List leaves the world as it is
		r.byKey = map[string]*Group{}
		db.Watch(r.plan)
	}
	g := r.byKey[d.key()]
	if g == nil {
		g = &Group{definition: d}
		g.feed = db.NewFeed(d.String(), g.All())
		g.Streams = g.feed.Streams()
		g.selection = db.NewSelection(func(a *database.Archetype) bool {
			return !slices.ContainsFunc(d, func(c clause) bool { return !c.sparse() && !c.holds(a.Has) })
		})
		r.groups, r.byKey[d.key()] = append(r.groups, g), g
		g.trackSparseTerms()
	}
	g.users++
	return g
}

// Release undoes one call of [New]. After the last, the group is empty and
// silent, its observers complete, and it costs the world nothing. A group that
// lives as long as its world need not be released.
func (g *Group) Release() {
	if g.users == 0 {
		panic("groups: " + g.Name() + " was released more often than New returned it")
	}
	if g.users--; g.users > 0 {
		return
	}
	r := registryOf(g.DB())
	r.groups = slices.DeleteFunc(slices.Clone(r.groups), func(other *Group) bool { return other == g })
	delete(r.byKey, g.definition.key())
	g.selection.Close()
	g.feed.Close()
	g.sparse = nil
	g.DB().Hub().Revise()
}

func (r *registry) plan(move *database.Move) {
	for _, g := range r.groups {
		switch from, to := g.selection.Contains(move.From()), g.selection.Contains(move.To()); {
		case g.sparse != nil:
			g.sparse.plan(move, g.feed, from, to)
		case to && !from:
			move.Enter(database.Route{Feed: g.feed})
		case from && !to:
			move.Leave(database.Route{Feed: g.feed})
		}
	}
}

// Count returns the number of members, at the cost of a look at each of the
// group's archetypes that has entities.
func (g *Group) Count() int {
	if g.sparse != nil {
		return g.sparse.size()
	}
	return g.selection.Count()
}

// Contains reports whether key stands for a member.
func (g *Group) Contains(key core.Key) bool {
	return g.selection.Contains(g.DB().ArchetypeOf(key)) && (g.sparse == nil || g.sparse.admits(key))
}

// All yields the members. It is a loop, so structural changes are queued until
// it ends.
func (g *Group) All() iter.Seq[core.Key] {
	return func(yield func(core.Key) bool) {
		g.DB().Hold()
	loop:
		for _, rows := range g.rows() {
			for _, key := range rows.Keys() {
				if !yield(key) {
					break loop
				}
			}
		}
		g.DB().Release()
	}
}

// AppendRows appends the members to runs, as runs of rows, in the order of
// [Group.All].
func (g *Group) AppendRows(runs []database.Rows) []database.Rows {
	if g.sparse != nil {
		return g.sparse.appendRows(runs)
	}
	return g.selection.AppendRows(runs)
}

func (g *Group) rows() []database.Rows {
	g.runs = g.AppendRows(g.runs[:0])
	return g.runs
}

// EditMembers is [database.DB.EditMany] for the present members.
func (g *Group) EditMembers(values ...database.Value) { g.DB().EditRows(g.rows(), values...) }

// DestroyMembers is [database.DB.DestroyMany] for the present members.
func (g *Group) DestroyMembers() { g.DB().DestroyRows(g.rows()) }
