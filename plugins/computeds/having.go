package computeds

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// HavingSome returns the group of the members that have a link to an entity in set.
//
//	cursedBags := computeds.HavingSome(bags, in.ToSources(), cursed)
//
// A link that comes or goes costs O(1). An entity that joins or leaves set costs that for each
// link that leads to it.
func HavingSome[R any](members database.Members, links database.Links[R], set database.Members, options ...Option) *Group {
	return having(quantifier{"some", true, true}, members, links.Graph, set, options)
}

// HavingNone is [HavingSome] for the members that have no link to an entity in set.
func HavingNone[R any](members database.Members, links database.Links[R], set database.Members, options ...Option) *Group {
	return having(quantifier{"no", true, false}, members, links.Graph, set, options)
}

// HavingAll is [HavingSome] for the members whose links all lead to entities in set. That
// includes those that have no links.
//
//	ready := computeds.HavingAll(packages, imports.ToTargets(), built)
func HavingAll[R any](members database.Members, links database.Links[R], set database.Members, options ...Option) *Group {
	return having(quantifier{"all", false, false}, members, links.Graph, set, options)
}

// A quantifier says which links to count, and what the count must be. "All are in the set" is
// "none is outside it".
type quantifier struct {
	word         string
	countsInside bool // it counts the links that lead into the set, and not those that lead outside
	wantsSome    bool // a member has some such links, and not none
}

// A linkCounter keeps a group from HavingSome, HavingNone or HavingAll.
type linkCounter struct {
	linkedGroup
	quantifier
	set     database.Members
	counted byLink[bool]
	counts  core.KeyMap[int] // by near end; none is zero
}

func having(q quantifier, members database.Members, links database.LinkGraph, set database.Members, options []Option) *Group {
	name := named(options, members.Name()+" with "+q.word+" "+links.Name()+" in "+set.Name())
	c := &linkCounter{quantifier: q, set: set}
	c.open(name, links, c, []database.Members{members, set})
	c.openGroup(func(key core.Key) bool { return (c.counts.Get(key) != nil) == q.wantsSome && members.Contains(key) })
	c.stops = append(c.stops, followMembers(members, c.noteNearEnd, c.group.warn, c.group.leave))
	c.stops = append(c.stops, followChanges(set, c.noteFarEnd)...)
	return c.start(members)
}

func (c *linkCounter) evaluate(l database.DirectedLink) {
	if c.set.Contains(l.To) != c.countsInside {
		c.withdraw(l)
	} else if counted := c.counted.at(l.ID); !*counted {
		*counted = true
		count, first := c.counts.Put(l.From)
		if *count++; first {
			c.dirty.Put(l.From)
		}
	}
}

func (c *linkCounter) withdraw(l database.DirectedLink) {
	if counted := c.counted.at(l.ID); *counted {
		*counted = false
		count := c.counts.Get(l.From)
		if *count--; *count == 0 {
			c.counts.Delete(l.From)
			c.put(&c.dirty, l.From)
		}
	}
}
