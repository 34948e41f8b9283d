package transforms

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// sequences is the last sequence that a [Queue] applied to each key. It decides what
// later updates do, so it is a [database.State]: little-endian pairs, ordered by key.
type sequences struct {
	last       map[core.Key]uint64
	willChange func(core.Key) // set by AddState, through Track
}

var (
	_ database.StagedState = (*sequences)(nil)
	_ database.KeyedState  = (*sequences)(nil)
)

func (s *sequences) set(key core.Key, sequence uint64) {
	s.willChange(key)
	s.last[key] = sequence
}

func (s *sequences) remove(key core.Key) {
	if _, ok := s.last[key]; ok {
		s.willChange(key)
		delete(s.last, key)
	}
}

func (s *sequences) removeFunc(gone func(core.Key) bool) {
	for key := range s.last {
		if gone(key) {
			s.remove(key)
		}
	}
}

func (s *sequences) MarshalBinary() ([]byte, error) {
	data := make([]byte, 0, 16*len(s.last))
	for _, key := range slices.SortedFunc(maps.Keys(s.last), core.Key.Compare) {
		data = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(data, key.Bits()), s.last[key])
	}
	return data, nil
}

func (s *sequences) UnmarshalBinary(data []byte) error { return unmarshal(s, data) }

func (s *sequences) Decode(data []byte) (commit func(), err error) {
	if len(data)%16 != 0 {
		return nil, fmt.Errorf("transforms: a saved queue has %d bytes, which is not a multiple of 16", len(data))
	}
	decoded := make(map[core.Key]uint64, len(data)/16)
	for pair := range slices.Chunk(data, 16) {
		decoded[core.KeyFromBits(binary.LittleEndian.Uint64(pair))] = binary.LittleEndian.Uint64(pair[8:])
	}
	return func() {
		s.removeFunc(func(core.Key) bool { return true })
		for key, sequence := range decoded {
			s.set(key, sequence)
		}
	}, nil
}

func (s *sequences) Track(willChange func(core.Key)) { s.willChange = willChange }

func (s *sequences) MarshalEntry(key core.Key) ([]byte, error) {
	sequence, ok := s.last[key]
	if !ok {
		return nil, nil
	}
	return binary.LittleEndian.AppendUint64(nil, sequence), nil
}

func (s *sequences) UnmarshalEntry(key core.Key, data []byte) error {
	switch len(data) {
	case 0:
		delete(s.last, key)
	case 8:
		s.last[key] = binary.LittleEndian.Uint64(data)
	default:
		return fmt.Errorf("transforms: the saved sequence of %v has %d bytes, not 8", key, len(data))
	}
	return nil
}

// unmarshal takes both steps of loading a state.
func unmarshal(state database.StagedState, data []byte) error {
	commit, err := state.Decode(data)
	if err == nil {
		commit()
	}
	return err
}
