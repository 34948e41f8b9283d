package replication

import (
	"iter"
	"maps"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
)

// Owner is the component that gives an entity to a client. That client always sees
// the entity, gets its [OwnerOnly] components, and sees what is [Near] it. Owner is
// itself owner-only, so in a mirror it marks the client's own entities.
type Owner struct{ Client ID }

// Owned yields the entities whose [Owner] is a client, even one that has left. It is
// a loop, so structural changes are queued until it ends. An entity that changes
// hands is lost at once, and gained once the world has settled, as it has before each [Left].
func (s *Server) Owned(client ID) iter.Seq[core.Key] {
	return func(yield func(core.Key) bool) {
		s.db.Hold()
		for _, key := range s.owners.owned[client] {
			if owner, _ := s.owners.component.Get(key); owner.Client == client && !yield(key) {
				break
			}
		}
		s.db.Release()
	}
}

// owners indexes entities by their owner.
type owners struct {
	component *database.Component[Owner]
	owned     map[ID][]core.Key
	deeds     map[core.Key]deed
	inherited []ID   // who had entities before the server started
	epoch     uint64 // of the last history whose owners were looked at
}

type deed struct {
	client ID
	place  int // among what the client owns
}

func newOwners(db *database.DB) *owners {
	return &owners{component: database.Register[Owner](db), owned: map[ID][]core.Key{}, deeds: map[core.Key]deed{}}
}

// follow keeps the index until stop is called.
func (o *owners) follow() (stop func()) {
	holders := groups.New(o.component.DB(), groups.With(o.component))
	defer holders.Release()
	for key := range holders.All() {
		owner, _ := o.component.Get(key)
		o.give(key, owner.Client)
	}
	o.inherited, o.epoch = slices.Sorted(maps.Keys(o.owned)), o.component.DB().Epoch()
	return o.component.Events().Subscribe(func(e database.ValueEvent[Owner]) {
		switch e.Type {
		case database.Added, database.Changed:
			o.give(e.Key, e.Value.Client)
		case database.Removed:
			o.give(e.Key, 0)
		}
	})
}

func (o *owners) give(key core.Key, client ID) {
	old := o.deeds[key]
	if old.client == client {
		return
	}
	if old.client != 0 {
		keys := o.owned[old.client]
		last := len(keys) - 1
		keys[old.place], o.deeds[keys[last]] = keys[last], old
		delete(o.deeds, key)
		if o.owned[old.client] = keys[:last]; last == 0 {
			delete(o.owned, old.client)
		}
	}
	if client == 0 {
		return
	}
	o.deeds[key] = deed{client, len(o.owned[client])}
	o.owned[client] = append(o.owned[client], key)
}

// takeRevived returns, once for each history, the owners that it came with. That is
// all of them: a rewind can undo the clearing up after a client and change no Owner.
func (o *owners) takeRevived() []ID {
	revived := o.inherited
	if epoch := o.component.DB().Epoch(); epoch != o.epoch {
		revived, o.epoch = slices.Sorted(maps.Keys(o.owned)), epoch
	}
	o.inherited = nil
	return revived
}
