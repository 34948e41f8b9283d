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
	"cmp"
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
	byParent  map[childID]int  // the same, of the children that have ids
}

// A childID is the place of a parent, and the id of one of its "children".
type childID struct {
	parent int
	id     string
}

// An instance is one entity to spawn.
type instance struct {
	template *template
	changes  []scoped // the inherited children that the template goes over, the most basic first
	outer    *scope   // in which the template is written
	inner    *scope   // in which its prefabs are written; nil if it has none
	parent   int      // the place of the instance that has it among its "children", or nowhere
	early    bool     // something refers to it before its turn to spawn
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

// A scoped is a template, with the scope in which it is written.
type scoped struct {
	template *template
	scope    *scope
}

// A child is a template that is about to be planned.
type child struct {
	scoped
	idScope *scope   // that has its id; that of the child whose place it takes, if it does
	changes []scoped // as in an instance
}

// makePlans reports whether the plans are within the limits.
func (r *reader) makePlans() bool {
	if !r.nestingEnds() {
		return false
	}
	for _, p := range r.prefabOrder {
		p.plan = new(plan)
		if !r.expand(p.plan, child{scoped: scoped{template: p.template}}, nowhere) {
			return false
		}
	}
	top := new(scope)
	r.plan = &plan{scope: top, byName: map[core.Key]int{}, instances: make([]instance, 0, len(r.entities))}
	return !slices.ContainsFunc(r.entities, func(t *template) bool { return !r.expand(r.plan, child{scoped: scoped{t, top}, idScope: top}, nowhere) })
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
	in := instance{template: t, changes: c.changes, outer: c.scope, parent: parent}
	if c.scope == nil {
		in.inner = &scope{prefab: t, root: place}
		in.outer = in.inner
	} else if base := in.basis().base; base != nil {
		in.inner = &scope{prefab: base, root: place}
	}
	p.instances = append(p.instances, in)
	if r.name(t); !t.name.IsZero() {
		p.byName[t.name] = place
	}
	r.addID(p, place, c.idScope)
	chain := in.chain(make([]scoped, 0, 8))
	if !r.charge(chain, c.scope != nil && c.scope.prefab != nil, len(c.changes) != 0) {
		r.mistakes.Add(p.instances[p.rootOf(place)].template.at,
			"the children of prefabs add more than %d entities or %d MiB to the scene: spawn them from code", maxAddedEntities, maxAddedText>>20)
		return false
	}
	return !slices.ContainsFunc(r.childrenOf(chain), func(c child) bool { return !r.expand(p, c, place) })
}

// addID gives an instance's id, if it has one, its meaning in a scope.
func (r *reader) addID(p *plan, place int, in *scope) {
	id, parent := p.instances[place].template.members[idMember], p.instances[place].parent
	if id == nil {
		return
	}
	if first, twice := in.ids[id.Text]; twice {
		advice := ""
		if other := p.instances[first].parent; other != parent && other != nowhere && parent != nowhere {
			advice = ": children of different parents can share an id only if each has it from a prefab"
		}
		r.mistakes.Add(id, "the entity on %v has the id %.64q already%s", p.instances[first].template.at.Line(), id.Text, advice)
		return
	}
	if in.ids == nil {
		in.ids = map[string]int{}
	}
	if in.ids[id.Text] = place; parent == nowhere {
		return
	}
	if p.byParent == nil {
		p.byParent = map[childID]int{}
	}
	p.byParent[childID{parent, id.Text}] = place
}

// charge counts the children that an instance inherits, including those that it replaces or drops.
// If the instance is itself a prefab's child, it counts its own children and its text too. If it only
// changes such a child, it counts the text.
func (r *reader) charge(chain []scoped, added, changes bool) bool {
	for i, t := range chain {
		if added || i != len(chain)-1 {
			r.budget.entities += len(t.template.children)
		}
		if added || changes {
			r.budget.text += t.template.ownSize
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

// chain returns the templates that make the instance, in the order in which they go over each other:
// its prefabs, the most basic first, then the inherited children that it changes, and then its own.
func (in *instance) chain(buffer []scoped) []scoped {
	buffer = buffer[:0]
	for t := in.basis().base; t != nil; t = t.base {
		buffer = append(buffer, scoped{t, in.inner})
	}
	slices.Reverse(buffer)
	return append(append(buffer, in.changes...), scoped{in.template, in.outer})
}

// basis returns the template that says which prefab the instance extends.
func (in *instance) basis() *template {
	if len(in.changes) != 0 {
		return in.changes[0].template
	}
	return in.template
}

// childrenOf returns the children that a chain of templates gives, the inherited ones first. A child with
// the id of an inherited one takes its place. It goes over that one's values, unless it has a "prefab".
func (r *reader) childrenOf(chain []scoped) (children []child) {
	inherited := map[string]int{}    // places in children, by id
	spellings := map[string]string{} // of those ids, by their case-folded form
	for n, t := range chain {
		if t.template.dropsChildren {
			children = children[:0]
			clear(inherited)
			clear(spellings)
		} else if list := t.template.emptyChildren; list != nil && len(children) != 0 {
			r.mistakes.Add(list, `an empty "children" would keep the inherited ones: write null to drop them, or remove it`)
		}
		first := len(children)
		var changed []int
		for _, c := range t.template.children {
			id := c.text(idMember)
			if i, ok := inherited[id]; ok {
				children[i], changed = children[i].overlaidBy(scoped{c, t.scope}), append(changed, i)
				delete(inherited, id) // so that a second one is found to repeat the id
				continue
			}
			if like, ok := spellings[fold(id)]; ok && like != id {
				r.mistakes.Add(c.members[idMember], "an inherited child has the id %.64q: write that to change it, or choose another id", like)
			}
			children = append(children, child{scoped: scoped{c, t.scope}, idScope: t.scope})
		}
		if n == len(chain)-1 {
			break
		}
		for i := first; i < len(children); i++ {
			changed = append(changed, i)
		}
		for _, i := range changed {
			if id := children[i].template.text(idMember); id != "" {
				inherited[id], spellings[fold(id)] = i, id
			}
		}
	}
	return children
}

func (c child) overlaidBy(top scoped) child {
	if top.template.members[prefabMember] != nil || top.template.dropsPrefab {
		return child{scoped: top, idScope: c.idScope}
	}
	// A template always goes over the same child, so it can keep the kind that it inherits.
	top.template.kind = cmp.Or(top.template.kind, c.template.kind)
	return child{top, c.idScope, append(c.changes, c.scoped)}
}
