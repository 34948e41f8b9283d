package historytest

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
)

// states are one database.State of each sort.
type states struct {
	plain  plainState
	staged []int
	keyed  keyedState
}

// addStates also has a subscriber change the states, whatever an event's origin. What
// it does to them in the middle of a rewind must not be left in them.
func (w *world) addStates() {
	s := &states{keyed: keyedState{entries: map[core.Key]int{}}}
	w.states = s
	for name, state := range map[string]database.State{"plain": &s.plain, "staged": codec.State(&s.staged), "keyed": &s.keyed} {
		_, err := w.AddState(name, state)
		require.NoError(w.t, err)
	}
	w.tag.Events().Subscribe(func(e database.ValueEvent[tag]) {
		if e.Type != database.Changed {
			s.change(e.Key, int(e.Key.Slot())+int(e.Type))
		}
	})
}

func (s *states) change(key core.Key, n int) {
	switch n % 4 {
	case 0:
		s.plain += plainState(n)
	case 1:
		s.staged = append(s.staged[max(0, len(s.staged)-3):], n)
	case 2:
		s.keyed.set(key, s.keyed.entries[key]+n)
	default:
		s.keyed.set(key, 0)
	}
}

func (s *states) String() string {
	text := fmt.Sprint(s.plain, s.staged)
	for _, key := range slices.SortedFunc(maps.Keys(s.keyed.entries), core.Key.Compare) {
		text += fmt.Sprint(" ", key, "=", s.keyed.entries[key])
	}
	return text
}

type plainState int64

func (s *plainState) MarshalBinary() ([]byte, error) { return binary.AppendVarint(nil, int64(*s)), nil }

func (s *plainState) UnmarshalBinary(data []byte) error {
	value, _ := binary.Varint(data)
	*s = plainState(value)
	return nil
}

// A keyedState has no entry whose number is zero.
type keyedState struct {
	entries    map[core.Key]int
	willChange func(core.Key)
	marshalled int // times, as a whole
}

var _ database.KeyedState = new(keyedState)

func (s *keyedState) Track(willChange func(core.Key)) { s.willChange = willChange }

func (s *keyedState) set(key core.Key, n int) {
	if s.willChange != nil {
		s.willChange(key)
	}
	s.store(key, n)
}

func (s *keyedState) store(key core.Key, n int) {
	if s.entries[key] = n; n == 0 {
		delete(s.entries, key)
	}
}

func (s *keyedState) MarshalEntry(key core.Key) ([]byte, error) {
	if n, ok := s.entries[key]; ok {
		return binary.AppendVarint(nil, int64(n)), nil
	}
	return nil, nil
}

func (s *keyedState) UnmarshalEntry(key core.Key, data []byte) error {
	n, _ := binary.Varint(data)
	s.store(key, int(n))
	return nil
}

func (s *keyedState) MarshalBinary() ([]byte, error) {
	s.marshalled++
	return json.Marshal(s.entries)
}

func (s *keyedState) UnmarshalBinary(data []byte) error {
	clear(s.entries)
	return json.Unmarshal(data, &s.entries)
}
