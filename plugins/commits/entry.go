package commits

// An entity's entry is the one place that says who has it. A store changes an entry only from one revision to the
// next, so of two rooms that want the entity, one gets it:
//
//	revision 7   away, with the parcel
//	revision 8   for "town", with the parcel    Gate.Bring in the town; the town spawns it, and logs that it has taken 8
//	revision 9   in "town"                      once that record is durable
//	revision 10  for "cave", with the parcel    once the record is durable in which Gate.Send took it out of the town
//
// Only the room that an entry names may replace it, and only on the strength of a durable record. So a room that
// is killed between a record and its entry stores the entry when it next starts, and a room that has been fenced off
// stores nothing that its successor would not.

import (
	"context"
	"errors"
	"fmt"

	"github.com/shoal-ecs/shoal/core"
)

const (
	entryVersion  = 1
	maxParcelSize = 512 << 10
	maxWorldName  = 1000
)

// A status is what an entry says of its entity.
type status uint8

const (
	nowhere status = iota // there is no such entity, or no longer
	away
	forRoom // without a parcel, the room has reserved the name
	inRoom
)

// A location is a decoded [Entry].
type location struct {
	_        struct{} `cbor:",toarray"`
	Name     uint64
	Revision uint64
	Status   status
	Room     string
	From     string // the room that sent it
	Parcel   []byte
}

// Where returns the room that has the entity with a name, or that it is on its way to. If the entity has been put away,
// room is empty. found is false if it has never been through a [Gate], or has been destroyed. No room need be running.
//
// If a room was killed just as the entity left it, Where names that room until it has been opened again.
func Where(ctx context.Context, store EntityStore, name core.Key) (room string, found bool, err error) {
	at, err := locate(ctx, store, name)
	if err != nil {
		return "", false, fmt.Errorf("commits: cannot find %v: %w", name, err)
	}
	return at.Room, at.Status != nowhere, nil
}

func locate(ctx context.Context, store EntityStore, name core.Key) (location, error) {
	if !name.IsForged() {
		return location{}, errors.New("the key is not a name: make one with Kind.Forge")
	}
	entry, err := store.Entry(ctx, name)
	if err != nil || entry.Revision == 0 {
		return location{Name: name.Bits()}, err
	}
	at, err := decodeEntry(name, entry)
	if err != nil {
		return location{}, fmt.Errorf("the entry of %v: %w", name, err)
	}
	return at, nil
}

func decodeEntry(name core.Key, entry Entry) (at location, err error) {
	_, body, err := checked(entry.Data, entryVersion)
	if err != nil {
		return at, err
	}
	rest, err := decodeItem(body, &at)
	switch {
	case err != nil:
		return at, err
	case at.Name != name.Bits() || at.Revision != entry.Revision:
		return at, corrupt("it was written as revision %d of %v", at.Revision, core.KeyFromBits(at.Name))
	case len(rest) != 0, at.Status > inRoom, (at.Room != "") != (at.Status >= forRoom), at.Status == away && len(at.Parcel) == 0:
		return at, corrupt("its parts do not fit together")
	}
	return at, nil
}

// replace stores next as the revision after at, and returns it.
func (at location) replace(ctx context.Context, store EntityStore, next location) (location, error) {
	next.Name, next.Revision = at.Name, at.Revision+1
	data, err := appendItem([]byte{entryVersion}, &next)
	if err != nil {
		return next, err
	}
	entry := Entry{Revision: next.Revision, Data: seal(data)}
	if next.Status == forRoom {
		entry.For = next.Room
	}
	return next, store.PutEntry(ctx, core.KeyFromBits(at.Name), entry)
}
