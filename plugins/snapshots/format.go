package snapshots

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/fxamacker/cbor/v2"
)

// ErrCorrupt says that a snapshot is truncated or damaged, as opposed to sound but
// not for this program. Only then does a load go on to an older one.
var ErrCorrupt = errors.New("the snapshot is corrupt")

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrCorrupt, fmt.Errorf(format, args...))
}

// A file is a sequence of four CBOR items: the magic, the format's version, a
// document and a checksum. Every version keeps all but the document as it is.
const (
	formatVersion = 1
	worldMagic    = "\x6eshoal snapshot"
	parcelMagic   = "\x6cshoal parcel"
	checksumHead  = 0x44 // a string of four bytes
	checksumSize  = 5
	maxFileSize   = math.MaxInt32
)

// A document is a world as the file has it. Lists of numbers are packed
// little-endian in byte strings.
type document struct {
	Components []storedComponent `cbor:"components"`
	Tables     []storedTable     `cbor:"tables"`
	Sparse     []storedTable     `cbor:"sparse"`
	Free       []byte            `cbor:"free"`
	Retired    []byte            `cbor:"retired"`
	Names      []byte            `cbor:"names"`
	States     []storedState     `cbor:"states"`
}

type storedComponent struct {
	_       struct{} `cbor:",toarray"`
	Name    string
	Version int
	Layout  string
}

type storedTable struct {
	_       struct{} `cbor:",toarray"`
	Keys    []byte
	Columns []storedColumn
}

type storedColumn struct {
	_         struct{} `cbor:",toarray"`
	Component int      // its place in the document's list
	Values    []byte
}

type storedState struct {
	_    struct{} `cbor:",toarray"`
	Name string
	Data []byte
}

func checksum(data []byte) []byte {
	return binary.BigEndian.AppendUint32([]byte{checksumHead}, crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
}

// seal returns the document as a file.
func (d *document) seal(magic string) ([]byte, error) {
	mode, err := cbor.EncOptions{NilContainers: cbor.NilContainerAsEmpty}.UserBufferEncMode()
	if err != nil {
		return nil, err
	}
	file := bytes.NewBuffer(make([]byte, 0, d.roughSize()))
	file.WriteString(magic)
	if err := errors.Join(mode.MarshalToBuffer(formatVersion, file), mode.MarshalToBuffer(d, file)); err != nil {
		return nil, err
	}
	file.Write(checksum(file.Bytes()))
	return file.Bytes(), nil
}

// roughSize spares a large file the copying that growing by steps would cost.
func (d *document) roughSize() int {
	const perItem = 32
	size := 1024 + len(d.Free) + len(d.Retired) + len(d.Names)
	for _, c := range d.Components {
		size += perItem + len(c.Name) + len(c.Layout)
	}
	for _, t := range slices.Concat(d.Tables, d.Sparse) {
		size += perItem + len(t.Keys)
		for _, column := range t.Columns {
			size += perItem + len(column.Values)
		}
	}
	for _, s := range d.States {
		size += perItem + len(s.Name) + len(s.Data)
	}
	return size
}

// unseal is the inverse of seal. The checksum comes first, so that damage is never
// taken for a later version.
func unseal(file []byte, magic string) (*document, error) {
	switch end := len(file) - checksumSize; {
	case int64(len(file)) > maxFileSize:
		return nil, tooLarge(int64(len(file)), maxFileSize)
	case end <= len(magic):
		return nil, corrupt("it has only %d bytes", len(file))
	case string(file[:len(magic)]) != magic:
		return nil, corrupt("it does not begin with %q", magic[1:])
	case !bytes.Equal(file[end:], checksum(file[:end])):
		return nil, corrupt("its checksum is wrong, so it was cut short or altered")
	}
	mode, err := cbor.DecOptions{
		MaxArrayElements: math.MaxInt32, // the decoder checks a count against the bytes there are
		DupMapKey:        cbor.DupMapKeyEnforcedAPF, ExtraReturnErrors: cbor.ExtraDecErrorUnknownField,
		IndefLength: cbor.IndefLengthForbidden, TagsMd: cbor.TagsForbidden, UTF8: cbor.UTF8DecodeInvalid,
	}.DecMode()
	if err != nil {
		return nil, err
	}
	var version uint64
	body, err := mode.UnmarshalFirst(file[len(magic):len(file)-checksumSize], &version)
	if err != nil {
		return nil, corrupt("%w", err)
	}
	if version != formatVersion {
		return nil, fmt.Errorf("the snapshot has format version %d, and this program reads version %d: use a later release", version, formatVersion)
	}
	d := new(document)
	if err := mode.Unmarshal(body, d); err != nil {
		return nil, corrupt("%w", err)
	}
	return d, nil
}
