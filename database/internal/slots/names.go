package slots

import (
	"fmt"
	"iter"
	"maps"

	"github.com/shoal-ecs/shoal/core"
)

// names binds forged keys to entities. Its maps are made on first use, which keeps
// a new world cheap.
type names struct {
	holders map[core.Key]core.Key // from a name to its living entity
	byKey   map[core.Key]core.Key // the other way
	claims  map[core.Key]core.Key // from a name to the last queued spawn that asked for it
}

// IsName reports whether key can be bound to an entity.
func IsName(key core.Key) bool { return key.IsForged() && key.KindNumber() != 0 }

// Suits reports whether name can stand for key. With another kind, a typed key would
// reach an entity of the wrong one.
func Suits(name, key core.Key) bool { return IsName(name) && name.KindNumber() == key.KindNumber() }

// Holder returns the entity that has a name, or the zero key.
func (n *names) Holder(name core.Key) core.Key { return n.holders[name] }

// NameOf returns an entity's name, or the zero key.
func (n *names) NameOf(key core.Key) core.Key { return n.byKey[key] }

// Names yields each name and its entity, in no order.
func (n *names) Names() iter.Seq2[core.Key, core.Key] { return maps.All(n.holders) }

// Claimant returns the entity that name will stand for once the queued spawns are applied.
func (n *names) Claimant(name core.Key) core.Key {
	if key, ok := n.claims[name]; ok {
		return key
	}
	return n.holders[name]
}

// Claim promises a name to an entity whose spawn is queued.
func (n *names) Claim(name, key core.Key) {
	if n.claims == nil {
		n.claims = map[core.Key]core.Key{}
	}
	n.claims[name] = key
}

// Unclaim ends an entity's claim, unless a later spawn has claimed the name since.
func (n *names) Unclaim(name, key core.Key) {
	if n.claims[name] == key {
		delete(n.claims, name)
	}
}

// Available reports whether a spawn, in its turn, could take name.
func (x *Index) Available(name core.Key) bool {
	_, holder := x.Writable(name)
	return IsName(name) && (holder == nil || holder.Flags&Doomed != 0)
}

// Bind gives a free name to an entity that has none.
func (x *Index) Bind(name, key core.Key) {
	if x.holders == nil {
		x.holders, x.byKey = map[core.Key]core.Key{}, map[core.Key]core.Key{}
	}
	x.holders[name], x.byKey[key] = key, name
	x.Records[key.Slot()].Flags |= Named
}

// Unbind is the inverse of [Index.Bind].
func (x *Index) Unbind(key core.Key) {
	delete(x.holders, x.byKey[key])
	delete(x.byKey, key)
	x.Records[key.Slot()].Flags &^= Named
}

// shrink copies the maps into fresh buckets, which maps.Clone would not.
func (n *names) shrink() {
	*n = names{holders: maps.Collect(maps.All(n.holders)), byKey: maps.Collect(maps.All(n.byKey))}
}

// CheckNames returns an error unless the names and the records agree. If atRest is set, nothing is
// queued, so no name may be claimed.
func (x *Index) CheckNames(atRest bool) error {
	named := 0
	for i := range x.Records {
		if x.Records[i].Flags&Named != 0 {
			named++
		}
	}
	if named != len(x.holders) || named != len(x.byKey) {
		return fmt.Errorf("%d entities are marked as named, but %d names lead to entities and %d entities to names", named, len(x.holders), len(x.byKey))
	}
	for name, key := range x.holders {
		if r := x.Match(key); r == nil || r.Flags&Named == 0 || x.byKey[key] != name || !Suits(name, key) {
			return fmt.Errorf("the name %v leads to %v, which does not have it", name, key)
		}
	}
	if atRest && len(x.claims) != 0 {
		return fmt.Errorf("%d names are claimed, but no spawn is queued", len(x.claims))
	}
	return nil
}
