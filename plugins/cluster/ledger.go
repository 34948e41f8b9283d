package cluster

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

const (
	outboxLimit      = 4096
	outboxBytesLimit = 32 << 20
	// unsavedLimit is how many messages a room reads before it saves for their sake,
	// unless a lease passes first. They are safe in their stream, which only has to be kept short.
	unsavedLimit = 256
)

// A ledger is a room's account of its hand-offs. It is saved with the world, so a
// snapshot has an entity either as an entity or in the outbox, and has received one
// either wholly or not at all.
//
// A room may resume from either of two snapshots. So nothing leaves the outbox, and
// no message is purged from the room's subject, until two saves in a row have it. A room with a
// commit log never goes back, so there one durable record is enough.
type ledger struct {
	mu sync.Mutex
	accounts
	logged     bool   // the room has a commit log; it is set before the room starts
	published  uint64 // counts the times that hand-offs have left the outbox
	refusals   uint64 // counts the hand-offs that have been refused
	running    bool   // the load is over
	bytes      int    // in the outbox
	unreadable error  // of the stored accounts

	read       place  // in the room's subject
	goal       uint64 // how many of those should be purged without waiting for more
	once, safe mark   // what the last save has, and what the last two have
}

// accounts is the part of a ledger that is saved.
type accounts struct {
	// Count counts what has been sent, received and discarded.
	Count uint64 `cbor:"changes"`
	// Outbox is in the order of sending.
	Outbox []handOff `cbor:"outbox"`
	// Received has, by the id of each room that has sent any, the number of the last.
	Received map[string]uint64 `cbor:"received"`
	// Refused has those that were received, and could not be spawned.
	Refused []handOff `cbor:"refused"`
}

// A handOff is an entity with its children, out of any world.
type handOff struct {
	// Number rises from each that a room sends to the next.
	Number uint64 `cbor:"number"`
	// Room is where it is going or, once it is there, where it came from.
	Room string `cbor:"room"`
	// Name is the bits of the entity's forged key, or zero.
	Name   uint64 `cbor:"name"`
	Parcel []byte `cbor:"parcel"`
}

// A place is the last message that a room has read, and how many that makes.
type place struct{ sequence, count uint64 }

// A mark is how far a room had come.
type mark struct {
	changes uint64
	read    place
}

func encode(value any) ([]byte, error) {
	mode, err := cbor.CoreDetEncOptions().EncMode()
	if err != nil {
		return nil, err
	}
	return mode.Marshal(value)
}

func (l *ledger) MarshalBinary() ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return encode(l.accounts)
}

func (l *ledger) UnmarshalBinary(data []byte) error {
	commit, err := l.Decode(data)
	if err == nil {
		commit()
	}
	return err
}

// Decode implements [database.StagedState]. It keeps a running room from going back past
// a hand-off, which other rooms know of. The accounts of a running room are never
// replaced: they differ from any that it accepts only by what has been published since.
func (l *ledger) Decode(data []byte) (commit func(), err error) {
	mode, err := cbor.DecOptions{MaxMapPairs: 1<<31 - 1}.DecMode()
	var stored accounts
	if err == nil {
		err = mode.Unmarshal(data, &stored)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err != nil:
		// The loader may have been told to drop a state that it cannot read. The room must still not start.
		l.unreadable = fmt.Errorf("cluster: the hand-offs cannot be read, and must not be dropped: %w", err)
		return nil, l.unreadable
	case l.running && stored.Count != l.Count:
		return nil, errors.New("cluster: the room has sent or received an entity since, which would be lost or doubled")
	}
	return func() {
		l.update(func() {
			if !l.running {
				l.accounts, l.bytes = stored, sizeOf(stored.Outbox)
			}
		})
	}, nil
}

// RecordsUndo implements [database.UndoingState], so that no checkpoint marshals the
// outbox. There is nothing to undo, because each change to the accounts seals the journals.
func (*ledger) RecordsUndo() {}

// Changes implements [database.CountingState], so that a commit log marshals the ledger only when it has changed.
func (l *ledger) Changes() (changes uint64) {
	l.update(func() { changes = l.Count + l.published + l.refusals })
	return changes
}

func sizeOf(handOffs []handOff) (bytes int) {
	for _, h := range handOffs {
		bytes += len(h.Parcel)
	}
	return bytes
}

// update calls fn with the ledger locked.
func (l *ledger) update(fn func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fn()
}

// run marks the end of the load.
func (l *ledger) run() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running = l.unreadable == nil
	return l.unreadable
}

func (l *ledger) isRunning() (running bool) {
	l.update(func() { running = l.running })
	return running
}

// hasRoom reports whether the outbox can take more than those that are queued for it.
func (l *ledger) hasRoom(queued, bytes int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.Outbox)+queued < outboxLimit && l.bytes+bytes < outboxBytesLimit
}

func (l *ledger) send(h handOff) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Count++
	h.Number = l.Count
	l.Outbox, l.bytes = append(l.Outbox, h), l.bytes+len(h.Parcel)
}

// receive reports whether a hand-off is new. Each reaches its subject before the next
// from the same room is published there, so one number tells them all.
func (l *ledger) receive(sender string, number uint64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if number <= l.Received[sender] {
		return false
	}
	if l.Received == nil {
		l.Received = map[string]uint64{}
	}
	l.Count++
	l.Received[sender] = number
	return true
}

// hurry makes saves due until all that has been read can be purged, and reports
// whether any are.
func (l *ledger) hurry() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.goal = l.read.count
	return l.safe.read.count < l.goal
}

// due returns the present mark, and whether a save is needed for a hand-off to leave,
// or for messages to be purged.
func (l *ledger) due() (mark, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	leaving := len(l.Outbox) > 0 && l.Outbox[len(l.Outbox)-1].Number > l.safe.changes
	return mark{l.Count, l.read}, leaving || l.safe.read.count < l.goal || l.read.count-l.safe.read.count >= unsavedLimit
}

// saved records a save that began at a mark, after the one before had ended, or a durable record.
func (l *ledger) saved(at mark) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.logged {
		l.safe, l.once = l.once, at
	} else if at.changes >= l.safe.changes && at.read.count >= l.safe.read.count { // two records may be heard of in either order
		l.safe = at
	}
}

// cleared returns the hand-offs that may leave, and the last message that may be purged.
func (l *ledger) cleared() ([]handOff, uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	end := slices.IndexFunc(l.Outbox, func(h handOff) bool { return h.Number > l.safe.changes })
	if end < 0 {
		end = len(l.Outbox)
	}
	return slices.Clone(l.Outbox[:end]), l.safe.read.sequence
}

// drop removes the hand-offs to a room, up to a number, since NATS has them.
func (l *ledger) drop(to string, number uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Outbox = slices.DeleteFunc(l.Outbox, func(h handOff) bool { return h.Room == to && h.Number <= number })
	l.bytes, l.published = sizeOf(l.Outbox), l.published+1
}
