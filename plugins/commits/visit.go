package commits

// This file is the writer's part in travel. It stores the entries that a batch of records calls for before it answers
// their calls, so "durable" also means that other rooms can find the entity.

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/shoal-ecs/shoal/core"
)

// entriesAtOnce is how many entities a room's writer, or its receiver, attends to at the same time.
const entriesAtOnce = 64

// A visit is a room's account of an entity that it has, or that is leaving it. A record has those that began or ended
// since the last, and a snapshot has all. The loop replaces a visit, and never changes one that is in a record.
type visit struct {
	_    struct{} `cbor:",toarray"`
	Name uint64
	// Revision is that of the entry which gave the entity to this room. If the room spawned the entity by itself, and
	// it is leaving, the writer sets this before it encodes the visit. It stays zero if the name is another entity's.
	Revision uint64
	Ended    bool
	To       string // empty if it was put away or destroyed
	Parcel   []byte // empty if it is here or was destroyed

	record uint64 // the first that has it
	quiet  bool   // no Departed is published for it
	call   *call  // the one that it ended in, or nil
	taken  error  // the writer's: why the name could not be reserved
}

func (v *visit) name() core.Key { return core.KeyFromBits(v.Name) }

func (v *visit) isSound() bool {
	if !v.Ended {
		return v.name().IsForged() && v.Revision != 0 && v.To == "" && len(v.Parcel) == 0
	}
	return v.name().IsForged() && len(v.To) <= maxWorldName && len(v.Parcel) <= maxParcelSize && (v.To == "" || len(v.Parcel) != 0)
}

// covers reports whether an entry is one from during the visit, or before it.
func (v *visit) covers(at location) bool {
	return at.Revision <= v.Revision || at.Revision == v.Revision+1 && at.Status == inRoom
}

func forEach[T any](items []T, fn func(T) error) error {
	if len(items) == 0 {
		return nil
	}
	var group errgroup.Group
	group.SetLimit(entriesAtOnce)
	for _, item := range items {
		group.Go(func() error { return fn(item) })
	}
	return group.Wait()
}

// latestVisits returns the last visit of each entity that the records have news of.
func latestVisits(records []*pending) (visits []*visit) {
	var places map[uint64]int
	for _, r := range records {
		for _, v := range r.changed {
			if place, listed := places[v.Name]; listed {
				visits[place] = v
				continue
			}
			if places == nil {
				places = map[uint64]int{}
			}
			places[v.Name], visits = len(visits), append(visits, v)
		}
	}
	return visits
}

// reserveAll also gives a call the error of each entity that it had leave in vain.
func (g *Gate) reserveAll(ctx context.Context, visits []*visit) error {
	err := forEach(visits, func(v *visit) error { return g.reserve(ctx, v) })
	for _, v := range visits {
		if v.taken != nil && v.call != nil {
			v.call.result, v.call = errors.Join(v.call.result, v.taken), nil
		}
	}
	return err
}

// reserve gives the room the name of an entity that is leaving, if the store has yet to hear of that. It comes before the
// record, which must have the revision: without one, a room that recovers could not tell whether it had stored the entity.
func (g *Gate) reserve(ctx context.Context, v *visit) error {
	for v.Revision == 0 && len(v.Parcel) != 0 && v.taken == nil {
		at, err := locate(ctx, g.store, v.name())
		switch {
		case err != nil:
			return err
		case at.Status == nowhere:
			if at, err = at.replace(ctx, g.store, location{Status: forRoom, Room: g.log.name}); err == nil {
				v.Revision = at.Revision
			} else if !errors.Is(err, ErrConflict) {
				return err
			}
		case at.Room == g.log.name && len(at.Parcel) == 0:
			v.Revision = at.given()
		default:
			v.taken = fmt.Errorf("commits: %v cannot leave, and comes back: %w", v.name(), ErrNameTaken)
		}
	}
	return nil
}

// given returns the revision that gave the entity to the room which the entry names.
func (at location) given() uint64 {
	if at.Status == inRoom {
		return at.Revision - 1
	}
	return at.Revision
}

// updateEntry brings an entry up to date with a visit that is durable. It is harmless twice.
func (g *Gate) updateEntry(ctx context.Context, v *visit) error {
	var next location
	switch {
	case v.Revision == 0:
		return nil
	case !v.Ended:
		at := location{Name: v.Name, Revision: v.Revision}
		if _, err := at.replace(ctx, g.store, location{Status: inRoom, Room: g.log.name}); !errors.Is(err, ErrConflict) {
			return err
		}
		return nil
	case v.To != "":
		next = location{Status: forRoom, Room: v.To, From: g.log.name, Parcel: v.Parcel}
	case len(v.Parcel) != 0:
		next = location{Status: away, Parcel: v.Parcel}
	}
	for {
		at, err := locate(ctx, g.store, v.name())
		if err != nil || !v.covers(at) {
			return err
		}
		if at.Revision < v.Revision { // the entries were restored from an older backup than the log
			return fmt.Errorf("the entry of %v: %w", v.name(), corrupt("it has revision %d, and the room has seen %d", at.Revision, v.Revision))
		}
		if _, err = at.replace(ctx, g.store, next); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}
