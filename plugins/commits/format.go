package commits

// A record's bytes are a version, a head, a body and a checksum. The body is a base or a delta of package
// snapshots. docs/commits.md describes them all.

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

const (
	formatVersion = 1
	checksumSize  = 4
)

type head struct {
	_          struct{} `cbor:",toarray"`
	Number     uint64
	IsSnapshot bool
	Answers    []*answer // oldest first; a snapshot has all that are remembered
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
	mode, err := headEncoder()
	if err != nil {
		return nil, err
	}
	data := bytes.NewBuffer(append(make([]byte, 0, 256), formatVersion))
	err = mode.MarshalToBuffer(h, data)
	return data.Bytes(), err
}

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

func seal(data []byte) []byte { return binary.BigEndian.AppendUint32(data, checksum(data)) }

func corrupt(format string, arguments ...any) error {
	return fmt.Errorf("%w: %w", snapshots.ErrCorrupt, fmt.Errorf(format, arguments...))
}

// errTorn is the only damage that a write which was cut short can have done.
var errTorn = corrupt("its checksum is wrong, so it was cut short or altered")

// unseal checks the checksum first, so that damage is never taken for a later version.
func unseal(r Record) (h head, body []byte, err error) {
	end := len(r.Data) - checksumSize
	if end < 1 || binary.BigEndian.Uint32(r.Data[end:]) != checksum(r.Data[:end]) {
		return h, nil, errTorn
	}
	if version := r.Data[0]; version != formatVersion {
		return h, nil, fmt.Errorf("it has format version %d, and this program reads version %d: use a later release", version, formatVersion)
	}
	mode, err := headDecoder()
	if err != nil {
		return h, nil, err
	}
	if body, err = mode.UnmarshalFirst(r.Data[1:end], &h); err != nil {
		return h, nil, corrupt("%w", err)
	}
	if h.Number != r.Number {
		return h, nil, corrupt("it was written as record %d", h.Number)
	}
	for _, a := range h.Answers {
		if a == nil {
			return h, nil, corrupt("an answer is null")
		}
	}
	return h, body, nil
}
