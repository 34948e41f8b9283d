package cluster

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/codec"
)

// The wire format of streams is described in docs/cluster-streams.md.
const (
	frameVersion = 1
	headerSize   = 46

	// frameEvents bounds what a frame can make its reader allocate, since an event with
	// no fields takes no bytes.
	frameEvents = 16384
	numberLimit = 1 << 62
	// layoutsKept is more than the releases that publish to one subject at one time.
	layoutsKept = 16
)

// The states of a publisher.
const (
	publishing = iota
	finished   // it has numbered every event that it was given
	cutShort   // it has ended, and missed some
)

// A header begins each frame. One with no events says how far its publisher has come.
type header struct {
	Version   uint8
	State     uint8
	Publisher [16]byte
	First     uint64        // how many events the publisher numbered before these
	Count     uint32        // events in this frame
	Idle      time.Duration // since it sent, or gave up, the event before First
	Lease     time.Duration // how long it may be silent
}

// stamp writes the header into the room that a frame has left for it.
func (h header) stamp(frame []byte) { _, _ = binary.Encode(frame, binary.LittleEndian, h) }

func parseHeader(frame []byte) (h header, err error) {
	if len(frame) > 0 && frame[0] != frameVersion {
		return h, fmt.Errorf("its format is version %d, and this program reads version %d", frame[0], frameVersion)
	}
	if _, err := binary.Decode(frame, binary.LittleEndian, &h); err != nil {
		return header{}, fmt.Errorf("it has %d bytes, and a header takes %d", len(frame), headerSize)
	}
	if h.State > cutShort || h.First > numberLimit || h.Count > frameEvents || h.Idle < 0 ||
		h.Lease < shortestLease || h.Lease > longestLease || (h.Count == 0) != (len(frame) == headerSize) {
		return header{}, errors.New("its header is malformed")
	}
	return h, nil
}

// packFrame returns a frame whose header is yet to be stamped. events is a slice.
func packFrame(c *codec.Codec, events any) (frame []byte, err error) {
	defer recoverInto(&err)
	frame = append(append(make([]byte, headerSize), c.Layout()...), '\n')
	if frame, err = c.Append(frame, events); err == nil && len(frame) > payloadLimit {
		err = fmt.Errorf("it takes %d bytes, and a message holds %d", len(frame), payloadLimit)
	}
	return frame, err
}

// An unpacker reads the events of frames, in any layout that fits its codec's type.
type unpacker struct {
	codec    *codec.Codec
	decoders map[string]*codec.Decoder
}

// unpack returns a slice of the events in a frame whose header has been parsed.
func (u *unpacker) unpack(frame []byte, count uint32) (events any, err error) {
	defer recoverInto(&err)
	layout, packed, ok := bytes.Cut(frame[headerSize:], []byte("\n"))
	if !ok {
		return nil, codec.ErrMalformed
	}
	decoder := u.decoders[string(layout)]
	if decoder == nil {
		if decoder, err = u.codec.Decoder(string(layout)); err != nil {
			return nil, err
		}
		if u.decoders == nil || len(u.decoders) == layoutsKept {
			u.decoders = map[string]*codec.Decoder{}
		}
		u.decoders[string(layout)] = decoder
	}
	return decoder.Decode(packed, int(count))
}

// recoverInto keeps a panic in an event's own methods from ending the process.
func recoverInto(err *error) {
	if value := recover(); value != nil {
		*err = core.NewPanicError("a method of the event", value)
	}
}
