package database

import (
	"bytes"
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/shoal-ecs/shoal/core"
)

// A State is simulation state that a plugin keeps outside components, and that
// must be saved and rewound with them. Unmarshalling replaces it whole. Package
// codec makes one of a plain variable.
//
// A state can do better by also being a [StagedState], a [KeyedState] or an [UndoingState].
type State interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// A StagedState loads in two steps, so that a load which fails has changed nothing. To find out
// whether any other state accepts some data, the world has to load it and then put the old value back.
type StagedState interface {
	State
	// Decode checks data and changes nothing. commit replaces the state, and cannot fail.
	//
	// The world calls commit twice. The first call comes before subscribers hear of the entities
	// that a restore or a rewind brings, so that they find the state in place. The second comes
	// after, so that what they did to the state does not count twice.
	Decode(data []byte) (commit func(), err error)
}

// A KeyedState is made of entries, and says which is about to change. A checkpoint then costs what
// changed in the state, because it never marshals the whole. Saves still do.
type KeyedState interface {
	State
	// Track is called by [DB.AddState]. From then on the state must call willChange before it adds,
	// changes or removes an entry. Any key can name an entry, including the zero key.
	Track(willChange func(key core.Key))
	// MarshalEntry returns nil if there is no such entry.
	MarshalEntry(key core.Key) ([]byte, error)
	// UnmarshalEntry replaces an entry or, if data is nil, removes it.
	UnmarshalEntry(key core.Key, data []byte) error
}

// A CountingState tells a commit log that it has not changed, so that the log need not marshal it in every tick.
type CountingState interface {
	State
	// Changes returns a number that is different whenever MarshalBinary may return something different.
	Changes() uint64
}

// An UndoingState takes itself back in a rewind, with [Journal.OnRewind]. Checkpoints leave it out.
type UndoingState interface {
	State
	// RecordsUndo only marks the type, and is never called.
	RecordsUndo()
}

// states is a world's states, and what checkpoints need of them.
type states struct {
	all  []*namedState // by name; replaced and never edited, so that a loop is not disturbed
	last *savedStates  // what the last full checkpoint holds

	// entries has the old values of keyed states' entries, oldest first. It is kept only while
	// recording is set, and has each entry once between two checkpoints.
	entries    []savedEntry
	recording  bool
	committing bool // the states are being replaced, which is no change to record
}

type namedState struct {
	name  string
	state State
	// For a KeyedState, saved has the entries that were recorded since the checkpoint savedSince.
	saved      map[core.Key]struct{}
	savedSince uint64
}

// savedStates is the states that are marshalled whole, at one moment. It never changes, so
// checkpoints can share it.
type savedStates struct{ all []savedBytes }

type savedBytes struct {
	name string
	data []byte
}

type savedEntry struct {
	serial uint64
	owner  *namedState
	key    core.Key
	data   []byte
}

// AddState has state take part in save and rewind until remove is called. The
// name identifies it in saved worlds, and must be unique.
func (db *DB) AddState(name string, state State) (remove func(), err error) {
	s := &db.history.states
	if name == "" || state == nil {
		return nil, fmt.Errorf("database: cannot add state %q: it needs a name, and must not be nil", name)
	}
	place, taken := s.find(name)
	if taken {
		return nil, fmt.Errorf("database: two states are named %q: rename one", name)
	}
	named := &namedState{name: name, state: state}
	s.all = slices.Insert(slices.Clone(s.all), place, named)
	if keyed, ok := state.(KeyedState); ok {
		keyed.Track(func(key core.Key) {
			if s.recording && !s.committing {
				db.recordEntry(named, key)
			}
		})
	}
	db.notifyRegistered(Registration{State: name})
	return sync.OnceFunc(func() {
		s.all = slices.DeleteFunc(slices.Clone(s.all), func(other *namedState) bool { return other == named })
	}), nil
}

func (s *states) find(name string) (place int, found bool) {
	return slices.BinarySearchFunc(s.all, name, func(n *namedState, name string) int { return cmp.Compare(n.name, name) })
}

func (s *states) holds(named *namedState) bool {
	place, found := s.find(named.name)
	return found && s.all[place] == named
}

// States yields the states that were added, in the order of their names.
func (db *DB) States() iter.Seq2[string, State] {
	return func(yield func(string, State) bool) {
		s := &db.history.states
		for _, named := range s.all {
			if s.holds(named) && !yield(named.name, named.state) {
				return
			}
		}
	}
}

// A DecodedState is data that a state has accepted, and has yet to be given; see [WithStates].
type DecodedState struct {
	name   string
	commit func() error
}

// DecodeState checks that the state with a name accepts data, and leaves the state as it is.
func (db *DB) DecodeState(name string, data []byte) (decoded DecodedState, err error) {
	s := &db.history.states
	place, found := s.find(name)
	if !found {
		return decoded, fmt.Errorf("database: there is no state %q", name)
	}
	named := s.all[place]
	if decoded, err = named.decode(data); err != nil {
		return DecodedState{}, err
	}
	if _, staged := named.state.(StagedState); !staged {
		db.WithOrigin(Restored, func() { err = s.tryLoading(named, decoded) }) // so that no logic takes it for a live change
	}
	return decoded, err
}

// decode cannot tell whether a state that is not staged will accept the data.
func (n *namedState) decode(data []byte) (DecodedState, error) {
	staged, ok := n.state.(StagedState)
	if !ok {
		return DecodedState{n.name, func() error { return n.state.UnmarshalBinary(bytes.Clone(data)) }}, nil
	}
	commit, err := staged.Decode(bytes.Clone(data))
	return DecodedState{n.name, func() error { commit(); return nil }}, stateError(n.name, err)
}

// tryLoading loads a state and puts its present value back, also after a panic.
func (s *states) tryLoading(n *namedState, decoded DecodedState) (err error) {
	present, err := n.state.MarshalBinary()
	if err != nil {
		return stateError(n.name, err)
	}
	present, s.committing = bytes.Clone(present), true
	defer func() {
		defer func() { s.committing = false }()
		err = stateError(n.name, errors.Join(err, n.state.UnmarshalBinary(present)))
	}()
	return decoded.commit()
}

func stateError(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("state %q: %w", name, err)
}

// commitStates gives the states their data, each as a callback of its own. The world must be held.
func (db *DB) commitStates(decoded []DecodedState) (err error) {
	s := &db.history.states
	s.committing = true
	for _, d := range decoded {
		db.protect(func() { err = errors.Join(err, stateError(d.name, d.commit())) })
	}
	s.committing = false
	return err
}

// save marshals the states that do not report their own changes. It returns the last result
// again if nothing differs, and otherwise shares the bytes that are equal.
func (s *states) save() (saved *savedStates, err error) {
	var last, all []savedBytes
	if s.last != nil {
		last = s.last.all
	}
	same, n := s.last != nil, 0
	for _, named := range s.all {
		switch named.state.(type) {
		case KeyedState, UndoingState:
			continue
		}
		data, failure := named.state.MarshalBinary()
		if failure != nil {
			err = errors.Join(err, stateError(named.name, failure))
			continue
		}
		equal := n < len(last) && last[n].name == named.name && bytes.Equal(last[n].data, data)
		if same && !equal {
			same, all = false, slices.Clone(last[:n])
		}
		if equal && !same {
			all = append(all, last[n])
		} else if !equal {
			all = append(all, savedBytes{named.name, bytes.Clone(data)})
		}
		n++
	}
	if same && n < len(last) {
		same, all = false, last[:n]
	}
	if !same {
		s.last = &savedStates{all}
	}
	return s.last, err
}

// decodeSaved leaves alone a state that has been added since saved, which may be nil.
func (s *states) decodeSaved(saved *savedStates) (decoded []DecodedState, err error) {
	for i := 0; saved != nil && i < len(saved.all); i++ {
		if place, found := s.find(saved.all[i].name); found {
			d, err := s.all[place].decode(saved.all[i].data)
			if err != nil {
				return nil, err
			}
			decoded = append(decoded, d)
		}
	}
	return decoded, nil
}

// recordEntry saves an entry of a KeyedState, unless it has been since the last checkpoint.
func (db *DB) recordEntry(n *namedState, key core.Key) {
	if checkpoint := db.undo.LastCheckpoint(); n.savedSince != checkpoint {
		n.savedSince = checkpoint
		clear(n.saved)
	}
	if _, saved := n.saved[key]; saved {
		return
	}
	data, err := n.state.(KeyedState).MarshalEntry(key)
	if err != nil {
		db.Report(fmt.Errorf("database: cannot record a change, so a rewind will miss it: %w", stateError(n.name, err)))
		return
	}
	put(&n.saved, key, struct{}{})
	db.undo.RecordCustom(nil)
	s := &db.history.states
	s.entries = append(s.entries, savedEntry{db.undo.Serial(), n, key, data})
}

// takeEntries removes the entries that were recorded after a serial, and returns what puts them back.
func (s *states) takeEntries(after uint64) (decoded []DecodedState) {
	first := s.firstEntryAfter(after)
	for _, e := range slices.Backward(s.entries[first:]) {
		if clear(e.owner.saved); s.holds(e.owner) {
			decoded = append(decoded, DecodedState{e.owner.name, func() error {
				return e.owner.state.(KeyedState).UnmarshalEntry(e.key, e.data)
			}})
		}
	}
	s.entries = slices.Delete(s.entries, first, len(s.entries))
	return decoded
}

// keepEntries follows a rewind to a checkpoint that holds no states. Their changes have not been
// undone, so a rewind to an earlier full checkpoint still needs the entries: they move to the present.
func (db *DB) keepEntries(after uint64) {
	s := &db.history.states
	kept := s.entries[s.firstEntryAfter(after):]
	if len(kept) != 0 {
		db.undo.RecordCustom(nil)
	}
	for i := range kept {
		kept[i].serial = db.undo.Serial()
		clear(kept[i].owner.saved)
	}
}

func (s *states) forgetEntries(through uint64) {
	n := s.firstEntryAfter(through)
	clear(s.entries[:n])
	s.entries = s.entries[n:]
}

func (s *states) firstEntryAfter(serial uint64) int {
	i, _ := slices.BinarySearchFunc(s.entries, serial+1, func(e savedEntry, serial uint64) int { return cmp.Compare(e.serial, serial) })
	return i
}
