package reactive

// This file makes a system's state a [database.KeyedState], so that a checkpoint costs what has
// changed. The state has an entry for each member, one for its time, and one for all the rest.
// Whatever is about to change an entry touches it first:
//
//	e.touch(key)
//	e.triggers.Delete(key)
//
// The entries that a rewind brings back wait until the world has settled, as a loaded state does.

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

var (
	// sharedEntry has what is about no one member: the system's own timers, and its backlog.
	sharedEntry core.Key
	// clockEntry has the system's time. It is nil before the system starts. No entity has this key.
	clockEntry = core.KeyFromBits(1)
)

type entries struct {
	changeCount
	willChange func(core.Key)      // nil if the system is not saved
	rewound    map[core.Key][]byte // the entries that wait to be applied, or nil
	decoder    func([]byte, int) (any, error)
	muted      bool          // changes are not recorded
	starting   bool          // clockEntry is nil
	lagBefore  time.Duration // the rewind that is under way
}

func (r *reactor) touch(entry core.Key) {
	if r.changes++; r.db.Journal() != nil {
		r.record(entry)
	}
}

func (r *reactor) record(entry core.Key) {
	if r.willChange != nil && !r.muted && !r.stopped && r.loaded == nil {
		r.willChange(entry)
	}
}

// entryOf returns the entry of what a trigger keeps about key.
func (l link) entryOf(key core.Key) core.Key {
	if l.own != nil {
		return l.owner
	}
	return key
}

func (r *reactor) untracked(mute bool, fn func()) {
	outer := r.muted
	defer func() { r.muted = outer }()
	r.muted = outer || mute
	fn()
}

// recordStart lets the system tell a rewind to before its start, which leaves it alone.
func (r *reactor) recordStart() {
	r.starting = true
	r.touch(clockEntry)
	r.starting = false
}

func (r *reactor) rewoundPastStart() bool {
	data, ok := r.rewound[clockEntry]
	return ok && data == nil
}

// followRewind takes the system's time back with the room's, and so every timer that has not changed.
func (r *reactor) followRewind(step database.HistoryStep) {
	switch data := r.rewound[clockEntry]; {
	case step == database.HistoryChanging:
		r.lagBefore = r.lag()
	case r.rewoundPastStart():
	case data != nil:
		r.paused, r.offset = data[16] != 0, time.Duration(binary.LittleEndian.Uint64(data[8:]))
		if !r.paused {
			r.offset = r.room.Now().Elapsed - r.offset - r.room.Uptime()
		}
	case !r.paused:
		r.offset += r.lag() - r.lagBefore
	}
	if step == database.HistoryReplaced && r.clock != nil {
		r.askForTurn()
	}
}

// marshalClock returns the last timer's serial, the time or the lag, and whether it is paused.
func (r *reactor) marshalClock() []byte {
	data := binary.LittleEndian.AppendUint64(make([]byte, 0, clockSize), r.timers.serial)
	if r.paused {
		return append(binary.LittleEndian.AppendUint64(data, uint64(r.offset)), 1)
	}
	return append(binary.LittleEndian.AppendUint64(data, uint64(r.room.Now().Elapsed-r.now())), 0)
}

const clockSize = 17

func (s *state) Track(willChange func(core.Key)) { s.willChange = willChange }

func (s *state) MarshalEntry(key core.Key) (data []byte, err error) {
	r := (*reactor)(s)
	if data, ok := r.rewound[key]; ok {
		return data, nil
	}
	if key == clockEntry {
		if r.starting {
			return nil, nil
		}
		return r.marshalClock(), nil
	}
	saved := make([]savedPart, len(r.parts))
	r.countingFrom(0, func() {
		for i, p := range r.parts {
			if byMember, ok := p.(memberPart); ok {
				err = errors.Join(err, byMember.saveMember(key, &saved[i]))
			} else if key == sharedEntry {
				saved[i].Name = p.name()
				err = errors.Join(err, p.save(&saved[i]))
			}
		}
	})
	if err != nil || key != sharedEntry && !slices.ContainsFunc(saved, savedPart.holdsAnything) {
		return nil, err
	}
	c, err := r.codecOf(reflect.TypeFor[savedSystem]())
	if err != nil {
		return nil, err
	}
	return c.Append(nil, []savedSystem{{Parts: saved}})
}

func (s *state) UnmarshalEntry(key core.Key, data []byte) error {
	if key == clockEntry && data != nil && len(data) != clockSize {
		return errors.New("reactive: the entry of the system's time is malformed")
	}
	if s.rewound == nil {
		s.rewound = map[core.Key][]byte{}
	}
	s.rewound[key] = data
	return nil
}

func (r *reactor) finishRewind() {
	r.db.Hold()
	if r.rewoundPastStart() {
		r.recordStart()
	}
	r.applyEntries()
	r.rewound = nil
	r.db.Release()
}

func (r *reactor) applyEntries() {
	rewound := r.rewound
	if r.rewoundPastStart() {
		return
	}
	r.rewound = nil
	defer func() { r.rewound = rewound }()
	apply := func() {
		for _, key := range slices.SortedFunc(maps.Keys(rewound), core.Key.Compare) {
			if key != clockEntry {
				r.db.Protect(func() { r.report(key, r.applyEntry(key, rewound[key])) })
			}
		}
		if r.each != nil {
			r.each.restoreOrder()
		}
		serial := r.timers.serial
		if data := rewound[clockEntry]; data != nil {
			serial = binary.LittleEndian.Uint64(data)
		}
		r.resumeTimers(serial)
	}
	r.untracked(true, func() { r.db.WithOrigin(database.Rewound, apply) })
}

func (r *reactor) report(key core.Key, err error) {
	if err != nil {
		r.scope.Report(fmt.Errorf("entity %v: %w", key, err))
	}
}

func (r *reactor) applyEntry(key core.Key, data []byte) error {
	saved, err := r.decodeEntry(data)
	if err != nil {
		return err
	}
	r.countingFrom(0, func() {
		for i, p := range r.parts {
			var own savedPart
			if i < len(saved) {
				own = saved[i]
			}
			if byMember, ok := p.(memberPart); ok {
				err = errors.Join(err, byMember.loadMember(key, own))
			} else if key == sharedEntry {
				err = errors.Join(err, loadNow(p.read(own)))
			}
		}
	})
	return err
}

// loadNow applies what a part has read.
func loadNow(apply func(), err error) error {
	if err == nil {
		apply()
	}
	return err
}

func (r *reactor) decodeEntry(data []byte) ([]savedPart, error) {
	if data == nil {
		return nil, nil
	}
	if r.decoder == nil {
		c, err := r.codecOf(reflect.TypeFor[savedSystem]())
		if err != nil {
			return nil, err
		}
		decoder, err := c.Decoder(c.Layout())
		if err != nil {
			return nil, err
		}
		r.decoder = decoder.Decode
	}
	decoded, err := r.decoder(data, 1)
	if err != nil {
		return nil, err
	}
	return decoded.([]savedSystem)[0].Parts, nil
}
