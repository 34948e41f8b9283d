package scenes

// This file reads the links of relations, and refuses those that a relation would drop.
//
//	"Aims":  "rock"
//	"Aims":  {"target": "rock", "data": {"range": 3}}
//	"Likes": ["ada", {"target": "bo", "data": {"much": 2}}]
//	"Likes": {"links": [{"target": "ada", "order": 7}]}       as WriteScene writes it

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/snapshots/internal/jsonc"
)

const (
	maxLinks = 1 << 22 // in all of a scene's plans
	maxOrder = 1 << 62
)

// The members of a link, as linkMembers lists them.
const (
	targetMember = iota
	dataMember
	orderMember
)

var linkMembers = []string{"target", "data", "order"}

// A writtenLink is a link's text. A member that was not written is nil.
type writtenLink struct {
	at      *jsonc.Node
	members [orderMember + 1]*jsonc.Node
	order   uint64
}

// A link is one that an instance will have.
type link struct {
	at     *jsonc.Node // where its target is written
	target referent
	data   []layer
	order  uint64 // zero to go last
}

// A linkSet is an instance's links in one relation. It has at least one.
type linkSet struct {
	component *component
	links     []link
}

func (in *instance) linksIn(c *component) []link {
	if i := slices.IndexFunc(in.links, func(s linkSet) bool { return s.component == c }); i >= 0 {
		return in.links[i].links
	}
	return nil
}

// links reads the value of a relation's component. It returns nil if that says nothing of the links.
func (r *reader) links(c *component, value *jsonc.Node) []writtenLink {
	list := []*jsonc.Node{value}
	switch many := c.Relation.Many; {
	case !many && value.Kind == jsonc.List:
		r.mistakes.Add(value, "%s links to one target, so it takes no list: write one id", c.title)
		return nil
	case many && value.Kind == jsonc.Object && len(value.Parts) == 0:
		return nil
	case many && value.Kind == jsonc.Object && len(value.Parts) == 1 && fold(value.Parts[0].Name.Text) == "links":
		if value = value.Parts[0]; value.Kind != jsonc.Null && !r.is(value, jsonc.List, c.title+".links", "a list") {
			return nil
		}
		list = value.Parts
	case value.Kind == jsonc.List:
		list = value.Parts
	}
	links := make([]writtenLink, 0, len(list))
	for _, p := range list {
		if l, ok := r.writtenLink(c, p); ok {
			links = append(links, l)
		}
	}
	return links
}

// writtenLink reports false for a link with a mistake, so that no more are found in it.
func (r *reader) writtenLink(c *component, p *jsonc.Node) (l writtenLink, ok bool) {
	if l.at = p; p.Kind == jsonc.String {
		l.members[targetMember] = p
		return l, true
	}
	before := r.mistakes.Count()
	if r.is(p, jsonc.Object, c.title, `a target's id, or {"target": ..., "data": ...}`) {
		r.linkVocabulary(c).members(p, &r.mistakes, func(member int, value *jsonc.Node) { l.members[member] = value })
	}
	if target := l.members[targetMember]; target != nil && target.Kind != jsonc.Null {
		r.is(target, jsonc.String, c.title+".target", "an entity's id, as a string")
	}
	if p := l.members[orderMember]; p != nil {
		if p.Kind != jsonc.Number || !setInteger(reflect.ValueOf(&l.order).Elem(), p.Text) || l.order > maxOrder {
			r.mistakes.Mismatch(p, c.title+".order", "a whole number from 0 to 2^62")
		}
	}
	return l, r.mistakes.Count() == before
}

func (r *reader) linkVocabulary(c *component) *vocabulary {
	v := r.linkFields[c]
	if v == nil {
		v = newVocabulary("field", " of a link of "+c.title, linkMembers...)
		v.advise = func(name string) string {
			if r.notations.of(c.Relation.Data).names.has(name) {
				return fmt.Sprintf(`it is the link's data, so write "data": {%q: ...}`, name)
			}
			return ""
		}
		r.linkFields[c] = v
	}
	return v
}

// A draftLink is a link whose layers are being merged.
type draftLink struct {
	link
	writtenIn *scope // the scope of at
	hasTarget bool
}

func (d *draftLink) overlay(w writtenLink, in *scope) {
	if target := w.members[targetMember]; target != nil {
		d.at, d.writtenIn, d.hasTarget = target, in, true
	} else if !d.hasTarget {
		d.at, d.writtenIn = w.at, in
	}
	if data := w.members[dataMember]; data != nil {
		d.data = append(d.data, layer{node: data, scope: in})
	}
	if w.members[orderMember] != nil {
		d.order = w.order
	}
}

// draftLinks merges a relation's layers. A list of links replaces a prefab's, and a single
// link goes over the prefab's field by field.
func draftLinks(p part) (drafts []draftLink) {
	for _, l := range p.layers {
		written := l.setting.links
		if written != nil && p.component.Relation.Many || len(drafts) == 0 {
			drafts = make([]draftLink, len(written))
		}
		for i := range written {
			drafts[i].overlay(written[i], l.scope)
		}
	}
	return drafts
}

// bindLinks finds the targets of an instance's links in one relation.
func (c *checker) bindLinks(in *instance, p part) {
	drafts, title := draftLinks(p), p.component.title
	if p.component == c.hierarchy {
		title = "parent"
	}
	if c.budget.links += len(drafts); c.budget.links > maxLinks {
		c.mistakes.Add(in.template.at, "the scene has more than %d links: make them from code", maxLinks)
		return
	}
	type identity struct {
		place int
		name  core.Key
	}
	var links []link
	given := map[identity]*jsonc.Node{}
	for _, d := range drafts {
		c.filler.value(p.component.Relation.Data, title+".data", d.data)
		// A prefab may leave the target of a single link to the entities that extend it.
		if open := c.plan.scope == nil && c.place == 0 && !p.component.Relation.Many; !d.hasTarget && !open {
			if d.writtenIn == in.outer {
				c.mistakes.Add(d.at, `a link of %s has no "target"`, title)
			} else {
				c.mistakes.Add(in.template.at, `the link of %s that this inherits from %v has no "target": give one here, or null`, title, d.at.Line())
			}
		}
		if !d.hasTarget || d.at.Kind == jsonc.Null {
			continue
		}
		var err error
		if d.target, err = c.refer(d.at, d.writtenIn); err != nil {
			c.mistakes.Add(d.at, "%s: %w", title, err)
		}
		id := identity{place: d.target.place}
		if id.place == nowhere {
			id.name = d.target.name
		}
		if first := given[id]; first != nil {
			c.mistakes.Add(d.at, "%s has the target %.64q on %v already: give each target once", title, d.at.Text, first.Line())
		} else if !d.target.isNull() {
			given[id], links = d.at, append(links, d.link)
		}
	}
	if len(links) != 0 {
		slices.SortStableFunc(links, func(a, b link) int { return cmp.Compare(a.order, b.order) })
		in.links = append(in.links, linkSet{p.component, links})
	}
}

// finishLinks does what takes all of a plan's links.
func (c *checker) finishLinks() {
	var relations []*component
	ordered := map[*component]bool{} // whether any of its links has an order
	for i := range c.plan.instances {
		for _, set := range c.plan.instances[i].links {
			was, known := ordered[set.component]
			if !known {
				relations = append(relations, set.component)
			}
			ordered[set.component] = was || set.links[len(set.links)-1].order != 0
		}
	}
	for _, relation := range relations {
		if relation.Relation.Acyclic {
			c.refuseCycles(relation)
		}
		// An acyclic graph whose links have orders is indexed in the order that makes its own check for cycles free.
		if ordered[relation] || relation.Relation.Acyclic && relation.Relation.Many {
			c.plan.completeOrders(relation)
		}
	}
}

// completeOrders gives an order to every link of a relation. A link keeps
// the order that was written, unless another link of its source or its target has that. The others go
// after those that are before them in the file.
func (p *plan) completeOrders(relation *component) {
	type end struct {
		place    int
		isTarget bool
	}
	type rank struct {
		end
		order uint64
	}
	last, taken := map[end]uint64{}, map[rank]bool{}
	for place := range p.instances {
		links := p.instances[place].linksIn(relation)
		leavesPlan := slices.ContainsFunc(links, func(l link) bool { return l.target.place == nowhere })
		for i := range links {
			l := &links[i]
			if leavesPlan { // they go last, after whatever links the world has by then
				l.order = 0
				continue
			}
			source, target := end{place, false}, end{l.target.place, true}
			if l.order == 0 || taken[rank{source, l.order}] || taken[rank{target, l.order}] {
				l.order = 1 + max(last[source], last[target])
			}
			for _, e := range []end{source, target} {
				last[e], taken[rank{e, l.order}] = max(last[e], l.order), true
			}
		}
	}
}

// A step is an instance on the path of a depth-first search, and the links that it has yet to follow.
type step struct {
	place int
	links []link
}

func (c *checker) refuseCycles(relation *component) {
	const finished = -1
	instances := c.plan.instances
	depths := make([]int, len(instances)) // 0 before the search reaches an instance, then its place in path plus one
	var path []step
	enter := func(place int) {
		path = append(path, step{place, instances[place].linksIn(relation)})
		depths[place] = len(path)
	}
	for start := range instances {
		if depths[start] == 0 {
			enter(start)
		}
		for len(path) != 0 && !c.mistakes.Full() {
			top := &path[len(path)-1]
			if len(top.links) == 0 {
				depths[top.place], path = finished, path[:len(path)-1]
				continue
			}
			l := top.links[0]
			switch top.links = top.links[1:]; {
			case l.target.place == nowhere || depths[l.target.place] == finished:
			case depths[l.target.place] == 0:
				enter(l.target.place)
			default:
				c.reportCycle(relation, l, path[depths[l.target.place]-1:])
			}
		}
	}
}

func (c *checker) reportCycle(relation *component, closing link, cycle []step) {
	const mostShown = 8
	var labels []string
	for _, s := range cycle[:min(len(cycle), mostShown)] {
		t := c.plan.instances[s.place].template
		labels = append(labels, fmt.Sprintf("%.64q", cmp.Or(t.text(idMember), t.text(nameMember), t.prefab, t.text(prefabMember), "(no id)")))
	}
	if len(cycle) > mostShown {
		labels = append(labels, fmt.Sprintf("%d more", len(cycle)-mostShown))
	}
	switch path := strings.Join(append(labels, labels[0]), " -> "); {
	case relation != c.hierarchy:
		c.mistakes.Add(closing.at, "%s allows no cycle, and this link closes one: %s", relation.title, path)
	case len(cycle) == 1:
		c.mistakes.Add(closing.at, "%s cannot be its own parent", labels[0])
	default:
		c.mistakes.Add(closing.at, "the parents form a cycle: %s", path)
	}
}
