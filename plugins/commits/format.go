package commits

// A record's bytes are a version, a head, a body and a checksum. The body is a base or a delta of package
// snapshots. docs/commits.md describes them all.

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

const (
	plainVersion  = 1
	travelVersion = 2 // of a record that has visits
	checksumSize  = 4
)

type head struct {
	_          struct{} `cbor:",toarray"`
	Number     uint64
	IsSnapshot bool
	Answers    []*answer // oldest first; a snapshot has all that are remembered

	visits []*visit // a list of their own, after the rest
}

var (
	headEncoder = sync.OnceValues(cbor.EncOptions{NilContainers: cbor.NilContainerAsEmpty, String: cbor.StringToByteString}.UserBufferEncMode)
	headDecoder = sync.OnceValues(cbor.DecOptions{
		MaxArrayElements:   math.MaxInt32, // the decoder checks a count against the bytes there are
		ByteStringToString: cbor.ByteStringToStringAllowed, IndefLength: cbor.IndefLengthForbidden, TagsMd: cbor.TagsForbidden,
	}.DecMode)
)

// begin returns the start of a record. The body is appended to that, and seal ends it.
func (h *head) begin() ([]byte, error) {
	data, err := appendItem(append(make([]byte, 0, 256), plainVersion), h)
	if err != nil || len(h.visits) == 0 {
		return data, err
	}
	data[0] = travelVersion
	return appendItem(data, h.visits)
}

func appendItem(data []byte, item any) ([]byte, error) {
	mode, err := headEncoder()
	if err != nil {
		return nil, err
	}
	out := bytes.NewBuffer(data)
	err = mode.MarshalToBuffer(item, out)
	return out.Bytes(), err
}

// decodeItem returns what follows the item.
func decodeItem(data []byte, item any) (rest []byte, err error) {
	mode, err := headDecoder()
	if err != nil {
		return nil, err
	}
	if rest, err = mode.UnmarshalFirst(data, item); err != nil {
		return nil, corrupt("%w", err)
	}
	return rest, nil
}

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

func seal(data []byte) []byte { return binary.BigEndian.AppendUint32(data, checksum(data)) }

func corrupt(format string, arguments ...any) error {
	return fmt.Errorf("%w: %w", snapshots.ErrCorrupt, fmt.Errorf(format, arguments...))
}

// errTorn is the only damage that a write which was cut short can have done.
var errTorn = corrupt("its checksum is wrong, so it was cut short or altered")

// checked returns what lies between the version and the checksum of a record or an entry. It checks the checksum
// first, so that damage is never taken for a later version.
func checked(data []byte, latest byte) (version byte, body []byte, err error) {
	end := len(data) - checksumSize
	if end < 1 || binary.BigEndian.Uint32(data[end:]) != checksum(data[:end]) {
		return 0, nil, errTorn
	}
	if version = data[0]; version == 0 || version > latest {
		return 0, nil, fmt.Errorf("it has format version %d, and this program reads up to version %d: use a later release", version, latest)
	}
	return version, data[1:end], nil
}

func unseal(r Record) (h head, body []byte, err error) {
	version, body, err := checked(r.Data, travelVersion)
	if err == nil {
		body, err = decodeItem(body, &h)
	}
	if err == nil && version == travelVersion {
		body, err = decodeItem(body, &h.visits)
	}
	switch {
	case err != nil:
		return h, nil, err
	case h.Number != r.Number:
		return h, nil, corrupt("it was written as record %d", h.Number)
	case slices.Contains(h.Answers, nil):
		return h, nil, corrupt("an answer is null")
	case slices.ContainsFunc(h.visits, func(v *visit) bool { return v == nil || !v.isSound() }):
		return h, nil, corrupt("the parts of a visit do not fit together")
	}
	return h, body, nil
}
