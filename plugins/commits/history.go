package commits

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
)

// travelHistory is the state "commits.travel": a digest of all the arrivals and departures so far. It keeps a
// running room from loading a snapshot that was taken before one of those, or in another room.
type travelHistory struct {
	digest   uint64 // zero until the first
	running  bool   // the room has loaded its world
	restored bool   // the last restore had this state
}

func (h *travelHistory) add(v *visit) {
	data := binary.BigEndian.AppendUint64(nil, h.digest)
	data = binary.BigEndian.AppendUint64(data, v.Name)
	data = binary.BigEndian.AppendUint64(data, v.Revision)
	hash := fnv.New64a()
	hash.Write(data)
	h.digest = hash.Sum64() | 1
}

func (h *travelHistory) MarshalBinary() ([]byte, error) {
	return binary.BigEndian.AppendUint64(nil, h.digest), nil
}

func (h *travelHistory) UnmarshalBinary(data []byte) error {
	commit, err := h.Decode(data)
	if err == nil {
		commit()
	}
	return err
}

// Decode implements [database.StagedState].
func (h *travelHistory) Decode(data []byte) (commit func(), err error) {
	if len(data) != 8 {
		return nil, corrupt("it has %d bytes, and not 8", len(data))
	}
	digest := binary.BigEndian.Uint64(data)
	if h.running && digest != h.digest {
		return nil, errors.New("commits: an entity has arrived or left since, which would be lost or doubled; dropping this state would fail the room")
	}
	return func() {
		if h.restored = true; !h.running {
			h.digest = digest
		}
	}, nil
}

// Changes implements [database.CountingState].
func (h *travelHistory) Changes() uint64 { return h.digest }

// RecordsUndo implements [database.UndoingState]. There is nothing to undo, because each change seals the journals.
func (*travelHistory) RecordsUndo() {}
