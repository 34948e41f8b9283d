package computeds

import (
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Inherit returns the collection of each member's own element in c or, if it has none, that of its
// nearest ancestor that has one. An entity's parent is where its first link leads, and need not be
// a member. A member has no element if neither it nor any ancestor has.
//
//	owners := computeds.Inherit(items, tree.ToParent(), ownerNames)
//
// A change to an entity's element or parent costs O(1) for each entity that inherits through it.
func Inherit[R, V any](members database.Members, toParent database.Links[R], c *Collection[V], options ...Option) *Collection[V] {
	return typed[V](inherit(members, toParent.Graph, c.untyped, options))
}

// An inheritance keeps a collection from Inherit. Its job first finds all that a change may affect,
// and only then looks for their values. So no value can keep itself alive around a cycle.
type inheritance struct {
	linkedCollection
	source  *collection
	givers  core.KeyMap[core.Key]   // for an entity with no element of its own, the ancestor whose element it has
	changed core.KeyMap[heirChange] // whose own element or parent has changed
	unknown core.KeyMap[struct{}]   // whose giver is being looked for
	stack   []core.Key
}

type heirChange struct {
	ofElement bool     // and not only of its parent
	giver     core.Key // that it had before
}

// maxClimb is how far up an entity that has moved looks, to learn that its giver is the same.
const maxClimb = 64

func inherit(members database.Members, links database.LinkGraph, source anyCollection, options []Option) anyCollection {
	h := &inheritance{source: source.(*collection)}
	name := named(options, h.source.name+" inherited through "+links.Name()+" for "+members.Name())
	h.open(name, links, h, []database.Members{members}, h.source)
	h.followElements(h.source, func(key core.Key) {
		h.noteChange(key, true)
		h.request()
	})
	h.openResult(members, h.source.values.typ, func(key core.Key, element address) bool {
		found := h.source.find(h.giver(key))
		if found != nil {
			h.source.values.typ.assign(element, found)
		}
		return found != nil
	})
	return h.start()
}

// giver returns the entity whose element key has, or the zero key.
func (h *inheritance) giver(key core.Key) core.Key {
	if h.source.find(key) != nil {
		return key
	}
	if giver := h.givers.Get(key); giver != nil {
		return *giver
	}
	return core.Key{}
}

func (h *inheritance) evaluate(l database.DirectedLink) {
	h.noteChange(l.From, false)
}

func (h *inheritance) withdraw(l database.DirectedLink) {
	h.noteChange(l.From, false)
	h.givers.Delete(l.From)
}

func (h *inheritance) noteChange(key core.Key, ofElement bool) {
	if !h.graph.db.Alive(key) {
		return
	}
	change, added := h.changed.Put(key)
	if change.ofElement = change.ofElement || ofElement; added {
		change.giver = h.giver(key)
	}
}

// keepsGiver reports whether an entity whose parent has changed is sure to have the giver that it had.
// It is a shortcut that spares the entity's descendants a visit, so without any it reports false.
func (h *inheritance) keepsGiver(key, giver core.Key) bool {
	if h.back.First(key).ID == 0 {
		return false
	}
	for range maxClimb {
		if key.IsZero() || h.source.find(key) != nil {
			return key == giver
		}
		key = h.links.First(key).To
	}
	return false
}

func (h *inheritance) finish() {
	for key, change := range h.changed.All() {
		if change.ofElement || !h.keepsGiver(key, change.giver) {
			h.forgetBelow(key)
		} else if !change.giver.IsZero() && change.giver != key {
			giver, _ := h.givers.Put(key)
			*giver = change.giver
		}
		h.changed.Delete(key)
	}
	for key := range h.unknown.All() {
		h.findGivers(key)
	}
	h.linkedCollection.finish()
}

// forgetBelow makes the giver of root unknown, and of all that inherit through it.
func (h *inheritance) forgetBelow(root core.Key) {
	for h.stack = append(h.stack, root); len(h.stack) != 0; {
		key := pop(&h.stack)
		if !h.graph.db.Alive(key) {
			continue
		}
		if _, added := h.unknown.Put(key); !added {
			continue
		}
		h.givers.Delete(key)
		h.dirty.Put(key)
		for l := range linksFrom(h.back, key) {
			if h.source.find(l.To) == nil && h.links.First(l.To).ID == l.ID {
				h.stack = append(h.stack, l.To)
			}
		}
	}
}

// findGivers climbs from key to an entity whose giver is known, and gives that to all on the way.
func (h *inheritance) findGivers(key core.Key) {
	for h.unknown.Delete(key) && h.source.find(key) == nil {
		h.stack, key = append(h.stack, key), h.links.First(key).To
	}
	if giver := h.giver(key); !giver.IsZero() {
		for _, heir := range h.stack {
			entry, _ := h.givers.Put(heir)
			*entry = giver
		}
	}
	h.stack = h.stack[:0]
}
