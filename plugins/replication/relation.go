package replication

import (
	"reflect"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// ToOne is the relation that [relations.One] declares with these options. [Attach] and [Dial] declare it,
// and it then works in a mirror as on the server. A client gets the links whose two ends it sees.
// A link alone does not make an entity visible.
//
//go:noinline
func ToOne[R any](options ...relations.Option) Entry {
	return newRelationEntry((*R)(nil), false, func(db *database.DB) database.AnyComponent { return relations.One[R](db, options...).Component() })
}

// ToMany is [ToOne] for a relation from [relations.Many].
//
//go:noinline
func ToMany[R any](options ...relations.Option) Entry {
	return newRelationEntry((*R)(nil), true, func(db *database.DB) database.AnyComponent { return relations.Many[R](db, options...).Component() })
}

// Hierarchy is [ToOne] for the links from children to their parents. Its name is "ChildOf". A child
// whose parent is out of view is a root in the mirror.
func Hierarchy() Entry {
	return newRelationEntry((*relations.ChildOf)(nil), false, func(db *database.DB) database.AnyComponent { return relations.HierarchyOf(db).Component() })
}

// OwnerOnly has a relation's links sent only to the [Owner] of their source. Of a [Public] component it
// makes an [OwnerOnly] one. It panics for an input, an event or a request.
func (e Entry) OwnerOnly() Entry {
	if e.role != "" && !e.role.isComponent() {
		panic("replication: the " + string(e.role) + " " + e.subject() + " has OwnerOnly, which is only for components and relations: remove it")
	}
	e.role = ownerOnly
	return e
}

type relationEntry struct {
	data    reflect.Type
	declare func(*database.DB) database.AnyComponent
}

// The fields of a link, as it is sent.
const (
	linkTarget = iota
	linkOrder
	linkData
)

// newRelationEntry gives the entry the type of one link, or of a slice of them.
func newRelationEntry(pointer any, many bool, declare func(*database.DB) database.AnyComponent) Entry {
	data := pointee(pointer)
	t := reflect.StructOf([]reflect.StructField{
		linkTarget: {Name: "Target", Type: reflect.TypeFor[core.Key]()},
		linkOrder:  {Name: "Order", Type: reflect.TypeFor[uint64]()},
		linkData:   {Name: "Data", Type: data},
	})
	if many {
		t = reflect.SliceOf(t)
	}
	return Entry{role: public, goType: t, column: newRelationColumn, relation: &relationEntry{data, declare}}
}

// relationCodec makes a source's links one field, so they are always sent together.
func (c *compiler) relationCodec(t reflect.Type, path string) (*codec, error) {
	links, err := c.compile(t, path)
	if err != nil {
		return nil, err
	}
	if links.split = nil; t.Kind() == reflect.Slice {
		link, _ := new(compiler).compile(t.Elem(), path) // it has just been compiled
		links.indirect = link.indirect                   // the slice itself is the relation's, which marks its writes
	}
	return links, nil
}

func newRelationColumn(db *database.DB, e *Entry) (column, error) {
	handle := e.relation.declare(db)
	traits, value := db.Traits(handle).Relation, reflect.New(e.goType).Elem()
	var links []database.Link
	load := func(key core.Key) bool {
		if links = traits.AppendLinks(links[:0], key); len(links) == 0 {
			return false
		}
		if traits.Many {
			value.SetLen(0)
			value.Grow(len(links))
			value.SetLen(len(links))
		}
		for i, l := range links {
			link := linkAt(value, i)
			link.SetZero()
			*targetOf(link) = l.Target
			link.Field(linkOrder).SetUint(l.Order)
			if l.Data != nil {
				link.Field(linkData).Set(reflect.ValueOf(l.Data))
			}
		}
		return true
	}
	return column{handle: handle, relation: traits, value: value, load: load}, nil
}

// linkCount and linkAt take one link, or a slice of them.

func linkCount(links reflect.Value) int {
	if links.Kind() == reflect.Slice {
		return links.Len()
	}
	return 1
}

func linkAt(links reflect.Value, i int) reflect.Value {
	if links.Kind() == reflect.Slice {
		return links.Index(i)
	}
	return links
}

func targetOf(link reflect.Value) *core.Key {
	return (*core.Key)(link.Field(linkTarget).Addr().UnsafePointer())
}

// keepLinks drops the links whose target has no number, and reports whether any are left.
func keepLinks(links reflect.Value, number func(core.Key) uint64) bool {
	kept := 0
	for i := range linkCount(links) {
		if link := linkAt(links, i); number(*targetOf(link)) != 0 {
			linkAt(links, kept).Set(link)
			kept++
		}
	}
	if links.Kind() == reflect.Slice {
		links.SetLen(kept)
	}
	return kept != 0
}

// appendLinks appends those in the column's value that lead to an entity.
func (c *column) appendLinks(links []database.Link) []database.Link {
	for i := range linkCount(c.value) {
		link := linkAt(c.value, i)
		l := database.Link{Target: *targetOf(link), Order: link.Field(linkOrder).Uint() & maxSafeInteger}
		if data := link.Field(linkData); data.Type().Size() != 0 {
			l.Data = data.Interface()
		}
		if !l.Target.IsZero() {
			links = append(links, l)
		}
	}
	return links
}
