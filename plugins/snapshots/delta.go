package snapshots

// This file has the stored forms of a base and a delta; docs/commits.md describes them.

import (
	"bytes"
	"encoding/binary"
	"math"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"github.com/shoal-ecs/shoal/core"
)

const (
	deltaVersion = 1 // of a base, and of the deltas that follow it
	baseMagic    = "\x6ashoal base"
)

// A baseHead precedes a base's file. Unlike a snapshot, that file has the unsaved entities too, because a later
// delta may move one, or make it a saved one. It also lists every component that a delta may refer to.
type baseHead struct {
	_          struct{} `cbor:",toarray"`
	Version    int
	Live       int    // the components from this place on are dormant
	UnsavedTag int    // the place of database.Unsaved, or -1
	Unsaved    []byte // keys
}

type delta struct {
	_          struct{} `cbor:",toarray"`
	SlotCount  int
	FirstFree  int     // or -1
	KeptTables int     // how many of the tables so far stay
	Tables     [][]int // those that follow, each as the places of its components
	Slots      []byte  // see slot
	Sparse     []byte  // a slot, a component's place and a row, for every sparse component of those slots
	Columns    []deltaColumn
	States     []stateEdit
	Unsaved    []byte // the keys that have become unsaved, or have ceased to be
}

func (d *delta) reset() {
	*d = delta{Slots: d.Slots[:0], Sparse: d.Sparse[:0], Columns: d.Columns[:0], States: d.States[:0], Unsaved: d.Unsaved[:0]}
}

type deltaColumn struct {
	_            struct{} `cbor:",toarray"`
	Component    int
	Keys, Values []byte
}

// A stateEdit replaces all of a state's bytes but the first Prefix and the last Suffix.
type stateEdit struct {
	_              struct{} `cbor:",toarray"`
	Name           string
	Prefix, Suffix int
	Middle         []byte
	Expendable     bool
}

// A slot is where an entity is. A free one has table 0, its next generation in the upper half of key, and
// the next free slot plus one in row.
type slot struct {
	key, name  core.Key
	table, row uint32 // tables count from 1
}

const (
	slotSize      = 2*keySize + 8
	sparseRowSize = 12
)

func (s slot) appendTo(data []byte) []byte {
	return appendNumbers(appendKeys(data, s.key, s.name), s.table, s.row)
}

func readSlot(data []byte) slot {
	return slot{keyAt(data, 0), keyAt(data, 1), numberAt(data, 4), numberAt(data, 5)}
}

func appendNumbers(data []byte, numbers ...uint32) []byte {
	for _, number := range numbers {
		data = binary.LittleEndian.AppendUint32(data, number)
	}
	return data
}

func numberAt(data []byte, i int) uint32 { return binary.LittleEndian.Uint32(data[4*i:]) }

func keyAt(data []byte, i int) core.Key {
	return core.KeyFromBits(binary.LittleEndian.Uint64(data[keySize*i:]))
}

var (
	itemEncoder = sync.OnceValues(cbor.EncOptions{NilContainers: cbor.NilContainerAsEmpty}.UserBufferEncMode)
	itemDecoder = sync.OnceValues(cbor.DecOptions{
		MaxArrayElements: math.MaxInt32, // the decoder checks a count against the bytes there are
		IndefLength:      cbor.IndefLengthForbidden, TagsMd: cbor.TagsForbidden, UTF8: cbor.UTF8DecodeInvalid,
	}.DecMode)
)

func encodeItem(item any, out *bytes.Buffer) error {
	mode, err := itemEncoder()
	if err != nil {
		return err
	}
	return mode.MarshalToBuffer(item, out)
}

// decodeItem returns what follows the item.
func decodeItem(data []byte, item any) (rest []byte, err error) {
	mode, err := itemDecoder()
	if err != nil {
		return nil, err
	}
	if rest, err = mode.UnmarshalFirst(data, item); err != nil {
		return nil, corrupt("%w", err)
	}
	return rest, nil
}
