package relations

import (
	"reflect"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// This file describes a relation to plugins that do not import this one; see [database.Traits].

// keepOrder is set in the order of a link that must keep it although the link is new and
// live, as those of a scene must. The bit is cleared when the link is indexed.
const keepOrder = 1 << 63

// keepsOrder reports whether a source's new links bring their orders, so that it does not
// matter which source is indexed first.
func (r *relation) keepsOrder(source core.Key) bool {
	if count, _ := r.store.read(source); count == 0 {
		return false
	}
	_, order := r.store.at(0)
	return order&keepOrder != 0
}

func (r *relation) setTraits(data reflect.Type) {
	r.db.SetTraits(r.component, database.Traits{Relation: &database.RelationTraits{
		Data: data, Many: r.config.many, Acyclic: r.config.acyclic,
		Hierarchy: r.config.acyclic && data == reflect.TypeFor[ChildOf](), Of: r.valueOf, AppendLinks: r.appendLinks,
		DiesWithTarget: r.config.dies, Graph: direction{r, asSource},
	}})
}

// valueOf uses reflection, so that it is not compiled again for each type of data.
func (r *relation) valueOf(links []database.Link) database.Value {
	component := reflect.New(r.component.Type()).Elem()
	if r.config.many {
		list := component.FieldByName("Links")
		list.Set(reflect.MakeSlice(list.Type(), len(links), len(links)))
		for i, l := range links {
			setLink(list.Index(i), l)
		}
	} else {
		setLink(component, links[0])
	}
	value, _ := r.component.OfAny(component.Interface()) // it has the component's type
	return value
}

func (r *relation) appendLinks(links []database.Link, source core.Key) []database.Link {
	for e := r.index.first(source, asSource); e != 0; e = r.index.edges[e].next[asSource] {
		l := database.Link{Target: r.index.edges[e].ends[asTarget], Order: r.index.edges[e].order}
		if r.hasData {
			l.Data = r.store.boxed(e)
		}
		links = append(links, l)
	}
	return links
}

func setLink(to reflect.Value, l database.Link) {
	to.FieldByName("Target").Set(reflect.ValueOf(l.Target))
	if l.Data != nil {
		to.FieldByName("Data").Set(reflect.ValueOf(l.Data))
	}
	if l.Order != 0 {
		to.FieldByName("Order").SetUint(l.Order | keepOrder)
	}
}
