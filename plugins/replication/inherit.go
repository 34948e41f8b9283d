package replication

import (
	"encoding/binary"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
)

// InheritOwner gives an entity that has no [Owner] that of its nearest ancestor in the hierarchy
// that has one. So a player sees all that is in a bag beneath their hero, with its [OwnerOnly] components,
// and the mirror marks those entities with Owner too. [Server.Owned] and [Near] still go by the entities
// that have the component themselves, and so does [Predict].
func InheritOwner() Option { return func(c *config) { c.inherits.owner = true } }

// InheritVisibility shows a client the children of every entity that it sees, and theirs in turn, whatever
// its interests are. As always, a child with no component for that client stays unseen. Its children
// then inherit nothing.
func InheritVisibility() Option { return func(c *config) { c.inherits.visibility = true } }

// OwnerOf returns an entity's [Owner] or, with [InheritOwner], that of its nearest ancestor with one.
// It returns zero if there is none. Use it to check that a client may use the entity that an input names.
func (s *Server) OwnerOf(key core.Key) ID {
	for ok := true; ok; key, ok = s.cache.family.tree.Parent(key) {
		if owner, has := s.owners.component.Get(key); has || !s.inherits.owner {
			return owner.Client
		}
	}
	return 0
}

// heirBit is added to an inherited Owner for the clients that may predict, which must tell it from an entity's own. No ID has it.
const heirBit ID = maxSafeInteger + 1

// unmarkHeir takes heirBit out of an encoded Owner. The result lasts as that of translate does.
func (c *composer) unmarkHeir(data []byte) []byte {
	id, _ := binary.Uvarint(data)
	c.translated.data = binary.AppendUvarint(c.translated.data[:0], id&^uint64(heirBit))
	return c.translated.data
}

// unmarkHeir moves heirBit from the Owner that has just been read to its replica.
func (m *mirror) unmarkHeir(i *replica, c *column) {
	id := ID(c.fields[0].value.Uint())
	if i.heir = id&heirBit != 0; i.heir {
		m.received = c.read(&reader{data: binary.AppendUvarint(nil, uint64(id&^heirBit))}, opSet, nil, m.received[:0])
	}
}

type inheritance struct{ owner, visibility bool }

// A family finds what entities inherit.
type family struct {
	inherits inheritance
	owner    *database.Component[Owner]
	tree     *relations.Hierarchy // nil if nothing is inherited
	children database.LinkGraph

	// These keep the cost of a round from growing with the square of a tree's depth.
	owners  core.KeyMap[ID]       // those that have been inherited in this round
	visited core.KeyMap[struct{}] // by the call of eachHeir that is under way
	keys    []core.Key
}

func newFamily(owner *database.Component[Owner], inherits inheritance) family {
	f := family{inherits: inherits, owner: owner}
	if inherits != (inheritance{}) {
		f.tree = relations.HierarchyOf(owner.DB())
		f.children = f.tree.ToChildren().Graph
	}
	return f
}

// ownerOf takes an allocated key, and is for the middle of a round.
func (f *family) ownerOf(key core.Key) (client ID) {
	f.keys = f.keys[:0]
	for {
		if owner, has := f.owner.Get(key); has || !f.inherits.owner {
			client = owner.Client
			break
		}
		if known := f.owners.Get(key); known != nil {
			client = *known
			break
		}
		parent, ok := f.tree.Parent(key)
		if !ok {
			break
		}
		f.keys, key = append(f.keys, key), parent
	}
	for _, heir := range f.keys {
		known, _ := f.owners.Put(heir)
		*known = client
	}
	return client
}

// eachHeir visits once each of the living roots, and each descendant that inherits the owner of one.
func (f *family) eachHeir(roots []core.Key, visit func(core.Key)) {
	defer f.visited.Clear()
	for f.keys = append(f.keys[:0], roots...); len(f.keys) != 0; {
		key := f.keys[len(f.keys)-1]
		f.keys = f.keys[:len(f.keys)-1]
		if _, first := f.visited.Put(key); !first {
			continue
		}
		visit(key)
		for _, child := range f.children.Neighbors(key) {
			if !f.owner.Has(child) {
				f.keys = append(f.keys, child)
			}
		}
	}
}
