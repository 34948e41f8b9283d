package scenes

import (
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/plugins/snapshots/internal/jsonc"
)

// A checker fills the values of one plan and throws them away. On the way it works out the links,
// and marks the instances whose keys are needed early.
type checker struct {
	*reader
	plan       *plan
	filler     filler
	place      int // of the instance being checked
	references int // counts those that have been resolved
}

func (r *reader) check(p *plan) {
	c := checker{reader: r, plan: p}
	c.filler = filler{Scene: r.Scene, mistakes: &r.mistakes, resolve: c.resolve}
	for place := range p.instances {
		if r.mistakes.Full() || r.budget.links > maxLinks {
			return
		}
		c.place = place
		c.instance(&p.instances[place])
	}
	c.finishLinks()
}

func (c *checker) instance(in *instance) {
	parts := c.merger.merge(in)
	for _, part := range parts {
		switch {
		case len(part.layers) == 0:
		case part.component == c.hierarchy && in.parent != nowhere: // its prefab's parent gives way
		case part.component.Relation != nil:
			c.bindLinks(in, part)
		default:
			c.value(part)
			if part.component.Derived {
				c.derived(in, part, parts)
			}
		}
	}
	if in.parent != nowhere {
		in.links = append(in.links, linkSet{c.hierarchy, []link{{at: in.template.at, target: referent{place: in.parent}}}})
	}
}

func (c *checker) value(p part) {
	for i, l := range p.layers {
		if !l.setting.constant {
			before := c.references
			c.filler.value(p.component.Type(), p.component.title, p.layers[i:i+1])
			l.setting.constant = c.references == before
		}
	}
}

// refer finds what a string refers to, on behalf of the instance being checked.
func (c *checker) refer(reference *jsonc.Node, in *scope) (referent, error) {
	c.references++
	to, err := c.find(c.plan, reference.Text, in)
	if unknown, ok := err.(unknownName); ok { //nolint:errorlint // find does not wrap it
		unknown.explain = c.explainID(reference.Text, in, c.place)
		err = unknown
	}
	if inner := c.plan.instances[c.place].inner; in == c.plan.scope && inner != nil && err == nil {
		if own, has := inner.ids[reference.Text]; has && own != to.place {
			c.warnings.Add(reference, "%.64q is read as another entity than this one's inherited child with that id: write a path to the child, or rename one",
				reference.Text)
		}
	}
	if to.dead {
		c.warnings.Add(reference, "%w; it has the form of a key, so it is read as null", c.unknownID(c.plan, reference.Text, in))
	}
	if to.needsKey() && to.place >= c.place {
		c.plan.instances[to.place].early = true
	}
	return to, err
}

// explainID returns a function that says why an instance cannot use the id of a prefab's child, or "" if
// that is not the mistake. It is called only for the mistakes that are printed.
func (c *checker) explainID(id string, in *scope, place int) func() string {
	return func() string {
		if _, own := c.plan.descend(place, id); own {
			if parent := c.plan.instances[place].template.text(idMember); parent != "" {
				return fmt.Sprintf("that child comes from the prefab, so write %.128q", parent+"/"+id)
			}
			return fmt.Sprintf(`that child comes from the prefab, so give this entity an id, such as "x", and write %.128q`, "x/"+id)
		}
		for t := in.prefab; t != nil; t = t.base {
			if _, has := c.prefabs[t.prefab].plan.descend(0, id); has {
				return fmt.Sprintf("what extends this on %v has dropped that child, so it must replace this value too", c.plan.instances[in.root].template.at.Line())
			}
		}
		return ""
	}
}

func (c *checker) resolve(reference *jsonc.Node, in *scope) (core.Key, error) {
	to, err := c.refer(reference, in)
	if to.needsKey() {
		return c.plan.standIn(to.place), nil
	}
	return to.name, err
}

// derived refuses a component that would vanish. One that will be computed again is let through
// with a warning, because WriteScene used to write those. An entity that it wrote has a key for its id.
func (c *checker) derived(in *instance, p part, parts []part) {
	at, source := p.layers[len(p.layers)-1].node.Name, p.component.Source
	_, notKey := core.ParseKey(in.template.text(idMember))
	hasSource := slices.ContainsFunc(parts, func(p part) bool { return p.component.AnyComponent == source && len(p.layers) != 0 })
	switch exported := notKey == nil; {
	case source != nil && !hasSource:
		c.mistakes.Add(at, "%s is computed from %s, and would vanish: give %[2]s instead", p.component.title, source.Name())
	case source == nil && !exported:
		c.mistakes.Add(at, "%s is computed, and this value would be lost: give the components that it is computed from", p.component.title)
	case c.warned[p.component]:
	case exported:
		c.Log.Warn("a scene gives a computed component, whose value is ignored", "component", p.component.title, "first", at.Where())
		c.warned[p.component] = true
	default:
		c.warnings.Add(at, "%s is computed from %s, so this value is ignored: remove it", p.component.title, source.Name())
	}
}
