package replication

import (
	"iter"
	"maps"
	"slices"

	"github.com/shoal-ecs/shoal/app"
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
func (s *Server) Owned(client ID) iter.Seq[core.Key] { return Owned(s.db, client) }

// Owned is [Server.Owned] for a system that runs both on a server and under [Predict]. In any other world it yields nothing.
func Owned(db *database.DB, client ID) iter.Seq[core.Key] {
	o := ownersOf(db)
	return func(yield func(core.Key) bool) {
		db.Hold()
		for _, key := range o.owned[client] {
			if owner, _ := o.component.Get(key); owner.Client == client && !yield(key) {
				break
			}
		}
		db.Release()
	}
}

// owners indexes entities by their owner. It is derived state, so logic finds it true.
type owners struct {
	component *database.Component[Owner]
	owned     map[ID][]core.Key
	places    map[core.Key]ownership
	inherited []ID // who had entities when the server started
	replaced  bool // there has been a restore or a rewind since takeInherited
}

// An ownership says that an entity is owned[client][index].
type ownership struct {
	client ID
	index  int
}

func ownersOf(db *database.DB) *owners { return database.Local(db, newOwners) }

func newOwners(db *database.DB) *owners {
	return &owners{component: database.Register[Owner](db), owned: map[ID][]core.Key{}, places: map[core.Key]ownership{}}
}

// start keeps the index until the scope ends.
func (o *owners) start(scope *app.Scope) {
	db := o.component.DB()
	scope.Defer(o.component.Events().Subscribe(func(e database.ValueEvent[Owner]) {
		switch e.Type {
		case database.Added, database.Changed:
			o.give(e.Key, e.Value.Client)
		case database.Removed:
			o.give(e.Key, 0)
		}
	}, core.Derived()))
	scope.Defer(db.History().Subscribe(func(e database.HistoryEvent) {
		if e.Step == database.HistoryReplaced && (e.Reason == database.ByRestore || e.Reason == database.ByRewind) {
			o.replaced = true
		}
	}, core.Derived()))
	o.rebuild()
	if db.Held() { // a subscription does not hear the rest of the change that it was made in
		database.NewDeferred(db, "the index of owners", (*owners).rebuild).Derived().Call(o)
	}
}

// rebuild makes the index from the world as it is.
func (o *owners) rebuild() {
	clear(o.owned)
	clear(o.places)
	holders := groups.New(o.component.DB(), groups.With(o.component))
	defer holders.Release()
	for key := range holders.All() {
		owner, _ := o.component.Get(key)
		o.give(key, owner.Client)
	}
	o.inherited = slices.Sorted(maps.Keys(o.owned))
}

func (o *owners) give(key core.Key, client ID) {
	old := o.places[key]
	if old.client == client {
		return
	}
	if old.client != 0 {
		keys := o.owned[old.client]
		last := len(keys) - 1
		keys[old.index], o.places[keys[last]] = keys[last], old
		delete(o.places, key)
		if o.owned[old.client] = keys[:last]; last == 0 {
			delete(o.owned, old.client)
		}
	}
	if client == 0 {
		return
	}
	o.places[key] = ownership{client, len(o.owned[client])}
	o.owned[client] = append(o.owned[client], key)
}

// takeInherited returns, once for each history, the owners that it came with. That is
// all of them: a rewind can undo the clearing up after a client and change no Owner.
func (o *owners) takeInherited() []ID {
	inherited := o.inherited
	if o.replaced {
		inherited = slices.Sorted(maps.Keys(o.owned))
	}
	o.inherited, o.replaced = nil, false
	return inherited
}
