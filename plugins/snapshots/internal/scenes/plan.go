package scenes

// This file turns templates into plans. A plan lists every entity to spawn, parents before
// their children, with a copy of a prefab's children for each use of the prefab:
//
//	"prefabs":  {"orc": {"children": [{"id": "sword"}]}}
//	"entities": [{"id": "chief", "prefab": "orc"}, {"prefab": "orc"}]
//
// gives [chief, a sword, an orc, a sword]. Each orc has a scope of its own, in which "sword" is its
// sword and "orc" is itself. In the scene's scope, the first sword is "chief/sword".

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
)

// These limit what the children of prefabs add, in all of a scene's plans together.
const (
	maxAddedEntities = 1 << 20
	maxAddedText     = 256 << 20
	maxNesting       = 256
)

// nowhere is the place of what is not in a plan.
const nowhere = -1

// A plan is the entities of a scene, or of one prefab. In a prefab's, the first is the root.
type plan struct {
	instances []instance
	scope     *scope           // the scene's; nil in a prefab's plan
	byName    map[core.Key]int // places in instances
}

// An instance is one entity to spawn.
type instance struct {
	template *template
	outer    *scope // in which the template is written
	inner    *scope // in which its prefabs are written; nil if it has none
	parent   int    // the place of the instance that has it among its "children", or nowhere
	early    bool   // something refers to it before its turn to spawn
	links    []linkSet
}

// A scope gives ids their meaning. The scene has one, and so has each use of a prefab.
type scope struct {
	ids    map[string]int // places in the plan
	prefab *template      // nil for the scene's
	root   int            // the place of the entity that uses the prefab
}

// A budget counts what prefabs have added.
type budget struct{ entities, text, links int }

// A child is a template that is about to be planned.
type child struct {
	template *template
	scope    *scope // in which it is written
	idScope  *scope // that has its id; the scope of the child that it replaces, if it does
}

// makePlans reports whether the plans are within the limits.
func (r *reader) makePlans() bool {
	if !r.nestingEnds() {
		return false
	}
	for _, p := range r.prefabOrder {
		p.plan = new(plan)
		if !r.expand(p.plan, child{template: p.template}, nowhere) {
			return false
		}
	}
	top := new(scope)
	r.plan = &plan{scope: top, byName: map[core.Key]int{}, instances: make([]instance, 0, len(r.entities))}
	return !slices.ContainsFunc(r.entities, func(t *template) bool { return !r.expand(r.plan, child{t, top, top}, nowhere) })
}

// nestingEnds reports whether no prefab is among its own children, however indirectly.
func (r *reader) nestingEnds() bool {
	const visiting, visited = 1, 2
	states := map[*template]int{}
	var visit func(t *template, depth int) bool
	visit = func(t *template, depth int) bool {
		if depth > maxNesting {
			r.mistakes.Add(t.at, "prefabs and their children are nested more than %d deep", maxNesting)
			return false
		}
		states[t] = visiting
		if states[t.base] == visiting {
			r.mistakes.Add(t.members[prefabMember], "prefab %.64q would contain itself, without end", t.base.prefab)
			return false
		}
		if t.base != nil && states[t.base] == 0 && !visit(t.base, depth+1) {
			return false
		}
		ends := !slices.ContainsFunc(t.children, func(c *template) bool { return !visit(c, depth+1) })
		states[t] = visited
		return ends
	}
	return !slices.ContainsFunc(r.prefabOrder, func(p *prefab) bool { return states[p.template] == 0 && !visit(p.template, 0) })
}

// expand adds an entity and all below it to a plan, and reports whether that is within the limits.
// For the root of a prefab's plan, c has no scope.
func (r *reader) expand(p *plan, c child, parent int) bool {
	t, place := c.template, len(p.instances)
	in := instance{template: t, outer: c.scope, parent: parent}
	if c.scope == nil {
		in.inner = &scope{prefab: t, root: place}
		in.outer = in.inner
	} else if t.base != nil {
		in.inner = &scope{prefab: t.base, root: place}
	}
	p.instances = append(p.instances, in)
	if !t.name.IsZero() {
		p.byName[t.name] = place
	}
	if id := t.members[idMember]; id != nil {
		if first, twice := c.idScope.ids[id.Text]; twice {
			r.mistakes.Add(id, "the entity on %v has the id %.64q already", p.instances[first].template.at.Line(), id.Text)
		} else if c.idScope.ids == nil {
			c.idScope.ids = map[string]int{id.Text: place}
		} else {
			c.idScope.ids[id.Text] = place
		}
	}
	if !r.charge(&in, c.scope != nil && c.scope.prefab != nil) {
		r.mistakes.Add(p.instances[p.rootOf(place)].template.at,
			"the children of prefabs add more than %d entities or %d MiB to the scene: spawn them from code", maxAddedEntities, maxAddedText>>20)
		return false
	}
	return !slices.ContainsFunc(in.children(), func(c child) bool { return !r.expand(p, c, place) })
}

// charge counts the children that an instance inherits, including those that it replaces or drops.
// If the instance is itself a prefab's child, it counts its own children and its text too.
func (r *reader) charge(in *instance, added bool) bool {
	for t := in.template; t != nil; t = t.base {
		if added || t != in.template {
			r.budget.entities += len(t.children)
		}
		if added {
			r.budget.text += t.ownSize
		}
	}
	return r.budget.entities <= maxAddedEntities && r.budget.text <= maxAddedText
}

func (p *plan) rootOf(place int) int {
	for p.instances[place].parent != nowhere {
		place = p.instances[place].parent
	}
	return place
}

// scopeOf returns the scope in which one of the instance's chain of templates is written.
func (in *instance) scopeOf(t *template) *scope {
	if t == in.template {
		return in.outer
	}
	return in.inner
}

// children returns those of the instance's prefabs, and then its own. A child with the id of an
// inherited one takes its place.
func (in *instance) children() (children []child) {
	inherited := map[string]int{} // places in children, by id
	for _, t := range in.template.chain(make([]*template, 0, 8)) {
		if t.dropsChildren {
			children = children[:0]
			clear(inherited)
		}
		s := in.scopeOf(t)
		for _, c := range t.children {
			if i, ok := inherited[c.text(idMember)]; ok {
				children[i] = child{c, s, children[i].idScope}
				delete(inherited, c.text(idMember)) // so that a second one is found to repeat the id
			} else {
				children = append(children, child{c, s, s})
			}
		}
		for i := 0; t != in.template && i < len(children); i++ {
			if id := children[i].template.text(idMember); id != "" {
				inherited[id] = i
			}
		}
	}
	return children
}
