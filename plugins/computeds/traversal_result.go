package computeds

// This file is the two sorts of result that a traversal can keep: a group and a collection.

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// A linkedGroup is a group whose test depends on links.
type linkedGroup struct {
	traversal
	group *testedGroup
}

func (g *linkedGroup) openGroup(test func(core.Key) bool) {
	g.group = newTestedGroup(g.job.name, g.job, test)
	g.group.stops = append(g.group.stops, g.close)
}

// start takes the set of all who may be members without any link, or nil.
func (g *linkedGroup) start(members database.Members) *Group {
	g.graph.initialize(g.job.name, func() {
		if g.closed() {
			return
		}
		if members != nil {
			for key := range members.All() {
				g.dirty.Put(key)
			}
		}
		g.noteAllLinks()
		g.run()
		g.group.syncAll()
	})
	return g.group.public()
}

func (g *linkedGroup) finish() {
	g.publishDirty(func(key core.Key) {
		if _, belongs := g.group.belongs(key); belongs != g.group.has(key) {
			g.group.reconsider(key)
		}
	})
}

// A linkedCollection is a collection whose elements depend on links.
type linkedCollection struct {
	traversal
	result  *collection
	members database.Members
	// compute works out a member's element, and reports whether it has one. It may call the user's code.
	compute func(key core.Key, element address) bool
	failed  failures // these keep their last element, if they had one
}

func (c *linkedCollection) openResult(members database.Members, t *valueType, compute func(core.Key, address) bool) {
	c.members, c.compute, c.result = members, compute, newCollection(c.job.name, t, c.job)
	c.result.stops = append(c.result.stops, c.close, c.failed.Clear)
	c.stops = append(c.stops, followMembers(members, c.noteNearEnd, c.result.warn, c.drop))
}

func (c *linkedCollection) start() anyCollection {
	c.graph.initialize(c.job.name, func() {
		if c.closed() {
			return
		}
		for key := range c.result.elements.All() {
			if !c.members.Contains(key) {
				c.drop(key)
			}
		}
		c.noteAllLinks()
		c.noteAllResults()
		c.run()
	})
	return c.result
}

func (c *linkedCollection) noteAll() {
	for key := range c.members.All() {
		c.dirty.Put(key)
	}
}

func (c *linkedCollection) drop(key core.Key) {
	c.failed.Delete(key)
	c.result.remove(key)
}

func (c *linkedCollection) finish() {
	c.publishDirty(func(key core.Key) { c.refresh(key, firstTry) })
	c.failed.retryAll(c.job, c.refresh)
}

func (c *linkedCollection) refresh(key core.Key, a attempt) {
	if !c.members.Contains(key) {
		c.drop(key)
		return
	}
	values, present := &c.result.values, false
	value := values.allocate()
	ok := c.try(a, func() { present = c.compute(key, values.at(value)) })
	if c.failed.note(c.graph, key, a, ok); present {
		c.result.put(key, value)
		return
	}
	if values.release(value); ok {
		c.result.remove(key)
	}
}

// try calls a function of the user's. The computeds that it reads become inputs of the job.
func (t *traversal) try(a attempt, fn func()) (ok bool) {
	g := t.graph
	outer := g.reader
	g.reader = t.job
	ok = g.try(a, fn)
	g.reader = outer
	return ok
}
