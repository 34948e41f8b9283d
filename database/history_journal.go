package database

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/slots"
	"github.com/shoal-ecs/shoal/database/internal/storage"
	"github.com/shoal-ecs/shoal/database/internal/undo"
)

// A Journal records what a world's changes replace, so that they can be undone
// exactly: keys, free slots and the order of rows come back too. It is an undo log. Its memory
// follows the changes since the oldest checkpoint that is kept, not the size of
// the world.
//
// Every structural change is recorded. Writes to a value in place are recorded
// only for the components given to [Journal.Include], or for all after [Journal.IncludeAll].
//
// Several parties can each open a journal, and keep and forget checkpoints of their own. Each
// change is still recorded once. As there is one world, a rewind by one party undoes the writes that
// any of them includes, and the later checkpoints of all.
type Journal struct {
	db       *DB
	oldest   uint64 // no rewind goes further back than this serial
	included storage.Bitset
	all      bool // it includes every component
	full     bool // it has taken a FullCheckpoint
	closed   bool
}

// A Checkpoint is a moment in a [Journal]. Two are equal if nothing was recorded between them.
type Checkpoint struct {
	journal *Journal
	serial  uint64
	states  *savedStates // nil unless it is a full checkpoint
}

var errJournalClosed = errors.New("database: the journal is closed")

// NewJournal starts to record changes. A world pays nothing while no journal is open. The
// error is always nil. It panics inside a loop or a callback.
func (db *DB) NewJournal() (*Journal, error) {
	db.mustBeAtRest("NewJournal")
	h := &db.history
	if h.log == nil {
		h.log = undo.New(&db.store, db.protect)
	}
	j := &Journal{db: db, oldest: h.log.Serial()}
	if h.journals = append(h.journals, j); db.undo == nil {
		db.undo, j.oldest = h.log, h.log.Checkpoint()
		db.hub.Revise() // no edge is quiet any more
		db.updateIncluded()
	}
	return j, nil
}

// Journal returns the oldest of the world's journals that is open, or nil.
func (db *DB) Journal() *Journal {
	if len(db.history.journals) == 0 {
		return nil
	}
	return db.history.journals[0]
}

// Include records every later write to the components, so that rewinding brings
// their values back. It fails if a copy of one would alias; see [core.Cloner].
func (j *Journal) Include(components ...AnyComponent) error {
	if j.closed {
		return errJournalClosed
	}
	return j.db.include(components, func(c *component) { j.included.Add(c.store.ID) })
}

// IncludeAll is [Journal.Include] for every component, also those that are registered later. If a
// copy of a later one would alias, it is left out, and the error goes to the world's handler.
func (j *Journal) IncludeAll() error {
	err := j.Include(slices.Collect(j.db.Components())...)
	j.all = j.all || err == nil
	return err
}

// IncludeInJournals has every journal of the world include the components, whether it is open now or
// later. It is for a plugin whose own component would be wrong after a rewind that left it out.
func (db *DB) IncludeInJournals(components ...AnyComponent) error {
	return db.include(components, func(c *component) { c.alwaysIncluded = true })
}

// include calls add for each of the components, or else for none.
func (db *DB) include(components []AnyComponent, add func(*component)) error {
	for _, handle := range components {
		if c := handle.untyped(); c.db != db {
			return errors.New(c.foreign())
		} else if c.aliases != nil {
			return fmt.Errorf("database: cannot rewind %s: %w", c.name, c.aliases)
		}
	}
	for _, handle := range components {
		add(handle.untyped())
		db.history.updateIncluded(handle.untyped())
	}
	return nil
}

func (h *history) includes(c *component) bool {
	return slices.ContainsFunc(h.journals, func(j *Journal) bool { return c.alwaysIncluded || j.included.Has(c.store.ID) })
}

func (h *history) updateIncluded(c *component) {
	if included := h.includes(c); included != c.journaled() {
		c.setTracked(trackedByJournal, included)
	}
}

func (db *DB) updateIncluded() {
	for _, c := range db.registry.components {
		db.history.updateIncluded(c)
	}
}

// registered must be told of each new component.
func (h *history) registered(c *component) {
	for _, j := range h.journals {
		if !j.all {
			continue
		}
		if err := j.Include(c.handle); err != nil {
			c.db.Report(err)
			return
		}
	}
}

// Close lets go of the journal's checkpoints. Closing the world's last journal stops the recording.
func (j *Journal) Close() {
	db, h := j.db, &j.db.history
	db.mustBeAtRest("Journal.Close")
	if j.closed {
		return
	}
	j.closed = true
	h.journals = slices.DeleteFunc(h.journals, func(other *Journal) bool { return other == j })
	h.states.recording = slices.ContainsFunc(h.journals, func(other *Journal) bool { return other.full })
	db.updateIncluded()
	if len(h.journals) != 0 {
		h.forgetUnneeded()
		return
	}
	h.forgetAll()
	db.undo = nil
	db.hub.Revise()
}

// forgetAll makes every checkpoint so far unreachable.
func (h *history) forgetAll() {
	if h.log != nil {
		h.log.Reset()
	}
	h.states.entries, h.states.last = nil, nil
}

func (h *history) forgetUnneeded() {
	oldest := h.log.Serial()
	for _, j := range h.journals {
		oldest = min(oldest, j.oldest)
	}
	h.log.Forget(oldest)
	h.states.forgetEntries(oldest)
}

// Checkpoint returns the present moment, and costs nothing. Rewinding to it brings back the
// entities, but not the states; see [Journal.FullCheckpoint]. It panics inside a loop or a callback.
func (j *Journal) Checkpoint() Checkpoint {
	j.db.mustBeAtRest("Journal.Checkpoint")
	return Checkpoint{journal: j, serial: j.db.history.log.Checkpoint()}
}

// FullCheckpoint is like [Journal.Checkpoint], but rewinding to it brings back every [State] too. It
// marshals each state, except a [KeyedState] or an [UndoingState]. If one fails, it returns the error
// and a checkpoint that lacks that state.
//
// It settles the world first if need be. Otherwise a rewind would undo the reactions to the
// last writes, and keep the writes.
func (j *Journal) FullCheckpoint() (Checkpoint, error) {
	j.db.mustBeAtRest("Journal.FullCheckpoint")
	if j.closed {
		return Checkpoint{}, errJournalClosed
	}
	if j.db.hasUnsettledWork() {
		j.db.Settle()
	}
	s := &j.db.history.states
	saved, err := s.save()
	if err != nil {
		err = fmt.Errorf("database: cannot take a checkpoint: %w", err)
	}
	j.full, s.recording = true, true
	checkpoint := j.Checkpoint()
	checkpoint.states = saved
	return checkpoint, err
}

// Reaches reports whether the journal can go back to a checkpoint: one of its own that has
// been neither forgotten nor undone by a rewind or a restore.
func (j *Journal) Reaches(to Checkpoint) bool {
	return to.journal == j && !j.closed && to.serial >= j.oldest && j.db.undo.Reaches(to.serial)
}

// Forget lets go of what only rewinding to before a checkpoint would need.
func (j *Journal) Forget(before Checkpoint) {
	if j.Reaches(before) {
		j.oldest = before.serial
		j.db.history.forgetUnneeded()
	}
}

// OnRewind has undo called if a rewind by any journal passes this point, in reverse order among
// all that is recorded. It is for state that a plugin keeps outside components.
// undo runs in the middle of the rewind and must not touch the world, but may call
// a [Deferred], which runs before Rewind returns. For frequent changes, an [Undo] saves allocating a closure.
func (j *Journal) OnRewind(undo func()) {
	if !j.closed {
		j.db.undo.RecordCustom(undo)
	}
}

// Seal makes all that has happened final, because something outside the world rests on it. No
// journal then goes back to a checkpoint taken so far; [Component.Past] still does.
func (j *Journal) Seal() {
	if !j.closed {
		j.db.undo.RecordCustom(nil) // so that the next checkpoint differs from the last
		j.db.history.sealed = j.db.undo.Serial()
	}
}

// Sealed reports whether a checkpoint is from before a [Journal.Seal]. A panic in a Clone method,
// as a value is recorded, seals the journals too, because that value could not come back.
func (j *Journal) Sealed(at Checkpoint) bool {
	return at.serial < max(j.db.history.sealed, j.db.history.log.Spoiled())
}

// Past returns the value that an entity had at a checkpoint, without rewinding.
// It reports false if it had none, if the journal does not reach that far, or if
// the component is not included. Like a rewind, it knows only of the writes since
// [Journal.Include]. Its cost follows the writes to that value since the checkpoint.
//
//go:noinline
//go:noinline
func (c *Component[T]) Past(key core.Key, at Checkpoint) (value T, ok bool) {
	if p := c.untyped().past(key, at); p != nil {
		return *(*T)(p), true
	}
	return value, false
}

func (c *component) past(key core.Key, at Checkpoint) storage.Address {
	db := c.db
	if j := at.journal; j == nil || j.db != db || !c.journaled() || !j.Reaches(at) {
		return nil
	}
	if key.IsForged() {
		key = db.store.Holder(key)
	}
	return db.undo.Past(&c.store, key, at.serial)
}

// recordMove comes just before an entity takes e.
func (db *DB) recordMove(e *edge, key core.Key, r *slots.Record) {
	log := db.undo
	for _, c := range e.from.components {
		if !e.to.has(c) && (c.store.Size != 0 || c.journaled()) {
			log.RecordLost(&c.store, key, r)
		}
	}
	if e.shape == nil {
		log.RecordErased(key, r)
		return
	}
	for _, c := range e.unsets {
		log.RecordLost(&c.store, key, r)
	}
	for i := range e.shape.writes {
		c := e.shape.writes[i].component
		log.RecordGained(&c.store, key, r, c.journaled())
	}
	if e.to != e.from {
		log.RecordMoved(key, r)
	}
}
